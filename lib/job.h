/* Starting and ending a job. */
#ifndef CREW_JOB_INTERNAL_H
#define CREW_JOB_INTERNAL_H

#include "schedule.h"

/* Stands in the pending list for work that keeps its own accounts. Both calls get it unlinked, and
 * with take.lock held; `start` may release the lock meanwhile. */
typedef struct carrier {
    extended_job base;
    void (*start)(struct carrier *self, thread_state *thread);
    size_t (*cancel)(struct carrier *self); /* returns how many jobs it stood for */
} carrier;

/* Runs and settles an unlinked pending job. `lender` is a frame of this thread and that queue whose
 * permits it may use, or NULL; the rest must be free. Requires take.lock, and releases it
 * meanwhile. */
void crew__job_run(job *self, thread_state *thread, const frame *lender);

/* Leaves an unlinked job to the chores, to settle without running. Requires take.lock. */
void crew__job_drop(job *self);

/* Runs the callbacks of a dropped job, and returns what to settle it with. Requires no lock. */
crew_result crew__job_abandon(job *self);

/* The one way for a job to end: counts it, returns its room, publishes the result and notifies.
 * Requires take.lock, and may release it meanwhile. */
void crew__job_settle(job *self, crew_result result);

/* Settles the future alone, and drops the job's reference to it. Requires take.lock. */
void crew__job_publish(job *self, crew_result result);

/* Publishes and empties a list of notices. Requires take.lock. */
void crew__publish_notices(list *notices, crew_status status);

/* Gives up the record and the visit of a continuation's watcher. Requires take.lock. */
void crew__job_end_watch(job *self);

/* Takes the permits of work that is already counted as running, and returns when it began. */
static inline int64_t queue_begin_work(crew_queue *queue, const frame *work, const frame *lender,
                                       int64_t pending_since)
{
    semaphore_acquire(&queue->take.permits, (size_t)work->permits);
    queue->take.lending += lender != NULL;
    size_t running = queue->take.in_phase[JOB_RUNNING] - queue->take.lending;
    if (running > queue->take.peak_running)
        queue->take.peak_running = running;
    queue_reschedule(queue);
    if (!queue->timing)
        return 0;
    int64_t now = crew__clock();
    queue->take.total_wait_ns += now - pending_since;
    return now;
}

/* The caller then reschedules. */
static inline void queue_end_work(crew_queue *queue, const frame *work, const frame *lender,
                                  int64_t began)
{
    if (queue->timing)
        queue->take.total_run_ns += crew__clock() - began;
    queue->take.lending -= lender != NULL;
    semaphore_release(&queue->take.permits, (size_t)work->permits);
}

/* A job that forks must not carry on with the parent's work in the child. */
static inline void end_thread_if_forked(const crew_pool *pool)
{
    if (pool_is_inherited(pool))
        crew__thread_exit();
}

#endif
