/* What a thread's frames say about it. */
#include "core/frame.h"

frame *crew__innermost_work(void)
{
    frame *at = crew__this_thread()->innermost;
    while (at && at->role != FRAME_WORK)
        at = at->outer;
    return at && !engine_is_inherited(at->engine) ? at : NULL;
}

stop_scope *crew__calling_scope(void)
{
    const frame *work = crew__innermost_work();
    return work ? work->stop : NULL;
}

engine *crew__innermost_engine(void)
{
    const frame *at = crew__this_thread()->innermost;
    return at && !engine_is_inherited(at->engine) ? at->engine : NULL;
}

bool crew__is_inside(const engine *owner)
{
    const frame *at = crew__this_thread()->innermost;
    while (at && at->engine != owner)
        at = at->outer;
    return at != NULL;
}

bool crew__runs_work_of(const engine *owner)
{
    const frame *at = crew__this_thread()->innermost;
    while (at && (at->engine != owner || at->role != FRAME_WORK))
        at = at->outer;
    return at != NULL;
}

bool crew__queue_refuses(const crew_queue *queue)
{
    return queue->inbox.admission == ADMITS_NONE ||
           (queue->inbox.admission == ADMITS_INSIDERS && !crew__is_inside(queue->engine));
}

bool crew__runs_member_of(uint64_t serial, size_t most_frames)
{
    for (const frame *at = crew__this_thread()->innermost; at && most_frames-- > 0;
         at = at->outer) {
        const future_set *set = at->job ? set_of(at->job) : NULL;
        for (const stop_scope *scope = at->role == FRAME_WORK ? at->stop : NULL; scope && !set;
             scope = scope->caller)
            set = scope->set;
        if (set && set->serial == serial)
            return true;
    }
    return false;
}

/* Only one thread serves an engine that has no pool. */
bool crew__blocks_future(crew_future *future)
{
    if (!future->store)
        return crew__runs_member_of(((const standalone *)future)->awaited_set, SIZE_MAX);
    const job *awaited = job_of_future(future);
    for (const frame *at = crew__this_thread()->innermost; at; at = at->outer)
        if (at->engine == engine_of(future) &&
            (at->job == awaited || (at->role == FRAME_SERVING && !at->engine->pool) ||
             (kind_of(awaited) == KIND_IDLE_NOTICE && at->queue == awaited->queue)))
            return true;
    return false;
}

static bool will_settle_job_of(const frame *at, const crew_queue *queue)
{
    if (at->role != FRAME_CLEANUP || queue->counts[JOB_DROPPED] == 0)
        return false;
    for (list_node *node = at->dropped->first; node; node = node->next)
        if (job_of(node)->queue == queue)
            return true;
    return false;
}

bool crew__frames_hold(const frame *innermost, const crew_queue *queue)
{
    CHECK_LOCKED(queue->engine);
    for (const frame *at = innermost; at; at = at->outer)
        if (at->engine == queue->engine && (at->queue == queue || will_settle_job_of(at, queue)))
            return true;
    return false;
}

frame *crew__frame_holding(job *held)
{
    if (state_of(held) == JOB_DROPPED)
        return HOLDER_OF_DROPPED(held);
    if (state_of(held) == JOB_RUNNING)
        return held->frame;
    return membership_of(held) ? membership_of(held)->disposer : NULL;
}
