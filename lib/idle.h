/* Noticing that a queue or pool has run out of work. Everything here requires take.lock. */
#ifndef CREW_IDLE_H
#define CREW_IDLE_H

#include "engine.h"

/* With nothing active: tells those who wait, drops what is deferred if it is finishing, and frees
 * an orphaned queue. */
void crew__review_queue(crew_queue *queue);
void crew__review_pool(crew_pool *pool);

bool crew__is_idle(crew_pool *pool, const tally *counts);

/* Waits for an idle moment of the queue, or of the pool if that is NULL. Releases the lock
 * meanwhile. Afterwards the caller reviews the queue. */
crew_status crew__await_idle(crew_pool *pool, crew_queue *queue, crew_deadline deadline);

void crew__pool_begin_finishing(crew_pool *pool);

/* The queue may be freed by the next chores. */
static inline void queue_remove_active(crew_queue *queue, size_t count)
{
    crew_pool *pool = queue->pool;
    queue->take.tally.active -= count;
    pool->take.tally.active -= count;
    if (queue->take.tally.active == 0)
        crew__review_queue(queue);
    if (pool->take.tally.active == 0)
        crew__review_pool(pool);
}

#endif
