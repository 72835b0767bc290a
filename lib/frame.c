#include "frame.h"

#include "engine.h"

SYNC_THREAD_LOCAL(thread_state, crew__this_thread)

bool crew__inside_pool(const crew_pool *pool)
{
    for (const frame *at = crew__this_thread()->innermost; at; at = at->outer)
        if (at->pool == pool && at->role != FRAME_REPORT)
            return true;
    return false;
}

/* Has that frame yet to settle this job, or any job of this queue? */
static bool will_drop(const frame *at, const crew_future *future, const crew_queue *queue)
{
    for (list_node *node = at->dropped ? at->dropped->first : NULL; node; node = node->next)
        if (job_of(node) == future || job_of(node)->queue == queue)
            return true;
    return false;
}

bool crew__inside_queue(const crew_queue *queue)
{
    for (const frame *at = crew__this_thread()->innermost; at; at = at->outer)
        if (at->queue == queue || (at->pool == queue->pool && will_drop(at, NULL, queue)))
            return true;
    return false;
}

bool crew__blocks_destroy(const crew_pool *pool)
{
    for (const frame *at = crew__this_thread()->innermost; at; at = at->outer)
        if (at->pool == pool)
            return true;
    return false;
}

bool crew__blocks_future(const crew_future *future)
{
    for (const frame *at = crew__this_thread()->innermost; at; at = at->outer) {
        if (at->pool != future->pool)
            continue;
        if (at->job == future || (at->role == FRAME_SERVING && pool_is_loop(at->pool)))
            return true;
        const crew_queue *awaited = future->traits & JOB_IDLE_NOTICE ? future->queue : NULL;
        if ((awaited && at->queue == awaited) || will_drop(at, future, awaited))
            return true;
    }
    return false;
}

bool crew_cancel_requested(void)
{
    const frame *at = crew__this_thread()->innermost;
    while (at && at->role != FRAME_WORK)
        at = at->outer;
    if (!at)
        return false;
    return sync_load(&at->queue->cancel_count) != at->cancel_count ||
           (at->job && (sync_load(&at->job->state) & FUTURE_CANCEL_REQUESTED));
}

int crew_worker_index(const crew_pool *pool)
{
    const thread_state *thread = crew__this_thread();
    return pool && thread->worker_of == pool && !pool_is_inherited(pool) ? thread->worker_index
                                                                         : -1;
}
