/* Turns the bytes of a connection into one HTTP request at a time. */
#ifndef SERVER_REQUEST_H
#define SERVER_REQUEST_H

#include "bytes.h"

#include <http_parser.h>

enum { TARGET_LIMIT = 2048 };

typedef enum request_state {
    REQUEST_ABSENT,
    REQUEST_PARTIAL,
    REQUEST_AWAITS_CONTINUE, /* the client holds its body back until it gets a 100 */
    REQUEST_COMPLETE,
    REQUEST_REFUSED,
} request_state;

/* As much of a header's name or value as it takes to recognise those that matter here. */
typedef struct header_part {
    size_t size; /* of the whole, which may not fit */
    char text[32];
} header_part;

typedef struct request {
    request_state state;
    enum http_method method;
    const char *path; /* once complete, as are the next two */
    bytes *body;
    bool keep_alive;
    enum http_status refusal; /* once refused, with its reason in words */
    char reason[80];

    /* The rest is request.c's own. */
    http_parser parser;
    size_t body_limit;
    size_t target_size;
    char target[TARGET_LIMIT + 1];
    header_part name, value;
    bool in_value;
    int hosts;
    bool expects_continue, has_unknown_coding;
} request;

/* Frees the body, if nobody took it, and gets ready for the next request. Start from zeroes. */
void request_reset(request *self, size_t body_limit);

/* Returns how many bytes it used. It stops at any state past REQUEST_PARTIAL, which leaves
 * pipelined requests unread. After REQUEST_AWAITS_CONTINUE, call it again with the rest. */
size_t request_parse(request *self, const char *data, size_t size);

#endif
