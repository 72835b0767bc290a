/* Waiting. One function does every wait, and a kind of wait is only a description for it.
 *
 * A new kind goes in the file of its feature, and needs no change here:
 *
 * 1. Add a `watchers` list to the awaited object, under that object's lock. Where the event
 * happens, call crew__watchers_take(&list, NULL, &engine->wakeups). The next crew__engine_unlock
 * wakes them.
 * 2. Put a `struct wait` first in a struct of your own. Set `lock`, `waiters`, `is_over` and
 *    `deadline`, and call crew__wait with no lock held. pthread_cancel cannot act inside it.
 * 3. For deadlock reports, also set `engine` and `can_end`. Only an untimed wait inside that engine
 *    gets them. To run jobs meanwhile, set `find_job`.
 * 4. Keep the object alive until the wait returns. For an engine, call engine_pin before and
 *    crew__engine_unpin after. For a queue, also raise `idle.waiter_count` under the lock;
 * afterwards lower it, and call crew__queue_request_review. */
#ifndef CREW_CORE_WAIT_H
#define CREW_CORE_WAIT_H

#include "core/run.h"

/* Why a waiting thread would run a job itself. include/crew/future.h has the two steps. */
typedef enum urgency {
    HELP_AT_ONCE,    /* step 1 */
    HELP_WHEN_STUCK, /* step 2: the wait could end in no other way */
    HELP_LATER,      /* only a question: will step 2 be possible, if the thread waits on? */
} urgency;

/* What decides which jobs a waiting thread may run. Only the first field is the caller's to set. */
typedef struct helper {
    bool bends_limits;  /* it has the powers of crew_join_helping */
    bool is_worker;     /* of the engine, or a caller that is running one of its jobs */
    bool is_outsider;   /* it helps only because of callers_help */
    uint8_t stack_used; /* in eighths; 0 if it is not known */
    frame *frames;      /* the thread's innermost */
} helper;

/* Zeroed fields mean "none". The functions are given the wait itself. */
typedef struct wait {
    sync_mutex *lock;  /* if it is an engine's, set `engine` too */
    watchers *waiters; /* under that lock. The thread stands here while it sleeps */
    /* Runs under that lock, at first and after each wake. If it is true, it may also act. */
    bool (*is_over)(struct wait *waiting);
    /* The same without the lock, where that is possible. It may stay false for a while after the
     * wait is over, but it is never true too early. */
    bool (*is_surely_over)(const void *waiting);
    crew_deadline deadline;
    waiter *waiter; /* for a caller that others nudge. Otherwise one is made when it is needed */
    bool polls;

    /* The rest matter only without a deadline. Their functions run under this engine's lock, and
     * on any thread. */
    engine *engine;
    /* Could the wait end, if no thread that is marked as blocked ever moved? It must be true once
     * the wait is over, and when in doubt. Build it from the questions at the end of this file, or
     * add one to liveness.c. */
    bool (*can_end)(struct wait *waiting);
    bool (*can_give_up)(const struct wait *waiting); /* with CREW_DEADLOCK, if not always */
    /* A record that this thread should run itself now, or NULL. See crew__job_to_help. */
    job *(*find_job)(struct wait *waiting, urgency why);
    job *awaited; /* if the wait ends exactly when that job of this engine settles */
    bool never_gives_up;
    helper helper;

    /* wait.c's. */
    bool has_looked;     /* for a job to run at once */
    struct stall *stall; /* under the engine's lock; NULL unless the thread is in one */
    size_t links;        /* from the job last found to the awaited one: see help_along_chain */
} wait;

/* ---- wait.c. The first three require no lock ---- */

/* CREW_OK once it is over. Otherwise CREW_TIMEOUT or CREW_DEADLOCK. */
crew_status crew__wait(wait *waiting);

/* Only the first step of that: it runs what the thread may run at once. */
void crew__help_at_once(wait *waiting);

/* The same for one job, without the cost of describing a wait. It fills `who`. False if this thread
 * may run no job of that engine. */
bool crew__help_job_at_once(helper *who, job *awaited);

/* For a find_job: the job to run for the sake of that future, or NULL. */
job *crew__job_to_help(wait *waiting, crew_future *future, urgency why);

/* ---- join.c. These require no lock ---- */

typedef struct future_wait {
    wait base;
    crew_future *future;
} future_wait;

/* Describes a plain join, which the caller may alter before it waits. */
void crew__future_wait_init(future_wait *waiting, crew_future *future, crew_deadline deadline);

/* A hook on the calling work's stop scope. It lasts for one call, and lives on its stack. */
typedef struct interrupter {
    wait until_done;
    stop_hook hook;
    void (*on_stop)(void *arg, list *more); /* or NULL */
    void *arg;
    stop_scope *scope; /* NULL if the hook was never added */
    bool is_done;      /* under the engine's lock: on_stop has returned */
    watchers waiters;
} interrupter;

/* Nested work gets its caller's attempt and deadline, and hears through `on_stop` when its caller
 * is asked to stop. If that has happened already, `inner` gets STOP_CALLER_ASKED instead. */
void crew__nest_scope(interrupter *link, stop_scope *inner, void (*on_stop)(void *, list *),
                      void *arg);

/* Once this returns, on_stop is not running and will not run. `was_seen` says that users' code in
 * the nested work may have acted on the request. */
void crew__unnest_scope(interrupter *link, bool was_seen);

/* ---- deadlock.c ---- */

typedef enum stall_end {
    STALL_WOKEN,      /* it collected its wake */
    STALL_LOOK_AGAIN, /* at whether the wait is over, and for a job to run at once */
    STALL_HELP,       /* only running a job can end the wait */
    STALL_DEADLOCKED,
} stall_end;

/* One sleep of a thread that the engine depends on. The engine's lock guards it. */
typedef struct stall {
    list_node node;
    wait *wait;
    stall_end end; /* once a search has ended it */
    bool ticks;    /* its thread wakes by itself */
    bool is_marked;
    bool is_visited;
    struct stall *next_to_visit;
    struct stall *end_of_chain; /* valid while no stall has ended since `chain_seen_at` */
    unsigned chain_seen_at;
} stall;

/* Sleeps on the wait's waiter, as a thread that the engine depends on. */
stall_end crew__stall_unlocking(wait *waiting);

/* For a can_end whose wait ends when that other one does. */
bool crew__is_marked(const wait *other);

/* ---- liveness.c. Could this happen, if no thread that is marked as blocked ever moved? ---- */

bool crew__future_can_settle(engine *owner, crew_future *future);
bool crew__set_can_empty(engine *owner, future_set *set); /* requires that its lock is not held */
bool crew__queue_can_drain(const crew_queue *queue);

/* Could a pending record get its permits, after all that are ahead of it? */
bool crew__can_get_permits(job *pending);

/* Will a record that has not started leave its queue, with no worker's help? */
bool crew__will_be_dropped(job *unstarted);

/* The job of the same engine that a deferred job waits for, as its source or its key, or NULL. */
job *crew__job_before(job *any);

static inline bool engine_has_live_thread(const engine *owner)
{
    return owner->blocked.frames[FRAME_SERVING] < owner->thread_count;
}
#endif
