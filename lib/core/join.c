/* The waits that users know best: for a future, and for a request to stop. */
#include "core/wait.h"

#include "future/combine.h"

/* ---- Joins ---- */

static bool has_surely_settled(const void *waiting)
{
    return future_is_settled(((const future_wait *)waiting)->future);
}

static bool has_settled(wait *waiting) { return has_surely_settled(waiting); }

static bool awaited_can_settle(wait *waiting)
{
    return crew__future_can_settle(waiting->engine, ((future_wait *)waiting)->future);
}

static job *find_awaited_job(wait *waiting, urgency why)
{
    return crew__job_to_help(waiting, &waiting->awaited->future, why);
}

void crew__future_wait_init(future_wait *waiting, crew_future *future, crew_deadline deadline)
{
    *waiting = (future_wait){.base = {.lock = future_lock(future),
                                      .waiters = &future->watchers,
                                      .is_over = has_settled,
                                      .is_surely_over = has_surely_settled,
                                      .deadline = deadline,
                                      .can_end = awaited_can_settle},
                             .future = future};
    if (future->store) {
        waiting->base.polls = future->store->polls;
        waiting->base.engine = engine_of(future);
        waiting->base.find_job = find_awaited_job;
        waiting->base.awaited = job_of_future(future);
    } else if (is_combination(future)) {
        waiting->base.engine = crew__innermost_engine();
    }
}

/* `who` is NULL unless this thread has looked for a job to run, and may run one later. */
static __attribute__((noinline)) crew_status await_future(crew_future *future,
                                                          crew_deadline deadline, const helper *who)
{
    if (has_passed(deadline))
        return CREW_TIMEOUT;
    if (!is_set(deadline) && crew__blocks_future(future))
        return future_is_settled(future) ? CREW_OK : CREW_DEADLOCK;
    future_wait waiting;
    crew__future_wait_init(&waiting, future, deadline);
    if (who)
        waiting.base.helper = *who;
    else
        waiting.base.find_job = NULL;
    waiting.base.has_looked = who != NULL;
    return crew__wait(&waiting.base);
}

static ALWAYS_INLINE crew_status await_settled(crew_future *future, crew_deadline deadline,
                                               bool bends_limits)
{
    crew_status status = future_check(future);
    if (status != CREW_OK || future_is_settled(future))
        return status;
    helper who = {.bends_limits = bends_limits};
    bool helps =
        future->store && !is_set(deadline) && crew__help_job_at_once(&who, job_of_future(future));
    return future_is_settled(future) ? CREW_OK
                                     : await_future(future, deadline, helps ? &who : NULL);
}

crew_status crew_wait_settled(crew_future *future, crew_deadline deadline)
{
    return await_settled(future, deadline, false);
}

/* A success that nobody shares or has taken needs no more than a look. */
static ALWAYS_INLINE bool is_plain_success(const crew_future *future)
{
    return (sync_load(&future->state) & (FUTURE_SETTLED | FUTURE_TAKEN)) == FUTURE_SETTLED &&
           future->result.status == CREW_OK &&
           (!(future->traits & FUTURE_EXTENDED) || !future->result.value);
}

static __attribute__((noinline)) crew_result
await_and_read(crew_future *future, crew_deadline deadline, bool bends_limits, bool takes_value)
{
    crew_status status = await_settled(future, deadline, bends_limits);
    if (status != CREW_OK)
        return result_of(status);
    return !takes_value && is_plain_success(future) ? future->result
                                                    : crew__future_read(future, takes_value);
}

static inline crew_result join_future(crew_future *future, crew_deadline deadline,
                                      bool bends_limits)
{
    if (future_check(future) == CREW_OK && is_plain_success(future))
        return future->result;
    return await_and_read(future, deadline, bends_limits, false);
}

crew_result crew_join(crew_future *future) { return join_future(future, NO_DEADLINE, false); }

crew_result crew_join_until(crew_future *future, crew_deadline deadline)
{
    return join_future(future, deadline, false);
}

crew_result crew_join_helping(crew_future *future)
{
    return join_future(future, NO_DEADLINE, true);
}

crew_result crew_take(crew_future *future)
{
    return await_and_read(future, NO_DEADLINE, false, true);
}

/* ---- Hearing of a request to stop, without polling ---- */

static void run_interrupter(callback *hook, list *more)
{
    interrupter *heard = CONTAINER_OF(hook, interrupter, hook.callback);
    engine *owner = heard->until_done.engine;
    if (heard->on_stop)
        heard->on_stop(heard->arg, more);
    engine_lock(owner);
    heard->is_done = true;
    crew__watchers_take(&heard->waiters, NULL, &owner->wakeups);
    crew__engine_unlock(owner);
}

static bool has_interrupted(wait *waiting) { return ((interrupter *)waiting)->is_done; }

/* False if the request has come already. */
static bool begin_interrupter(interrupter *hearing, stop_scope *scope, bool only_passes_on,
                              void (*on_stop)(void *, list *), void *arg)
{
    engine *owner = scope->queue->engine;
    *hearing =
        (interrupter){.until_done = {.lock = &owner->store.lock,
                                     .waiters = &hearing->waiters,
                                     .is_over = has_interrupted,
                                     .engine = owner},
                      .hook = {.callback.run = run_interrupter, .only_passes_on = only_passes_on},
                      .on_stop = on_stop,
                      .arg = arg,
                      .scope = scope};
    engine_lock(owner);
    bool is_added = crew__stop_hook_add(scope, &hearing->hook);
    hearing->is_done = !is_added;
    crew__engine_unlock(owner);
    return is_added;
}

static void end_interrupter(interrupter *hearing)
{
    engine *owner = hearing->until_done.engine;
    exit_if_forked(owner->store.fork_count);
    engine_lock(owner);
    bool is_running = !crew__stop_hook_remove(&hearing->hook) && !hearing->is_done;
    crew__engine_unlock(owner);
    hearing->until_done.deadline = NO_DEADLINE;
    if (is_running)
        crew__wait(&hearing->until_done);
}

void crew__nest_scope(interrupter *link, stop_scope *inner, void (*on_stop)(void *, list *),
                      void *arg)
{
    stop_scope *outer = link->scope = crew__calling_scope();
    if (!outer)
        return;
    inner->caller = outer;
    inner->attempt = outer->attempt;
    inner->deadline = outer->deadline;
    if (!begin_interrupter(link, outer, true, on_stop, arg))
        sync_or(&inner->reasons, STOP_CALLER_ASKED);
}

void crew__unnest_scope(interrupter *link, bool was_seen)
{
    if (!link->scope)
        return;
    end_interrupter(link);
    if (was_seen && stop_is_requested(link->scope))
        sync_or(&link->scope->reasons, STOP_WAS_SEEN);
}

bool crew_cancel_requested(void)
{
    stop_scope *scope = crew__calling_scope();
    if (!scope || !stop_is_requested(scope))
        return false;
    sync_or(&scope->reasons, STOP_WAS_SEEN);
    return true;
}

static crew_status sleep_outside_jobs(crew_deadline deadline)
{
    waiter alone;
    if (!crew__waiter_init(&alone))
        return CREW_SYSTEM;
    crew__waiter_sleep(&alone, time_of(deadline));
    crew__waiter_destroy(&alone);
    return CREW_OK;
}

/* A loop has no timeout thread, so its job runs its own timeout while it sleeps. */
crew_status crew_sleep_until(crew_deadline deadline)
{
    stop_scope *scope = crew__calling_scope();
    if (!scope)
        return sleep_outside_jobs(deadline);
    interrupter hearing;
    if (!begin_interrupter(&hearing, scope, false, NULL, NULL))
        return CREW_CANCELLED;
    engine *owner = scope->queue->engine;
    bool times_out = !owner->pool && scope->deadline != 0 && scope->deadline < time_of(deadline);
    hearing.until_done.deadline = times_out ? (crew_deadline){scope->deadline} : deadline;
    crew_status status = crew__wait(&hearing.until_done);
    if (status == CREW_TIMEOUT && times_out) {
        engine_lock(owner);
        crew__timers_run_due(&owner->timers, scope->deadline);
        crew__engine_unlock(owner);
    }
    end_interrupter(&hearing);
    return crew_cancel_requested() ? CREW_CANCELLED : CREW_OK;
}

static void call_users_interrupt(void *a_post, list *more)
{
    (void)more;
    const post *call = a_post;
    crew__call_user(call->fn, call->arg);
}

crew_result crew_interruptible(crew_job_fn fn, crew_task_fn interrupt, void *arg)
{
    if (!fn || !interrupt)
        return result_of(CREW_INVALID);
    stop_scope *scope = crew__calling_scope();
    if (!scope)
        return fn(arg);
    interrupter hearing;
    post call = {interrupt, arg};
    if (!begin_interrupter(&hearing, scope, false, call_users_interrupt, &call))
        return result_of(CREW_CANCELLED);
    crew_result result = fn(arg);
    end_interrupter(&hearing);
    return result;
}
