/* Everything here runs on the I/O thread: socket events come from epoll, and results and time-outs
 * from the loop. So a timer that has been cancelled cannot be running.
 *
 * Each request has a group, with a deadline. A hang-up cancels the group. However the work ends,
 * the connection stays WORKING until the group is idle, so jobs can borrow what it holds.
 *
 * Handlers only change the phase. advance() then does what can be done without blocking, and makes
 * epoll and the timer match the phase in which it stopped. */
#include "connection.h"

#include "routes.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { INPUT_SIZE = 32 * 1024, LINGER_MS = 1000 };

typedef enum phase {
    IDLE,
    RECEIVING,
    INVITING, /* sending 100 Continue */
    WORKING,
    SENDING,
    LINGERING, /* closing with input unread would reset the connection, and could lose the reply */
    CLOSED,
} phase;

struct connection {
    server *owner;
    LIST_ENTRY(connection) link;
    int fd;
    phase phase;
    uint32_t watched; /* its events in the epoll set */

    crew_deadline deadline; /* of this phase. Progress does not move it, so a trickle times out */
    crew_deadline timer_due;
    crew_future *timer;

    exchange exchange;
    bool keep_alive;

    size_t parsed, received; /* of the input, which is refilled only once all of it is parsed */
    char input[INPUT_SIZE];
};

static void advance(connection *self);

static void enter(connection *self, phase next, crew_deadline deadline)
{
    self->phase = next;
    self->deadline = deadline;
}

static void cancel_timer(connection *self)
{
    if (self->timer)
        crew_cancel(self->timer);
    crew_release(self->timer);
    self->timer = NULL;
}

static void destroy(connection *self)
{
    cancel_timer(self);
    crew_group_release(self->exchange.group);
    request_reset(&self->exchange.request, 0);
    reply_clear(&self->exchange.reply);
    close(self->fd);
    LIST_REMOVE(self, link);
    self->owner->connection_count--;
    free(self);
}

static void await_request(connection *self)
{
    const server *owner = self->owner;
    request_reset(&self->exchange.request, (size_t)owner->options.body_limit);
    enter(self, IDLE, crew_in_ms(owner->draining ? LINGER_MS : owner->options.idle_timeout_ms));
}

static void begin_reply(connection *self)
{
    self->keep_alive = self->exchange.request.keep_alive && !self->owner->draining;
    reply_seal(&self->exchange.reply, self->exchange.request.method, self->keep_alive);
    request_reset(&self->exchange.request, 0);
    enter(self, SENDING, crew_in_ms(self->owner->options.transfer_timeout_ms));
}

static void end_work(connection *self, crew_result result)
{
    /* A hang-up cancels the group. A shutdown cancels only its jobs, and the client gets a 503. */
    bool has_hung_up =
        result.status == CREW_CANCELLED && crew_group_is_cancelled(self->exchange.group);
    crew_group_release(self->exchange.group);
    self->exchange.group = NULL;
    if (has_hung_up) {
        self->phase = CLOSED;
        return;
    }
    if (result.status != CREW_OK)
        routes_fail(&self->exchange, result);
    begin_reply(self);
}

static crew_result on_group_idle(crew_result result, void *arg)
{
    end_work(arg, result);
    advance(arg);
    return crew_ok(NULL);
}

static void begin_work(connection *self)
{
    crew_group_options options = {.stop_by = crew_in_ms(self->owner->options.deadline_ms)};
    crew_future *idle = NULL;
    crew_status status = crew_group_create(&options, &self->exchange.group);
    if (status == CREW_OK) {
        routes_begin(&self->exchange);
        status = crew_group_when_idle(self->exchange.group, &idle);
    }
    if (status == CREW_OK)
        status =
            crew_then(idle, crew_loop_queue(self->owner->loop), on_group_idle, self, NULL, NULL);
    crew_release(idle);
    if (status == CREW_OK) {
        enter(self, WORKING, crew_never());
        return;
    }
    /* Memory has run out, and nothing will say when the jobs end. Cancelled, they end soon. */
    if (self->exchange.group) {
        crew_group_cancel(self->exchange.group);
        crew_group_finish(self->exchange.group);
    }
    end_work(self, (crew_result){.status = status});
}

static void parse_input(connection *self)
{
    self->parsed += request_parse(&self->exchange.request, self->input + self->parsed,
                                  self->received - self->parsed);
    if (self->phase == IDLE && self->exchange.request.state != REQUEST_ABSENT)
        enter(self, RECEIVING, crew_in_ms(self->owner->options.transfer_timeout_ms));
    switch (self->exchange.request.state) {
    case REQUEST_ABSENT:
    case REQUEST_PARTIAL: break;
    case REQUEST_AWAITS_CONTINUE:
        reply_seal_continue(&self->exchange.reply);
        enter(self, INVITING, self->deadline);
        break;
    case REQUEST_COMPLETE: begin_work(self); break;
    case REQUEST_REFUSED:
        reply_with_text(&self->exchange.reply, self->exchange.request.refusal,
                        self->exchange.request.reason);
        begin_reply(self);
        break;
    }
}

/* False if the socket is full. */
static bool send_output(connection *self)
{
    send_outcome outcome = reply_send(&self->exchange.reply, self->fd);
    if (outcome == SEND_BLOCKED)
        return false;
    reply_clear(&self->exchange.reply);
    if (outcome == SEND_FAILED)
        self->phase = CLOSED;
    else if (self->phase == INVITING)
        enter(self, RECEIVING, self->deadline);
    else if (self->keep_alive)
        await_request(self);
    else
        enter(self, shutdown(self->fd, SHUT_WR) == 0 ? LINGERING : CLOSED, crew_in_ms(LINGER_MS));
    return true;
}

/* False once it has to wait. */
static bool step(connection *self)
{
    if (self->phase == INVITING || self->phase == SENDING)
        return send_output(self);
    if ((self->phase != IDLE && self->phase != RECEIVING) || self->parsed == self->received)
        return false;
    parse_input(self);
    return true;
}

/* Nothing is read while a request is being answered. That keeps pipelined replies in order, and
 * leaves a client that sends without reading to TCP's own back-pressure. */
static uint32_t events_awaited(const connection *self)
{
    switch (self->phase) {
    case INVITING:
    case SENDING: return EPOLLOUT;
    case WORKING: return EPOLLONESHOT | (self->exchange.is_costly ? EPOLLRDHUP : 0);
    default: return EPOLLIN;
    }
}

static bool watch_socket(connection *self, int operation)
{
    struct epoll_event event = {.events = events_awaited(self), .data.ptr = self};
    if (operation == EPOLL_CTL_MOD && event.events == self->watched)
        return true;
    self->watched = event.events;
    if (epoll_ctl(self->owner->epoll_fd, operation, self->fd, &event) == 0)
        return true;
    warn("cannot watch a connection");
    return false;
}

static crew_result on_timeout(void *arg)
{
    connection *self = arg;
    if (self->phase == RECEIVING) {
        reply_with_text(&self->exchange.reply, HTTP_STATUS_REQUEST_TIMEOUT,
                        "the request took too long");
        begin_reply(self);
    } else {
        self->phase = CLOSED;
    }
    advance(self);
    return crew_ok(NULL);
}

static bool set_timer(connection *self)
{
    if (self->timer_due.ns == self->deadline.ns)
        return true;
    cancel_timer(self);
    self->timer_due = self->deadline;
    if (self->deadline.ns == crew_never().ns)
        return true;
    crew_job_options when = {.start_at = self->deadline};
    crew_status status =
        crew_submit_with(crew_loop_queue(self->owner->loop), on_timeout, self, &when, &self->timer);
    if (status != CREW_OK)
        warnx("cannot time a connection: %s", crew_status_text(status));
    return status == CREW_OK;
}

/* For a connection that cannot go on. If its jobs still use it, on_group_idle comes back here. */
static void hang_up(connection *self)
{
    if (self->phase == WORKING)
        crew_group_cancel(self->exchange.group);
    else
        destroy(self);
}

static void advance(connection *self)
{
    while (step(self))
        continue;
    /* The timer comes first: no timer of an earlier phase may fire while the jobs run. */
    if (self->phase == CLOSED || !set_timer(self) || !watch_socket(self, EPOLL_CTL_MOD))
        hang_up(self);
}

/* One read per event, so that a fast sender takes turns with the other clients. */
static void receive(connection *self)
{
    ssize_t size = recv(self->fd, self->input, sizeof self->input, 0);
    if (size > 0) {
        self->parsed = 0;
        self->received = (size_t)size;
    } else if (size == 0 || errno != EAGAIN) {
        self->phase = CLOSED;
    }
}

void connection_on_ready(connection *self)
{
    if (self->phase == WORKING) {
        self->watched = 0; /* only a hang-up is reported meanwhile, and only once */
        hang_up(self);
        return;
    }
    if (self->watched == EPOLLIN)
        receive(self);
    advance(self);
}

void connection_open(server *owner, int fd)
{
    connection *self = calloc(1, sizeof *self);
    if (!self) {
        warn("cannot keep a connection");
        close(fd);
        return;
    }
    self->owner = owner;
    self->exchange.owner = owner;
    self->fd = fd;
    LIST_INSERT_HEAD(&owner->connections, self, link);
    owner->connection_count++;
    await_request(self);
    if (!watch_socket(self, EPOLL_CTL_ADD) || !set_timer(self))
        destroy(self);
}

void connections_drain(server *owner)
{
    for (connection *self = LIST_FIRST(&owner->connections), *next; self; self = next) {
        next = LIST_NEXT(self, link);
        if (self->phase == IDLE) {
            await_request(self);
            advance(self);
        }
    }
}

void connections_close(server *owner)
{
    for (connection *self = LIST_FIRST(&owner->connections), *next; self; self = next) {
        next = LIST_NEXT(self, link);
        destroy(self);
    }
}
