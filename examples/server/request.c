#include "request.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <uriparser/Uri.h>

static int refuse(request *self, llhttp_status_t status, const char *reason)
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

static int refuse_as_malformed(request *self, const char *reason)
{
    return refuse(self, HTTP_STATUS_BAD_REQUEST, reason);
}

static int extend_part(request *self, header_part *part, const char *data, size_t size)
{
    if (part->size + size < sizeof part->text)
        memcpy(part->text + part->size, data, size);
    part->size += size;
    self->headers_size += size;
    if (self->headers_size > HEADERS_LIMIT)
        return refuse(self, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
                      "the headers are too long");
    return 0;
}

static bool fits(const header_part *part) { return part->size < sizeof part->text; }

static void trim(header_part *part)
{
    while (fits(part) && part->size > 0 && strchr(" \t", part->text[part->size - 1]))
        part->text[--part->size] = '\0';
}

static bool part_is(const header_part *part, const char *word)
{
    return fits(part) && strcasecmp(part->text, word) == 0;
}

/* A valid Host is the authority of a URL, without a user. */
static bool is_host_and_port(const header_part *value)
{
    char text[sizeof "//" + sizeof value->text];
    snprintf(text, sizeof text, "//%s", value->text);
    UriUriA url;
    if (!fits(value) || strpbrk(value->text, "@/?#") ||
        uriParseSingleUriA(&url, text, NULL) != URI_SUCCESS)
        return false;
    uriFreeUriMembersA(&url);
    return true;
}

/* llhttp has checked the target. It is a path, or a whole URL such as a proxy sends. */
static const char *path_of(char *target)
{
    target[strcspn(target, "?#")] = '\0';
    const char *authority = *target == '/' ? NULL : strstr(target, "://");
    return authority ? strchrnul(authority + strlen("://"), '/') : target;
}

static int on_message_begin(llhttp_t *parser)
{
    request *self = parser->data;
    self->state = REQUEST_PARTIAL;
    return 0;
}

static int on_method_complete(llhttp_t *parser)
{
    request *self = parser->data;
    self->method = parser->method;
    return 0;
}

/* The target, names and values come in pieces, wherever a read happened to end. */
static int on_url(llhttp_t *parser, const char *data, size_t size)
{
    request *self = parser->data;
    if (size > TARGET_LIMIT - self->target_size)
        return refuse(self, HTTP_STATUS_URI_TOO_LONG, "the target is too long");
    memcpy(self->target + self->target_size, data, size);
    self->target_size += size;
    return 0;
}

static int on_header_field(llhttp_t *parser, const char *data, size_t size)
{
    request *self = parser->data;
    return extend_part(self, &self->name, data, size);
}

static int on_header_value(llhttp_t *parser, const char *data, size_t size)
{
    request *self = parser->data;
    return extend_part(self, &self->value, data, size);
}

/* For a Transfer-Encoding other than plain chunked. Nothing may follow chunked in the list. */
static int refuse_coding(request *self)
{
    const char *reason = "the only transfer coding here is chunked";
    const char *list = self->value.text;
    bool is_malformed = self->value.size == 0 || self->parser.http_minor == 0 ||
                        strncasecmp(list, "chunked,", strlen("chunked,")) == 0;
    return refuse(self, is_malformed ? HTTP_STATUS_BAD_REQUEST : HTTP_STATUS_NOT_IMPLEMENTED,
                  reason);
}

static int on_header_value_complete(llhttp_t *parser)
{
    request *self = parser->data;
    trim(&self->value);
    if (self->name.size == 0)
        return refuse_as_malformed(self, "a header has no name");
    if (part_is(&self->name, "host")) {
        if (self->has_host || !is_host_and_port(&self->value))
            return refuse_as_malformed(self, "the Host header is invalid or repeated");
        self->has_host = true;
    } else if (part_is(&self->name, "expect")) {
        self->expects_continue = part_is(&self->value, "100-continue");
    } else if (part_is(&self->name, "transfer-encoding") && !part_is(&self->value, "chunked")) {
        return refuse_coding(self);
    }
    self->name = self->value = (header_part){0};
    return 0;
}

static int on_headers_complete(llhttp_t *parser)
{
    request *self = parser->data;
    self->path = path_of(self->target);
    bool is_1_1 = parser->http_minor >= 1;
    if (parser->http_major != 1)
        return refuse_as_malformed(self, "only HTTP/1.0 and HTTP/1.1 are spoken here");
    if (is_1_1 && !self->has_host)
        return refuse_as_malformed(self, "HTTP/1.1 needs a Host header");
    if (!is_1_1 && (parser->flags & F_TRANSFER_ENCODING))
        return refuse_as_malformed(self, "HTTP/1.0 has no Transfer-Encoding");
    if ((parser->flags & F_CONTENT_LENGTH) && parser->content_length > self->body_limit)
        return refuse_large_body(self);
    if (self->expects_continue && is_1_1)
        self->state = REQUEST_AWAITS_CONTINUE;
    return 0;
}

static int on_chunk_header(llhttp_t *parser)
{
    request *self = parser->data;
    if (parser->content_length > self->body_limit - bytes_size(self->body))
        return refuse_large_body(self);
    return 0;
}

/* Memory follows the bytes that arrive, not the length that the client announced. */
static int on_body(llhttp_t *parser, const char *data, size_t size)
{
    request *self = parser->data;
    if (!bytes_append(&self->body, data, size))
        return refuse(self, HTTP_STATUS_SERVICE_UNAVAILABLE, "out of memory");
    return 0;
}

static int on_message_complete(llhttp_t *parser)
{
    request *self = parser->data;
    self->keep_alive = llhttp_should_keep_alive(parser);
    self->state = REQUEST_COMPLETE;
    return HPE_PAUSED;
}

void request_reset(request *self, size_t body_limit)
{
    static const llhttp_settings_t callbacks = {
        .on_message_begin = on_message_begin,
        .on_method_complete = on_method_complete,
        .on_url = on_url,
        .on_header_field = on_header_field,
        .on_header_value = on_header_value,
        .on_header_value_complete = on_header_value_complete,
        .on_headers_complete = on_headers_complete,
        .on_chunk_header = on_chunk_header,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    free(self->body);
    *self = (request){.method = HTTP_GET, .body_limit = body_limit};
    llhttp_init(&self->parser, HTTP_REQUEST, &callbacks);
    self->parser.data = self;
}

/* llhttp gives up at the first letter that fits no method of its list. Only the rest of the word
 * tells an unknown method from something that is not HTTP. */
static void follow_method(request *self, const char *data, size_t size)
{
    for (size_t i = 0; i < size && self->method_syntax <= METHOD_PARTIAL; i++) {
        unsigned char byte = (unsigned char)data[i];
        if (isalnum(byte) || (byte && strchr("!#$%&'*+-.^_`|~", byte)))
            self->method_syntax = METHOD_PARTIAL;
        else if (self->method_syntax == METHOD_PARTIAL)
            self->method_syntax = byte == ' ' ? METHOD_WELL_FORMED : METHOD_MALFORMED;
        else if (byte != '\r' && byte != '\n') /* empty lines may come before a request */
            self->method_syntax = METHOD_MALFORMED;
    }
}

/* llhttp's list also has the methods of RTSP. It refuses those when it reaches the word HTTP. */
static bool is_about_the_method(const request *self, llhttp_errno_t error)
{
    return error == HPE_INVALID_METHOD ||
           (error == HPE_INVALID_CONSTANT && self->method >= HTTP_DESCRIBE &&
            self->method <= HTTP_FLUSH);
}

/* While the method is partial this refuses nothing. llhttp repeats its error for the next bytes. */
static void refuse_for_error(request *self, llhttp_errno_t error)
{
    if (!is_about_the_method(self, error) || self->method_syntax == METHOD_MALFORMED) {
        refuse_as_malformed(self, llhttp_get_error_reason(&self->parser));
    } else if (self->method_syntax == METHOD_WELL_FORMED) {
        self->method = HTTP_GET; /* it may only have begun with HEAD, so the reply has its body */
        refuse(self, HTTP_STATUS_NOT_IMPLEMENTED, "the method is unknown");
    }
}

size_t request_parse(request *self, const char *data, size_t size)
{
    if (self->state == REQUEST_AWAITS_CONTINUE)
        self->state = REQUEST_PARTIAL;
    follow_method(self, data, size);
    llhttp_errno_t error = llhttp_execute(&self->parser, data, size);
    if (error == HPE_PAUSED)
        return (size_t)(llhttp_get_error_pos(&self->parser) - data);
    if (error != HPE_OK && self->state != REQUEST_REFUSED)
        refuse_for_error(self, error);
    return size;
}
