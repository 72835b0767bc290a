#include "schedule.h"

#include "deadlock.h"

/* Requires both locks. A queue that brought one job is not watched, since looking again when that
 * job is popped would take put.lock a second time, most likely for nothing. */
static void splice_inbox(crew_queue *queue)
{
    size_t length = queue->put.inbox_length;
    queue->put.inbox_length = 0;
    queue->put.announced = queue->take.watched = length > 1;
    list_splice(&queue->take.pending, &queue->put.inbox);
    queue->take.in_phase[JOB_PENDING] += length;
    queue_add_active(queue, length);
}

void crew__collect_mail(crew_pool *pool)
{
    pool_spread_news(pool); /* first, so that a batch sees either this or SIGNAL_MAIL */
    sync_lock(&pool->put.lock);
    sync_and(&pool->signal, ~(uint32_t)SIGNAL_MAIL);
    for (list_node *node; (node = list_pop(&pool->put.mail));) {
        crew_queue *queue = CONTAINER_OF(node, crew_queue, put.in_mail);
        splice_inbox(queue);
        queue_reschedule(queue);
    }
    sync_unlock(&pool->put.lock);
}

void crew__refill(crew_queue *queue)
{
    sync_lock(&queue->pool->put.lock);
    splice_inbox(queue);
    sync_unlock(&queue->pool->put.lock);
}

void crew__nudge_permit_waiters(crew_queue *queue)
{
    for (list_node *node = queue->take.permits.waiters.first; node; node = node->next)
        crew__waiter_nudge(CONTAINER_OF(node, waiter, link.node));
}

void crew__job_defer(job *self)
{
    crew_queue *queue = self->queue;
    extended_job *extension = extension_of(self);
    if (extension) {
        extension->timer.arrival = heap_next_arrival(&self->pool->take.timers);
        if (extension->weight > queue->take.heaviest)
            queue->take.heaviest = extension->weight;
    }
    self->phase = JOB_DEFERRED;
    list_append(&queue->take.deferred, &self->link);
    queue->take.in_phase[JOB_DEFERRED]++;
    queue->take.tally.deferred++;
    self->pool->take.tally.deferred++;
}

void crew__job_undefer(job *self)
{
    extended_job *extension = extension_of(self);
    if (extension && extension->timer_set) {
        extension->timer_set = false;
        crew__heap_remove(&self->pool->take.timers, &extension->timer);
    }
    list_remove(&self->queue->take.deferred, &self->link);
    self->queue->take.tally.deferred--;
    self->pool->take.tally.deferred--;
    queue_add_active(self->queue, 1);
}

static void make_pending(job *self)
{
    queue_gather(self->queue); /* what is in the inbox became pending first */
    crew__job_undefer(self);
    job_set_phase(self, JOB_PENDING);
    list_append(pending_list_of(self), &self->link);
    pool_spread_news(self->pool);
    queue_reschedule(self->queue);
}

void crew__start_due_timers(crew_pool *pool)
{
    int64_t now = crew__clock();
    if (pool_next_timer(pool) > now)
        return;
    while (pool_next_timer(pool) <= now)
        make_pending(&CONTAINER_OF(pool->take.timers.top, extended_job, timer)->base);
    pool_recheck_stalls(pool);
}

void crew__job_activate(job *self)
{
    crew_pool *pool = self->pool;
    extended_job *extension = extension_of(self);
    if (extension && self->queue->timing) {
        int64_t now = crew__clock();
        extension->pending_since = extension->timer.key > now ? extension->timer.key : now;
    }
    if (!extension || extension->timer.key == 0) {
        make_pending(self);
        pool_recheck_stalls(pool);
        return;
    }
    extension->timer_set = true;
    crew__heap_insert(&pool->take.timers, &extension->timer);
    if (pool->take.timers.top == &extension->timer) {
        pool_spread_news(pool);
        crew__rouse_stalled_timekeeper(pool);
    }
    /* One that is already due goes ahead of later submissions. But a periodic timer that has fallen
     * behind must not keep a destroy waiting for ever. */
    if (!pool->take.tally.finishing && !self->queue->take.tally.finishing)
        crew__start_due_timers(pool);
}

void crew__job_follow_source(job *self)
{
    if (self->phase == JOB_DEFERRED && (self->traits & JOB_CONTINUATION) &&
        !extension_of(self)->timer_set && future_is_settled(extension_of(self)->source))
        crew__job_activate(self);
}
