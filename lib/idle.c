#include "idle.h"

#include "deadlock.h"
#include "job.h"
#include "queue.h"
#include "schedule.h"

bool crew__is_idle(crew_pool *pool, const tally *counts)
{
    pool_check_mail(pool);
    return counts->active == 0 && counts->deferred == 0;
}

static void announce(tally *counts)
{
    if (counts->waiters > 0) {
        counts->idle_seen++;
        sync_broadcast(&counts->went_idle);
    }
}

/* Requires a finishing queue or pool, where activating one job starts no other. */
static void follow_settled_sources(crew_queue *queue)
{
    for (list_node *node = queue->take.deferred.first, *next; node; node = next) {
        next = node->next;
        crew__job_follow_source(job_of(node));
    }
}

static void finish_deferred_of_queue(crew_queue *queue)
{
    follow_settled_sources(queue);
    if (queue->take.tally.active == 0)
        crew__drop_deferred(queue);
}

static void finish_deferred_of_pool(crew_pool *pool)
{
    for (list_node *node = pool->take.queues.first; node; node = node->next)
        follow_settled_sources(queue_of(node));
    if (pool->take.tally.active == 0)
        for (list_node *node = pool->take.queues.first; node; node = node->next)
            crew__drop_deferred(queue_of(node));
}

void crew__review_queue(crew_queue *queue)
{
    tally *counts = &queue->take.tally;
    crew_pool *pool = queue->pool;
    if (counts->waiters == 0 && !counts->finishing && list_is_empty(&queue->take.idle_notices))
        return;
    if (!crew__is_idle(pool, counts)) {
        if (counts->active == 0 && counts->finishing)
            finish_deferred_of_queue(queue);
        return;
    }
    announce(counts);
    crew__publish_notices(&queue->take.idle_notices, CREW_OK);
    if (queue->take.orphaned && counts->waiters == 0) {
        list_remove(&pool->take.queues, &queue->in_pool);
        list_append(&pool_add_chore(pool)->dead_queues, &queue->in_pool);
    }
}

void crew__review_pool(crew_pool *pool)
{
    tally *counts = &pool->take.tally;
    if ((counts->waiters == 0 && !counts->finishing) || pool->take.has_chores)
        return; /* it is reviewed again after the chores */
    if (crew__is_idle(pool, counts))
        announce(counts);
    else if (counts->active == 0 && counts->finishing)
        finish_deferred_of_pool(pool);
}

void crew__pool_begin_finishing(crew_pool *pool)
{
    pool_check_timers(pool);
    pool->take.tally.finishing = true;
    for (list_node *node = pool->take.queues.first; node; node = node->next)
        crew__queue_update_hold(queue_of(node));
    pool_recheck_stalls(pool);
    crew__review_pool(pool);
}

typedef struct idle_wait {
    crew_queue *queue;
    tally *counts;
    unsigned idle_seen;
} idle_wait;

static bool has_been_idle(const idle_wait *wait)
{
    return wait->counts->idle_seen != wait->idle_seen;
}

static bool can_become_idle(const stall *self)
{
    const idle_wait *wait = self->subject;
    return has_been_idle(wait) || crew__queue_can_drain(wait->queue);
}

static crew_status wait_unless_deadlocked(crew_pool *pool, idle_wait *wait)
{
    stall stalled = {
        .can_end = can_become_idle, .subject = wait, .sleeps_on = &wait->counts->went_idle};
    pool_catch_up(pool); /* the chores may wait too, and a thread must not be stalled twice */
    crew__stall_begin(pool, &stalled);
    if (!stalled.deadlocked)
        pool_catch_up(pool);
    while (!has_been_idle(wait) && !stalled.deadlocked)
        crew__stall_sleep(pool, &stalled);
    crew__stall_end(pool, &stalled);
    return has_been_idle(wait) ? CREW_OK : CREW_DEADLOCK;
}

static crew_status wait_until(crew_pool *pool, const idle_wait *wait, int64_t until)
{
    pool_catch_up(pool);
    for (bool in_time = true; in_time && !has_been_idle(wait);)
        in_time = sync_wait(&wait->counts->went_idle, &pool->take.lock, until);
    return has_been_idle(wait) ? CREW_OK : CREW_TIMEOUT;
}

crew_status crew__await_idle(crew_pool *pool, crew_queue *queue, crew_deadline deadline)
{
    tally *counts = queue ? &queue->take.tally : &pool->take.tally;
    if (crew__is_idle(pool, counts))
        return CREW_OK;
    if (has_passed(deadline))
        return CREW_TIMEOUT;

    idle_wait wait = {queue, counts, counts->idle_seen};
    counts->waiters++;
    pool_begin_visit(pool);
    if (queue)
        crew__review_queue(queue);
    else
        crew__review_pool(pool);
    bool may_deadlock =
        queue && !is_set(deadline) && !pool_is_loop(pool) && crew__inside_pool(pool);
    crew_status status = may_deadlock ? wait_unless_deadlocked(pool, &wait)
                                      : wait_until(pool, &wait, time_of(deadline));
    pool_end_visit(pool);
    counts->waiters--;
    return status;
}

crew_status crew_pool_wait_idle_until(crew_pool *pool, crew_deadline deadline)
{
    crew_status status = pool_check(pool);
    if (status != CREW_OK)
        return status;
    if (!is_set(deadline) && crew__inside_pool(pool))
        return CREW_DEADLOCK;
    pool_lock(pool);
    status = crew__await_idle(pool, NULL, deadline);
    pool_unlock(pool);
    return status;
}

crew_status crew_pool_wait_idle(crew_pool *pool)
{
    return crew_pool_wait_idle_until(pool, crew_never());
}

crew_status crew_queue_wait_idle_until(crew_queue *queue, crew_deadline deadline)
{
    crew_status status = queue_check(queue);
    if (status != CREW_OK)
        return status;
    if (!is_set(deadline) && crew__inside_queue(queue))
        return CREW_DEADLOCK;
    crew_pool *pool = queue->pool;
    pool_lock(pool);
    status = crew__await_idle(pool, queue, deadline);
    if (queue->take.orphaned)
        crew__review_queue(queue);
    pool_unlock(pool);
    return status;
}

crew_status crew_queue_wait_idle(crew_queue *queue)
{
    return crew_queue_wait_idle_until(queue, crew_never());
}
