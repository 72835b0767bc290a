/* Turns the bytes of a connection into one HTTP request at a time. */
#ifndef SERVER_REQUEST_H
#define SERVER_REQUEST_H

#include "bytes.h"

#include <llhttp.h>

enum { TARGET_LIMIT = 2048, HEADERS_LIMIT = 80 * 1024 };

typedef enum request_state {
    REQUEST_ABSENT,
    REQUEST_PARTIAL,
    REQUEST_AWAITS_CONTINUE, /* the client holds its body back until it gets a 100 */
    REQUEST_COMPLETE,
    REQUEST_REFUSED,
} request_state;

typedef enum method_syntax {
    METHOD_ABSENT,
    METHOD_PARTIAL,
    METHOD_WELL_FORMED, /* a token and then a space */
    METHOD_MALFORMED,
} method_syntax;

/* As much of a header's name or value as it takes to recognise those that matter here. */
typedef struct header_part {
    size_t size;    /* of the whole, which may not fit */
    char text[288]; /* room for the longest host name and a port */
} header_part;

typedef struct request {
    request_state state;
    llhttp_method_t method;
    const char *path; /* once complete, as are the next two */
    bytes *body;
    bool keep_alive;
    llhttp_status_t refusal; /* once refused, with its reason in words */
    char reason[80];

    /* The rest is request.c's own. */
    llhttp_t parser;
    size_t body_limit;
    method_syntax method_syntax;
    size_t target_size;
    char target[TARGET_LIMIT + 1];
    header_part name, value;
    size_t headers_size;
    bool has_host, expects_continue;
} request;

/* Frees the body, if nobody took it, and gets ready for the next request. Start from zeroes. */
void request_reset(request *self, size_t body_limit);

/* Returns how many bytes it used. It stops at the end of a request, which leaves pipelined requests
 * unread. After REQUEST_AWAITS_CONTINUE, call it again with the body. */
size_t request_parse(request *self, const char *data, size_t size);

#endif
