#include "request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static int refuse(request *self, enum http_status status, const char *reason)
{
    self->state = REQUEST_REFUSED;
    self->refusal = status;
    snprintf(self->reason, sizeof self->reason, "%s", reason);
    return -1;
}

static int refuse_large_body(request *self)
{
    char reason[sizeof self->reason];
    snprintf(reason, sizeof reason, "the body is over the limit of %zu bytes", self->body_limit);
    return refuse(self, HTTP_STATUS_PAYLOAD_TOO_LARGE, reason);
}

static int pause_at(request *self, request_state state)
{
    self->state = state;
    http_parser_pause(&self->parser, 1);
    return 0;
}

static void extend_part(header_part *part, const char *data, size_t size)
{
    if (part->size + size < sizeof part->text)
        memcpy(part->text + part->size, data, size);
    part->size += size;
}

static bool part_is(const header_part *part, const char *word)
{
    size_t size = strlen(word);
    return part->size < sizeof part->text && strncasecmp(part->text, word, size) == 0 &&
           size + strspn(part->text + size, " \t") == part->size;
}

static void end_header(request *self)
{
    if (part_is(&self->name, "host"))
        self->hosts++;
    else if (part_is(&self->name, "expect"))
        self->expects_continue = part_is(&self->value, "100-continue");
    else if (part_is(&self->name, "transfer-encoding") && !part_is(&self->value, "chunked"))
        self->has_unknown_coding = true;
    self->name = self->value = (header_part){0};
    self->in_value = false;
}

static bool find_path(request *self)
{
    struct http_parser_url url;
    http_parser_url_init(&url);
    if (http_parser_parse_url(self->target, self->target_size, self->method == HTTP_CONNECT, &url))
        return false;
    char *path = self->target + url.field_data[UF_PATH].off;
    path[url.field_data[UF_PATH].len] = '\0';
    self->path = path;
    return true;
}

static int on_message_begin(http_parser *parser)
{
    request *self = parser->data;
    self->state = REQUEST_PARTIAL;
    return 0;
}

/* The target, names and values come in pieces, wherever a read happened to end. */
static int on_url(http_parser *parser, const char *data, size_t size)
{
    request *self = parser->data;
    if (size > TARGET_LIMIT - self->target_size)
        return refuse(self, HTTP_STATUS_URI_TOO_LONG, "the target is too long");
    memcpy(self->target + self->target_size, data, size);
    self->target_size += size;
    return 0;
}

static int on_header_field(http_parser *parser, const char *data, size_t size)
{
    request *self = parser->data;
    if (self->in_value)
        end_header(self);
    extend_part(&self->name, data, size);
    return 0;
}

static int on_header_value(http_parser *parser, const char *data, size_t size)
{
    request *self = parser->data;
    self->in_value = true;
    extend_part(&self->value, data, size);
    return 0;
}

static int on_headers_complete(http_parser *parser)
{
    request *self = parser->data;
    end_header(self);
    self->method = parser->method;
    bool is_1_1 = parser->http_minor >= 1;
    if (parser->http_major != 1)
        return refuse(self, HTTP_STATUS_BAD_REQUEST, "only HTTP/1.0 and HTTP/1.1 are spoken here");
    if (self->hosts > 1 || (is_1_1 && self->hosts == 0))
        return refuse(self, HTTP_STATUS_BAD_REQUEST, "exactly one Host header is needed");
    if (!find_path(self))
        return refuse(self, HTTP_STATUS_BAD_REQUEST, "invalid URL");
    if (self->has_unknown_coding)
        return refuse(self, HTTP_STATUS_BAD_REQUEST, "the only transfer coding here is chunked");
    if ((parser->flags & F_CONTENTLENGTH) && parser->content_length > self->body_limit)
        return refuse_large_body(self);
    return self->expects_continue && is_1_1 ? pause_at(self, REQUEST_AWAITS_CONTINUE) : 0;
}

static int on_chunk_header(http_parser *parser)
{
    request *self = parser->data;
    if (parser->content_length > self->body_limit - bytes_size(self->body))
        return refuse_large_body(self);
    return 0;
}

/* Memory follows the bytes that arrive, not the length that the client announced. */
static int on_body(http_parser *parser, const char *data, size_t size)
{
    request *self = parser->data;
    if (!bytes_append(&self->body, data, size))
        return refuse(self, HTTP_STATUS_SERVICE_UNAVAILABLE, "out of memory");
    return 0;
}

static int on_message_complete(http_parser *parser)
{
    request *self = parser->data;
    self->keep_alive = http_should_keep_alive(parser);
    return pause_at(self, REQUEST_COMPLETE);
}

void request_reset(request *self, size_t body_limit)
{
    free(self->body);
    *self = (request){.method = HTTP_GET, .body_limit = body_limit, .parser.data = self};
    http_parser_init(&self->parser, HTTP_REQUEST);
}

size_t request_parse(request *self, const char *data, size_t size)
{
    static const http_parser_settings callbacks = {
        .on_message_begin = on_message_begin,
        .on_url = on_url,
        .on_header_field = on_header_field,
        .on_header_value = on_header_value,
        .on_headers_complete = on_headers_complete,
        .on_chunk_header = on_chunk_header,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    if (self->state == REQUEST_AWAITS_CONTINUE) {
        self->state = REQUEST_PARTIAL;
        http_parser_pause(&self->parser, 0);
    }
    size_t used = http_parser_execute(&self->parser, &callbacks, data, size);
    enum http_errno error = HTTP_PARSER_ERRNO(&self->parser);
    if (error == HPE_HEADER_OVERFLOW)
        refuse(self, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE, "the headers are too long");
    else if (error != HPE_OK && error != HPE_PAUSED && self->state != REQUEST_REFUSED)
        refuse(self, HTTP_STATUS_BAD_REQUEST, http_errno_description(error));
    return used;
}
