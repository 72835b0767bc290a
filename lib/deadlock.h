/* Finding waits inside a pool that can never end. Everything here requires take.lock. */
#ifndef CREW_DEADLOCK_H
#define CREW_DEADLOCK_H

#include "engine.h"

/* An untimed wait by a thread that is inside the pool. */
typedef struct stall {
    /* Could the wait end, if no stalled thread that is still suspected ever moved? It must be true
     * once the wait has ended, and when in doubt. */
    bool (*can_end)(const struct stall *self);
    /* May the call return CREW_DEADLOCK right now? NULL means always. */
    bool (*can_give_up)(const struct stall *self);
    void *subject;
    waiter *sleeper; /* what it sleeps on: one of these two */
    sync_cond *sleeps_on;
    bool deadlocked; /* the verdict. It has been roused */

    list_node node;
    const frame *frames;
    bool is_worker;
    bool suspected;
} stall;

/* Sets `deadlocked` in this stall, or in another, if this one closes a cycle. */
void crew__stall_begin(crew_pool *pool, stall *self);
void crew__stall_end(crew_pool *pool, stall *self);

/* Sleeps once, releasing the lock meanwhile. True if the sleeper collected a wake. */
bool crew__stall_sleep(crew_pool *pool, stall *self);

void crew__break_deadlocks(crew_pool *pool, stall *newest);

/* The earliest timer has changed, and every worker may be stalled. */
void crew__rouse_stalled_timekeeper(crew_pool *pool);

/* For can_end. */
bool crew__job_can_settle(job *self);
bool crew__queue_can_drain(const crew_queue *queue);

static inline bool pool_has_live_worker(const crew_pool *pool)
{
    return pool->take.stalled_workers < pool->worker_count;
}

static inline int queue_live_permits(const crew_queue *queue)
{
    return queue->limit - queue->take.stalled_permits;
}

/* Call it when a wait that counted as live may have stopped being so. */
static inline void pool_recheck_stalls(crew_pool *pool)
{
    if (!list_is_empty(&pool->take.stalls))
        crew__break_deadlocks(pool, NULL);
}

#endif
