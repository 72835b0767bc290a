/* Could this ever happen, if no thread that is marked as blocked moved? These are the answers that
 * a wait's can_end is made of. In doubt they say yes, since a false report is worse than a missed
 * one. */
#include "core/wait.h"

#include "future/combine.h"

/* The thread that cancels a group may itself be blocked, in an earlier member's free_arg. So may
 * the timeout thread. */
bool crew__will_be_dropped(job *unstarted)
{
    const engine *owner = unstarted->queue->engine;
    if (kind_of(unstarted) == KIND_TICKET)
        return extension_of(unstarted)->start_by != NEVER;
    if (set_of(unstarted) && set_is_cancelled(set_of(unstarted)) &&
        owner->blocked.frames[FRAME_CLEANUP] == 0)
        return true;
    return owner->blocked.counts_on_timeouts && controls_of(unstarted) &&
           timer_is_armed(&controls_of(unstarted)->timeout) && owner->timeouts.has_started &&
           owner->blocked.frames[FRAME_TIMEOUTS] == 0;
}

static bool permits_will_allow(const crew_queue *queue, int weight)
{
    return crew__permits_fit(queue, weight, 0, (size_t)queue->blocked_permits);
}

/* Only jobs of weight 1 go through the inbox. So a job that is still there has the whole pending
 * list ahead of it, and needs no more than the last of those. */
bool crew__can_get_permits(job *pending)
{
    const crew_queue *queue = pending->queue;
    if (permits_will_allow(queue, queue->heaviest))
        return true;
    if (!permits_will_allow(queue, weight_of(pending)))
        return false;
    for (list_node *node = queue->pending.first; node && node != &pending->link; node = node->next)
        if (!permits_will_allow(queue, weight_of(job_of(node))) &&
            !crew__will_be_dropped(job_of(node)))
            return false;
    return true;
}

static bool all_pending_will_be_dropped(const crew_queue *queue)
{
    uint64_t count = 0;
    for (list_node *node = queue->pending.first; node && crew__will_be_dropped(job_of(node));
         node = node->next)
        count += kind_of(job_of(node)) == KIND_TICKET ? (uint64_t)((ticket *)node)->jobs : 1;
    const ticket *urgent = queue->engine->urgent;
    if (urgent && urgent->base.base.queue == queue && urgent->base.start_by != NEVER)
        count += (uint64_t)urgent->jobs;
    return count == queue->counts[JOB_PENDING];
}

/* A dropped job keeps its queue busy until the thread that dropped it comes to it. */
static bool has_blocked_drop(const crew_queue *queue)
{
    const engine *owner = queue->engine;
    if (queue->counts[JOB_DROPPED] == 0 || owner->blocked.frames[FRAME_CLEANUP] == 0)
        return false;
    for (list_node *node = owner->blocked.stalls.first; node; node = node->next) {
        const stall *other = CONTAINER_OF(node, stall, node);
        if (other->is_marked && crew__frames_hold(other->wait->helper.frames, queue))
            return true;
    }
    return false;
}

bool crew__queue_can_drain(const crew_queue *queue)
{
    return queue->blocked_frames == 0 && !has_blocked_drop(queue) &&
           (queue_is_halted(queue) || engine_has_live_thread(queue->engine) ||
            all_pending_will_be_dropped(queue));
}

job *crew__job_before(job *any)
{
    if (state_of(any) != JOB_DEFERRED)
        return NULL;
    const extended_job *extension = extension_of(any);
    if (extension->awaits_key)
        return crew__key_holder(key_link_of(any));
    crew_future *source = extension->awaits_source ? extension->extension.source : NULL;
    return source && source->store == any->future.store ? job_of_future(source) : NULL;
}

/* For a record that waits for no other. */
static bool job_can_settle(job *any)
{
    if (state_of(any) >= JOB_SUCCEEDED)
        return true;
    if (is_notice(any))
        return kind_of(any) != KIND_IDLE_NOTICE || crew__queue_can_drain(any->queue);
    if (state_of(any) == JOB_PENDING)
        return queue_is_halted(any->queue) || crew__will_be_dropped(any) ||
               (engine_has_live_thread(any->queue->engine) && crew__can_get_permits(any));
    const frame *holder = crew__frame_holding(any);
    return !holder || !holder->stall;
}

/* The future that a deferred job waits for, if its fate depends on that alone. */
static crew_future *decisive_future(job *any)
{
    if (state_of(any) != JOB_DEFERRED || crew__will_be_dropped(any))
        return NULL;
    const extended_job *extension = extension_of(any);
    if (extension->awaits_key)
        return &crew__job_before(any)->future;
    bool is_doomed = any->queue->is_detached && crew__queue_can_drain(any->queue);
    return extension->awaits_source && !is_doomed ? extension->extension.source : NULL;
}

/* Follows a chain of continuations and keys to its start. A combined future there is left to the
 * walk. `set` is NULL, or one whose members are each asked about anyway. */
static bool chain_can_settle(engine *owner, crew_future *future, const future_set *set,
                             input_walk *walk)
{
    while (future->store == &owner->store) {
        crew_future *before = decisive_future(job_of_future(future));
        if (!before)
            return job_can_settle(job_of_future(future));
        if (set && before->store && set_of(job_of_future(before)) == set)
            return true;
        future = before;
    }
    if (!is_combination(future))
        return true;
    crew__walk_add(walk, future);
    return false;
}

static bool can_settle(engine *owner, crew_future *future, const future_set *set)
{
    CHECK_LOCKED(owner);
    input_walk walk = {0};
    bool is_live = chain_can_settle(owner, future, set, &walk);
    for (crew_future *input; !is_live && (input = crew__walk_next(&walk));)
        is_live = chain_can_settle(owner, input, NULL, &walk);
    crew__walk_end(&walk);
    return is_live || walk.may_settle;
}

bool crew__future_can_settle(engine *owner, crew_future *future)
{
    return can_settle(owner, future, NULL);
}

/* A member of this engine cannot move or leave while the engine is locked. So the set's lock is
 * needed only to step to the next, and no other lock is ever taken under it. The walk begins with
 * the newest, because a pending job that will get its turn answers for those ahead of it. */
bool crew__set_can_empty(engine *owner, future_set *set)
{
    bool is_live = true;
    const crew_queue *served = NULL;
    sync_lock(&set->lock);
    for (list_node *node = set->members.first ? set->members.last : NULL; node && is_live;
         node = list_before(&set->members, node)) {
        job *member = job_of_future(member_of(node)->future);
        if (member->future.store != &owner->store ||
            (state_of(member) == JOB_PENDING && member->queue == served))
            continue;
        sync_unlock(&set->lock);
        const frame *disposer = membership_of(member)->disposer;
        is_live = disposer ? !disposer->stall : can_settle(owner, &member->future, set);
        if (state_of(member) == JOB_PENDING && !crew__will_be_dropped(member))
            served = member->queue;
        sync_lock(&set->lock);
    }
    sync_unlock(&set->lock);
    return is_live;
}
