#include "os.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* The system's minimum leaves nothing for the C library's own calls or thread-locals. */
enum { STACK_HEADROOM = 48 * 1024 };

static size_t usable_stack_size(size_t wanted)
{
    long minimum = sysconf(_SC_THREAD_STACK_MIN);
    size_t least = (minimum > 0 ? (size_t)minimum : 0) + STACK_HEADROOM;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return ((wanted > least ? wanted : least) + page - 1) / page * page;
}

/* Blocking a fault signal kills the process without running its handler; profilers need SIGPROF. */
static void fill_worker_mask(sigset_t *mask)
{
    static const int left_open[] = {SIGSEGV, SIGBUS, SIGFPE,  SIGILL,
                                    SIGTRAP, SIGSYS, SIGABRT, SIGPROF};
    sigfillset(mask);
    for (size_t i = 0; i < sizeof left_open / sizeof *left_open; i++)
        sigdelset(mask, left_open[i]);
}

/* The mask is inherited, so that no signal can reach the new thread before it is in place. */
static int create_masked(sync_thread *thread, const pthread_attr_t *attributes,
                         void *(*run)(void *), void *arg)
{
    sigset_t mask;
    sigset_t saved;
    fill_worker_mask(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, &saved);
    int error = pthread_create(thread, attributes, run, arg);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return error;
}

bool crew__thread_start(sync_thread *thread, void *(*run)(void *), void *arg, size_t stack_size,
                        bool keep_signals)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error == 0) {
        error = pthread_attr_setstacksize(&attributes, usable_stack_size(stack_size));
        if (error == 0)
            error = keep_signals ? pthread_create(thread, &attributes, run, arg)
                                 : create_masked(thread, &attributes, run, arg);
        pthread_attr_destroy(&attributes);
    }
    if (error != 0)
        errno = error;
    return error == 0;
}

void crew__thread_join(sync_thread thread)
{
    int saved = crew__defer_thread_cancel();
    pthread_join(thread, NULL);
    crew__restore_thread_cancel(saved);
}

void crew__thread_name_self(const char *name, int index)
{
#if OS_LINUX
    char full[16];
    int room = (int)sizeof full - 1 - snprintf(NULL, 0, "-%d", index);
    if (snprintf(full, sizeof full, "%.*s-%d", room, name, index) > 0)
        pthread_setname_np(pthread_self(), full);
#else
    (void)name;
    (void)index;
#endif
}

void crew__thread_exit(void) { pthread_exit(NULL); }

int crew__defer_thread_cancel(void)
{
    int saved = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved);
    return saved;
}

void crew__restore_thread_cancel(int saved)
{
    int ignored = 0;
    pthread_setcancelstate(saved, &ignored);
}
