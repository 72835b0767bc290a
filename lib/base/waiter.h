/* Sleeping threads, calls that are put off until a lock is released, and lists of both. */
#ifndef CREW_BASE_WAITER_H
#define CREW_BASE_WAITER_H

#include "base/list.h"
#include "base/thread.h"

typedef enum watcher_state { WATCHER_NEW, WATCHER_LISTED, WATCHER_UNLISTED } watcher_state;

/* A call that a critical section sets off. It runs after that, under no lock. */
typedef struct callback {
    list_node node;
    /* It puts the callbacks that it sets off on `more`, so a chain of any length needs no stack.
     * NULL in a waiter. */
    void (*run)(struct callback *call, list *more);
    /* It may reach users' code, which may wait for what the other callbacks do. So it goes last. */
    bool goes_last;
    uint8_t state; /* a watcher_state, under the lock of the list that it watches */
} callback;

/* The callbacks and waiters that wait for one event, oldest first. It is a ring, so that it takes
 * only one word of a future. Zeroed is empty. Whoever owns it has a lock for it. */
typedef struct watchers {
    list_node *first;
} watchers;

/* What a sleep can end with. A sleep that only timed out has none of these. */
enum {
    /* Whoever takes a waiter off its list owes it one wake. So a thread that finds itself unlisted
     * must collect that wake before its waiter goes out of scope. */
    WAITER_WOKEN = 1,
    /* These two are owed to nobody. Their sender holds a lock that the sleeper needs to leave. */
    WAITER_NUDGED = 2, /* look again at what you wait for */
    WAITER_TICKED = 4, /* look out for deadlocks: see core/deadlock.c */
};

/* One sleeping thread. It has its own condition variable, because glibc before 2.41 can lose a
 * signal on a shared one. It has its own mutex, so that the system call is made under no other. */
typedef struct waiter {
    callback link;
    sync_mutex lock;
    sync_cond signalled;
    sync_word signals; /* written under the lock. Read without it only to end a poll */
    bool is_lasting;   /* constant */
} waiter;

/* A waiter that sleeps many times. It is signalled after its mutex is released, which saves two
 * context switches where the waker and the sleeper share a core. */
typedef struct lasting_waiter {
    waiter base;
    sync_mutex waking; /* held until that signal is sent */
} lasting_waiter;

static inline callback *callback_of(list_node *node) { return CONTAINER_OF(node, callback, node); }
static inline waiter *waiter_of(list_node *node) { return CONTAINER_OF(node, waiter, link.node); }

void crew__run_callbacks(list callbacks);

/* Both inits set errno when they fail. */
bool crew__waiter_init(waiter *sleeper);
bool crew__lasting_waiter_init(lasting_waiter *sleeper);
void crew__waiter_destroy(waiter *sleeper);

/* Both return the signals that came, and clear them. A nap's time only brings on a tick. */
unsigned crew__waiter_sleep(waiter *sleeper, int64_t until);
unsigned crew__waiter_nap(waiter *sleeper, int64_t until);
void crew__waiter_collect_wake(waiter *sleeper);

/* Sends WAITER_NUDGED or WAITER_TICKED. */
void crew__waiter_signal(waiter *sleeper, unsigned signal);

/* Puts an unlisted waiter on `owed`. Pass that list to crew__wake_all, best after the unlock. */
void crew__wake_later(list *owed, waiter *sleeper);
void crew__wake_all(list owed);

void crew__watchers_add(watchers *all, callback *watcher);
void crew__watchers_remove(watchers *all, callback *watcher);

/* Empties the list: the waiters go to `owed`, and the callbacks to `callbacks`. */
void crew__watchers_take(watchers *all, list *callbacks, list *owed);

/* Polls, if that has paid on this thread lately. True if `ready` came true. */
bool crew__poll_is_worthwhile(poll_history *history);
bool crew__poll_and_learn(poll_history *history, bool (*ready)(const void *), const void *subject);

/* Spins for about that long, and touches no shared memory. */
void crew__pause(int64_t ns);

#endif
