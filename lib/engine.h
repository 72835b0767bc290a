/* The engine under pools and loops: its data, its locks, and what happens when a lock is released.
 *
 * There are two mutexes. Submitters append to a queue's inbox under put.lock. Workers pop the
 * queue's pending list under take.lock, and splice the inbox over when they need more. So a busy
 * submitter and a busy worker rarely meet. The order is take, then put; a waiter's own mutexes
 * come last.
 *
 * No user code runs under either. What a critical section sets off is left in `take.chores` and
 * `take.wakeups`, and the same thread does it in pool_unlock. */
#ifndef CREW_ENGINE_H
#define CREW_ENGINE_H

#include "counting_semaphore.h"
#include "frame.h"
#include "future.h"
#include "records.h"

/* What keeps a queue or a whole pool from being idle. Under take.lock. Inboxes are not counted, so
 * collect the mail before trusting a zero. */
typedef struct tally {
    size_t active; /* jobs pending, running or settling, and threads doing their chores */
    size_t deferred;
    int waiters;
    bool finishing; /* being destroyed: ignore pause, and drop deferred jobs once none is active */
    unsigned idle_seen; /* counts the idle moments that had waiters */
    sync_cond went_idle;
} tally;

struct crew_queue {
    /* Constant. */
    crew_pool *pool;
    uint64_t serial; /* unique in its pool, unlike its address */
    int limit;
    int priority;
    size_t capacity;
    bool bounded;
    bool timing;

    sync_word cancel_count; /* of cancel_all. Raised under take.lock, polled by running jobs */
    list_node in_pool;      /* take.lock */

    struct { /* under pool->put.lock */
        _Alignas(CACHE_LINE) list inbox;
        size_t inbox_length;
        size_t room;    /* leased from take.room, so that most submits need only this side */
        bool announced; /* it is in the mail, or watched: workers will look without being told */
        bool closed;    /* written under both locks */
        list_node in_mail;
        uint64_t refused;
    } put;

    struct { /* under pool->take.lock */
        _Alignas(CACHE_LINE) list pending;
        list microtasks; /* a loop's; they go before `pending` */
        list_node in_ready;
        bool ready;   /* its first job could start: it is in pool->take.ready or .ranked */
        bool watched; /* the inbox is spliced as soon as `pending` empties, which it has not yet */
        bool held;    /* paused, and not finishing */
        bool paused;
        bool orphaned;     /* free it once it is idle */
        int heaviest;      /* weight that it ever accepted */
        semaphore permits; /* its waiters are nested batches, which are nudged and not granted */
        size_t in_phase[JOB_SETTLED];
        size_t lending; /* running jobs that have lent their permits */
        size_t peak_running;
        uint64_t ended[CREW_EXPIRED + 1];
        tally tally;
        semaphore room; /* has waiters only while it and put.room are both zero */
        list admitted;  /* submitters that got room, and sleep on: see room.c */
        size_t returns_until_wake;
        list deferred;
        list idle_notices;
        list room_notices;
        heap_node in_ranked;
        int64_t total_wait_ns;
        int64_t total_run_ns;
        int stalled_frames; /* see deadlock.c */
        int stalled_permits;
    } take;
};

/* crew_pool.signal. Changing a bit returns the others, which settles the race between a submitter
 * and a worker that stops looking: see worker.c. */
enum {
    SIGNAL_MAIL = 1,       /* put.mail is not empty; changed under put.lock */
    SIGNAL_WANTS_WAKE = 2, /* someone sleeps and nobody is searching; changed under take.lock */
    SIGNAL_POKE = 4,       /* a hint to stop polling; may outlast its cause */
};

typedef struct chores {
    list to_fire;   /* watchers */
    list unclaimed; /* settled futures with no handle left */
    list dropped;   /* jobs */
    list dead_queues;
} chores;

enum { SPENT_BATCH = 64 };

struct crew_pool {
    /* Constant. */
    unsigned fork_count;
    int worker_count; /* 0 in a loop */
    bool spins;
    crew_queue *main_queue;
    /* Gets an idle thread to any work that has come up. Called under take.lock, before each unlock
     * while take.someone_idle. */
    void (*summon)(crew_pool *pool);
    void *staff; /* the workers, or the loop */
    crew_allocator allocator;
    void (*on_unread_failure)(crew_result result, void *context);
    void *context;

    _Alignas(CACHE_LINE) sync_word signal;

    struct {
        _Alignas(CACHE_LINE) sync_mutex lock;
        list mail;      /* queues with an inbox that workers have not heard of */
        bool destroyed; /* the last record to come back frees the pool */
        records plain;
        records extended;
    } put;

    struct {
        _Alignas(CACHE_LINE) sync_mutex lock;
        list ready; /* queues of priority 0, in turn */
        bool someone_idle;
        bool has_chores;
        int spent_count;
        heap ranked; /* the ready queues of every other priority */
        heap timers;
        list wakeups;
        sync_word news; /* changes when a running batch may have a new rival; polled by those */
        /* Threads that will take this lock again though they hold no job. Destroy waits for them.
         * Raised under either lock, lowered under this one. */
        sync_word visitors;
        tally tally;
        chores chores;
        list stalls;
        int stalled_workers;
        bool closed;
        bool retired; /* destroy has stopped waiting for anything */
        list queues;
        uint64_t queues_made;
        job *spent[SPENT_BATCH]; /* records on their way back to the put side */
    } take;
};

static inline bool pool_is_loop(const crew_pool *pool) { return pool->worker_count == 0; }

static inline bool pool_is_inherited(const crew_pool *pool)
{
    return pool->fork_count != crew__fork_count;
}

static inline crew_status pool_check(const crew_pool *pool)
{
    if (!pool)
        return CREW_INVALID;
    return pool_is_inherited(pool) ? CREW_FORKED : CREW_OK;
}

static inline crew_status queue_check(const crew_queue *queue)
{
    return queue ? pool_check(queue->pool) : CREW_INVALID;
}

static inline crew_status future_check(const crew_future *future)
{
    if (!future)
        return CREW_INVALID;
    unsigned made =
        future->pool ? future->pool->fork_count : ((const standalone *)future)->fork_count;
    return made == crew__fork_count ? CREW_OK : CREW_FORKED;
}

/* Makes an engine with its main queue and no threads. options->workers is final. */
crew_status crew__engine_create(const crew_pool_options *options, crew_pool **out);

/* Runs or drops all the work, then closes every queue. Requires take.lock, and others to serve. */
void crew__engine_finish(crew_pool *pool);

/* Waits for the last visitors, and frees all that no future still needs. Requires a finished engine
 * that nobody serves any more. */
void crew__engine_destroy(crew_pool *pool);

/* Requires take.lock, and releases it meanwhile. `held` is a queue that the caller keeps from being
 * idle, or NULL. */
void crew__do_chores(crew_pool *pool, crew_queue *held);

static inline chores *pool_add_chore(crew_pool *pool)
{
    pool->take.has_chores = true;
    return &pool->take.chores;
}

static inline void pool_wake_later(crew_pool *pool, waiter *sleeper)
{
    list_append(&pool->take.wakeups, &sleeper->link.node);
}

static inline void pool_lock(crew_pool *pool) { sync_lock(&pool->take.lock); }

static inline void pool_unlock_without_chores(crew_pool *pool)
{
    if (pool->take.someone_idle)
        pool->summon(pool);
    if (list_is_empty(&pool->take.wakeups)) {
        sync_unlock(&pool->take.lock);
        return;
    }
    list wakeups = list_take_all(&pool->take.wakeups);
    sync_unlock(&pool->take.lock);
    crew__wake_all(wakeups);
}

static inline void pool_unlock(crew_pool *pool)
{
    if (pool->take.has_chores)
        crew__do_chores(pool, NULL);
    pool_unlock_without_chores(pool);
}

/* Lets out what this critical section has set off, as a wait on take.lock itself would not. */
static inline void pool_catch_up(crew_pool *pool)
{
    pool_unlock(pool);
    pool_lock(pool);
}

static inline void pool_begin_visit(crew_pool *pool) { sync_add(&pool->take.visitors, 1); }

/* Requires take.lock. */
static inline void pool_end_visit(crew_pool *pool)
{
    if (sync_sub(&pool->take.visitors, 1) == 1 && pool->take.tally.finishing)
        sync_broadcast(&pool->take.tally.went_idle);
}

#endif
