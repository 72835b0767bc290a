/* A queue: its parts, the one function that changes a job's state, and the one question that
 * decides whether a job may start. */
#ifndef CREW_CORE_QUEUE_H
#define CREW_CORE_QUEUE_H

#include "base/semaphore.h"
#include "core/engine.h"

enum { QUEUE_NAME_SIZE = 32, HISTOGRAM_SIZE = 32 };

/* The submitters' side of a queue. The submit lock guards it. */
typedef struct inbox {
    list jobs;               /* accepted, and not yet seen by a worker */
    size_t length;           /* in jobs: a block counts for each of its posts */
    post_block *open_block;  /* the last node, if it is a block that is not full */
    uint32_t posts_in_a_row; /* at the end of the list, all with the same copy_size */
    uint16_t copy_size;
    bool is_announced; /* it is in the mail, or will refill: workers look without being told */
    uint8_t admission; /* written under the engine's lock too */
    size_t room;       /* leased from the queue's, so that most submits need only this side */
    list_node in_mail;
    uint64_t refused;
} inbox;

typedef struct durations {
    int64_t total_ns;
    uint64_t histogram[HISTOGRAM_SIZE]; /* entry i: under 2^i microseconds */
} durations;

typedef struct timing {
    durations waits;
    durations runs;
} timing;

struct crew_queue {
    /* Constant. */
    engine *engine;
    bool is_bounded;
    bool stamps_jobs; /* each job records when it became pending */
    /* The limit that the user gave, or 0. Written under the lock, for those who lack it. */
    sync_word given_limit;
    timing *timing;  /* or NULL; what it points to is under the lock */
    uint64_t serial; /* unique in its engine, unlike its address */
    char name[QUEUE_NAME_SIZE];

    _Alignas(CACHE_LINE) inbox inbox;

    /* Under the engine's lock, to the end. These few may share the inbox's last line. */
    list_node in_engine;
    list_node in_review;
    list idle_notices;

    _Alignas(CACHE_LINE) list ahead; /* pending jobs that go before the others */
    list pending;
    list behind;             /* tickets that go after the pending jobs, and do not count as jobs */
    bool refills_when_empty; /* the inbox is moved over as soon as `pending` empties, which it has
                                not yet */
    bool is_ready;           /* a free worker could start something: see ready.c */
    bool is_ranked;   /* it has a priority or a share level, so it never stands in the ready line */
    bool is_plain;    /* only its limit can hold a job back, and every job weighs 1 */
    bool is_measured; /* the rate, a share or a report needs the clock at each run */
    bool is_paused;
    bool is_detached; /* it finishes its work, and is freed once it is idle and nobody waits */
    bool is_in_review;
    int priority; /* constant */
    struct {      /* what a destroy must let finish: see timers.c */
        unsigned epoch;
        int64_t turns_left;
        int runs_left;
        int runs;    /* in progress */
        bool is_own; /* a detach found it. The engine's destroy, which came first, found none */
    } old_work;
    semaphore permits; /* its waiters are threads that would run some of its work themselves */
    idle_state idle;
    uint64_t
        counts[JOB_STATES]; /* by state. The entry for JOB_NEW is the total. The inbox is in none */
    uint32_t lenders;       /* running jobs that have lent their permits */
    uint32_t peak_running;
    sync_word stop_requests; /* asks all of its running work to stop, without a list of that */
    int heaviest;            /* no job weighs more */
    union {                  /* while it is ready */
        list_node in_line;
        heap_node in_ranked;
    };
    struct {                       /* see ready.c */
        struct share_level *level; /* NULL if queues take turns. It may dangle unless is_ready */
        int64_t level_made_at;
        double virtual_time;
        double last_charge;
        int64_t alone_ns;
        int size; /* constant; 0 if it has none of its own */
    } share;
    struct {               /* see rate.c */
        double per_second; /* 0 for no limit */
        double saved;      /* starts, as of `saved_at` */
        int64_t saved_at;
        int burst;
        timer opens; /* armed while no job may start */
    } rate;
    semaphore room;    /* it has waiters only while it and the inbox have none free */
    watchers admitted; /* patient submitters whose jobs are accepted: see `applicant` */
    size_t returns_until_wake;
    list room_notices;
    list deferred;
    list repeating;
    list stop_hooks;
    key_link *keys;
    uint64_t retried;
    int reserved_permits; /* taken for a ticket whose threads have not picked them up */
    int blocked_permits;  /* held by marked stalls: see deadlock.c */
    int blocked_frames;
#ifdef CREW_CHECKED
    list runs;
#endif
};

/* ---- These need no lock ---- */

static inline crew_status queue_check(const crew_queue *queue)
{
    if (!queue)
        return CREW_INVALID;
    return engine_is_inherited(queue->engine) ? CREW_FORKED : CREW_OK;
}

/* For the calls that need a pool's workers. */
static inline crew_status pool_queue_check(const crew_queue *queue)
{
    crew_status status = queue_check(queue);
    return status == CREW_OK && !queue->engine->pool ? CREW_INVALID : status;
}

/* Without the lock, these two may be out of date. */
static inline bool queue_is_limited(const crew_queue *queue)
{
    return sync_load_relaxed(&queue->given_limit) > 0;
}

static inline int queue_limit(const crew_queue *queue)
{
    uint32_t given = sync_load_relaxed(&queue->given_limit);
    return given > 0 ? (int)given : queue->engine->thread_count;
}

/* ---- ready.c ---- */

/* What a run has been charged so far. */
typedef struct share_charge {
    int64_t level_made_at; /* 0 if it has no level */
    int64_t wanted_ns;
    double paid;
} share_charge;

/* The general form of queue_set_ready. */
void crew__set_ready(crew_queue *queue, bool is_ready);

/* Is other work ready whose priority is at least this queue's? */
bool crew__has_rival(crew_queue *queue);

void crew__share_begin_run(crew_queue *queue, share_charge *charge, int64_t now);
void crew__share_end_run(crew_queue *queue, const share_charge *charge, int64_t now);

/* A queue that has a share brings a spare level, which is returned if it was not needed. As the
 * queue goes, its `share.level` is set to the level that it must free, or NULL. */
struct share_level *crew__share_level_alloc(const engine *owner); /* requires no lock */
struct share_level *crew__share_add_queue(crew_queue *queue, struct share_level *spare);
void crew__share_remove_queue(crew_queue *queue);

/* ---- queue.c ---- */

/* Moves the inboxes that are in the mail over. The second is for `refills_when_empty`. */
void crew__collect_mail(engine *owner);
void crew__queue_refill(crew_queue *queue);

/* Afterwards every job that the queue has accepted is on this side. */
void crew__queue_collect(crew_queue *queue);

/* Afterwards that pending job is not in the inbox. */
void crew__job_collect(job *pending);

/* Lists a record as pending, behind all that came before. It is counted already. */
void crew__queue_append(crew_queue *queue, job *next);

/* Call it after a change to the pause, the rate, the limit or whether the queue is finishing. */
void crew__queue_reconsider(crew_queue *queue);

/* Call it before a record of that weight is listed. */
void crew__queue_note_weight(crew_queue *queue, int weight);

/* Its last hold has ended. */
void crew__queue_ran_out(crew_queue *queue);

/* If the queue is detached or awaited, the next cleanup will check whether it is idle. */
void crew__queue_request_review(crew_queue *queue);

/* The state is the engine's, or one of its queues'. */
bool crew__is_idle(engine *owner, const idle_state *state);

/* Would that weight fit beside `held` permits, on a thread that lends it `lent` of those? */
bool crew__permits_fit(const crew_queue *queue, int weight, int lent, size_t held);
bool crew__may_start_unusual(const crew_queue *queue, job *which, int lent);
bool crew__has_next_job(const crew_queue *queue);
void crew__wake_permit_waiters(crew_queue *queue);

void crew__publish_notice(engine *owner, job *unlisted, crew_status status);
void crew__publish_notices(engine *owner, list *notices, crew_status status);

void crew__ticket_init(ticket *fresh, crew_queue *queue, int weight,
                       void (*start)(ticket *, thread_state *), void (*cancel)(ticket *));
void crew__ticket_list(ticket *counted);

/* ---- rate.c ---- */

bool crew__rate_is_valid(double per_second, int burst); /* needs no lock */
void crew__rate_set(crew_queue *queue, double per_second, int burst);
void crew__rate_note_start(crew_queue *queue, int64_t now);

/* ---- keys.c ---- */

uint64_t crew__key_hash(const engine *owner, const void *key, size_t size); /* needs no lock */

/* The first is true if the job has its key's turn. The second returns the job that gets that turn
 * now, or NULL. The third returns the job that has it. */
bool crew__key_enter(key_link *link);
job *crew__key_leave(key_link *link);
job *crew__key_holder(const key_link *link);

/* ---- timers.c ---- */

/* Makes a new job deferred, or one that will run again. */
void crew__job_defer(job *waiting, job_state from);

/* Makes a deferred job pending, now or at its time, unless it still waits for its source or key. A
 * joiner of the source may get here before the job's own watcher does. Run the due timers first. */
void crew__job_activate(job *deferred);

/* A continuation's `on_source`. Requires no lock. */
void crew__on_source_settled(callback *watcher, list *more);

/* Takes a deferred job off its lists, and steps it. */
void crew__job_undefer(job *deferred, job_state to);

/* A destroy or detach begins. From then on, the second says whether to refuse a new timer. */
void crew__mark_old_work(crew_queue *queue);
bool crew__refuses_timers(crew_queue *queue);

/* Call the first before arming a timeout. It sets errno when it fails. */
bool crew__timeouts_prepare(engine *owner);
void crew__timeout_arm(engine *owner, timer *next, int64_t at, void (*on_due)(timer *));
void crew__timeout_disarm(engine *owner, timer *armed);
void crew__timeouts_stop(engine *owner); /* requires no lock */

/* ---- Steps that every job takes ---- */

static inline crew_queue *queue_in_engine(list_node *node)
{
    return CONTAINER_OF(node, crew_queue, in_engine);
}

static inline bool queue_is_finishing(const crew_queue *queue)
{
    return queue->is_detached || queue->engine->phase >= ENGINE_FINISHING;
}

static inline bool queue_is_halted(const crew_queue *queue)
{
    return queue->is_paused && !queue->is_detached && queue->engine->phase == ENGINE_RUNNING;
}

static inline void engine_check_mail(engine *owner)
{
    CHECK_LOCKED(owner);
    if (sync_load_relaxed(&owner->signal) & SIGNAL_MAIL)
        crew__collect_mail(owner);
}

/* A hold keeps the queue and its engine from being idle, and so from being freed. */
static inline void queue_hold(crew_queue *queue, size_t holds)
{
    queue->idle.active += holds;
    queue->engine->idle.active += holds;
}

/* WARNING: the next cleanup may free the queue. */
static inline void queue_release(crew_queue *queue, size_t holds)
{
    queue->idle.active -= holds;
    if (queue->idle.active == 0)
        crew__queue_ran_out(queue);
    engine_release(queue->engine, holds);
}

bool crew__step_is_legal(job_state from, job_state to); /* validate.c, in a checked build */

/* Every change of a job's state goes through here. A job that becomes pending or dropped takes a
 * hold. Whoever ends it, or defers it again, releases that once all that follows from it is done.
 */
static ALWAYS_INLINE void queue_step(crew_queue *queue, job_state from, job_state to, size_t jobs)
{
    CHECK_LOCKED(queue->engine);
    CHECK(crew__step_is_legal(from, to), "a job takes only legal steps");
    CHECK(from == JOB_NEW || queue->counts[from] >= jobs, "a job leaves the state that it is in");
    queue->counts[from] += from == JOB_NEW ? jobs : -(uint64_t)jobs;
    queue->counts[to] += jobs;
    if (from == JOB_DEFERRED) {
        queue->idle.deferred -= jobs;
        queue->engine->idle.deferred -= jobs;
    }
    if (to == JOB_DEFERRED) {
        queue->idle.deferred += jobs;
        queue->engine->idle.deferred += jobs;
    } else if (from == JOB_NEW || from == JOB_DEFERRED) {
        queue_hold(queue, jobs);
    }
}

/* queue_step for a job that has a record of its own. */
static ALWAYS_INLINE void job_step(job *work, job_state from, job_state to)
{
    CHECK(state_of(work) == from, "a record is in the state that its step begins in");
    queue_step(work->queue, from, to, 1);
    work->future.stage = (uint8_t)to;
}

static inline job *queue_first_job(const crew_queue *queue)
{
    list_node *first = queue->ahead.first ? queue->ahead.first : queue->pending.first;
    return first ? job_of(first) : NULL;
}

/* The rate does not apply to a ticket, whose work is not started job by job. */
static inline bool waits_for_rate(const crew_queue *queue, const job *which)
{
    return timer_is_armed(&queue->rate.opens) && kind_of(which) != KIND_TICKET;
}

/* The one question: may that job start now, on a thread that can lend it that many permits? */
static inline bool queue_may_start(const crew_queue *queue, job *which, int lent)
{
    if (queue->is_plain) /* this spares a look at the record, which is a cache miss */
        return lent > 0 || queue->permits.used < queue->permits.size;
    return crew__may_start_unusual(queue, which, lent);
}

/* The record whose turn it is, or NULL. No job overtakes another. A ticket that stands behind may
 * pass a job only if that waits for the rate. */
static inline job *queue_front(const crew_queue *queue)
{
    job *first = queue_first_job(queue);
    if (first && (queue->is_plain || !waits_for_rate(queue, first)))
        return first;
    return queue->behind.first ? job_of(queue->behind.first) : NULL;
}

/* What a free worker would start, or NULL. */
static inline job *queue_next_job(const crew_queue *queue)
{
    job *next = queue_front(queue);
    return next && queue_may_start(queue, next, 0) ? next : NULL;
}

/* A queue at its limit changes this twice for each job. */
static ALWAYS_INLINE void queue_set_ready(crew_queue *queue, bool is_ready)
{
    engine *owner = queue->engine;
    if (UNLIKELY(queue->is_ranked || (is_ready && owner->share_levels.first))) {
        crew__set_ready(queue, is_ready);
    } else if ((queue->is_ready = is_ready)) {
        engine_note_change(owner);
        list_append(&owner->ready_line, &queue->in_line);
    } else {
        list_remove(&owner->ready_line, &queue->in_line);
    }
}

/* Call it after any change to the answer of queue_next_job. */
static ALWAYS_INLINE void queue_reschedule(crew_queue *queue)
{
    bool is_ready = queue->is_plain ? queue->permits.used < queue->permits.size &&
                                          (queue->pending.first || queue_front(queue))
                                    : crew__has_next_job(queue);
    if (is_ready && !queue->is_ready)
        queue_set_ready(queue, true);
    else if (!is_ready && queue->is_ready)
        queue_set_ready(queue, false);
    if (UNLIKELY(queue->permits.waiters.first))
        crew__wake_permit_waiters(queue);
}

/* Call it after taking the first pending job. A destroy counts these: see timers.c. */
static inline void queue_count_turn(crew_queue *queue)
{
    if (UNLIKELY(--queue->old_work.turns_left == 0)) {
        queue->old_work.epoch++;
        queue->old_work.runs_left = queue->old_work.runs;
    }
}

/* Takes a pending record that is not in the inbox off its list. The caller then reschedules. */
static ALWAYS_INLINE void job_unlink(job *pending)
{
    crew_queue *queue = pending->queue;
    if (queue->pending.first == &pending->link) { /* this need not wait for the record's traits */
        list_pop(&queue->pending);
        queue_count_turn(queue);
    } else {
        list_remove(job_has(pending, JOB_GOES_AHEAD) ? &queue->ahead : &queue->pending,
                    &pending->link);
    }
    if (list_is_empty(&queue->pending) && queue->refills_when_empty)
        crew__queue_refill(queue);
}

/* The ready queue to serve next, or NULL. */
static inline crew_queue *first_ready_queue(const engine *owner)
{
    heap_node *ranked = owner->ready_ranked.top;
    list_node *in_line = owner->ready_line.first;
    if (ranked && (ranked->key < 0 || !in_line))
        return CONTAINER_OF(ranked, crew_queue, in_ranked);
    return in_line ? CONTAINER_OF(in_line, crew_queue, in_line) : NULL;
}

#endif
