/* A loop is an engine whose one queue is served by whoever drives it. The driver stands in for the
 * searcher of core/workers.c. When it is asleep in run or await, it is nudged. When it has gone
 * back to its caller, the descriptor fires. */
#include "core/wait.h"

#include <errno.h>
#include <limits.h>

/* A poll runs what was pending when it began and a few more, and stops early if that is slow. */
enum {
    POLL_EXTRA_CALLBACKS = 1024,
    POLL_BUDGET_NS = 10 * NS_PER_MS,
    CALLBACKS_PER_CLOCK_READ = 8,
};

/* What a drive runs until: that future settling, or else the queue being idle. */
typedef struct goal {
    engine *engine;
    crew_future *future;
    crew_deadline deadline;
    bool is_destroy;
} goal;

struct crew_loop {
    engine *engine; /* constant, as is the descriptor */
    notifier descriptor;

    /* Under the engine's lock. */
    const goal *drive; /* NULL unless a thread is driving */
    bool is_asleep;    /* the driver sleeps on `waiter`. Otherwise, if it is idle, it polls */
    int64_t alarm;     /* when the driver, or the descriptor's user, will look anyway */
    bool descriptor_used;
    bool descriptor_fired;
    sync_word is_nudged; /* in this sleep. The driver reads it under its future's lock */

    /* The driver's. */
    waiter waiter;
    poll_history polling;
};

static bool loop_has_work(const crew_loop *loop)
{
    return engine_has_work(loop->engine) || timers_next(&loop->engine->timers) < loop->alarm;
}

static bool is_reached(const goal *until)
{
    if (until->future)
        return future_is_settled(until->future);
    engine *owner = until->engine;
    return crew__is_idle(owner, until->is_destroy ? &owner->idle : &owner->main_queue->idle);
}

static void wake_driver(engine *owner)
{
    crew_loop *loop = owner->executor;
    bool is_polling = loop->drive && !loop->is_asleep;
    if (!is_polling && crew__request_wake(owner))
        crew__collect_mail(owner);
    if (!(loop->drive && is_reached(loop->drive)) && !loop_has_work(loop))
        return;
    owner->someone_idle = false;
    if (is_polling) {
        crew__end_polling(owner);
        return;
    }
    crew__decline_wake(owner);
    if (loop->drive) {
        sync_store(&loop->is_nudged, 1);
        crew__waiter_signal(&loop->waiter, WAITER_NUDGED);
    } else {
        loop->descriptor_fired = true;
        crew__notifier_fire(&loop->descriptor);
    }
}

/* ---- An idle driver ---- */

static bool is_worth_a_look(const void *a_goal)
{
    const goal *until = a_goal;
    return (sync_load_relaxed(&until->engine->signal) & (SIGNAL_MAIL | SIGNAL_WORK)) ||
           (until->future && future_is_settled(until->future));
}

static void poll_unlocking(crew_loop *loop, const goal *until)
{
    engine *owner = loop->engine;
    loop->alarm = timers_next(&owner->timers);
    owner->someone_idle = true;
    crew__decline_wake(owner);
    crew__engine_unlock(owner);
    crew__poll_and_learn(&loop->polling, is_worth_a_look, until);
    engine_lock(owner);
    owner->someone_idle = false;
}

typedef struct driver_wait {
    future_wait join;
    const crew_loop *loop;
} driver_wait;

static bool has_settled_or_is_nudged(wait *waiting)
{
    const driver_wait *own = (driver_wait *)waiting;
    return future_is_settled(own->join.future) || sync_load(&own->loop->is_nudged);
}

static bool can_settle_or_is_nudged(wait *waiting)
{
    return has_settled_or_is_nudged(waiting) ||
           crew__future_can_settle(waiting->engine, ((driver_wait *)waiting)->join.future);
}

/* Work on the loop wakes this thread, so the loop must not see it as blocked. But it may be a job
 * of the pool that the future belongs to. Requires no lock. */
static crew_status await_future_or_work(crew_loop *loop, crew_future *future, crew_deadline until)
{
    thread_state *thread = crew__this_thread();
    frame *serving = thread->innermost;
    frame_leave(thread, serving);
    driver_wait own = {.loop = loop};
    crew__future_wait_init(&own.join, future, until);
    own.join.base.is_over = has_settled_or_is_nudged;
    own.join.base.can_end = can_settle_or_is_nudged;
    own.join.base.waiter = &loop->waiter;
    own.join.base.polls = false;
    own.join.base.find_job = NULL;
    own.join.base.awaited = NULL;
    crew_status status = crew__wait(&own.join.base);
    frame_enter(thread, serving);
    return status;
}

/* False if the awaited future can never settle. */
static bool sleep_as_driver_unlocking(crew_loop *loop, const goal *until)
{
    engine *owner = loop->engine;
    if (crew__sweep_unlocking(owner))
        return true;
    loop->alarm = timers_next(&owner->timers);
    int64_t wake_at =
        earlier_of(earlier_of(loop->alarm, owner->sweep_at), time_of(until->deadline));
    bool is_timed = wake_at != NEVER || owner->timers.top || is_set(until->deadline);
    loop->is_asleep = owner->someone_idle = true;
    sync_store(&loop->is_nudged, 0);
    crew__engine_unlock(owner);

    crew_status status = CREW_OK;
    if (until->future)
        status = await_future_or_work(loop, until->future, (crew_deadline){is_timed ? wake_at : 0});
    else
        crew__waiter_sleep(&loop->waiter, wake_at);

    engine_lock(owner);
    loop->is_asleep = owner->someone_idle = false;
    crew__decline_wake(owner);
    engine_check_mail(owner);
    return status != CREW_DEADLOCK || engine_has_work(owner); /* which may yet cancel the job */
}

/* ---- Driving ---- */

static crew_status run_bounded_unlocking(const goal *until, thread_state *thread)
{
    engine *owner = until->engine;
    engine_check_timers(owner);
    crew__queue_collect(owner->main_queue);
    uint64_t most = owner->main_queue->counts[JOB_PENDING] + POLL_EXTRA_CALLBACKS;
    int64_t stop_at = crew__clock() + POLL_BUDGET_NS;
    for (uint64_t ran = 1; ran <= most; ran++) {
        if ((until->future && is_reached(until)) || !crew__find_work_unlocking(owner) ||
            (ran % CALLBACKS_PER_CLOCK_READ == 0 && crew__clock() >= stop_at))
            break;
        crew__run_work_unlocking(owner, thread, false);
    }
    engine_clean_up_unlocking(owner);
    return is_reached(until) ? CREW_OK : CREW_TIMEOUT;
}

static crew_status run_to_goal_unlocking(crew_loop *loop, const goal *until, thread_state *thread)
{
    engine *owner = loop->engine;
    bool may_poll = owner->store.polls;
    while (!is_reached(until)) {
        if (has_passed(until->deadline))
            return CREW_TIMEOUT;
        bool has_work = crew__find_work_unlocking(owner);
        if (has_work)
            crew__run_work_unlocking(owner, thread, false);
        else if (may_poll && crew__poll_is_worthwhile(&loop->polling))
            poll_unlocking(loop, until);
        else if (!sleep_as_driver_unlocking(loop, until))
            return CREW_DEADLOCK;
        may_poll = has_work && owner->store.polls;
    }
    return CREW_OK;
}

static void finish_loop_unlocking(crew_loop *loop, const goal *until, thread_state *thread)
{
    engine *owner = loop->engine;
    crew__engine_advance(owner, ENGINE_FINISHING);
    engine_clean_up_unlocking(owner);
    run_to_goal_unlocking(loop, until, thread);
    crew__engine_restrict(owner, ADMITS_NONE);
    engine_clean_up_unlocking(owner);
    run_to_goal_unlocking(loop, until, thread); /* a submit may have come just before the close */
}

/* No thread will come back later, so a burst's memory goes now. */
static void sweep_before_leaving_unlocking(engine *owner)
{
    crew__return_spent(owner);
    owner->sweep_at = NEVER;
    if (sync_load_relaxed(&owner->store.records.needs_sweep)) {
        crew__engine_unlock(owner);
        crew__store_sweep(&owner->store.records, false);
        engine_lock(owner);
    }
}

/* CREW_TIMEOUT if the goal was not reached. */
static crew_status drive_unlocking(crew_loop *loop, const goal *until, thread_state *thread)
{
    engine *owner = loop->engine;
    frame serving = {.engine = owner, .role = FRAME_SERVING};
    frame_enter(thread, &serving);
    loop->drive = until;
    owner->someone_idle = false;
    crew__decline_wake(owner);
    if (loop->descriptor_fired) { /* before the work is looked at, so that nothing is missed */
        loop->descriptor_fired = false;
        crew__notifier_clear(&loop->descriptor);
    }
    int64_t known_timer = timers_next(&owner->timers);

    crew_status status = CREW_OK;
    if (until->is_destroy)
        finish_loop_unlocking(loop, until, thread);
    else if (has_passed(until->deadline))
        status = run_bounded_unlocking(until, thread);
    else
        status = run_to_goal_unlocking(loop, until, thread);
    sweep_before_leaving_unlocking(owner);

    frame_leave(thread, &serving);
    loop->drive = NULL;
    int64_t next_timer = timers_next(&owner->timers);
    loop->alarm = known_timer > next_timer ? known_timer : next_timer;
    owner->someone_idle = loop->descriptor_used && !until->is_destroy;
    return status;
}

static crew_status loop_check(const crew_loop *loop)
{
    return loop ? queue_check(loop->engine->main_queue) : CREW_INVALID;
}

static crew_status drive_loop(crew_loop *loop, goal until)
{
    crew_status status = loop_check(loop);
    if (status != CREW_OK)
        return status;
    engine *owner = until.engine = loop->engine;
    if (crew__is_inside(owner))
        return CREW_DEADLOCK;
    thread_state *thread = crew__this_thread();
    user_call call = begin_user_call(thread);
    engine_lock(owner);
    status = loop->drive ? CREW_INVALID : drive_unlocking(loop, &until, thread);
    crew__engine_unlock(owner);
    end_user_call(thread, call);
    return status;
}

crew_status crew_loop_run_until(crew_loop *loop, crew_deadline deadline)
{
    return drive_loop(loop, (goal){.deadline = deadline});
}

crew_status crew_loop_run(crew_loop *loop) { return crew_loop_run_until(loop, NO_DEADLINE); }

crew_status crew_loop_poll(crew_loop *loop)
{
    crew_status status = crew_loop_run_until(loop, (crew_deadline){1});
    return status == CREW_TIMEOUT ? CREW_OK : status;
}

crew_result crew_loop_await_until(crew_loop *loop, crew_future *future, crew_deadline deadline)
{
    crew_status status = future_check(future);
    if (status == CREW_OK && !is_set(deadline) && crew__blocks_future(future) &&
        !future_is_settled(future))
        status = CREW_DEADLOCK;
    if (status == CREW_OK)
        status = drive_loop(loop, (goal){.future = future, .deadline = deadline});
    return status == CREW_OK ? crew__future_read(future, false) : result_of(status);
}

crew_result crew_loop_await(crew_loop *loop, crew_future *future)
{
    return crew_loop_await_until(loop, future, NO_DEADLINE);
}

crew_queue *crew_loop_queue(crew_loop *loop) { return loop ? loop->engine->main_queue : NULL; }

crew_status crew_loop_microtask(crew_loop *loop, crew_task_fn fn, void *arg)
{
    crew_status status = fn ? loop_check(loop) : CREW_INVALID;
    submission request = {.fn.task = fn, .arg = arg, .traits = KIND_POST | JOB_GOES_AHEAD};
    return status == CREW_OK ? crew__submit(crew_loop_queue(loop), &request, NULL) : status;
}

/* ---- Inside another event loop ---- */

/* A loop that is only ever run or awaited never pays for writes to the descriptor. */
int crew_loop_fd(const crew_loop *loop)
{
    if (loop_check(loop) != CREW_OK)
        return -1;
    engine *owner = loop->engine;
    engine_lock(owner);
    if (!loop->descriptor_used) {
        UNCONST(crew_loop, loop)->descriptor_used = true;
        owner->someone_idle |= !loop->drive;
    }
    crew__engine_unlock(owner);
    return loop->descriptor.read_fd;
}

int crew_loop_timeout_ms(const crew_loop *loop)
{
    if (loop_check(loop) != CREW_OK)
        return -1;
    engine *owner = loop->engine;
    engine_lock(owner);
    engine_check_mail(owner);
    int64_t due = engine_has_work(owner) ? 0 : timers_next(&owner->timers);
    bool waits_for_ever = !engine_has_work(owner) && !owner->timers.top;
    if (!loop->drive && !loop_has_work(loop))
        UNCONST(crew_loop, loop)->alarm = timers_next(&owner->timers);
    crew__engine_unlock(owner);
    if (waits_for_ever)
        return -1;
    int64_t now = crew__clock();
    int64_t ms = due <= now ? 0 : (due - now - 1) / NS_PER_MS + 1;
    return ms < INT_MAX ? (int)ms : INT_MAX;
}

/* ---- Making and freeing ---- */

static crew_status open_loop(crew_loop *loop)
{
    if (!crew__waiter_init(&loop->waiter))
        return CREW_SYSTEM;
    crew_status status = CREW_SYSTEM;
    if (crew__notifier_open(&loop->descriptor)) {
        status = crew__engine_create(&(crew_pool_options){.workers = 1, .limit = 1}, &loop->engine);
        if (status == CREW_OK)
            return CREW_OK;
        crew__notifier_close(&loop->descriptor);
    }
    crew__waiter_destroy(&loop->waiter);
    return status;
}

crew_status crew_loop_create(crew_loop **loop)
{
    if (!loop)
        return CREW_INVALID;
    *loop = NULL;
    crew_loop *made = crew__heap_alloc(sizeof *made);
    if (!made)
        return CREW_NO_MEMORY;
    *made = (crew_loop){.alarm = NEVER};
    crew_status status = open_loop(made);
    if (status != CREW_OK) {
        int cause = errno;
        crew__heap_free(made);
        errno = cause;
        return status;
    }
    made->engine->executor = made;
    made->engine->wake_executor = wake_driver;
    *loop = made;
    return CREW_OK;
}

crew_status crew_loop_destroy(crew_loop *loop)
{
    if (!loop)
        return CREW_OK;
    crew_status status = drive_loop(loop, (goal){.is_destroy = true});
    if (status != CREW_OK)
        return status;
    crew__engine_destroy(loop->engine);
    crew__notifier_close(&loop->descriptor);
    crew__waiter_destroy(&loop->waiter);
    crew__heap_free(loop);
    return CREW_OK;
}
