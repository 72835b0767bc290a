/* An HTTP server with one I/O thread, which never blocks, and a pool for the CPU work.
 *
 * The I/O thread waits in epoll on the sockets, on a signalfd and on a crew loop. A request becomes
 * a group of jobs on the pool's queues, and a continuation on the loop replies when it is idle. */
#include "../program.h"
#include "connection.h"
#include "listener.h"
#include "watchdog.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    EVENTS_PER_WAIT = 32,
    NS_PER_MS = 1000 * 1000,
    STOP_JOBS_MS = 5000,    /* after the grace period, for the jobs to see that they must stop */
    LAST_REPLIES_MS = 2000, /* and then for their clients to be told */
};

/* Priority decides which job a free worker takes, but interrupts none. So the pool has one worker
 * more than /gzip has permits, and /health never waits for a compression to end. */
static bool start_pool(server *self)
{
    crew_pool_options pool = {.workers = self->options.workers + 1, .name = self->options.name};
    crew_queue_options gzip = {
        .name = "gzip",
        .limit = self->options.workers,
        .capacity = (size_t)self->options.capacity,
        .timing = true,
    };
    crew_queue_options health = {.name = "health", .priority = 1, .timing = true};
    return succeeded(crew_loop_create(&self->loop), "create the loop") &&
           succeeded(crew_pool_create(&pool, &self->pool), "start the workers") &&
           succeeded(crew_queue_create(self->pool, &gzip, &self->gzip_queue), "create a queue") &&
           succeeded(crew_queue_create(self->pool, &health, &self->health_queue),
                     "create a queue") &&
           succeeded(watchdog_start(self), "start the watchdog");
}

static bool watch(const server *self, int fd, void *data)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = data};
    return epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

/* Call it before any thread starts. Threads inherit the mask, and a signal reaches the descriptor
 * only if all of them block it. */
static bool open_signals(int *signal_fd)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGUSR1);
    sigaddset(&handled, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &handled, NULL);
    signal(SIGPIPE, SIG_IGN); /* a log reader that goes away must not end the server */
    *signal_fd = signalfd(-1, &handled, SFD_CLOEXEC);
    if (*signal_fd < 0)
        warn("cannot receive signals");
    return *signal_fd >= 0;
}

static bool open_events(server *self, int signal_fd)
{
    self->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    bool ok = self->epoll_fd >= 0 && watch(self, signal_fd, self) &&
              watch(self, crew_loop_fd(self->loop), self->loop);
    if (!ok)
        warn("cannot set up epoll");
    return ok;
}

static void begin_draining(server *self, listener *door)
{
    listener_accept(door); /* clients in the backlog are connected, as far as they know */
    listener_close(door);
    self->draining = true;
    self->serve_until = crew_in_ms(self->options.grace_ms);
    connections_drain(self);
}

/* The limit stays within --workers, so that /health keeps its own worker. */
static void change_limit(server *self, int change)
{
    crew_queue_options now;
    if (!succeeded(crew_queue_get_options(self->gzip_queue, &now), "read the limit"))
        return;
    int limit = now.limit + change;
    if (limit < 1 || limit > self->options.workers)
        warnx("the limit stays %d: it can be 1 to %d", now.limit, self->options.workers);
    else if (succeeded(crew_queue_set_limit(self->gzip_queue, limit), "change the limit"))
        warnx("the limit is now %d", limit);
}

static bool handle_signal(server *self, listener *door, int signal_fd)
{
    struct signalfd_siginfo received;
    if (read(signal_fd, &received, sizeof received) < 0)
        return false;
    if (received.ssi_signo == SIGUSR1)
        change_limit(self, -1);
    else if (received.ssi_signo == SIGUSR2)
        change_limit(self, +1);
    else if (!self->draining)
        begin_draining(self, door);
    return true;
}

static int wait_ms(const server *self)
{
    int timers = crew_loop_timeout_ms(self->loop);
    if (!self->draining)
        return timers;
    int64_t left_ns = self->serve_until.ns - crew_now().ns;
    int left = left_ns > 0 ? (int)(left_ns / NS_PER_MS) + 1 : 0;
    return timers >= 0 && timers < left ? timers : left;
}

static bool handle_events(server *self, listener *door, int signal_fd)
{
    struct epoll_event events[EVENTS_PER_WAIT];
    int count = epoll_wait(self->epoll_fd, events, EVENTS_PER_WAIT, wait_ms(self));
    if (count < 0)
        return errno == EINTR;
    bool signalled = false;
    for (int i = 0; i < count; i++) {
        void *source = events[i].data.ptr;
        if (source == self)
            signalled = true;
        else if (source == door)
            listener_accept(door);
        else if (source != self->loop)
            connection_on_ready(source);
    }
    return !signalled || handle_signal(self, door, signal_fd);
}

/* The loop comes after the events, because its callbacks may free connections that those name. */
static bool serve(server *self, listener *door, int signal_fd)
{
    while (!self->draining ||
           (self->connection_count > 0 && crew_now().ns < self->serve_until.ns)) {
        if (!listener_watch(door) || !handle_events(self, door, signal_fd)) {
            warn("epoll failed");
            return false;
        }
        if (!succeeded(crew_loop_poll(self->loop), "poll the loop"))
            return false;
    }
    return true;
}

/* This comes after the draining, because a shutdown refuses this thread's submits, and a request
 * that was still arriving needs one. Both share one grace period. */
static bool shut_down(server *self, listener *door, int signal_fd)
{
    crew_deadline give_up_by = {self->serve_until.ns + (int64_t)STOP_JOBS_MS * NS_PER_MS};
    crew_status status = crew_pool_shutdown(self->pool, self->serve_until, give_up_by);
    if (status == CREW_CANCELLED || status == CREW_TIMEOUT)
        warnx("the grace period is over: the remaining work is cancelled");
    self->serve_until = crew_in_ms(LAST_REPLIES_MS);
    bool ok = serve(self, door, signal_fd);
    if (status == CREW_TIMEOUT) {
        warnx("some jobs did not stop");
        _exit(EXIT_FAILURE); /* a destroy would wait for them, and they use their connections */
    }
    return ok;
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    server self = {.options = options_parse(argc, argv), .epoll_fd = -1};
    listener door = {.owner = &self, .fd = -1};
    int signal_fd = -1;
    bool ok = open_signals(&signal_fd) && start_pool(&self) && open_events(&self, signal_fd) &&
              listener_open(&door) && serve(&self, &door, signal_fd) &&
              shut_down(&self, &door, signal_fd);

    listener_close(&door);
    /* The watchdog uses the pool, and jobs use their connections. Hence this order. */
    crew_queue_cancel_all(crew_loop_queue(self.loop));
    crew_pool_cancel_all(self.pool);
    ok &= succeeded(crew_pool_destroy(self.pool), "stop the workers");
    connections_close(&self);
    ok &= succeeded(crew_loop_destroy(self.loop), "stop the loop");
    if (self.epoll_fd >= 0)
        close(self.epoll_fd);
    if (signal_fd >= 0)
        close(signal_fd);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
