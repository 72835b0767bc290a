#include "reply.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

void reply_clear(reply *self)
{
    free(self->body);
    *self = (reply){0};
}

void reply_with_text(reply *self, llhttp_status_t status, const char *line)
{
    reply_clear(self);
    self->status = status;
    self->content_type = "text/plain";
    bytes_printf(&self->body, "%s\n", line); /* with no memory for it, the status has to do */
}

/* llhttp has only names such as NOT_FOUND. */
static const char *reason_phrase(llhttp_status_t status)
{
    switch (status) {
    case HTTP_STATUS_OK: return "OK";
    case HTTP_STATUS_BAD_REQUEST: return "Bad Request";
    case HTTP_STATUS_NOT_FOUND: return "Not Found";
    case HTTP_STATUS_METHOD_NOT_ALLOWED: return "Method Not Allowed";
    case HTTP_STATUS_REQUEST_TIMEOUT: return "Request Timeout";
    case HTTP_STATUS_PAYLOAD_TOO_LARGE: return "Payload Too Large";
    case HTTP_STATUS_URI_TOO_LONG: return "URI Too Long";
    case HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE: return "Request Header Fields Too Large";
    case HTTP_STATUS_INTERNAL_SERVER_ERROR: return "Internal Server Error";
    case HTTP_STATUS_NOT_IMPLEMENTED: return "Not Implemented";
    case HTTP_STATUS_SERVICE_UNAVAILABLE: return "Service Unavailable";
    default: return ""; /* the phrase is optional */
    }
}

void reply_seal(reply *self, llhttp_method_t method, bool keep_alive)
{
    char date[32], advice[32] = "";
    time_t now = time(NULL);
    strftime(date, sizeof date, "%a, %d %b %Y %T GMT", gmtime_r(&now, &(struct tm){0}));
    if (self->status == HTTP_STATUS_SERVICE_UNAVAILABLE)
        snprintf(advice, sizeof advice, "Retry-After: 1\r\n");
    else if (self->allow)
        snprintf(advice, sizeof advice, "Allow: %s\r\n", self->allow);

    /* Nothing that the client sent goes into a header, so the head always fits. */
    self->head_size =
        (size_t)snprintf(self->head, sizeof self->head,
                         "HTTP/1.1 %d %s\r\nDate: %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                         "Connection: %s\r\n%s\r\n",
                         (int)self->status, reason_phrase(self->status), date, self->content_type,
                         bytes_size(self->body), keep_alive ? "keep-alive" : "close", advice);
    if (method == HTTP_HEAD && self->body)
        self->body->size = 0;
}

void reply_seal_continue(reply *self)
{
    self->head_size =
        (size_t)snprintf(self->head, sizeof self->head, "HTTP/1.1 100 Continue\r\n\r\n");
}

send_outcome reply_send(reply *self, int fd)
{
    while (self->sent < self->head_size + bytes_size(self->body)) {
        size_t of_head = self->sent < self->head_size ? self->sent : self->head_size;
        size_t of_body = self->sent - of_head;
        struct iovec parts[2] = {{self->head + of_head, self->head_size - of_head}};
        if (self->body)
            parts[1] = (struct iovec){self->body->data + of_body, self->body->size - of_body};
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
        ssize_t size = sendmsg(fd, &message, MSG_NOSIGNAL);
        if (size < 0)
            return errno == EAGAIN ? SEND_BLOCKED : SEND_FAILED;
        self->sent += (size_t)size;
    }
    return SEND_DONE;
}
