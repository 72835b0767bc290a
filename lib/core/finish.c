/* The end of a job, whether it ran or not, and all that a critical section sets off.
 *
 * A job ends in three steps. It winds up, under no lock, which calls free_arg. It settles, under
 * the lock, which publishes its result. Then the cleanup runs what that set off: watchers, hooks,
 * free_value, and the ends of jobs that were dropped. Only after that can its queue be idle. */
#include "core/run.h"

const char *crew__label_of(job *any)
{
    const char *label = any && controls_of(any) ? controls_of(any)->label : NULL;
    return label ? label : "";
}

void crew__report_end(crew_queue *queue, job *ended, void *arg, crew_result result,
                      crew_job_report *times)
{
    engine *owner = queue->engine;
    if (!owner->on_job_end)
        return;
    thread_state *thread = crew__this_thread();
    const worker *runner = worker_of(thread, owner);
    crew_job_report report = *times;
    report.queue = queue->name;
    report.label = crew__label_of(ended);
    report.arg = arg;
    report.status = result.status;
    report.error = result.error;
    report.worker = runner && report.started_at != 0 ? runner->index : -1;
    user_call call = begin_user_call(thread);
    owner->on_job_end(&report, owner->store.context);
    end_user_call(thread, call);
}

/* A failure marks its group as cancelled at once. Stopping the other members is put off, so that
 * the failure settles first. But free_arg may wait for one of them, so a wait does not put it off.
 */
void crew__job_wind_up(extended_job *ended, crew_result result, const void *borrowed)
{
    crew_future *future = &ended->base.future;
    if (result.status != CREW_OK && membership_of(&ended->base))
        crew__set_note_result(&membership_of(&ended->base)->member, result.status,
                              &crew__this_thread()->put_off);
    if (ended->free_arg &&
        (!result.value || result.value != future->arg || ended->extension.copy_size > 0))
        crew__call_user(ended->free_arg, future->arg);
    if (ended->extension.source)
        crew__future_end_source(future, result.value && result.value == borrowed);
}

/* ---- Settling ---- */

static void shrink_set(engine *owner, future_set *set, crew_status status)
{
    list callbacks = {0};
    crew__set_shrink(set, status, &callbacks, &owner->wakeups);
    engine_add_callbacks(owner, &callbacks);
}

void crew__job_leave_set(engine *owner, job *member)
{
    future_set *set = set_of(member);
    sync_lock(&set->lock);
    crew__set_unlist(&membership_of(member)->member);
    shrink_set(owner, set, state_of(member) == JOB_CANCELLED ? CREW_CANCELLED : CREW_OK);
    sync_unlock(&set->lock);
}

/* A member leaves its set in the same step as it settles. But one whose value is about to be freed
 * stays until then, because that value may refer to what the group's owner will free next. */
void crew__publish_member(job *ended, set_member *member, crew_result result)
{
    engine *owner = ended->queue->engine;
    future_set *set = member->set;
    sync_lock(&set->lock);
    if (member->is_parked || set->cursors.first)
        crew__set_unlist(member);
    else
        list_remove(&set->members, &member->node);
    bool is_unclaimed = engine_publish(owner, ended, result);
    bool stays = is_unclaimed && future_has_last_calls(&ended->future);
    if (stays)
        crew__set_relist(member);
    else if (set->size > 1 && result.status != CREW_CANCELLED)
        set->size--;
    else
        shrink_set(owner, set, result.status);
    sync_unlock(&set->lock);
    if (result.status != CREW_OK)
        engine_add_callbacks(owner, &crew__this_thread()->put_off);
    if (stays)
        list_append(&engine_add_cleanup(owner)->staying, &ended->link);
    else if (is_unclaimed && result.status == CREW_OK) /* these may take the submit lock */
        job_unpin(owner, ended);
    else if (is_unclaimed)
        crew__job_retire(owner, ended);
}

static void pass_key_on(key_link *link)
{
    job *next = crew__key_leave(link);
    if (!next)
        return;
    engine_check_timers(next->queue->engine);
    extension_of(next)->awaits_key = false;
    if (state_of(next) == JOB_DEFERRED)
        crew__job_activate(next);
}

void crew__end_rare_parts(job *ended)
{
    if (controls_of(ended))
        crew__controls_end(controls_of(ended));
    if (key_link_of(ended))
        pass_key_on(key_link_of(ended));
}

/* ---- When a queue or the engine runs out of work ---- */

void crew__queue_retire(crew_queue *queue, list *dead)
{
    list_remove(&queue->engine->queues, &queue->in_engine);
    crew__share_remove_queue(queue);
    crew__timer_disarm(&queue->engine->timers, &queue->rate.opens);
    list_append(dead, &queue->in_engine);
}

void crew__queues_free(list dead)
{
    for (list_node *node; (node = list_pop(&dead));) {
        crew_queue *queue = queue_in_engine(node);
        const crew_allocator *allocator = engine_allocator(queue->engine);
        crew__dealloc(allocator, queue->share.level);
        crew__dealloc(allocator, queue);
    }
}

static void wake_idle_waiters(engine *owner, idle_state *state)
{
    state->moments += state->waiter_count > 0;
    crew__watchers_take(&state->waiters, NULL, &owner->wakeups);
}

/* Whoever joined a source and then began a destroy expects its continuations to run, though their
 * watchers may still be on their way. */
static void activate_continuations(crew_queue *queue)
{
    for (list_node *node = queue->deferred.first, *next; node; node = next) {
        next = node->next;
        if (extension_of(job_of(node))->awaits_source)
            crew__job_activate(job_of(node));
    }
}

static void review_queue(crew_queue *queue)
{
    engine *owner = queue->engine;
    idle_state *state = &queue->idle;
    if (crew__is_idle(owner, state)) {
        wake_idle_waiters(owner, state);
        crew__publish_notices(owner, &queue->idle_notices, CREW_OK);
        if (queue->is_detached && state->waiter_count == 0)
            crew__queue_retire(queue, &engine_add_cleanup(owner)->dead_queues);
    } else if (state->active == 0 && queue->is_detached) {
        engine_check_timers(owner);
        activate_continuations(queue);
        if (state->active == 0)
            crew__drop_deferred(queue);
    }
}

static void review_queues(engine *owner)
{
    for (list_node *node; (node = list_pop(&owner->to_review));) {
        crew_queue *queue = CONTAINER_OF(node, crew_queue, in_review);
        queue->is_in_review = false;
        review_queue(queue);
    }
}

static void review_engine(engine *owner)
{
    idle_state *state = &owner->idle;
    bool is_finishing = owner->phase >= ENGINE_FINISHING;
    if (state->active > 0 || (state->waiter_count == 0 && !is_finishing))
        return;
    if (crew__is_idle(owner, state)) {
        wake_idle_waiters(owner, state);
    } else if (state->active == 0 && is_finishing) {
        engine_check_timers(owner);
        for (list_node *node = owner->queues.first; node; node = node->next)
            activate_continuations(queue_in_engine(node));
        if (state->active == 0)
            for (list_node *node = owner->queues.first; node; node = node->next)
                crew__drop_deferred(queue_in_engine(node));
    }
}

/* ---- Dropped jobs ---- */

/* Makes that frame the one that will settle the jobs that this critical section has dropped. */
static void take_dropped_jobs(engine *owner, frame *holder)
{
    review_queues(owner); /* which may drop more */
    for (list_node *node = owner->cleanup.dropped.first; node; node = node->next)
        HOLDER_OF_DROPPED(job_of(node)) = holder;
    list_splice(holder->dropped, &owner->cleanup.dropped);
}

/* Requires no lock. */
static crew_result wind_up_dropped(job *unrun)
{
    extended_job *extension = extension_of(unrun);
    if (!extension)
        return result_of(CREW_CANCELLED);
    crew_result result = result_of(extension->has_expired ? CREW_EXPIRED : CREW_CANCELLED);
    engine *owner = unrun->queue->engine;
    crew_future *source = extension->extension.source;
    if (source && crew__future_unwatch(source, &extension->on_source)) {
        engine_lock(owner);
        crew__engine_unpin(owner);
        job_unpin(owner, unrun);
        crew__engine_unlock(owner);
    }
    crew__job_wind_up(extension, result, NULL);
    if (owner->on_job_end) {
        crew_job_report times = {.pending_at = pending_time_of(unrun), .ended_at = crew__clock()};
        crew__report_end(unrun->queue, unrun, unrun->future.arg, result, &times);
    }
    return result;
}

/* The job is off its holder's list. Requires no lock, and returns with it. */
static void settle_dropped(job *unrun, frame *holder)
{
    thread_state *thread = crew__this_thread();
    crew_queue *queue = unrun->queue;
    engine *owner = queue->engine;
    frame settling = {.engine = owner,
                      .queue = queue,
                      .job = unrun,
                      .dropped = holder->dropped,
                      .role = FRAME_CLEANUP};
    frame_enter(thread, &settling);
    crew_result result = wind_up_dropped(unrun);
    frame_leave(thread, &settling);

    engine_lock(owner);
    job_settle(unrun, JOB_DROPPED, result, membership_of(unrun), true);
    queue_end_job_unlocking(queue);
    take_dropped_jobs(owner, holder); /* or the next unlock would recurse */
}

void crew__settle_dropped_unlocking(job *unrun)
{
    frame *holder = HOLDER_OF_DROPPED(unrun);
    list_remove(holder->dropped, &unrun->link);
    crew__engine_unlock(holder->engine);
    settle_dropped(unrun, holder);
}

void crew__unlock_after_drops(engine *owner)
{
    const thread_state *thread = crew__this_thread();
    frame *holder = thread->cleanup_depth >= DEEPEST_CALLBACKS ? thread->innermost : NULL;
    while (holder && (holder->role != FRAME_CLEANUP || holder->engine != owner))
        holder = holder->outer;
    /* A frame that settles one job shares the list of the cleanup around it, but ends sooner. */
    for (frame *at = holder; at; at = at->outer)
        if (at->role == FRAME_CLEANUP && at->dropped == holder->dropped)
            holder = at;
    if (holder)
        take_dropped_jobs(owner, holder);
    crew__engine_unlock(owner);
}

/* ---- The cleanup ---- */

/* Requires no lock. */
static void dispose_of_staying_member(job *member, frame *holder)
{
    engine *owner = holder->engine;
    future_pin(&member->future);
    holder->job = member;
    crew__future_dispose(&member->future);
    holder->job = NULL;
    engine_lock(owner);
    membership_of(member)->disposer = NULL;
    crew__job_leave_set(owner, member);
    job_unpin(owner, member);
    crew__engine_unlock(owner);
}

/* Requires no lock. The allocator is users' code too, so freeing a queue may drop more jobs. */
static void run_cleanup(cleanup *todo, frame *holder)
{
    crew__run_callbacks(todo->stop_hooks);
    crew__run_callbacks(todo->callbacks);
    for (list_node *node; (node = list_pop(&todo->unclaimed));)
        crew__future_dispose(&job_of(node)->future);
    for (list_node *node; (node = list_pop(&todo->staying));)
        dispose_of_staying_member(job_of(node), holder);
    crew__queues_free(todo->dead_queues);
    for (list_node *node; (node = list_pop(holder->dropped));) {
        settle_dropped(job_of(node), holder);
        crew__engine_unlock(holder->engine);
    }
}

static void clean_up_outside_lock(engine *owner, crew_queue *held)
{
    thread_state *thread = crew__this_thread();
    list dropped = {0};
    frame holder = {.engine = owner, .queue = held, .dropped = &dropped, .role = FRAME_CLEANUP};
    take_dropped_jobs(owner, &holder);
    cleanup todo = owner->cleanup;
    owner->cleanup = (cleanup){0};
    for (list_node *node = todo.staying.first; node; node = node->next)
        membership_of(job_of(node))->disposer = &holder;
    owner->needs_cleanup = false;
    owner->idle.active++;
    crew__engine_unlock_without_cleanup(owner);

    frame_enter(thread, &holder);
    thread->cleanup_depth++;
    run_cleanup(&todo, &holder);
    thread->cleanup_depth--;
    frame_leave(thread, &holder);

    engine_lock(owner);
    engine_release(owner, 1);
}

void crew__clean_up_unlocking(engine *owner, crew_queue *held)
{
    CHECK_LOCKED(owner);
    const cleanup *todo = &owner->cleanup;
    do {
        review_queues(owner);
        if (todo->stop_hooks.first || todo->callbacks.first || todo->unclaimed.first ||
            todo->staying.first || todo->dropped.first || todo->dead_queues.first) {
            clean_up_outside_lock(owner, held);
        } else {
            owner->needs_cleanup = false;
            review_engine(owner);
        }
    } while (owner->needs_cleanup);
}
