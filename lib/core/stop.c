/* Stopping accepted work. A job that has not started is dropped. Running work is only asked. */
#include "core/frame.h"

/* ---- Asking running work ---- */

static void note_request_seen(stop_scope *scope, const stop_hook *hook)
{
    if (!hook->only_passes_on)
        sync_or(&scope->reasons, STOP_WAS_SEEN);
}

bool crew__stop_hook_add(stop_scope *scope, stop_hook *hook)
{
    if (stop_is_requested(scope)) {
        note_request_seen(scope, hook);
        return false;
    }
    hook->scope = scope;
    list_append(&scope->hooks, &hook->callback.node);
    list_append(&scope->queue->stop_hooks, &hook->in_queue);
    return true;
}

bool crew__stop_hook_remove(stop_hook *hook)
{
    stop_scope *scope = hook->scope;
    if (!scope)
        return false;
    hook->scope = NULL;
    list_remove(&scope->hooks, &hook->callback.node);
    list_remove(&scope->queue->stop_hooks, &hook->in_queue);
    return true;
}

static void take_hook(stop_hook *hook, list *callbacks)
{
    hook->was_requested = stop_is_requested(hook->scope);
    if (hook->was_requested)
        note_request_seen(hook->scope, hook);
    crew__stop_hook_remove(hook);
    list_append(callbacks, &hook->callback.node);
}

void crew__stop_scope_end(stop_scope *scope, list *callbacks)
{
    while (!list_is_empty(&scope->hooks))
        take_hook(CONTAINER_OF(scope->hooks.last, stop_hook, callback.node), callbacks);
}

void crew__stop_request(stop_scope *scope, uint32_t reason, list *callbacks)
{
    sync_or(&scope->reasons, reason);
    crew__stop_scope_end(scope, callbacks);
}

/* ---- One job ---- */

void crew__job_drop(job *unrun, uint32_t reason)
{
    engine *owner = unrun->queue->engine;
    if (state_of(unrun) == JOB_DEFERRED) {
        crew__job_undefer(unrun, JOB_DROPPED);
        extension_of(unrun)->start.node.key = 0; /* it was not pending */
    } else {
        job_step(unrun, JOB_PENDING, JOB_DROPPED);
    }
    HOLDER_OF_DROPPED(unrun) = NULL;
    if (extension_of(unrun))
        extension_of(unrun)->has_expired = reason == STOP_TIMED_OUT;
    owner->drops++;
    list_append(&engine_add_cleanup(owner)->dropped, &unrun->link);
}

bool crew__job_stop(job *accepted, uint32_t reason, list *hooks)
{
    job_state state = state_of(accepted);
    if (state == JOB_RUNNING)
        crew__stop_request(accepted->frame->stop, reason, hooks);
    if (state != JOB_DEFERRED && state != JOB_PENDING)
        return false;
    if (state == JOB_PENDING) {
        crew__job_collect(accepted);
        job_unlink(accepted);
        queue_reschedule(accepted->queue);
    }
    crew__job_drop(accepted, reason);
    return true;
}

/* ---- A whole queue ---- */

size_t crew__drop_deferred(crew_queue *queue)
{
    size_t count = 0;
    for (; !list_is_empty(&queue->deferred); count++)
        crew__job_drop(job_of(queue->deferred.first), STOP_CANCELLED);
    return count;
}

static size_t cancel_ticket(ticket *unlisted)
{
    size_t jobs = (size_t)unlisted->jobs;
    unlisted->cancel(unlisted);
    return jobs;
}

/* A post is never dropped, so it is asked to stop instead. Its future is unused, so the request is
 * kept as that future's state. Later posts go through the inbox, and so into another block. */
static size_t cancel_listed(list *pending, bool stops_all)
{
    size_t count = 0;
    list all = list_take_all(pending);
    for (list_node *node; (node = list_pop(&all));) {
        job *next = job_of(node);
        job_kind kind = kind_of(next);
        if (kind == KIND_CALL || kind == KIND_CONTINUATION) {
            crew__job_drop(next, STOP_CANCELLED);
            count++;
        } else if (stops_all && kind == KIND_TICKET) {
            count += cancel_ticket((ticket *)next);
        } else {
            if (stops_all)
                sync_store_relaxed(&next->future.state, STOP_CANCELLED);
            list_append(pending, node);
        }
    }
    return count;
}

size_t crew__queue_cancel(crew_queue *queue, bool stops_all)
{
    engine *owner = queue->engine;
    size_t count = 0;
    engine_check_timers(owner);
    crew__queue_collect(queue);
    if (stops_all) {
        sync_add(&queue->stop_requests, 1);
        while (!list_is_empty(&queue->stop_hooks))
            take_hook(CONTAINER_OF(queue->stop_hooks.last, stop_hook, in_queue),
                      &engine_add_cleanup(owner)->stop_hooks);
        if (owner->urgent && ticket_job(owner->urgent)->queue == queue)
            count += cancel_ticket(owner->urgent);
    }
    count += cancel_listed(&queue->ahead, stops_all);
    count += cancel_listed(&queue->pending, stops_all);
    count += crew__drop_deferred(queue);
    if (queue->refills_when_empty && list_is_empty(&queue->pending))
        crew__queue_refill(queue);
    queue_reschedule(queue);
    return count;
}

void crew__stop_repeating(crew_queue *queue)
{
    for (list_node *node = queue->repeating.first; node; node = node->next)
        crew__job_stop(CONTAINER_OF(node, controls, in_repeating)->job, STOP_CANCELLED,
                       &engine_add_cleanup(queue->engine)->stop_hooks);
}

/* ---- Timeouts. One timer serves stop_by, and stands in for run_for_ns while that is earlier ----
 */

static void on_stop_by(timer *timeout)
{
    job *late = CONTAINER_OF(timeout, controls, timeout)->job;
    crew__job_stop(late, STOP_TIMED_OUT, &engine_add_cleanup(late->queue->engine)->stop_hooks);
}

static void arm_stop_by(controls *control)
{
    engine *owner = control->job->queue->engine;
    crew__timeout_disarm(owner, &control->timeout);
    if (control->stop_by != NEVER)
        crew__timeout_arm(owner, &control->timeout, control->stop_by, on_stop_by);
}

static void on_run_timeout(timer *timeout)
{
    controls *control = CONTAINER_OF(timeout, controls, timeout);
    job *late = control->job;
    crew__job_stop(late, STOP_RUN_TIMED_OUT, &engine_add_cleanup(late->queue->engine)->stop_hooks);
    arm_stop_by(control);
}

void crew__controls_begin(controls *control)
{
    if (control->period > 0)
        list_append(&control->job->queue->repeating, &control->in_repeating);
    arm_stop_by(control);
}

void crew__controls_end(controls *control)
{
    crew_queue *queue = control->job->queue;
    if (control->period > 0)
        list_remove(&queue->repeating, &control->in_repeating);
    crew__timeout_disarm(queue->engine, &control->timeout);
}

int64_t crew__controls_begin_run(controls *control)
{
    crew_queue *queue = control->job->queue;
    if (control->period == 0) {
        queue->retried += control->attempt > 0;
        control->attempt++;
        control->retry_at = 0;
    }
    int64_t run_ends = control->run_for > 0 ? time_after(crew__clock(), control->run_for) : NEVER;
    if (run_ends >= control->stop_by)
        return control->stop_by;
    crew__timeout_disarm(queue->engine, &control->timeout);
    crew__timeout_arm(queue->engine, &control->timeout, run_ends, on_run_timeout);
    return run_ends;
}

void crew__controls_end_run(controls *control)
{
    if (control->timeout.on_due == on_run_timeout)
        arm_stop_by(control);
}
