/* What crew keeps for each thread, and how a thread calls users' code. */
#ifndef CREW_BASE_THREAD_H
#define CREW_BASE_THREAD_H

#include "base/check.h"
#include "base/list.h"

#include <crew/pool.h>

/* Users' callbacks may call back in, and set off more callbacks. Past this depth those are left to
 * the call that encloses them, so that a chain of any length fits the stack. */
enum { DEEPEST_CALLBACKS = 16 };

/* How a thread's recent polls went: see waiter.c. */
typedef struct poll_history {
    unsigned skips_left;
    unsigned skips_per_failure;
} poll_history;

/* The fields share one struct because finding a thread-local costs a call in a shared library. Each
 * belongs to the file that is named beside it. */
typedef struct thread_state {
    struct frame *innermost; /* core/frame.h */
    struct worker *worker;   /* core/workers.c; NULL on other threads */
    uintptr_t stack_top;     /* core/workers.c; 0 on other threads */
    struct stash *stash;     /* base/store.h; NULL on other threads */
    bool is_in_user_call;
    sync_word *is_waiting; /* base/waiter.c; where to show a blocking call, or NULL */
    poll_history polling;  /* base/waiter.c */
    list put_off; /* core/finish.c; callbacks that run once a job has settled, or before a wait */
    int cleanup_depth;                       /* core/finish.c */
    int disposal_depth;                      /* future/future.c */
    struct crew_future *postponed_disposals; /* future/future.c */
    struct failure_report *reports;          /* future/future.c */
} thread_state;

SYNC_DECLARE_THREAD_LOCAL(thread_state, crew__this_thread)

/* Every call of users' code stands between begin_user_call and end_user_call. pthread_cancel cannot
 * act in between, and a forked child that returns from the code is ended. Calls nest, and only the
 * outermost costs anything. A worker is inside one all its life. */
typedef struct user_call {
    unsigned fork_count;
    int cancel_state;
    bool is_outermost;
} user_call;

static inline user_call begin_user_call(thread_state *thread)
{
    if (thread->is_in_user_call)
        return (user_call){crew__fork_count, 0, false};
    thread->is_in_user_call = true;
    return (user_call){crew__fork_count, crew__defer_thread_cancel(), true};
}

/* For code that calls several of users' functions inside one user_call. It comes after each. */
static inline void exit_if_forked(unsigned fork_count)
{
    if (UNLIKELY(fork_count != crew__fork_count))
        crew__exit_child();
}

static inline void end_user_call(thread_state *thread, user_call call)
{
    exit_if_forked(call.fork_count);
    if (call.is_outermost) {
        thread->is_in_user_call = false;
        crew__restore_thread_cancel(call.cancel_state);
    }
}

/* ---- These call users' code, so the caller holds no lock ---- */

void crew__call_user(void (*fn)(void *arg), void *arg);

/* A zeroed allocator means the system's. The block starts on a cache line, and is not zeroed. */
void *crew__alloc(const crew_allocator *allocator, size_t size);

/* Accepts NULL. Keeps errno, which may hold the cause of a failure that is being cleaned up. */
void crew__dealloc(const crew_allocator *allocator, void *block);

#endif
