/* Everything here runs on the I/O thread: socket events come from epoll, and results and time-outs
 * from the loop. So a callback that has been cancelled cannot be running, and a connection can be
 * freed at any moment, even while a worker still has its job.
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

enum { INPUT_SIZE = 32 * 1024, GRACE_MS = 1000 };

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

    request request;
    work work;
    crew_future *delivery; /* the continuation that brings the job's result to this thread */
    reply reply;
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

static void abandon(crew_future **future)
{
    if (*future)
        crew_cancel(*future);
    crew_release(*future);
    *future = NULL;
}

static void destroy(connection *self)
{
    abandon(&self->timer);
    abandon(&self->delivery);
    abandon(&self->work.job);
    request_reset(&self->request, 0);
    reply_clear(&self->reply);
    close(self->fd);
    LIST_REMOVE(self, link);
    self->owner->connection_count--;
    free(self);
}

static void await_request(connection *self)
{
    const server *owner = self->owner;
    request_reset(&self->request, (size_t)owner->options.body_limit);
    enter(self, IDLE, crew_in_ms(owner->draining ? GRACE_MS : owner->options.idle_timeout_ms));
}

static void begin_reply(connection *self)
{
    self->keep_alive = self->request.keep_alive && !self->owner->draining;
    reply_seal(&self->reply, self->request.method, self->keep_alive);
    request_reset(&self->request, 0);
    enter(self, SENDING, crew_in_ms(self->owner->options.transfer_timeout_ms));
}

static crew_result on_job_settled(crew_result borrowed, void *arg)
{
    (void)borrowed; /* the reply outlives this call, so it takes the value */
    connection *self = arg;
    routes_finish(crew_take(self->work.job), &self->reply);
    crew_release(self->work.job);
    crew_release(self->delivery);
    self->work.job = self->delivery = NULL;
    begin_reply(self);
    advance(self);
    return crew_ok(NULL);
}

static void begin_work(connection *self)
{
    self->work = routes_begin(self->owner, &self->request, &self->reply);
    if (self->work.job) {
        crew_status status = crew_then(self->work.job, crew_loop_queue(self->owner->loop),
                                       on_job_settled, self, NULL, &self->delivery);
        if (status == CREW_OK) {
            enter(self, WORKING, crew_never());
            return;
        }
        abandon(&self->work.job);
        routes_finish((crew_result){.status = status}, &self->reply);
    }
    begin_reply(self);
}

static void parse_input(connection *self)
{
    self->parsed +=
        request_parse(&self->request, self->input + self->parsed, self->received - self->parsed);
    if (self->phase == IDLE && self->request.state != REQUEST_ABSENT)
        enter(self, RECEIVING, crew_in_ms(self->owner->options.transfer_timeout_ms));
    switch (self->request.state) {
    case REQUEST_ABSENT:
    case REQUEST_PARTIAL: break;
    case REQUEST_AWAITS_CONTINUE:
        reply_seal_continue(&self->reply);
        enter(self, INVITING, self->deadline);
        break;
    case REQUEST_COMPLETE: begin_work(self); break;
    case REQUEST_REFUSED:
        reply_with_text(&self->reply, self->request.refusal, self->request.reason);
        begin_reply(self);
        break;
    }
}

/* False if the socket is full. */
static bool send_output(connection *self)
{
    send_outcome outcome = reply_send(&self->reply, self->fd);
    if (outcome == SEND_BLOCKED)
        return false;
    reply_clear(&self->reply);
    if (outcome == SEND_FAILED)
        self->phase = CLOSED;
    else if (self->phase == INVITING)
        enter(self, RECEIVING, self->deadline);
    else if (self->keep_alive)
        await_request(self);
    else
        enter(self, shutdown(self->fd, SHUT_WR) == 0 ? LINGERING : CLOSED, crew_in_ms(GRACE_MS));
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
    case WORKING: return self->work.is_costly ? EPOLLRDHUP : 0;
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
        reply_with_text(&self->reply, HTTP_STATUS_REQUEST_TIMEOUT, "the request took too long");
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
    abandon(&self->timer);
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

static void advance(connection *self)
{
    while (step(self))
        continue;
    if (self->phase == CLOSED || !watch_socket(self, EPOLL_CTL_MOD) || !set_timer(self))
        destroy(self);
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
    if (self->phase == WORKING)
        self->phase = CLOSED; /* only a hang-up is reported meanwhile */
    else if (self->watched == EPOLLIN)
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
