/* An engine is what the queues of one pool or loop share: a lock, the records, the timers, and the
 * choice of which queue to serve next. All of core/ is one monitor under that lock.
 *
 * An engine has two sides. Threads take work under its lock. Submitters leave work in a queue's
 * inbox under the submit lock, which is the store's, and which they need anyway. So a busy
 * submitter and a busy worker rarely meet. The engine's lock comes first. The mail is the list of
 * the queues whose inboxes have jobs that no worker knows of.
 *
 * No user code runs under either lock. What a critical section sets off goes into `cleanup`, and
 * the same thread does it as it unlocks.
 *
 * In all of core/, a function requires the engine's lock unless its comment says otherwise. One
 * whose name ends in _unlocking may release the lock meanwhile, and run users' code. It returns
 * with the lock held again. */
#ifndef CREW_CORE_ENGINE_H
#define CREW_CORE_ENGINE_H

#include "core/job.h"

/* Bits of engine.signal. Changing one returns the others. That decides the race between a submitter
 * and a worker that stops looking: see workers.c. */
enum {
    SIGNAL_MAIL = 1,       /* some inbox is in the mail. Changed under the submit lock */
    SIGNAL_WANTS_WAKE = 2, /* nobody will look at the mail unless told. Changed under the lock */
    SIGNAL_WORK = 4,       /* a hint to stop polling, which may outlast its cause */
};

/* Whose jobs a queue accepts. It only moves forward. */
typedef enum admission { ADMITS_ALL, ADMITS_INSIDERS, ADMITS_NONE } admission;

/* It only moves forward. Pauses are ignored from the second phase on. */
typedef enum engine_phase {
    ENGINE_RUNNING,
    ENGINE_SHUTTING_DOWN,
    ENGINE_FINISHING,       /* it is being destroyed */
    ENGINE_REFUSING_TIMERS, /* and the work that the destroy found has ended */
} engine_phase;

/* What keeps a queue or a whole engine from being idle. Inboxes are not counted, so collect the
 * mail before trusting a zero. */
typedef struct idle_state {
    size_t active; /* holds: jobs that are pending, running, settling or waiting to retry */
    size_t deferred;
    int waiter_count; /* listed or about to be. They also keep a detached queue from being freed */
    unsigned moments; /* counts the idle moments that had waiters */
    watchers waiters;
} idle_state;

typedef struct cleanup {
    list stop_hooks;
    list callbacks;
    list unclaimed; /* settled jobs with no handle left, whose end calls users' code */
    list staying;   /* the same, that stay in their sets until then */
    list dropped;   /* jobs */
    list dead_queues;
} cleanup;

typedef enum frame_role {
    FRAME_WORK,     /* a job, or part of a ticket's work */
    FRAME_SERVING,  /* a thread that serves the engine */
    FRAME_TIMEOUTS, /* the timeout thread */
    FRAME_CLEANUP,  /* callbacks that the engine waits for before it is idle */
} frame_role;

typedef struct engine {
    future_store store; /* its `lock` is the engine's */

    /* Under the lock. */
    bool someone_idle; /* `wake_executor` must run before each unlock */
    bool needs_cleanup;
    uint8_t phase;      /* an engine_phase */
    uint8_t admission;  /* that a new queue gets */
    unsigned turns;     /* counts the runs */
    list ready_line;    /* ready queues of priority 0 that take turns: the usual case */
    heap ready_ranked;  /* all other ready queues */
    ticket *urgent;     /* goes before every queue, though it is listed in none; or NULL */
    int64_t told_timer; /* a copy of mail.next_timer */
    list wakeups;       /* waiters that are owed a wake after the unlock */
    sync_word version;  /* changes when running work may have a new rival. That work polls it */
    unsigned drops;     /* counts the jobs that were dropped */
    idle_state idle;
    list share_levels;
    heap timers;
    list to_review; /* queues that have run out of active jobs while someone cares */
    cleanup cleanup;
    list queues;
    uint64_t queues_made;
    int64_t sweep_at; /* when to sweep the store, or NEVER */
    returns spent;
    struct {                           /* see deadlock.c */
        list stalls;                   /* the newest first */
        int frames[FRAME_CLEANUP + 1]; /* those of the marked stalls, by role */
        bool counts_on_timeouts;       /* a job that will expire counts as one that will settle */
        unsigned ended;                /* counts the stalls that have ended */
        int64_t quiet_until;           /* no periodic search starts before this */
    } blocked;
    struct { /* see timers.c */
        heap timers;
        int64_t alarm; /* when the thread will look anyway */
        waiter waiter;
        sync_thread thread;
        bool has_started;
        bool must_stop;
    } timeouts;

    _Alignas(CACHE_LINE) sync_word signal;

    struct { /* under the submit lock */
        _Alignas(CACHE_LINE) list queues;
        int64_t next_timer; /* may be too early, but never too late */
    } mail;

    /* Constant. */
    _Alignas(CACHE_LINE) int thread_count; /* that serve it */
    bool callers_help;
    /* The executor is a pool's workers or a loop's driver. This gets an idle thread of it to any
     * work that has come up. */
    void (*wake_executor)(struct engine *served);
    void *executor;
    crew_pool *pool; /* NULL unless the executor is one */
    crew_queue *main_queue;
    void (*on_job_end)(const crew_job_report *report, void *context);
    uint64_t hash_seed[2];
    thread_settings thread_settings; /* of a pool */
} engine;

/* ---- These need no lock ---- */

/* Requires a future that has a store. */
static inline engine *engine_of(const crew_future *future) { return (engine *)future->store; }

static inline bool engine_is_inherited(const engine *owner)
{
    return owner->store.fork_count != crew__fork_count;
}

static inline const crew_allocator *engine_allocator(const engine *owner)
{
    return &owner->store.records.allocator;
}

static inline void engine_lock(engine *owner) { sync_lock(&owner->store.lock); }
static inline void engine_lock_submit(engine *owner) { sync_lock(&owner->store.records.lock); }
static inline void engine_unlock_submit(engine *owner) { sync_unlock(&owner->store.records.lock); }

/* A pin makes a destroy wait. A reference only keeps the struct and its locks allocated. For both,
 * the caller must know that the engine is not destroyed, and cannot be meanwhile. */
static inline void engine_pin(engine *owner) { sync_add(&owner->store.pins, 1); }
static inline void engine_retain(engine *owner) { sync_add(&owner->store.references, 1); }

/* Has that time come? For a distant time it does without the precise clock, which costs as much as
 * a small job. */
static inline bool time_has_come(int64_t time)
{
    return time != NEVER && time <= crew__clock_ceiling() && time <= crew__clock();
}

#define CHECK_LOCKED(an_engine) CHECK_HELD(&(an_engine)->store.lock)

/* ---- engine.c ---- */

/* WARNING: this does the cleanup, so it may run users' code and free a detached queue. */
void crew__engine_unlock(engine *owner);
void crew__engine_unlock_without_cleanup(engine *owner);

void crew__engine_unpin(engine *owner);

/* Gives up the record of a settled job that has no handle left. */
void crew__job_retire(engine *owner, job *unclaimed);

/* Records go back to the store in batches. This ends the present one. */
void crew__return_spent(engine *owner);

/* Sweeps the store if it is time, and sets `sweep_at`. True if it unlocked. */
bool crew__sweep_unlocking(engine *owner);

/* For the executor. The first asks submitters for a wake-up from now on. It is true if mail came
 * before they could know. The second says that someone is looking, and will check under the lock
 * before it sleeps. The third ends that thread's poll. */
bool crew__request_wake(engine *owner);
void crew__decline_wake(engine *owner);
void crew__end_polling(engine *owner);

void crew__timer_arm(heap *timers, timer *next, int64_t at, void (*on_due)(timer *));
void crew__timer_disarm(heap *timers, timer *armed);
void crew__timers_run_due(heap *timers, int64_t now);

/* The same for the engine's own timers, which its executor runs. Submitters hear of them. */
void crew__engine_arm(engine *owner, timer *next, int64_t at, void (*on_due)(timer *));
void crew__engine_run_timers(engine *owner);

/* ---- The calls upward, which crew__engine_unlock makes ---- */

/* finish.c. `held` is a queue that the caller keeps from being idle, or NULL. */
void crew__clean_up_unlocking(engine *owner, crew_queue *held);

/* validate.c, in a checked build. */
void crew__engine_validate(const engine *owner);

/* ---- Steps that every job takes ---- */

/* crew__engine_unlock, with no call if there is nobody to wake and nothing to clean up. */
static ALWAYS_INLINE void engine_unlock_quickly(engine *owner)
{
    if (IS_CHECKED || owner->someone_idle || owner->needs_cleanup || owner->wakeups.first)
        crew__engine_unlock(owner);
    else
        sync_unlock(&owner->store.lock);
}

static inline void spend_record(engine *owner, record spent)
{
    CHECK_LOCKED(owner);
    poison(spent.start, CACHE_LINE);
    owner->spent.records[owner->spent.count++] = spent;
    if (owner->spent.count == RETURN_BATCH)
        crew__return_spent(owner);
}

static inline void job_unpin(engine *owner, job *pinned)
{
    if (future_unpin(&pinned->future))
        spend_record(owner, future_record(&pinned->future));
}

static inline bool timer_is_armed(const timer *which) { return which->on_due != NULL; }

static inline int64_t timers_next(const heap *timers)
{
    return timers->top ? timers->top->key : NEVER;
}

static inline void engine_check_timers(engine *owner)
{
    if (UNLIKELY(owner->told_timer != NEVER))
        crew__engine_run_timers(owner);
}

static inline void engine_note_change(engine *owner)
{
    sync_store_relaxed(&owner->version, sync_peek(&owner->version) + 1);
}

static inline bool engine_has_work(const engine *owner)
{
    return owner->ready_line.first || owner->ready_ranked.top || owner->urgent;
}

static inline cleanup *engine_add_cleanup(engine *owner)
{
    CHECK_LOCKED(owner);
    owner->needs_cleanup = true;
    return &owner->cleanup;
}

static inline void engine_add_callbacks(engine *owner, list *callbacks)
{
    if (!list_is_empty(callbacks))
        list_splice(&engine_add_cleanup(owner)->callbacks, callbacks);
}

/* True if there was any cleanup to do. */
static inline bool engine_clean_up_unlocking(engine *owner)
{
    if (!UNLIKELY(owner->needs_cleanup))
        return false;
    crew__clean_up_unlocking(owner, NULL);
    return true;
}

/* Ends holds that were added to `idle.active`. */
static inline void engine_release(engine *owner, size_t holds)
{
    CHECK(owner->idle.active >= holds, "only a hold that was taken is released");
    owner->idle.active -= holds;
    if (owner->idle.active == 0 &&
        (owner->idle.waiter_count > 0 || owner->phase >= ENGINE_FINISHING))
        engine_add_cleanup(owner);
}

/* Publishes the result, and drops the job's own reference. True if that was the last one. */
static inline bool engine_publish(engine *owner, job *ended, crew_result result)
{
    bool has_watchers = ended->future.watchers.first;
    bool is_unclaimed =
        future_settle(&ended->future, result, &owner->cleanup.callbacks, &owner->wakeups);
    if (has_watchers && !list_is_empty(&owner->cleanup.callbacks))
        engine_add_cleanup(owner);
    return is_unclaimed;
}

#endif
