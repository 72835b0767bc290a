/* Futures for a queue's own events. They are records of its pool, so that they settle in the same
 * critical section as the event. */
#include "idle.h"
#include "job.h"
#include "recycle.h"
#include "room.h"

static crew_status notice_new(crew_queue *queue, unsigned trait, crew_future **future)
{
    if (!future)
        return CREW_INVALID;
    *future = NULL;
    crew_status status = queue_check(queue);
    if (status != CREW_OK)
        return status;
    sync_lock(&queue->pool->put.lock);
    if (pool_stock_record(queue->pool, JOB_EXTENDED))
        *future = pool_new_record(queue, trait | JOB_EXTENDED, 2);
    sync_unlock(&queue->pool->put.lock);
    if (!*future)
        return CREW_NO_MEMORY;

    extended_job *notice = extension_of(*future);
    notice->base.phase = JOB_DEFERRED;
    notice->queue_serial = queue->serial;
    notice->free_value = NULL;
    notice->lender = NULL;
    return CREW_OK;
}

crew_status crew_queue_when_idle(crew_queue *queue, crew_future **future)
{
    crew_status status = notice_new(queue, JOB_IDLE_NOTICE, future);
    if (status != CREW_OK)
        return status;
    crew_pool *pool = queue->pool;
    pool_lock(pool);
    list_append(&queue->take.idle_notices, &(*future)->link);
    crew__review_queue(queue);
    pool_unlock(pool);
    return CREW_OK;
}

crew_status crew_queue_when_room(crew_queue *queue, crew_future **future)
{
    crew_status status = notice_new(queue, JOB_ROOM_NOTICE, future);
    if (status != CREW_OK)
        return status;
    crew_pool *pool = queue->pool;
    pool_lock(pool);
    if (queue->put.closed)
        crew__job_publish(*future, result_of(CREW_CANCELLED));
    else if (crew__room_available(queue))
        crew__job_publish(*future, result_of(CREW_OK));
    else
        list_append(&queue->take.room_notices, &(*future)->link);
    pool_unlock(pool);
    return CREW_OK;
}
