/* A queue's life: create, pause, close, destroy. */
#include "queue.h"

#include "allocator.h"
#include "deadlock.h"
#include "idle.h"
#include "job.h"
#include "room.h"
#include "schedule.h"

static void queue_free(crew_queue *queue)
{
    sync_cond_destroy(&queue->take.tally.went_idle);
    crew__dealloc(&queue->pool->allocator, queue);
}

void crew__queues_free(list queues)
{
    for (list_node *node; (node = list_pop(&queues));)
        queue_free(queue_of(node));
}

static crew_status queue_new(crew_pool *pool, const crew_queue_options *options, crew_queue **out)
{
    crew_queue *queue = crew__alloc(&pool->allocator, sizeof *queue);
    if (!queue)
        return CREW_NO_MEMORY;
    int limit = options->limit > 0 ? options->limit : pool->worker_count;
    *queue = (crew_queue){
        .pool = pool,
        .limit = limit,
        .priority = options->priority,
        .timing = options->timing,
        .capacity = options->capacity,
        .bounded = options->capacity > 0,
        .put = {.room = options->capacity},
        .take = {.heaviest = 1, .permits = {.free = (size_t)limit}},
    };
    if (!sync_cond_init(&queue->take.tally.went_idle)) {
        crew__dealloc(&pool->allocator, queue);
        return CREW_SYSTEM;
    }
    *out = queue;
    return CREW_OK;
}

crew_status crew_queue_create_sized(crew_pool *pool, const crew_queue_options *options,
                                    size_t options_size, crew_queue **queue)
{
    if (!queue)
        return CREW_INVALID;
    *queue = NULL;
    crew_queue_options known;
    if (!crew__read_options(&known, sizeof known, options, options_size) || known.limit < 0)
        return CREW_INVALID;
    crew_queue *made = NULL;
    crew_status status = pool_check(pool);
    if (status == CREW_OK)
        status = queue_new(pool, &known, &made);
    if (status != CREW_OK)
        return status;

    pool_lock(pool);
    bool closed = pool->take.closed;
    if (!closed) {
        made->serial = pool->take.queues_made++;
        list_append(&pool->take.queues, &made->in_pool);
    }
    pool_unlock(pool);
    if (closed) {
        queue_free(made);
        return CREW_CLOSED;
    }
    *queue = made;
    return CREW_OK;
}

crew_pool *crew_queue_pool(const crew_queue *queue)
{
    return queue && !pool_is_loop(queue->pool) ? queue->pool : NULL;
}

static void close_queue(crew_queue *queue)
{
    sync_lock(&queue->pool->put.lock);
    queue->put.closed = true;
    sync_unlock(&queue->pool->put.lock);
    crew__room_turn_away(queue, NULL);
    crew__publish_notices(&queue->take.room_notices, CREW_CANCELLED);
}

void crew__close_all_queues(crew_pool *pool)
{
    pool->take.closed = true;
    for (list_node *node = pool->take.queues.first; node; node = node->next)
        close_queue(queue_of(node));
}

void crew_queue_close(crew_queue *queue)
{
    if (queue_check(queue) != CREW_OK)
        return;
    crew_pool *pool = queue->pool;
    pool_lock(pool);
    close_queue(queue);
    pool_unlock(pool);
}

void crew__queue_update_hold(crew_queue *queue)
{
    queue->take.held =
        queue->take.paused && !queue->take.tally.finishing && !queue->pool->take.tally.finishing;
    queue_reschedule(queue);
}

static void set_paused(crew_queue *queue, bool paused)
{
    if (queue_check(queue) != CREW_OK)
        return;
    crew_pool *pool = queue->pool;
    pool_lock(pool);
    queue->take.paused = paused;
    crew__queue_update_hold(queue);
    pool_spread_news(pool);
    pool_recheck_stalls(pool);
    pool_unlock(pool);
}

void crew_queue_pause(crew_queue *queue) { set_paused(queue, true); }

void crew_queue_resume(crew_queue *queue) { set_paused(queue, false); }

static void set_finishing(crew_queue *queue, bool finishing)
{
    pool_check_timers(queue->pool);
    queue->take.tally.finishing = finishing;
    crew__queue_update_hold(queue);
}

static crew_status check_destroyable(const crew_queue *queue)
{
    crew_status status = queue_check(queue);
    return status == CREW_OK && queue == queue->pool->main_queue ? CREW_INVALID : status;
}

static void orphan(crew_queue *queue)
{
    queue->take.orphaned = true;
    crew__review_queue(queue);
}

crew_status crew_queue_destroy(crew_queue *queue)
{
    if (!queue)
        return CREW_OK;
    crew_status status = check_destroyable(queue);
    if (status != CREW_OK)
        return status;
    if (crew__inside_queue(queue))
        return CREW_DEADLOCK;
    crew_pool *pool = queue->pool;
    pool_lock(pool);
    set_finishing(queue, true);
    if (!crew__inside_pool(pool)) /* or else its own stall does this, and takes the blame */
        pool_recheck_stalls(pool);
    while (status == CREW_OK && !crew__is_idle(pool, &queue->take.tally))
        status = crew__await_idle(pool, queue, crew_never());
    if (status == CREW_OK)
        orphan(queue);
    else
        set_finishing(queue, false);
    pool_recheck_stalls(pool);
    pool_unlock(pool);
    return status;
}

crew_status crew_queue_detach(crew_queue *queue)
{
    if (!queue)
        return CREW_OK;
    crew_status status = check_destroyable(queue);
    if (status != CREW_OK)
        return status;
    crew_pool *pool = queue->pool;
    pool_lock(pool);
    set_finishing(queue, true);
    pool_recheck_stalls(pool);
    orphan(queue);
    pool_unlock(pool);
    return CREW_OK;
}
