/* A loop is an engine with no workers, whose one queue is served by whoever drives it. The driver
 * stands in for the searcher of worker.c. When it is asleep in run or await it is nudged; when it
 * has gone back to its caller, the descriptor fires. */
#include "idle.h"
#include "job.h"
#include "queue.h"
#include "recycle.h"
#include "schedule.h"
#include "submit.h"

#include <errno.h>
#include <limits.h>

/* A poll runs what was pending when it began, and at most this many more. */
enum { POLL_EXTRA_CALLBACKS = 1024 };

/* What a drive runs until: that future settling, or else the queue being idle. */
typedef struct goal {
    crew_pool *engine;
    crew_future *future;
    crew_deadline deadline;
    bool destroying;
} goal;

struct crew_loop {
    crew_pool *engine; /* constant, as is the descriptor */
    notifier descriptor;

    /* Under the engine's take.lock. */
    const goal *drive; /* NULL unless a thread is driving */
    bool asleep;       /* the driver is in `sleeper`; otherwise, if idle, it polls */
    int64_t alarm;     /* when the driver, or the descriptor's user, will look anyway */
    bool descriptor_used;
    bool descriptor_fired;

    waiter sleeper;       /* the driver's */
    spin_history polling; /* the driver's */
};

static bool has_work(const crew_loop *loop)
{
    return pool_first_queue(loop->engine) || pool_next_timer(loop->engine) < loop->alarm;
}

static bool is_reached(const goal *self)
{
    if (self->future)
        return future_is_settled(self->future);
    crew_pool *engine = self->engine;
    return crew__is_idle(engine,
                         self->destroying ? &engine->take.tally : &engine->main_queue->take.tally);
}

static void summon_driver(crew_pool *engine)
{
    crew_loop *loop = engine->staff;
    bool polling = loop->drive && !loop->asleep;
    if (!polling)
        pool_request_wake(engine);
    if (!(loop->drive && is_reached(loop->drive)) && !has_work(loop))
        return;
    engine->take.someone_idle = false;
    if (polling) {
        pool_poke(engine);
        return;
    }
    pool_decline_wake(engine);
    if (loop->drive) {
        crew__waiter_nudge(&loop->sleeper);
    } else {
        loop->descriptor_fired = true;
        crew__notifier_fire(&loop->descriptor);
    }
}

static bool is_worth_a_look(const void *subject)
{
    const goal *self = subject;
    return pool_has_signal(self->engine) || (self->future && future_is_settled(self->future));
}

static void poll_briefly(crew_loop *loop, const goal *until)
{
    crew_pool *engine = loop->engine;
    loop->alarm = pool_next_timer(engine);
    engine->take.someone_idle = true;
    pool_decline_wake(engine);
    pool_unlock(engine);
    spin_until(&loop->polling, is_worth_a_look, until);
    pool_lock(engine);
    engine->take.someone_idle = false;
}

/* False if the awaited future can never settle. */
static bool sleep_until_needed(crew_loop *loop, const goal *until)
{
    crew_pool *engine = loop->engine;
    loop->alarm = pool_next_timer(engine);
    crew_deadline wake_at = until->deadline;
    if (engine->take.timers.top && loop->alarm <= time_of(wake_at))
        wake_at.ns = loop->alarm;
    loop->asleep = engine->take.someone_idle = true;
    pool_unlock(engine);

    bool live = true;
    if (until->future)
        live = crew__future_sleep(until->future, &loop->sleeper, wake_at);
    else
        crew__waiter_sleep(&loop->sleeper, time_of(wake_at));

    pool_lock(engine);
    loop->asleep = engine->take.someone_idle = false;
    pool_decline_wake(engine);
    pool_check_mail(engine);
    return live || pool_first_queue(engine); /* a callback may yet cancel the job, or help it */
}

static void shed_memory(crew_pool *engine)
{
    if (crew__return_spent(engine)) {
        pool_unlock(engine);
        crew__shed_memory(engine);
        pool_lock(engine);
    }
}

static crew_status run_bounded(crew_loop *loop, const goal *until, thread_state *thread)
{
    crew_pool *engine = loop->engine;
    pool_check_timers(engine);
    queue_gather(engine->main_queue);
    size_t budget = engine->main_queue->take.in_phase[JOB_PENDING] + POLL_EXTRA_CALLBACKS;
    for (job *next;
         budget > 0 && !(until->future && is_reached(until)) && (next = pool_next_job(engine));
         budget--)
        crew__job_run(next, thread, NULL);
    return is_reached(until) ? CREW_OK : CREW_TIMEOUT;
}

static crew_status run_to_goal(crew_loop *loop, const goal *until, thread_state *thread)
{
    crew_pool *engine = loop->engine;
    bool may_poll = engine->spins;
    while (!is_reached(until)) {
        if (has_passed(until->deadline))
            return CREW_TIMEOUT;
        job *next = pool_next_job(engine);
        if (next)
            crew__job_run(next, thread, NULL);
        else if (may_poll)
            poll_briefly(loop, until);
        else if (!sleep_until_needed(loop, until))
            return CREW_DEADLOCK;
        may_poll = next && engine->spins;
    }
    return CREW_OK;
}

/* Clearing before the work is looked at means that nothing which comes later is missed. */
static void begin_drive(crew_loop *loop, const goal *until)
{
    loop->drive = until;
    loop->engine->take.someone_idle = false;
    pool_decline_wake(loop->engine);
    if (loop->descriptor_fired) {
        loop->descriptor_fired = false;
        crew__notifier_clear(&loop->descriptor);
    }
}

/* Requires take.lock. CREW_TIMEOUT if the goal was not reached. */
static crew_status drive_locked(crew_loop *loop, const goal *until)
{
    crew_pool *engine = loop->engine;
    thread_state *thread = crew__this_thread();
    frame serving = {.pool = engine, .role = FRAME_SERVING};
    frame_enter(thread, &serving);
    begin_drive(loop, until);
    int64_t known_timer = pool_next_timer(engine);
    if (until->destroying) {
        crew__pool_begin_finishing(engine);
        pool_catch_up(engine);
    }

    crew_status status = has_passed(until->deadline) ? run_bounded(loop, until, thread)
                                                     : run_to_goal(loop, until, thread);
    if (until->destroying) {
        crew__close_all_queues(engine);
        run_to_goal(loop, until, thread); /* as in crew__engine_finish */
    } else {
        shed_memory(engine);
    }

    frame_leave(thread, &serving);
    loop->drive = NULL;
    loop->alarm = known_timer > pool_next_timer(engine) ? known_timer : pool_next_timer(engine);
    engine->take.someone_idle = loop->descriptor_used && !until->destroying;
    return status;
}

static crew_status drive(crew_loop *loop, goal until)
{
    crew_status status = loop ? pool_check(loop->engine) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    crew_pool *engine = until.engine = loop->engine;
    if (crew__inside_pool(engine))
        return CREW_DEADLOCK;
    int saved = crew__defer_thread_cancel();
    pool_lock(engine);
    status = loop->drive ? CREW_INVALID : drive_locked(loop, &until);
    pool_unlock(engine);
    crew__restore_thread_cancel(saved);
    return status;
}

crew_status crew_loop_run_until(crew_loop *loop, crew_deadline deadline)
{
    return drive(loop, (goal){.deadline = deadline});
}

crew_status crew_loop_run(crew_loop *loop) { return crew_loop_run_until(loop, crew_never()); }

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
        status = drive(loop, (goal){.future = future, .deadline = deadline});
    return status == CREW_OK ? crew__future_read(future, false) : result_of(status);
}

crew_result crew_loop_await(crew_loop *loop, crew_future *future)
{
    return crew_loop_await_until(loop, future, crew_never());
}

crew_queue *crew_loop_queue(crew_loop *loop) { return loop ? loop->engine->main_queue : NULL; }

crew_status crew_loop_microtask(crew_loop *loop, crew_task_fn fn, void *arg)
{
    crew_queue *queue = crew_loop_queue(loop);
    crew_status status = fn ? queue_check(queue) : CREW_INVALID;
    submission request = {.fn.task = fn, .arg = arg, .traits = JOB_POSTED | JOB_MICROTASK};
    return status == CREW_OK ? crew__submit(queue, &request, NULL) : status;
}

/* A loop that is only ever run or awaited never pays for writes to the descriptor. */
int crew_loop_fd(const crew_loop *loop)
{
    if (!loop || pool_is_inherited(loop->engine))
        return -1;
    crew_pool *engine = loop->engine;
    pool_lock(engine);
    if (!loop->descriptor_used) {
        UNCONST(crew_loop, loop)->descriptor_used = true;
        engine->take.someone_idle |= !loop->drive;
    }
    pool_unlock(engine);
    return loop->descriptor.read_fd;
}

int crew_loop_timeout_ms(const crew_loop *loop)
{
    if (!loop || pool_is_inherited(loop->engine))
        return -1;
    crew_pool *engine = loop->engine;
    pool_lock(engine);
    pool_check_mail(engine);
    int64_t due = pool_first_queue(engine) ? 0 : pool_next_timer(engine);
    bool waits_for_ever = !pool_first_queue(engine) && !engine->take.timers.top;
    if (!loop->drive)
        UNCONST(crew_loop, loop)->alarm = has_work(loop) ? loop->alarm : pool_next_timer(engine);
    pool_unlock(engine);
    if (waits_for_ever)
        return -1;
    int64_t now = crew__clock();
    int64_t ms = due <= now ? 0 : (due - now - 1) / NS_PER_MS + 1;
    return ms < INT_MAX ? (int)ms : INT_MAX;
}

static crew_status open_loop(crew_loop *loop)
{
    if (!crew__waiter_init(&loop->sleeper))
        return CREW_SYSTEM;
    crew_status status = CREW_SYSTEM;
    if (crew__notifier_open(&loop->descriptor)) {
        status = crew__engine_create(&(crew_pool_options){.limit = 1}, &loop->engine);
        if (status == CREW_OK)
            return CREW_OK;
        crew__notifier_close(&loop->descriptor);
    }
    crew__waiter_destroy(&loop->sleeper);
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
    made->engine->staff = made;
    made->engine->summon = summon_driver;
    *loop = made;
    return CREW_OK;
}

crew_status crew_loop_destroy(crew_loop *loop)
{
    if (!loop)
        return CREW_OK;
    crew_status status = drive(loop, (goal){.destroying = true});
    if (status != CREW_OK)
        return status;
    crew__engine_destroy(loop->engine);
    crew__notifier_close(&loop->descriptor);
    crew__waiter_destroy(&loop->sleeper);
    crew__heap_free(loop);
    return CREW_OK;
}
