/* A queue: a FIFO of jobs that shares a pool's workers with other queues. */
#ifndef CREW_QUEUE_H
#define CREW_QUEUE_H

#include <crew/deadline.h>
#include <crew/result.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A queue's jobs get their permits in the order in which they became pending. Only a wait inside a
 * job (see future.h) and a nested batch run work out of turn. A queue that is out of permits holds
 * up no worker, and an idle queue costs no time. */
typedef struct crew_queue_options {
    /* The number of permits: the most jobs that run at once, counted by weight. Default: the
     * number of workers. */
    int limit;

    /* Any int. A free worker serves the queue of the highest priority that can start a job. */
    int priority;

    /* Fill the times and histograms of crew_stats. It costs clock readings for each job. */
    bool timing;

    /* The most jobs that are submitted and have not settled. Default: no bound. */
    size_t capacity;

    /* Shown by crew_pool_activity and on_job_end. Copied, up to 31 bytes. */
    const char *name;

    /* The most jobs that start in a second. Default: no limit. A job that never starts uses none of
     * the rate, and no worker waits for it. A batch or a team on a queue that has a rate gives
     * CREW_INVALID. */
    double rate;

    /* How many starts an idle queue may save up under `rate`. No period of t seconds holds more
     * than burst + rate * t starts. The default is 10 ms' worth of the rate, and at least 1. */
    int burst;

    /* By default, queues of equal priority take turns job by job. Once one of them has a share,
     * they divide the workers' time in proportion to their shares. A queue without a share then
     * counts as 1. An idle queue saves up no time, and time that no other queue wanted is free. */
    int share;
} crew_queue_options;

CREW_API crew_status crew_queue_create_sized(crew_pool *pool, const crew_queue_options *options,
                                             size_t options_size, crew_queue **queue);

/* Adds a queue to the pool.
 *   CREW_OK         *queue is set. It lasts until it is destroyed or detached, or its pool is gone.
 *   CREW_CLOSED     The pool is closed.
 *   CREW_INVALID    limit, burst or share is negative, or rate is negative, infinite or NaN.
 *   CREW_NO_MEMORY  An allocation failed. */
static inline crew_status crew_queue_create(crew_pool *pool, const crew_queue_options *options,
                                            crew_queue **queue)
{
    return crew_queue_create_sized(pool, options, sizeof *options, queue);
}

/* Returns the queue's pool, or NULL for a loop's queue. */
CREW_API crew_pool *crew_queue_pool(const crew_queue *queue);

/* ---- Waiting ---- */

/* Waits until the queue is idle. A queue is idle when no job is deferred, pending or running, and
 * the futures of all its jobs have settled. The queue stays usable.
 *   CREW_OK        The queue was idle.
 *   CREW_DEADLOCK  The caller is inside a job of this queue, or the wait could never end. */
CREW_API crew_status crew_queue_wait_idle(crew_queue *queue);

/* As crew_queue_wait_idle, but returns CREW_TIMEOUT if the deadline passes first. */
CREW_API crew_status crew_queue_wait_idle_until(crew_queue *queue, crew_deadline deadline);

/* Makes a future that settles as CREW_OK once the queue is idle. A continuation of that future on
 * this same queue would keep the queue busy, so crew_then refuses it with CREW_DEADLOCK.
 *   CREW_OK         *future is set.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_queue_when_idle(crew_queue *queue, crew_future **future);

/* Makes a future that settles as CREW_OK once a submit would not have to wait. It reserves nothing,
 * so another submitter may take the room first. It settles as CREW_CANCELLED if the queue closes.
 *   CREW_OK         *future is set.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_queue_when_room(crew_queue *queue, crew_future **future);

/* ---- Changing a live queue ----
 *
 * Raising a bound starts or admits what was waiting for it. Lowering a bound stops no job and drops
 * no job. The number of workers does not change. */

/* Starts no more jobs until crew_queue_resume. Running jobs go on, and submits are accepted. */
CREW_API void crew_queue_pause(crew_queue *queue);

/* Lets jobs start again. One call undoes any number of pauses. */
CREW_API void crew_queue_resume(crew_queue *queue);

/* Sets how many jobs may run at once. 0 means the number of workers. A job that now weighs more
 * than the limit runs alone. A running batch narrows between its items.
 *   CREW_OK       The limit is set.
 *   CREW_INVALID  The limit is negative, or this is a loop's queue. */
CREW_API crew_status crew_queue_set_limit(crew_queue *queue, int limit);

/* Sets `rate` and `burst`, as in crew_queue_options. A rate of 0 means no limit.
 *   CREW_OK       The rate is set.
 *   CREW_INVALID  The rate is negative, infinite or NaN, the burst is negative, or this is a loop's
 *                 queue. */
CREW_API crew_status crew_queue_set_rate(crew_queue *queue, double rate, int burst);

/* Sets how many jobs may be submitted and not settled. The queue must have been made with a
 * capacity.
 *   CREW_OK       The capacity is set.
 *   CREW_INVALID  The capacity is 0, the queue was made without one, or this is a loop's queue. */
CREW_API crew_status crew_queue_set_capacity(crew_queue *queue, size_t capacity);

CREW_API crew_status crew_queue_get_options_sized(const crew_queue *queue,
                                                  crew_queue_options *options, size_t options_size);

/* Fills *options with the queue's present settings, with the defaults filled in, and returns
 * CREW_OK. options->name points into the queue, and lives as long as the queue does. */
static inline crew_status crew_queue_get_options(const crew_queue *queue,
                                                 crew_queue_options *options)
{
    return crew_queue_get_options_sized(queue, options, sizeof *options);
}

/* ---- Ending ---- */

/* Refuses all new jobs, even those from the queue's own jobs. Submitters that wait for room get
 * CREW_CLOSED. Accepted jobs still run, but a repeating job is cancelled. It does not wait, and it
 * cannot be undone. */
CREW_API void crew_queue_close(crew_queue *queue);

/* Does crew_cancel on every job of the queue in one step, including timers and continuations.
 * Posted jobs still run, but they are asked to stop. The queue stays open. Returns the number of
 * jobs that will now never run. */
CREW_API size_t crew_queue_cancel_all(crew_queue *queue);

/* As crew_queue_cancel_all, but it asks nothing to stop. It leaves posts, batches, splits and teams
 * alone. A job between two runs counts as not started. */
CREW_API size_t crew_queue_cancel_pending(crew_queue *queue);

/* Finishes this queue's work as crew_pool_destroy does, and frees the queue.
 *   CREW_OK        The queue is gone.
 *   CREW_DEADLOCK  The caller is inside a job of this queue, or the wait could never end. The queue
 *                  is still usable, but its repeating jobs may have been cancelled.
 *   CREW_INVALID   This is a pool's main queue or a loop's queue. */
CREW_API crew_status crew_queue_destroy(crew_queue *queue);

/* As crew_queue_destroy, but in the background. It never waits, so the queue's own job may call it.
 *   CREW_OK       Only the queue's own jobs may use it from now on.
 *   CREW_INVALID  This is a pool's main queue or a loop's queue. */
CREW_API crew_status crew_queue_detach(crew_queue *queue);

/* ---- Statistics ---- */

/* Returns how many of the queue's jobs are running now. */
CREW_API size_t crew_queue_running(const crew_queue *queue);

/* Returns how many of the queue's jobs are waiting for their turn. Deferred jobs do not count. */
CREW_API size_t crew_queue_pending(const crew_queue *queue);

typedef struct crew_stats {
    uint64_t accepted;                              /* always the sum of the next seven */
    uint64_t deferred, pending, running;            /* now */
    uint64_t succeeded, failed, cancelled, expired; /* since the queue was made */
    uint64_t refused;      /* with CREW_FULL, CREW_CLOSED or CREW_NO_MEMORY */
    uint64_t peak_running; /* the most jobs that ever ran at once */

    /* The times and histograms are 0 unless the queue has `timing`. */
    int64_t oldest_wait_ns;              /* the age of the oldest job that is pending now */
    int64_t total_wait_ns, total_run_ns; /* the time that jobs spent pending, and running */

    /* Entry i counts the runs that waited, or ran, for less than 2^i microseconds and are in no
     * earlier entry. The last entry has no upper bound. */
    uint64_t wait_histogram[32], run_histogram[32];

    uint64_t retried; /* the attempts that started after a job's first. It needs no `timing` */
} crew_stats;

CREW_API crew_status crew_queue_stats_sized(const crew_queue *queue, crew_stats *stats,
                                            size_t stats_size);

/* Fills *stats with one consistent snapshot of the queue, and returns CREW_OK. */
static inline crew_status crew_queue_stats(const crew_queue *queue, crew_stats *stats)
{
    return crew_queue_stats_sized(queue, stats, sizeof *stats);
}

#ifdef __cplusplus
}
#endif

#endif
