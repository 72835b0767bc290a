/* Jobs that wait for a time, a source or a key, and the thread that acts on timeouts. */
#include "core/frame.h"

/* ---- Deferred jobs ---- */

void crew__job_defer(job *waiting, job_state from)
{
    crew_queue *queue = waiting->queue;
    extended_job *extension = extension_of(waiting);
    extension->start.node.order = heap_next_arrival(&queue->engine->timers);
    job_step(waiting, from, JOB_DEFERRED);
    list_append(&queue->deferred, &waiting->link);
    queue_hold(queue, extension->awaits_retry); /* a destroy waits for a retry */
    if (queue_is_finishing(queue)) { /* there may be no job left whose end would drop this one */
        crew__queue_request_review(queue);
        engine_add_cleanup(queue->engine);
    }
}

void crew__job_undefer(job *deferred, job_state to)
{
    crew_queue *queue = deferred->queue;
    extended_job *extension = extension_of(deferred);
    crew__timer_disarm(&queue->engine->timers, &extension->start);
    list_remove(&queue->deferred, &deferred->link);
    job_step(deferred, JOB_DEFERRED, to);
    if (extension->awaits_retry) {
        extension->awaits_retry = false;
        queue_release(queue, 1);
    }
}

static void make_pending(job *deferred)
{
    crew__job_undefer(deferred, JOB_PENDING);
    crew__queue_append(deferred->queue, deferred);
    if (membership_of(deferred))
        crew__set_move(&membership_of(deferred)->member, false);
}

static void on_start_time(timer *start)
{
    make_pending(&CONTAINER_OF(start, extended_job, start)->base);
}

void crew__job_activate(job *deferred)
{
    engine *owner = deferred->queue->engine;
    extended_job *extension = extension_of(deferred);
    if (extension->awaits_source && future_is_settled(extension->extension.source))
        extension->awaits_source = false;
    if (extension->awaits_source || extension->awaits_key)
        return;
    if (extension->is_timer || deferred->queue->stamps_jobs) {
        int64_t now = crew__clock();
        int64_t at = extension->start.node.key;
        /* Another timer may have come due since the caller looked, and that one goes first. */
        if (extension->is_timer && (at > now || at >= timers_next(&owner->timers))) {
            crew__engine_arm(owner, &extension->start, at, on_start_time);
            if (membership_of(deferred))
                crew__set_move(&membership_of(deferred)->member, true);
            return;
        }
        extension->start.node.key = now;
    }
    make_pending(deferred);
}

void crew__on_source_settled(callback *watcher, list *more)
{
    (void)more;
    job *continuation = &CONTAINER_OF(watcher, extended_job, on_source)->base;
    engine *owner = engine_of(&continuation->future);
    engine_lock(owner);
    engine_check_timers(owner);
    if (state_of(continuation) == JOB_DEFERRED && extension_of(continuation)->awaits_source)
        crew__job_activate(continuation);
    crew__engine_unpin(owner);
    job_unpin(owner, continuation);
    crew__engine_unlock(owner);
}

/* ---- New timers during a destroy ----
 *
 * Jobs that keep setting timers could keep a destroy waiting for ever. So it refuses new timers,
 * but only once the work that it found has ended. That work may need them.
 *
 * No record is marked as old. The queue counts its turns down instead, and the turn after the last
 * old job's begins a new epoch. The runs of earlier epochs are old. A job that leaves out of turn
 * is not counted, so some later jobs may pass for old. That only keeps timers accepted for longer.
 */

static bool has_old_work(const crew_queue *queue)
{
    int64_t turns_left = queue->old_work.turns_left;
    if (turns_left <= 0)
        return queue->old_work.runs_left > 0;
    return queue->old_work.runs > 0 || (turns_left > 1 && queue->counts[JOB_PENDING] > 0);
}

void crew__mark_old_work(crew_queue *queue)
{
    crew__queue_collect(queue);
    queue->old_work.is_own = queue->engine->phase >= ENGINE_FINISHING &&
                             (queue->old_work.is_own || !has_old_work(queue));
    queue->old_work.turns_left = (int64_t)queue->counts[JOB_PENDING] + 1;
}

/* A queue that has no old work goes to the back, so that later calls do not walk past it. */
static bool engine_has_old_work(engine *owner)
{
    const list_node *last = owner->queues.last;
    for (list_node *node = NULL; node != last;) {
        const crew_queue *first = queue_in_engine(owner->queues.first);
        if (!first->old_work.is_own && has_old_work(first))
            return true;
        node = list_pop(&owner->queues);
        list_append(&owner->queues, node);
    }
    return false;
}

bool crew__refuses_timers(crew_queue *queue)
{
    engine *owner = queue->engine;
    if (owner->phase == ENGINE_FINISHING && !engine_has_old_work(owner))
        owner->phase = ENGINE_REFUSING_TIMERS;
    return owner->phase == ENGINE_REFUSING_TIMERS || (queue->is_detached && !has_old_work(queue));
}

/* ---- Timeouts ----
 *
 * They must act on time even while every worker is busy, so a pool has a thread for them. It starts
 * with the first one. A loop runs them with its other timers. */

static void *run_timeouts(void *an_engine)
{
    engine *owner = an_engine;
    thread_state *thread = crew__this_thread();
    frame keeping_time = {.engine = owner, .role = FRAME_TIMEOUTS};
    frame_enter(thread, &keeping_time);
    crew__adopt_quiet_mask(&owner->thread_settings);
    crew__thread_name_self(owner->main_queue->name, owner->thread_count);
    engine_lock(owner);
    while (!owner->timeouts.must_stop) {
        owner->timeouts.alarm = 0;
        crew__timers_run_due(&owner->timeouts.timers, crew__clock());
        if (engine_clean_up_unlocking(owner))
            continue;
        int64_t alarm = owner->timeouts.alarm = timers_next(&owner->timeouts.timers);
        crew__engine_unlock(owner);
        crew__waiter_sleep(&owner->timeouts.waiter, alarm);
        engine_lock(owner);
    }
    crew__engine_unlock(owner);
    frame_leave(thread, &keeping_time);
    return NULL;
}

bool crew__timeouts_prepare(engine *owner)
{
    CHECK_LOCKED(owner);
    if (owner->timeouts.has_started || !owner->pool)
        return true;
    if (!crew__waiter_init(&owner->timeouts.waiter))
        return false;
    owner->timeouts.has_started = crew__quiet_thread_start(&owner->timeouts.thread, run_timeouts,
                                                           owner, &owner->thread_settings);
    if (!owner->timeouts.has_started)
        crew__waiter_destroy(&owner->timeouts.waiter);
    return owner->timeouts.has_started;
}

static heap *heap_of_timeouts(engine *owner)
{
    return owner->pool ? &owner->timeouts.timers : &owner->timers;
}

void crew__timeout_arm(engine *owner, timer *next, int64_t at, void (*on_due)(timer *))
{
    next->node.order = heap_next_arrival(heap_of_timeouts(owner));
    if (!owner->pool) {
        crew__engine_arm(owner, next, at, on_due);
        return;
    }
    crew__timer_arm(&owner->timeouts.timers, next, at, on_due);
    if (at < owner->timeouts.alarm) {
        owner->timeouts.alarm = at;
        crew__waiter_signal(&owner->timeouts.waiter, WAITER_NUDGED);
    }
}

void crew__timeout_disarm(engine *owner, timer *armed)
{
    crew__timer_disarm(heap_of_timeouts(owner), armed);
}

void crew__timeouts_stop(engine *owner)
{
    engine_lock(owner);
    bool has_started = owner->timeouts.has_started;
    owner->timeouts.must_stop = true;
    if (has_started)
        crew__waiter_signal(&owner->timeouts.waiter, WAITER_NUDGED);
    crew__engine_unlock(owner);
    if (has_started) {
        crew__thread_join(owner->timeouts.thread);
        crew__waiter_destroy(&owner->timeouts.waiter);
    }
}
