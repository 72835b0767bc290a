/* The record that is both a job and its future, and what can be done to any future. */
#ifndef CREW_FUTURE_INTERNAL_H
#define CREW_FUTURE_INTERNAL_H

#include "heap.h"
#include "values.h"
#include "waiter.h"

#include <crew/crew.h>

/* crew_future.state: flags that are only ever set, and a reference count above them. Sharing a word
 * makes settling and dropping the job's own reference one step. */
enum {
    FUTURE_SETTLED = 1, /* publishes `result` */
    FUTURE_CANCEL_REQUESTED = 2,
    FUTURE_DELIVERED = 4, /* someone has read its failure */
    FUTURE_TAKEN = 8,     /* someone else owns its value */
    FUTURE_LET_GO = 16,   /* see job_let_go */
    FUTURE_REFERENCE = 32,
};

/* A job only moves down this list. It may skip deferred, and is either running or dropped. */
typedef enum job_phase {
    JOB_DEFERRED,
    JOB_PENDING,
    JOB_RUNNING,
    JOB_DROPPED, /* cancelled or expired, and about to settle */
    JOB_SETTLED,
} job_phase;

enum job_trait {
    JOB_POSTED = 1,
    JOB_EXTENDED = 2, /* it is an extended_job */
    JOB_HOLDS_ROOM = 4,
    JOB_CONTINUATION = 8,
    JOB_MICROTASK = 16,
    JOB_CARRIER = 32,      /* it is a carrier */
    JOB_IDLE_NOTICE = 64,  /* from crew_queue_when_idle: a future only, never run or counted */
    JOB_ROOM_NOTICE = 128, /* likewise */
};

typedef union job_fn {
    crew_task_fn task;
    crew_job_fn job;
    crew_then_fn then;
} job_fn;

/* Fields are constant, or say their lock. "The future's lock" is pool->take.lock, or the lock of
 * the standalone future. */
struct crew_future {
    union {             /* take.lock; put.lock in an inbox */
        list_node link; /* while it is not running */
        int stalls;     /* while it runs: see deadlock.c */
    };
    union {
        struct { /* until it settles */
            job_fn fn;
            void *arg;
        };
        crew_result result;
    };
    crew_queue *queue;         /* may dangle once it has settled */
    crew_pool *pool;           /* NULL in a standalone future; this record keeps it allocated */
    list_node *newest_watcher; /* the future's lock; `next` leads to older ones */
    sync_word state;
    uint16_t slot; /* in its slab */
    uint8_t traits;
    uint8_t phase; /* take.lock */
};
typedef struct crew_future job;

/* A watcher that must know the order in which futures settle. Firing comes too late for that: by
 * then a joiner may have gone on to settle another. */
typedef struct witness {
    watcher base;
    /* Runs under the future's lock, once `result` is stored and before anyone can see it. */
    void (*note)(struct witness *self);
} witness;

/* A job that uses any option. */
typedef struct extended_job {
    job base;
    heap_node timer;  /* take.lock; its key is start_at, or 0 */
    int64_t start_by; /* or 0 */
    union {
        int64_t pending_since; /* on a queue with timing */
        uint64_t queue_serial; /* of a notice */
    };
    int weight;
    bool timer_set; /* take.lock */
    bool expired;   /* take.lock */
    void (*free_arg)(void *arg);
    void (*free_value)(void *value);
    watcher on_source;   /* while it is out, it holds this record, and a visit */
    crew_future *source; /* a reference, until this job ends */
    crew_future *lender; /* a reference to the future whose value this one passed on */
} extended_job;

/* A promise or a combined future: it belongs to no pool. */
typedef struct standalone {
    crew_future base;
    sync_mutex lock;
    unsigned fork_count;
    sync_word decided;
    void (*on_decided)(struct standalone *self); /* runs once, before it settles; may be NULL */
} standalone;

static inline job *job_of(list_node *link) { return CONTAINER_OF(link, job, link); }

static inline extended_job *extension_of(job *self)
{
    return self->traits & JOB_EXTENDED ? (extended_job *)self : NULL;
}

static inline int job_weight(job *self)
{
    return self->traits & JOB_EXTENDED ? ((extended_job *)self)->weight : 1;
}

static inline bool job_is_notice(const job *self)
{
    return self->traits & (JOB_IDLE_NOTICE | JOB_ROOM_NOTICE);
}

static inline bool future_is_settled(const crew_future *self)
{
    return sync_load(&self->state) & FUTURE_SETTLED;
}

/* True if that was the last reference. */
static inline bool future_unref(crew_future *self)
{
    return sync_sub(&self->state, FUTURE_REFERENCE) / FUTURE_REFERENCE == 1;
}

/* A continuation's record has two users: its future, and its watcher, which may still be on its way
 * when the future is gone. True for the last of them, and for any other record. */
static inline bool job_let_go(job *self)
{
    return !(self->traits & JOB_CONTINUATION) || (sync_load(&self->state) & FUTURE_LET_GO) ||
           (sync_or(&self->state, FUTURE_LET_GO) & FUTURE_LET_GO);
}

/* False, and not linked, if the future has settled or the watcher was withdrawn already. */
bool crew__future_watch(crew_future *self, watcher *who);

/* True if the watcher was linked, and so will now never fire. */
bool crew__future_unwatch(crew_future *self, watcher *who);

/* Stores the result and hands over the watchers, oldest first; the caller then sets FUTURE_SETTLED.
 * Requires the future's lock. */
void crew__future_resolve(crew_future *self, crew_result result, list *watchers, list *waiters);

/* The result of a settled future, which now counts as delivered. */
crew_result crew__future_read(crew_future *self, bool take);

/* Makes a continuation share the value of its source, and takes over the reference to that. */
void crew__future_borrow(extended_job *self, crew_future *source);

/* Runs the last callbacks of a future with no references, and frees it. */
void crew__future_dispose(crew_future *self);

/* Sleeps once: until it settles, the deadline passes or the sleeper is nudged. False if the wait
 * could never end. */
bool crew__future_sleep(crew_future *self, waiter *sleeper, crew_deadline deadline);

/* Waits without reading: CREW_OK once it has settled. */
crew_status crew__future_wait(crew_future *self, crew_deadline deadline);

/* `size` bytes that start with a standalone future. */
crew_status crew__standalone_create(size_t size, uint32_t references, standalone **out);

/* False if it was decided already. Its watchers go on `to_fire`. */
bool crew__standalone_decide(standalone *self, crew_result result, list *to_fire);

/* Decides, and fires the watchers. */
bool crew__standalone_settle(standalone *self, crew_result result);

#endif
