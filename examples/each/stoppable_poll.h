/* A poll that ends when the calling job is asked to stop. */
#ifndef EACH_STOPPABLE_POLL_H
#define EACH_STOPPABLE_POLL_H

#include <crew/crew.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MOST_POLLED = 3 };

typedef struct poll_call {
    int wake;
    nfds_t count;
    struct pollfd fds[MOST_POLLED + 1]; /* the caller's, and then `wake` */
} poll_call;

static inline crew_result run_poll(void *arg)
{
    poll_call *call = arg;
    return poll(call->fds, call->count + 1, -1) < 0 ? crew_fail(errno) : crew_ok(NULL);
}

static inline void wake_poll(void *arg) { eventfd_write(((poll_call *)arg)->wake, 1); }

/* Returns 0 once a descriptor is ready, ECANCELED after a stop request, or another errno. */
static inline int stoppable_poll(struct pollfd *fds, nfds_t count)
{
    poll_call call = {.wake = eventfd(0, EFD_CLOEXEC), .count = count};
    if (call.wake < 0)
        return errno;
    memcpy(call.fds, fds, count * sizeof *fds);
    call.fds[count] = (struct pollfd){.fd = call.wake, .events = POLLIN};
    crew_result result = crew_interruptible(run_poll, wake_poll, &call);
    close(call.wake);
    memcpy(fds, call.fds, count * sizeof *fds);
    return crew_cancel_requested() ? ECANCELED : result.error;
}

#endif
