#include "idle.h"
#include "job.h"
#include "queue.h"
#include "schedule.h"

static void drop_deferred(job *self)
{
    crew__job_undefer(self);
    crew__job_drop(self);
}

size_t crew__drop_deferred(crew_queue *queue)
{
    size_t count = queue->take.tally.deferred;
    while (!list_is_empty(&queue->take.deferred))
        drop_deferred(job_of(queue->take.deferred.first));
    return count;
}

static void cancel_notice(job *self)
{
    crew_queue *queue = self->queue;
    list_remove(self->traits & JOB_IDLE_NOTICE ? &queue->take.idle_notices
                                               : &queue->take.room_notices,
                &self->link);
    crew__job_publish(self, result_of(CREW_CANCELLED));
}

static bool cancel_job(job *self)
{
    switch ((job_phase)self->phase) {
    case JOB_DEFERRED:
        if (job_is_notice(self))
            cancel_notice(self);
        else
            drop_deferred(self);
        return true;
    case JOB_PENDING:
        queue_gather(self->queue);
        job_unlink(self);
        crew__job_drop(self);
        queue_reschedule(self->queue);
        return true;
    case JOB_RUNNING: sync_or(&self->state, FUTURE_CANCEL_REQUESTED); break;
    case JOB_DROPPED:
    case JOB_SETTLED: break;
    }
    return false;
}

bool crew_cancel(crew_future *future)
{
    if (future_check(future) != CREW_OK || future_is_settled(future))
        return false;
    crew_pool *pool = future->pool;
    if (!pool)
        return crew__standalone_settle((standalone *)future, result_of(CREW_CANCELLED));
    pool_lock(pool);
    bool cancelled = cancel_job(future);
    pool_unlock(pool);
    return cancelled;
}

static size_t drop_pending(list *pending)
{
    size_t count = 0;
    list all = list_take_all(pending);
    for (list_node *node; (node = list_pop(&all));) {
        job *next = job_of(node);
        if (next->traits & JOB_CARRIER) {
            count += ((carrier *)next)->cancel((carrier *)next);
        } else if (next->traits & JOB_POSTED) {
            sync_or(&next->state, FUTURE_CANCEL_REQUESTED);
            list_append(pending, node);
        } else {
            crew__job_drop(next);
            count++;
        }
    }
    return count;
}

size_t crew_queue_cancel_all(crew_queue *queue)
{
    if (queue_check(queue) != CREW_OK)
        return 0;
    crew_pool *pool = queue->pool;
    pool_lock(pool);
    queue_gather(queue);
    queue_add_active(queue, 1); /* no review may see it half done */
    sync_add(&queue->cancel_count, 1);
    size_t count = drop_pending(&queue->take.microtasks);
    count += drop_pending(&queue->take.pending);
    count += crew__drop_deferred(queue);
    if (queue->take.watched && list_is_empty(&queue->take.pending))
        crew__refill(queue);
    queue_reschedule(queue);
    queue_remove_active(queue, 1);
    pool_unlock(pool);
    return count;
}
