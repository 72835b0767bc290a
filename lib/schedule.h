/* Which job starts next. Everything here requires take.lock. */
#ifndef CREW_SCHEDULE_H
#define CREW_SCHEDULE_H

#include "engine.h"

/* Splices the inbox of every queue in the mail. */
void crew__collect_mail(crew_pool *pool);

/* Splices the inbox of a watched queue. */
void crew__refill(crew_queue *queue);

void crew__nudge_permit_waiters(crew_queue *queue);

/* Counts a job as accepted and deferred. */
void crew__job_defer(job *self);

/* Makes a deferred job pending, now or at its start_at. */
void crew__job_activate(job *self);

/* Activates a continuation whose source has settled, unless that was done already. A joiner of the
 * source can get here before the continuation's own watcher does. */
void crew__job_follow_source(job *self);

/* Takes a deferred job off its lists and counts it as active. */
void crew__job_undefer(job *self);

void crew__start_due_timers(crew_pool *pool);

static inline void pool_check_mail(crew_pool *pool)
{
    if (sync_load(&pool->signal) & SIGNAL_MAIL)
        crew__collect_mail(pool);
}

static inline void pool_check_timers(crew_pool *pool)
{
    if (pool->take.timers.top)
        crew__start_due_timers(pool);
}

/* Afterwards every job that the queue has accepted is on the take side. */
static inline void queue_gather(crew_queue *queue)
{
    pool_check_mail(queue->pool);
    if (queue->take.watched)
        crew__refill(queue);
}

static inline int64_t pool_next_timer(const crew_pool *pool)
{
    return pool->take.timers.top ? pool->take.timers.top->key : NEVER;
}

static inline void pool_spread_news(crew_pool *pool)
{
    sync_store(&pool->take.news, sync_load(&pool->take.news) + 1);
}

static inline void queue_add_active(crew_queue *queue, size_t count)
{
    queue->take.tally.active += count;
    queue->pool->take.tally.active += count;
}

static inline void job_set_phase(job *self, job_phase phase)
{
    self->queue->take.in_phase[self->phase]--;
    self->queue->take.in_phase[phase]++;
    self->phase = (uint8_t)phase;
}

static inline list *pending_list_of(job *self)
{
    return self->traits & JOB_MICROTASK ? &self->queue->take.microtasks
                                        : &self->queue->take.pending;
}

static inline job *queue_first_job(const crew_queue *queue)
{
    list_node *first = queue->take.microtasks.first;
    if (!first)
        first = queue->take.pending.first;
    return first ? job_of(first) : NULL;
}

/* The ready queue to serve next, or NULL. */
static inline crew_queue *pool_first_queue(const crew_pool *pool)
{
    heap_node *ranked = pool->take.ranked.top;
    list_node *plain = pool->take.ready.first;
    if (ranked && (ranked->key < 0 || !plain))
        return CONTAINER_OF(ranked, crew_queue, take.in_ranked);
    return plain ? CONTAINER_OF(plain, crew_queue, take.in_ready) : NULL;
}

/* For the first ready queue: is another of its priority waiting behind it? */
static inline bool queue_has_ready_equal(const crew_queue *first)
{
    if (first->priority == 0)
        return first->take.in_ready.next != NULL;
    const heap_node *top = &first->take.in_ranked;
    const heap_node *child = top->child;
    while (child && child->key != top->key)
        child = child->next;
    return child != NULL;
}

static inline void queue_leave_ready(crew_queue *queue)
{
    queue->take.ready = false;
    if (queue->priority == 0)
        list_remove(&queue->pool->take.ready, &queue->take.in_ready);
    else
        crew__heap_remove(&queue->pool->take.ranked, &queue->take.in_ranked);
}

static inline void queue_join_ready(crew_queue *queue)
{
    crew_pool *pool = queue->pool;
    queue->take.ready = true;
    if (queue->priority == 0) {
        list_append(&pool->take.ready, &queue->take.in_ready);
    } else {
        queue->take.in_ranked.key = -(int64_t)queue->priority;
        queue->take.in_ranked.arrival = heap_next_arrival(&pool->take.ranked);
        crew__heap_insert(&pool->take.ranked, &queue->take.in_ranked);
    }
    pool_spread_news(pool);
}

/* Call it after any change to the queue's first job, permits or pause. */
static inline void queue_reschedule(crew_queue *queue)
{
    job *first = queue_first_job(queue);
    size_t permits = queue->take.held ? 0 : queue->take.permits.free;
    bool ready = first && permits >= (size_t)(queue->take.heaviest == 1 ? 1 : job_weight(first));
    if (ready && !queue->take.ready)
        queue_join_ready(queue);
    else if (!ready && queue->take.ready)
        queue_leave_ready(queue);
    if (permits > 0 && !list_is_empty(&queue->take.permits.waiters))
        crew__nudge_permit_waiters(queue);
}

/* Accepts a plain job, behind all that the queue has accepted so far. */
static inline void queue_add_pending(crew_queue *queue, job *plain)
{
    queue_gather(queue);
    list_append(&queue->take.pending, &plain->link);
    queue->take.in_phase[JOB_PENDING]++;
    queue_add_active(queue, 1);
    pool_spread_news(queue->pool);
    queue_reschedule(queue);
}

/* Takes a pending job that is not in the inbox off its list. The caller then reschedules. */
static inline void job_unlink(job *self)
{
    crew_queue *queue = self->queue;
    list_remove(pending_list_of(self), &self->link);
    if (queue->take.watched && list_is_empty(&queue->take.pending))
        crew__refill(queue);
}

/* Unlinks the job that should start now, or returns NULL. Pass it to crew__job_run. */
static inline job *pool_next_job(crew_pool *pool)
{
    pool_check_mail(pool);
    pool_check_timers(pool);
    crew_queue *queue = pool_first_queue(pool);
    if (!queue)
        return NULL;
    job *first = queue_first_job(queue);
    __builtin_prefetch(first->link.next, 1);
    job_unlink(first);
    queue_leave_ready(queue); /* it rejoins behind its equals */
    return first;
}

/* Asks submitters for a wake-up from now on, and collects what came before they could know. */
static inline void pool_request_wake(crew_pool *pool)
{
    if (!(sync_load(&pool->signal) & SIGNAL_WANTS_WAKE) &&
        (sync_or(&pool->signal, SIGNAL_WANTS_WAKE) & SIGNAL_MAIL))
        crew__collect_mail(pool);
}

/* Someone is looking for work, and will check under the lock before sleeping. */
static inline void pool_decline_wake(crew_pool *pool)
{
    if (sync_load(&pool->signal) & (SIGNAL_WANTS_WAKE | SIGNAL_POKE))
        sync_and(&pool->signal, ~(uint32_t)(SIGNAL_WANTS_WAKE | SIGNAL_POKE));
}

static inline void pool_poke(crew_pool *pool)
{
    if (!(sync_load(&pool->signal) & SIGNAL_POKE))
        sync_or(&pool->signal, SIGNAL_POKE);
}

/* A hint, for polling without the lock. */
static inline bool pool_has_signal(const void *pool)
{
    return sync_load(&((const crew_pool *)pool)->signal) & (SIGNAL_MAIL | SIGNAL_POKE);
}

#endif
