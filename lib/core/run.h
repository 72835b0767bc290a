/* A job's way through its queue, from being accepted to settling. The sections are in that order.
 */
#ifndef CREW_CORE_RUN_H
#define CREW_CORE_RUN_H

#include "core/frame.h"

/* ---- submit.c and admit.c. These require no lock ---- */

/* What is submitted. Only `fn` must be set. */
typedef struct submission {
    future_fn fn;
    void *arg;
    unsigned traits; /* its kind, and JOB_GOES_AHEAD */
    bool move_is_plain;

    /* The usual options are the next five fields. This has the others, checked, or is NULL if they
     * all have their defaults and the set has no timeout. */
    const crew_job_options *rare;
    crew_deadline admit_by;
    void (*free_arg)(void *arg);
    void (*free_value)(void *value);
    future_set *set;
    size_t copy_size; /* of arg, if the job gets a copy */

    crew_future *source;        /* of a continuation */
    const sync_word *withdrawn; /* once this is set, refuse the job rather than wait for room */
    void (*move)(void *copy, void *arg); /* builds the copy; NULL if its bytes are copied */
} submission;

enum { LONGEST_COPY = 1 << 30 };

/* The queue is valid. `future` may be NULL; otherwise it is set before the job can start. */
crew_status crew__submit(crew_queue *queue, const submission *request, crew_future **future);

/* Accepts a new record under the engine's lock. If it is refused, the caller frees it. */
crew_status crew__admit(job *made, const submission *request, int64_t stop_by,
                        crew_future **future);

/* Makes a notice of that kind, which is on no list. NULL if there is no memory. */
job *crew__notice_create(crew_queue *queue, job_kind kind);

/* ---- room.c ---- */

/* A submitter that waits for room. Whoever frees room accepts the job for it. So nobody can jump
 * the line, and a close finds the job either accepted or still waiting.
 *
 * Woken at once, it would add one more job and block again: two context switches for each job. So
 * at a large queue it is patient for a millisecond, and sleeps on until half the room is back. The
 * benchmark's `overload` row is slower without that. */
typedef struct applicant {
    waiter waiter;
    job *made;
    const sync_word *withdrawn;

    /* Under the lock. */
    crew_status verdict; /* CREW_FULL until it has one */
    bool is_patient;
    watchers **line; /* where its wait says which list it is on */
} applicant;

/* Accepts a new job or refuses it, and never waits. Only CREW_FULL is not counted as refused yet.
 */
crew_status crew__try_admit(job *made, const sync_word *withdrawn);
void crew__count_refusal(crew_queue *queue);

/* One job's room comes back, and goes to the first who waits. */
void crew__room_return(crew_queue *queue);
void crew__room_resize(crew_queue *queue, size_t capacity);

/* Settles that notice once a submit would not have to wait. */
void crew__room_notify(crew_queue *queue, job *notice);

/* Refuses, with CREW_CLOSED, those who wait with that `withdrawn` flag, or all if it is NULL. */
void crew__room_turn_away(crew_queue *queue, const sync_word *withdrawn);

/* Cancels any record, whether it is accepted or not. True if it will now never run. The hooks of a
 * running job go on `hooks`. */
bool crew__job_cancel(job *any, list *hooks);

/* ---- workers.c ---- */

typedef struct worker {
    _Alignas(CACHE_LINE) lasting_waiter waiter;
    poll_history polling; /* its own */
    sync_word is_waiting; /* shown to users */

    /* Under the engine's lock. */
    bool is_asleep;
    const frame *current; /* NULL unless it is running work */
    uint64_t runs;

    /* Constant. */
    engine *engine;
    int index;
    sync_thread thread;
} worker;

/* Both require no lock. The first makes the engine's pool, and starts every worker or none. The
 * second requires an engine that is closed and idle. It returns the pool, for the caller to free.
 */
crew_status crew__workers_start(engine *owner, const crew_pool_options *options);
crew_pool *crew__workers_stop(engine *owner);

/* These two need no lock. */
engine *crew__pool_engine(const crew_pool *pool);
const worker *crew__pool_worker(const crew_pool *pool, int index);

/* The thread as a worker of that engine, or NULL. */
static inline worker *worker_of(const thread_state *thread, const engine *owner)
{
    return thread->worker && thread->worker->engine == owner ? thread->worker : NULL;
}

/* Is this thread one that runs the engine's jobs: a worker, or a caller that is helping? */
static inline bool works_for(const thread_state *thread, const engine *owner)
{
    return worker_of(thread, owner) || (owner->callers_help && crew__runs_work_of(owner));
}

/* ---- run.c ---- */

/* One piece of work on one thread: a job, some posts, or a part of a ticket's work. */
typedef struct run {
    frame frame;
    thread_state *thread;
    worker *worker;              /* the thread, if it is one of this engine's workers */
    const frame *outer_activity; /* what that worker was doing before */
    user_call call;
    unsigned epoch;     /* see timers.c */
    bool borrows;       /* its lender counts as deferred */
    bool has_set_modes; /* the thread's own are in `float_modes` */
    uint64_t float_modes;
    int64_t started_at; /* 0 unless the queue is measured; then the rest are set */
    int64_t pending_at; /* 0 if the work is no job */
    int64_t ended_at;
    share_charge charge;
#ifdef CREW_CHECKED
    list_node in_queue;
#endif
} run;

/* For the executor. The first looks at the mail and the timers, and is true if there is work. The
 * second then runs one piece of it, or with `runs_all`, goes on until it finds none. */
bool crew__find_work_unlocking(engine *owner);
void crew__run_work_unlocking(engine *owner, thread_state *thread, bool runs_all);

/* Runs a pending job or a ticket, perhaps out of turn. It may start, and is not in the inbox. */
void crew__run_here_unlocking(job *pending, thread_state *thread, int lent);

/* A ticket's work takes these steps. The two that are marked are left out if it is no job.
 *
 *     crew__start_jobs     (marked) steps pending jobs that have no record to running
 *     crew__run_enter      takes a permit, unless one is lent, and enters a frame
 *     crew__run_as_job     (marked) keeps the job's times
 *     crew__run_unlock     and adopts the caller's floating-point modes
 *     ... users' code ...
 *     crew__run_leave      tells on_job_end, locks again, and gives the permit back
 *
 * The caller then steps the job, and reschedules. */
void crew__start_jobs(crew_queue *queue, size_t jobs, bool one_borrows);
void crew__run_enter(run *work, crew_queue *queue, thread_state *thread, int lent,
                     stop_scope *scope);
void crew__run_as_job(run *work, int64_t pending_at, bool borrows);
void crew__run_unlock(run *work, uint64_t float_modes);
void crew__run_leave(run *work, void *arg, crew_status status);

/* ---- again.c. Only the last requires the lock ---- */

bool crew__will_run_again(const controls *control, crew_result result, const stop_scope *scope);
void crew__discard_result(extended_job *going_on, crew_result result);
void crew__defer_next_run(controls *control, const stop_scope *scope);

/* ---- finish.c ---- */

/* The first three require no lock. This one tells on_job_end. The caller fills the times. */
void crew__report_end(crew_queue *queue, job *ended, void *arg, crew_result result,
                      crew_job_report *times);
const char *crew__label_of(job *any); /* which may be NULL */

/* What an extended job does before it settles: it tells its group, and lets go of its argument and
 * its source. `borrowed` is the value that it was given. */
void crew__job_wind_up(extended_job *ended, crew_result result, const void *borrowed);

/* Steps of job_settle, for a job that has parts. */
void crew__end_rare_parts(job *ended);
void crew__publish_member(job *ended, set_member *member, crew_result result);

/* Counts a running or dropped job as ended, passes on its room and key, and publishes its result.
 * The caller then releases its hold. */
static ALWAYS_INLINE void job_settle(job *ended, job_state from, crew_result result,
                                     membership *place, bool may_be_rare)
{
    engine *owner = ended->queue->engine;
    job_step(ended, from, state_after(result.status));
    if (may_be_rare && job_has(ended, JOB_HAS_PARTS))
        crew__end_rare_parts(ended);
    if (job_has(ended, JOB_HOLDS_ROOM))
        crew__room_return(ended->queue);
    if (place)
        crew__publish_member(ended, &place->member, result);
    else if (engine_publish(owner, ended, result))
        crew__job_retire(owner, ended);
}

/* Settles a dropped job that one of this thread's cleanups has not come to yet. */
void crew__settle_dropped_unlocking(job *unrun);

/* Takes a job out of its set. It was refused, or it has settled and stayed. */
void crew__job_leave_set(engine *owner, job *member);

/* Unlocks after a call that drops jobs. Deep inside callbacks, it leaves those jobs to the cleanup
 * that encloses it. So each free_arg can cancel the next job, in a chain of any length. */
void crew__unlock_after_drops(engine *owner);

/* Takes an idle queue out of its engine, and puts it on `dead`. Freeing those requires no lock. */
void crew__queue_retire(crew_queue *queue, list *dead);
void crew__queues_free(list dead);

/* Releases the hold of a job that has ended, once all that its end set off is done. */
static inline void queue_end_job_unlocking(crew_queue *queue)
{
    if (UNLIKELY(queue->engine->needs_cleanup))
        crew__clean_up_unlocking(queue->engine, queue);
    queue_release(queue, 1);
}

/* ---- lifecycle.c. The first three require no lock ---- */

/* Makes an engine with its main queue. options->workers is how many threads will serve it. The
 * caller then gives it an executor. */
crew_status crew__engine_create(const crew_pool_options *options, engine **out);

/* Waits for the last pins, and frees all that no future still needs. Requires an engine that is
 * closed and idle, and that nobody serves any more. */
void crew__engine_destroy(engine *owner);

/* Requires valid options. */
crew_status crew__queue_create(engine *owner, const crew_queue_options *options, crew_queue **out);

/* Narrows whose jobs are accepted, and cancels the repeating jobs. */
void crew__queue_restrict(crew_queue *queue, admission narrower);
void crew__engine_restrict(engine *owner, admission narrower);

/* A queue that is finishing ignores its pause. Once nothing of it is active, all that is deferred
 * is dropped. A destroy that is refused takes its detach back. */
void crew__queue_set_detached(crew_queue *queue, bool is_detached);
void crew__engine_advance(engine *owner, engine_phase phase);

/* Waits for an idle moment of the queue, or of the whole engine if that is NULL. The caller has
 * checked that it does not keep that busy itself. A detached queue may go with the next unlock. */
crew_status crew__await_idle_unlocking(engine *owner, crew_queue *queue, crew_deadline deadline);

#endif
