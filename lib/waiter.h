/* The two ways to hear of an event: a watcher is called, and a waiter sleeps. */
#ifndef CREW_WAITER_H
#define CREW_WAITER_H

#include "list.h"

#include <sync.h>

typedef struct watcher {
    list_node node;
    /* Runs under no lock. Watchers that it sets off go on `more`, so chains need no stack.
     * NULL in a waiter. */
    void (*fire)(struct watcher *self, list *more);
    enum { WATCHER_NEW, WATCHER_LINKED, WATCHER_WITHDRAWN } state; /* under the future's lock */
    bool is_witness;                                               /* see future.h */
} watcher;

/* One sleeping thread. It has its own condition variable because glibc before 2.41 can lose a
 * signal on a shared one, and its own mutex so that the system call is made under no lock of the
 * pool's.
 *
 * Whoever takes a waiter off a list owes it one wake. So a thread that gives up, and finds that it
 * is no longer listed, must collect that wake before its waiter goes out of scope. */
typedef struct waiter {
    watcher link;
    sync_mutex lock;
    sync_cond stirred; /* woken or nudged */
    bool woken;        /* under lock */
    bool nudged;       /* under lock */
    bool is_lasting;
} waiter;

/* One that sleeps many times. It is signalled after its mutex is released, which saves two context
 * switches where the waker and the sleeper share a core. */
typedef struct lasting_waiter {
    waiter base;
    sync_mutex waking; /* held until that signal is sent */
} lasting_waiter;

/* Both inits set errno when they fail. */
bool crew__waiter_init(waiter *self);
bool crew__lasting_waiter_init(lasting_waiter *self);
void crew__waiter_destroy(waiter *self);

/* True if it collected a wake. False after a nudge, or once `until` has passed. */
bool crew__waiter_sleep(waiter *self, int64_t until);
void crew__waiter_collect_wake(waiter *self);

/* Makes it look around again. The caller holds a lock that the sleeper needs in order to leave. */
void crew__waiter_nudge(waiter *self);

void crew__wake_all(list waiters);
void crew__fire_all(list watchers);

#endif
