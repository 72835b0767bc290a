/* Submitting jobs. */
#ifndef CREW_JOB_H
#define CREW_JOB_H

#include <crew/deadline.h>
#include <crew/result.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*crew_task_fn)(void *arg);
typedef crew_result (*crew_job_fn)(void *arg);

typedef struct crew_job_options {
    /* On a full queue, the submit waits for room until this time and then returns CREW_FULL.
     * crew_now() means that it does not wait. It never waits past stop_by either. */
    crew_deadline admit_by;

    /* Makes the job a timer. It is deferred until this time, and pending from then on, so it never
     * starts early. Timers with the same time become pending in the order of their submits. */
    crew_deadline start_at;

    /* If the job's turn comes after this time, it ends as CREW_EXPIRED without running. It keeps
     * its room until that turn. This is not a timeout: for one, use stop_by. */
    crew_deadline start_by;

    /* How many permits the job holds while it runs. Default 1. At most the queue's limit. Lighter
     * jobs behind it never overtake it. */
    int weight;

    /* Frees arg. It runs once for an accepted job, whether the job ran or not, before the job
     * settles. It is skipped if the job returns a non-NULL arg as its value. That value then needs
     * free_value, or a reader who frees it. */
    CREW_ALIGN_8 void (*free_arg)(void *arg);

    /* Makes the future own a non-NULL value, and free it when the last handle goes. Joins, awaits
     * and continuations borrow the value. crew_take and crew_stream_next hand it over.
     * Like on_unread_failure, it runs inside the last crew_release. If no handle was left when the
     * job ended, it runs before the queue is idle. */
    void (*free_value)(void *value);

    /* The job belongs to this group until it settles. See group.h. */
    crew_group *group;

    /* Shown by crew_pool_activity and on_job_end. It is not copied, so use a string that outlives
     * the pool. */
    const char *label;

    /* A timeout. A job that has not started by this time ends as CREW_EXPIRED, and gives back its
     * room. A running job is asked to stop. If it then returns CREW_CANCELLED, it ends as
     * CREW_FAILED with CREW_TIMEOUT in `error`. Any other result is kept.
     *
     * It acts on time even while every worker is busy. For that, a pool starts one timeout thread
     * at its first timeout. That thread runs no job. It blocks what the workers block, and every
     * signal but the fault signals and SIGPROF. It takes its affinity and priority from the submit
     * that starts it. A slow callback on it delays later timeouts. A loop has no such thread, and
     * acts between its callbacks. */
    crew_deadline stop_by;

    /* Repeats the job with this period. The first run is at start_at, or at once. Runs never
     * overlap, and missed runs are skipped. It is one job, deferred between its runs, so its queue
     * and its group are not idle until it settles.
     *
     * It settles with the first run that is not CREW_OK. It settles as CREW_EXPIRED if stop_by
     * passes between runs, or during a run that is CREW_OK. It settles as CREW_CANCELLED when it is
     * cancelled, or when its queue is closed, detached or destroyed. Each of those asks a run to
     * stop. free_value frees the value of each run but the last, unless that value is arg. free_arg
     * runs once, at the end. It cannot be used with start_by, in crew_then or in a stream. */
    int64_t repeat_ns;

    /* Jobs of one queue whose keys have equal bytes run one at a time, in the order in which they
     * were accepted. Each sees what the one before it wrote. The bytes are read during the submit
     * only. NULL means no key. Set both fields, or neither.
     *
     * A job is deferred until those before it have settled, and then joins the back of the queue.
     * Meanwhile it holds room but no permit, so a busy key can fill the capacity. It can be
     * cancelled or expire there, and the order of the rest stays. No wait runs it before its key's
     * turn, and a job that waits for a later job of its own key gets CREW_DEADLOCK.
     *
     * A key with no unsettled job costs nothing. Two keys whose seeded 64-bit hashes are equal
     * count as one. A key cannot be used with start_at, with repeat_ns or in crew_then. */
    const void *key;
    size_t key_size;

    /* A timeout that counts from the start of each run, so waiting in the queue does not use it up.
     * It acts as stop_by does on a running job, but ends only that run. With both set, the earlier
     * one acts. It cannot be used on a loop. */
    int64_t run_for_ns;

    /* The most times that the job may run. Default 1. See crew_retry. With repeat_ns it cannot be
     * above 1. */
    int attempts;

    /* CREW_KEEP_GOING, only with repeat_ns. A run that ends as CREW_FAILED then goes to
     * on_unread_failure at once, cancels no group, and has its value freed. The job goes on
     * repeating. A run that gave up at run_for_ns is such a run. A cancel, a close or stop_by still
     * ends the job. */
    CREW_ALIGN_8 size_t flags;

    /* crew copies this many bytes from arg, at most 1 GiB, and the job gets the copy. So arg may be
     * a local variable. The copy is aligned as malloc's blocks are, and every run gets the same
     * one. Up to 64 bytes need no allocation, once the pool has held as many such jobs at once.
     *
     * The copy lasts as long as a value with free_value would. So the job may write its output
     * there, and return that as its value. Such a value is always borrowed: crew_take leaves it in
     * place, and no continuation's free_value gets it.
     *
     * free_arg frees what the copy points to. It runs once for an accepted job, on the copy, even
     * if that is the value. arg_size cannot be used with free_value, or in a stream. */
    size_t arg_size;
} crew_job_options;

/* The next four functions treat a full queue alike. They wait for room, first come, first served.
 * But a job of the same pool waits only if it sets admit_by, and otherwise gets CREW_FULL.
 *
 * If the capacity is 16 or more for each worker, a submit that had to wait may return up to 1 ms
 * after its job was accepted. That lets one wake-up serve many jobs.
 *
 * A job never runs inside the call that submits it. */

/* Queues fn(arg), with no future. This is the cheapest way to run a job. A posted job is never
 * dropped: once accepted, it always runs.
 *   CREW_OK         The job is accepted.
 *   CREW_FULL       The queue is full, and the caller is a job of the same pool.
 *   CREW_CLOSED     The queue is closed.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_post(crew_queue *queue, crew_task_fn fn, void *arg);

/* crew_post, but fn gets a copy of the `size` bytes at arg, as with arg_size. The copy lasts until
 * fn returns. A size of 0 is CREW_INVALID. */
CREW_API crew_status crew_post_copy(crew_queue *queue, crew_task_fn fn, const void *arg,
                                    size_t size);

/* Queues fn(arg), and gives a future for its result. Pass a NULL `future` if you need none.
 *   CREW_OK         The job is accepted. *future was set before the job could start. Release it.
 *   CREW_FULL       The queue is full, and the caller is a job of the same pool.
 *   CREW_CLOSED     The queue is closed.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_submit(crew_queue *queue, crew_job_fn fn, void *arg,
                                 crew_future **future);

CREW_API crew_status crew_submit_with_sized(crew_queue *queue, crew_job_fn fn, void *arg,
                                            const crew_job_options *options, size_t options_size,
                                            crew_future **future);

/* crew_submit with options, which are copied. It returns crew_submit's statuses, and these:
 *   CREW_FULL       admit_by or stop_by passed while the queue was full.
 *   CREW_CANCELLED  The group is cancelled.
 *   CREW_CLOSED     It is a timer, and a destroy takes no more of those.
 *   CREW_INVALID    The weight is above the limit, or an option is used where it cannot be.
 *   CREW_SYSTEM     The pool could not start its timeout thread. */
static inline crew_status crew_submit_with(crew_queue *queue, crew_job_fn fn, void *arg,
                                           const crew_job_options *options, crew_future **future)
{
    return crew_submit_with_sized(queue, fn, arg, options, sizeof *options, future);
}

/* ---- Inside a job ----
 *
 * A batch, split or team that a job calls gets that job's answers from the last three of these. */

/* For a job to return when it has failed in a way that may pass. It marks the present run, and
 * returns crew_fail(error). If that run ends as CREW_FAILED and attempts remain, the job runs again
 * at `at`, or at once if that is zero. In a batch, split, team or post, or outside a job, it only
 * fails.
 *
 * Only the job's last result reaches its future and its group. free_arg runs once, at the end. The
 * values of earlier attempts are freed as a repeating job's are.
 *
 * Between attempts the job is deferred. It holds no worker or permit, and it keeps its room and its
 * key. Each attempt counts against the rate. start_by applies to the first. A cancel or stop_by
 * ends it as they end a job that has not started. If one comes during a run, no attempt follows. A
 * run that only passed run_for_ns may call this too. Closing the queue does not stop a retry, and a
 * destroy waits for it. */
CREW_API crew_result crew_retry(int error, crew_deadline at);

/* Returns which attempt the calling job is in, from 1. A post or a repeat is in attempt 1. Returns
 * 0 outside a job. */
CREW_API int crew_attempt(void);

/* Returns the time at which a timeout will ask the calling job to stop, or zero if none will. It is
 * the earliest of the job's stop_by, its group's and its run_for_ns. Pass it on to a library that
 * has timeouts. */
CREW_API crew_deadline crew_job_deadline(void);

/* Returns true if the innermost job or batch on this thread has been asked to stop. A cancel, a
 * cancelled group and a timeout all ask. Returns false outside a job or batch. For a job that
 * blocks and so cannot call this, see stop.h. */
CREW_API bool crew_cancel_requested(void);

#ifdef __cplusplus
}
#endif

#endif
