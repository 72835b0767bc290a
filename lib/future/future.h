/* A future: one result, now or later. This folder has its references, its watchers, and the rules
 * for who owns its value. It does not know what produces the result. */
#ifndef CREW_FUTURE_FUTURE_H
#define CREW_FUTURE_FUTURE_H

#include "base/store.h"
#include "base/values.h"
#include "base/waiter.h"

#include <crew/crew.h>

/* crew_future.state holds flags that are only ever set, and a reference count above them. Sharing a
 * word makes settling and dropping the producer's reference one step. So the producer never touches
 * a future that a joiner has freed. */
enum {
    FUTURE_SETTLED = 1,       /* publishes `result` */
    FUTURE_DELIVERED = 2,     /* someone has read its failure */
    FUTURE_TAKEN = 4,         /* someone else owns its value */
    FUTURE_RETURNED_COPY = 8, /* some run's value was inside its copy, which must be destroyed */
    FUTURE_REFERENCE = 16,
};

/* In crew_future.traits: a future_extension follows the future. The producer has the other bits. */
enum { FUTURE_EXTENDED = 1 };

/* A copy of the job's argument starts this far into the record. A longer one is a block from the
 * allocator, and the record holds its address there. */
enum { COPY_OFFSET = 192, LONGEST_COPY_IN_RECORD = 192 };

/* The part of an engine that its futures need, and so the part that may outlive its destroy. It is
 * at the start of the engine's block, and frees that. */
typedef struct future_store {
    /* Constant. */
    unsigned fork_count;
    bool polls; /* a wait polls before it sleeps */
    void (*on_unread_failure)(crew_result result, void *context);
    void *context;

    /* Keep the block allocated. The records count as one. */
    _Alignas(CACHE_LINE) sync_word references;

    store records; /* each future is in the first cache line of one of these */

    _Alignas(CACHE_LINE) sync_mutex lock; /* the engine's lock. It guards the futures' watchers */
    /* Threads that will take the lock again though they hold no job. A destroy waits for them. It
     * is lowered under the lock. */
    sync_word pins;
    bool is_retired;   /* under the lock: the destroy has stopped waiting */
    watchers unpinned; /* under the lock */
} future_store;

typedef union future_fn {
    crew_task_fn task;
    crew_job_fn job;
    crew_then_fn then;
    void *other;
} future_fn;

struct crew_future {
    union {
        struct { /* the producer's, until it settles */
            future_fn fn;
            void *arg;
        };
        crew_result result;
    };
    future_store *store; /* constant. NULL in a standalone future */
    watchers watchers;   /* under its lock */
    sync_word state;
    uint16_t line;  /* constant: see `record` */
    uint8_t traits; /* constant */
    uint8_t stage;  /* the producer's */
};

typedef struct future_extension {
    void (*free_value)(void *value); /* with a copy, it is given the copy instead */
    /* A reference, or NULL. Until the future settles, the one that it continues. After that, the
     * one whose value it passed on. */
    crew_future *source;
    sync_word pins;     /* who keeps the record from being recycled. The references count as one */
    uint32_t copy_size; /* constant; 0 if it has no copy */
} future_extension;

/* A future with no store. It is a block of the system's heap, with a lock of its own. */
typedef struct standalone {
    crew_future base;
    future_extension extension;
    sync_mutex lock;
    unsigned fork_count;
    uint64_t awaited_set; /* constant: the serial of a set whose emptying settles it, or 0 */
    bool is_combination;  /* constant */
    bool is_decided;      /* under the lock: its result is chosen, and it is about to settle */
} standalone;

/* A watcher that must know the order in which futures settle. Its callback comes too late for that:
 * by then a joiner may have gone on to settle another. Only these have `goes_last` on a future. */
typedef struct ordered_watcher {
    callback base;
    size_t index;
    /* Where to put `index`, or NULL: entry 0 if the future is CREW_OK, and entry 1 if it is not. */
    struct order_note {
        sync_size *first; /* if that still holds SIZE_MAX */
        sync_size *last;
    } const *notes;
} ordered_watcher;

static inline future_extension *future_extension_of(crew_future *future)
{
    return future->traits & FUTURE_EXTENDED ? (future_extension *)(void *)(future + 1) : NULL;
}

static inline record future_record(crew_future *future)
{
    return (record){(char *)future - (uintptr_t)future % CACHE_LINE, future->line};
}

static inline sync_mutex *future_lock(crew_future *future)
{
    return future->store ? &future->store->lock : &((standalone *)future)->lock;
}

static inline crew_status future_check(const crew_future *future)
{
    if (!future)
        return CREW_INVALID;
    report_if_poisoned(future);
    unsigned made =
        future->store ? future->store->fork_count : ((const standalone *)future)->fork_count;
    return made == crew__fork_count ? CREW_OK : CREW_FORKED;
}

static inline void future_init(crew_future *future, future_store *shared, uint16_t line,
                               unsigned traits, uint32_t references)
{
    future->store = shared;
    future->watchers.first = NULL;
    sync_init(&future->state, references * FUTURE_REFERENCE);
    future->line = line;
    future->traits = (uint8_t)traits;
}

static inline bool future_is_settled(const crew_future *future)
{
    return sync_load(&future->state) & FUTURE_SETTLED;
}

/* Keeps an extended future's record valid, without keeping its value. */
static inline void future_pin(crew_future *future)
{
    sync_add(&future_extension_of(future)->pins, 1);
}

/* True if the caller must now recycle the record. */
static inline bool future_unpin(crew_future *future)
{
    future_extension *extension = future_extension_of(future);
    return !extension || sync_load(&extension->pins) == 1 || sync_sub(&extension->pins, 1) == 1;
}

/* Puts the watchers of a future whose result is stored on the two lists. Requires its lock. */
void crew__future_take_watchers(crew_future *future, list *callbacks, list *owed);

/* Publishes the result, and drops the producer's reference. Its watchers go on the two lists. True
 * if that was the last reference. Requires its store's lock. */
static inline bool future_settle(crew_future *future, crew_result result, list *callbacks,
                                 list *owed)
{
    CHECK_HELD(&future->store->lock);
    future->result = result;
    if (future->watchers.first)
        crew__future_take_watchers(future, callbacks, owed);
    return sync_sub(&future->state, FUTURE_REFERENCE - FUTURE_SETTLED) / FUTURE_REFERENCE == 1;
}

/* ---- future.c ---- */

/* Returns the result of a settled future, which now counts as delivered. */
crew_result crew__future_read(crew_future *future, bool takes_value);

/* The future has its result, and nobody has seen that yet. */
void crew__note_order(const ordered_watcher *watcher, crew_status status);

/* False, and not listed, if the future has settled or the callback was withdrawn already. */
bool crew__future_watch(crew_future *future, callback *watcher);

/* True if the callback was listed, and so will now never run. */
bool crew__future_unwatch(crew_future *future, callback *watcher);

/* Both require an extended future. The first requires one that has a copy. */
void *crew__future_copy(crew_future *future);
bool crew__future_copy_holds(crew_future *future, const void *value);

/* Lets go of the source of a future that is about to settle. If it passes on the source's value,
 * the two share that value instead. */
void crew__future_end_source(crew_future *future, bool passes_value_on);

/* For a settled future with no references: does its end call users' code? */
bool crew__future_has_last_calls(crew_future *future);

static inline bool future_has_last_calls(crew_future *future)
{
    const future_extension *extension = future_extension_of(future);
    bool is_bare = !extension || !(extension->free_value || extension->source ||
                                   extension->copy_size > LONGEST_COPY_IN_RECORD);
    return !(is_bare && future->result.status != CREW_FAILED) &&
           crew__future_has_last_calls(future);
}

/* Each of these may call users' code, so the caller holds no lock. The first runs the last calls of
 * a settled future with no references, and frees it. The second gives up the creator's pin. */
void crew__future_dispose(crew_future *future);
void crew__future_free(crew_future *future);
void crew__future_store_release(future_store *shared);

/* Ends a pin. A destroy that waited for it goes on `owed`. Requires the lock. */
void crew__future_store_unpin(future_store *shared, list *owed);

/* Is this thread inside that store's on_unread_failure? */
bool crew__is_reporting_to(const future_store *shared);

/* ---- promise.c ---- */

/* Makes `size` bytes that start with a standalone future. It has two references: one for the caller
 * to hand out, and one for whoever settles it. */
crew_status crew__standalone_create(size_t size, standalone **out);

/* True for the first caller only. That one then publishes, which puts the future's callbacks on
 * `callbacks`. */
bool crew__standalone_decide(standalone *future);
void crew__standalone_publish(standalone *future, crew_result result, list *callbacks);

#endif
