/* The one function that waits, and the rules for what a waiting thread may run. */
#include "core/wait.h"

/* ---- What a waiting thread may run. include/crew/future.h has these rules ---- */

static bool is_callers_queue_limited(const frame *at)
{
    while (at && !at->queue)
        at = at->outer;
    return at && queue_is_limited(at->queue);
}

/* On a limited queue, a plain wait borrows no permit. */
static ALWAYS_INLINE int permits_to_lend(const helper *who, const crew_queue *queue)
{
    return who->bends_limits || !queue_is_limited(queue) ? permits_held(who->frames, queue) : 0;
}

static bool will_be_first(job *pending)
{
    list_node *node = pending->queue->pending.first;
    while (node && node != &pending->link && crew__will_be_dropped(job_of(node)))
        node = node->next;
    return node == &pending->link;
}

static ALWAYS_INLINE bool may_run(const helper *who, job *pending, urgency why)
{
    crew_queue *queue = pending->queue;
    if (who->is_outsider) {
        if (queue_first_job(queue) != pending)
            crew__job_collect(pending);
        return queue_next_job(queue) == pending;
    }
    if (!who->is_worker && permits_held(who->frames, queue) == 0)
        return false;
    bool keeps_order = !who->bends_limits && queue_is_limited(queue);
    if (!who->bends_limits) {
        if (who->stack_used >= (why == HELP_AT_ONCE ? 4 : 7))
            return false;
        if (why == HELP_AT_ONCE && (keeps_order || is_callers_queue_limited(who->frames)))
            return false;
    }
    int lent = permits_to_lend(who, queue);
    if (why == HELP_LATER) {
        crew__job_collect(pending);
        return !queue_is_halted(queue) && (!keeps_order || will_be_first(pending)) &&
               crew__permits_fit(queue, weight_of(pending), lent, (size_t)queue->blocked_permits);
    }
    if (!queue_may_start(queue, pending, lent))
        return false;
    crew__job_collect(pending);
    return !keeps_order || queue_first_job(queue) == pending;
}

/* Whoever has joined a source expects its continuation to be pending, though the watcher that does
 * that may still be on its way. */
static ALWAYS_INLINE void activate_if_source_settled(job *awaited)
{
    if (state_of(awaited) == JOB_DEFERRED && extension_of(awaited)->awaits_source)
        crew__job_activate(awaited);
}

job *crew__job_to_help(wait *waiting, crew_future *future, urgency why)
{
    job *needed = job_of_future(future);
    if (needed == waiting->awaited)
        activate_if_source_settled(needed);
    waiting->links = 0;
    for (job *before; why != HELP_AT_ONCE && (before = crew__job_before(needed)); needed = before)
        waiting->links = extension_of(needed)->awaits_key ? 0 : waiting->links + 1;
    return state_of(needed) == JOB_PENDING && may_run(&waiting->helper, needed, why) ? needed
                                                                                     : NULL;
}

static ALWAYS_INLINE void run_for_wait(const helper *who, job *pending, thread_state *thread)
{
    int lent = permits_to_lend(who, pending->queue);
    user_call call = begin_user_call(thread);
    crew__run_here_unlocking(pending, thread, lent);
    end_user_call(thread, call);
}

/* The continuation that is a job's only watcher, or NULL. Requires that a continuation of the same
 * engine waits for the job. Its submitter may not have listed it yet, so another may be alone. */
static job *only_continuation_of(const job *source)
{
    list_node *node = source->future.watchers.first;
    if (!node || node->next != node || callback_of(node)->run != crew__on_source_settled)
        return NULL;
    job *continuation = &CONTAINER_OF(node, extended_job, on_source.node)->base;
    return continuation->future.store == source->future.store ? continuation : NULL;
}

/* Step 2. Finding the start of a chain walks the whole of it. So having run that job, this follows
 * the chain forward, for as long as it has no branch and no drop may have cut it. */
static void help_along_chain(wait *waiting, thread_state *thread)
{
    engine *owner = waiting->engine;
    waiting->links = 0;
    job *next = waiting->find_job(waiting, HELP_WHEN_STUCK);
    unsigned drops = owner->drops;
    for (size_t links = waiting->links; next; links--) {
        job *after = links > 0 ? only_continuation_of(next) : NULL;
        if (after)
            future_pin(&after->future);
        run_for_wait(&waiting->helper, next, thread);
        if (!after)
            return;
        bool goes_on = owner->drops == drops && state_of(after) == JOB_PENDING &&
                       may_run(&waiting->helper, after, HELP_WHEN_STUCK);
        job_unpin(owner, after);
        next = goes_on ? after : NULL;
    }
}

/* True if it ran a job. */
static bool help_at_once_unlocking(wait *waiting, thread_state *thread)
{
    bool has_helped = false;
    engine_check_timers(waiting->engine);
    for (job *next; waiting->find_job && (next = waiting->find_job(waiting, HELP_AT_ONCE));) {
        run_for_wait(&waiting->helper, next, thread);
        has_helped = true;
    }
    return has_helped;
}

/* Nobody knows the size of a stack that is not a worker's. So there step 1 stops at a depth that a
 * small one can hold, and step 2 has no bound. */
static ALWAYS_INLINE uint8_t eighths_of_stack_used(const thread_state *thread)
{
    enum { MOST_FRAMES_ON_UNKNOWN_STACK = 64 };
    if (thread->worker) {
        size_t used = thread->stack_top - (uintptr_t)__builtin_frame_address(0);
        size_t eighth = thread->worker->engine->thread_settings.stack_size / 8;
        return used < 4 * eighth ? 0 : used < 7 * eighth ? 4 : 7;
    }
    int frames = 0;
    for (const frame *at = thread->innermost; at && frames < MOST_FRAMES_ON_UNKNOWN_STACK;
         at = at->outer)
        frames++;
    return frames < MOST_FRAMES_ON_UNKNOWN_STACK ? 0 : 4;
}

/* False if the thread may run no job of that engine. A loop's order allows no helping. */
static ALWAYS_INLINE bool describe_helper(helper *who, const thread_state *thread,
                                          const engine *owner)
{
    who->frames = thread->innermost;
    who->is_outsider = !thread->innermost && !thread->is_in_user_call;
    who->is_worker = !who->is_outsider && works_for(thread, owner);
    if (who->is_outsider ? !owner->callers_help
                         : !who->is_worker && !(owner->pool && crew__is_inside(owner)))
        return false;
    who->stack_used = who->bends_limits ? 0 : eighths_of_stack_used(thread);
    return true;
}

void crew__help_at_once(wait *waiting)
{
    thread_state *thread = crew__this_thread();
    engine *owner = waiting->engine;
    waiting->has_looked = true;
    waiting->helper.frames = thread->innermost;
    if (!waiting->find_job) /* others may be reading this, so it is not written again */
        return;
    if (!owner || is_set(waiting->deadline) || !describe_helper(&waiting->helper, thread, owner)) {
        waiting->find_job = NULL;
        return;
    }
    engine_lock(owner);
    help_at_once_unlocking(waiting, thread);
    crew__engine_unlock(owner);
}

bool crew__help_job_at_once(helper *who, job *awaited)
{
    thread_state *thread = crew__this_thread();
    engine *owner = engine_of(&awaited->future);
    if (!describe_helper(who, thread, owner))
        return false;
    engine_lock(owner);
    engine_check_timers(owner);
    activate_if_source_settled(awaited);
    while (state_of(awaited) == JOB_PENDING && may_run(who, awaited, HELP_AT_ONCE))
        run_for_wait(who, awaited, thread);
    engine_unlock_quickly(owner);
    return true;
}

/* ---- Sleeping ---- */

static void unlock_for(const wait *waiting)
{
    if (waiting->engine && waiting->lock == &waiting->engine->store.lock)
        crew__engine_unlock(waiting->engine);
    else
        sync_unlock(waiting->lock);
}

static bool has_signal(const void *sleeper)
{
    return sync_load_relaxed(&((const waiter *)sleeper)->signals) != 0;
}

static bool poll_for(bool (*ready)(const void *), const void *subject)
{
    poll_history *history = &crew__this_thread()->polling;
    return crew__poll_is_worthwhile(history) && crew__poll_and_learn(history, ready, subject);
}

/* Sleeps once, or runs a job instead. Requires no lock. */
static stall_end sleep_once(wait *waiting)
{
    engine *owner = waiting->engine;
    bool is_signalled =
        waiting->polls && !waiting->is_surely_over && poll_for(has_signal, waiting->waiter);
    if (is_signalled || !waiting->can_end || !owner || is_set(waiting->deadline) ||
        !crew__is_inside(owner)) {
        unsigned signals = crew__waiter_sleep(waiting->waiter, time_of(waiting->deadline));
        return signals & WAITER_WOKEN ? STALL_WOKEN : STALL_LOOK_AGAIN;
    }
    thread_state *thread = crew__this_thread();
    stall_end end = STALL_LOOK_AGAIN;
    engine_lock(owner);
    engine_check_mail(owner);
    if (!help_at_once_unlocking(waiting, thread) && !engine_clean_up_unlocking(owner))
        end = crew__stall_unlocking(waiting);
    if (end == STALL_HELP)
        help_along_chain(waiting, thread);
    crew__engine_unlock(owner);
    return end;
}

/* If the system has no lock to spare, the wait polls until it has one, or is over. */
static bool make_waiter(wait *waiting, waiter *own)
{
    if (crew__waiter_init(own)) {
        waiting->waiter = own;
        return true;
    }
    unlock_for(waiting);
    crew__pause(NS_PER_MS);
    sync_lock(waiting->lock);
    return false;
}

/* Others may look at `waiting->waiter` until the wait is over, under the wait's lock. */
static crew_status sleep_until_over(wait *waiting)
{
    waiter own;
    waiter *given = waiting->waiter;
    crew_status status = CREW_OK;
    bool is_listed = false; /* or else a waker has unlisted it, and owes it a wake */
    bool is_locked = true;
    sync_lock(waiting->lock);
    while (is_locked) {
        bool was_late =
            has_passed(waiting->deadline); /* so is_over has seen that, and may move it */
        if (waiting->is_over(waiting)) {
            status = CREW_OK;
            break;
        }
        if (status == CREW_OK && was_late && has_passed(waiting->deadline))
            status = CREW_TIMEOUT;
        if (status != CREW_OK)
            break;
        if (!waiting->waiter && !make_waiter(waiting, &own))
            continue;
        if (!is_listed)
            crew__watchers_add(waiting->waiters, &waiting->waiter->link);
        unlock_for(waiting);

        stall_end end = sleep_once(waiting);
        if (end == STALL_DEADLOCKED)
            status = CREW_DEADLOCK;
        is_listed = end != STALL_WOKEN;
        is_locked = is_listed || !waiting->is_surely_over || !waiting->is_surely_over(waiting);
        if (is_locked)
            sync_lock(waiting->lock);
    }
    waiter *used = waiting->waiter;
    waiting->waiter = given;
    bool is_owed_wake = is_listed && used->link.state != WATCHER_LISTED;
    if (is_listed && !is_owed_wake)
        crew__watchers_remove(waiting->waiters, &used->link);
    if (is_locked)
        unlock_for(waiting);
    if (is_owed_wake)
        crew__waiter_collect_wake(used);
    if (used != given)
        crew__waiter_destroy(used);
    return status;
}

crew_status crew__wait(wait *waiting)
{
    list *put_off = &crew__this_thread()->put_off;
    if (UNLIKELY(!list_is_empty(put_off)))
        crew__run_callbacks(list_take_all(put_off));
    if (!waiting->has_looked)
        crew__help_at_once(waiting);
    if (waiting->is_surely_over &&
        (waiting->is_surely_over(waiting) || (waiting->polls && !has_passed(waiting->deadline) &&
                                              poll_for(waiting->is_surely_over, waiting))))
        return CREW_OK;
    return sleep_until_over(waiting);
}
