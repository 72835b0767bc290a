/* A pool's workers: when they sleep, and who wakes them.
 *
 * The problem: a wake-up is a system call, which costs as much as a hundred small jobs. Yet no work
 * may wait while a worker that could run it sleeps.
 *
 * The rule: at most one idle worker is the searcher. It polls briefly, looks again under the lock,
 * and only then sleeps. While there is a searcher, nobody wakes anyone. Whenever the lock is
 * released with work ready, no searcher and a sleeper, that sleeper is woken as the searcher. So a
 * worker that takes one of several jobs wakes the next worker before it runs its own.
 *
 * Rejected: a signal for each job, which is a system call each time that a worker keeps up. All
 * idle workers polling, because then a trickle of jobs burns every core. Private batches of jobs,
 * because users' jobs wait for earlier ones, so none may start while an earlier one sits untaken.
 *
 * The race is with submitters, who do not hold the engine's lock:
 *
 *     a submitter                            the last worker to stop looking
 *     1. puts its queue in the mail          1. is not, or no longer, the searcher
 *     2. sets SIGNAL_MAIL                    2. sets SIGNAL_WANTS_WAKE
 *     3. if SIGNAL_WANTS_WAKE was set,       3. if SIGNAL_MAIL was set,
 *        collects the mail and wakes one        collects the mail and wakes one
 *
 * Both steps 2 change the same word, so whichever comes second sees the other. */
#include "core/wait.h"

struct crew_pool {
    /* Constant. */
    engine *engine;
    int (*on_start)(int index, void *context);
    void (*on_stop)(int index, void *context);
    int started; /* threads */

    /* Under the engine's lock. */
    _Alignas(CACHE_LINE) worker *searcher; /* the one that is polling, or has been woken to look */
    list sleepers;                         /* the latest first, since its cache is warm */
    worker *timekeeper;                    /* the sleeper that will wake by itself at `alarm` */
    int64_t alarm;                         /* NEVER without a timekeeper */
    bool is_stopping;
    bool has_failed; /* some on_start did */
    int reported;    /* workers whose on_start has returned */
    watchers creator;

    worker workers[];
};

engine *crew__pool_engine(const crew_pool *pool) { return pool->engine; }
const worker *crew__pool_worker(const crew_pool *pool, int index) { return &pool->workers[index]; }

/* ---- Waking ---- */

static void note_who_is_idle(crew_pool *pool)
{
    pool->engine->someone_idle = pool->searcher || !list_is_empty(&pool->sleepers);
}

static void unlist_sleeper(crew_pool *pool, worker *asleep)
{
    list_remove(&pool->sleepers, &asleep->waiter.base.link.node);
    asleep->is_asleep = false;
    if (pool->timekeeper == asleep) {
        pool->timekeeper = NULL;
        pool->alarm = NEVER;
    }
}

static worker *wake_first_sleeper(crew_pool *pool)
{
    worker *first = CONTAINER_OF(pool->sleepers.first, worker, waiter.base.link.node);
    unlist_sleeper(pool, first);
    crew__wake_later(&pool->engine->wakeups, &first->waiter.base);
    return first;
}

static void wake_one_worker(engine *owner)
{
    crew_pool *pool = owner->pool;
    if (!pool->searcher) {
        if (crew__request_wake(owner))
            crew__collect_mail(owner);
        if (engine_has_work(owner) || timers_next(&owner->timers) < pool->alarm) {
            pool->searcher = wake_first_sleeper(pool);
            crew__decline_wake(owner);
        }
    } else if (engine_has_work(owner)) {
        crew__end_polling(owner);
    }
    CHECK(pool->searcher || !engine_has_work(owner), "work is ready, so someone is awake");
    CHECK(pool->searcher || pool->alarm <= timers_next(&owner->timers), "someone keeps the time");
}

/* ---- A worker's life ---- */

static void stop_searching(crew_pool *pool, const worker *own)
{
    if (pool->searcher == own) {
        pool->searcher = NULL;
        note_who_is_idle(pool);
    }
}

static bool has_signal_for_searcher(const void *an_engine)
{
    return sync_load_relaxed(&((const engine *)an_engine)->signal) & (SIGNAL_MAIL | SIGNAL_WORK);
}

/* A caller that helps would take its job back within a microsecond. A searcher that polled all the
 * time would fight it for that job, and for the cache lines. So it only glances now and then, and
 * leaves the mail alone while others are collecting it. True if it should look under the lock. */
static bool glance_for_work(const engine *owner)
{
    enum { GLANCE_EVERY_NS = 2000, MOST_GLANCES = 500, MOST_QUIET_GLANCES = 15 };
    for (int glances = 0, quiet = 0; quiet < MOST_QUIET_GLANCES; glances++) {
        uint32_t version = sync_load_relaxed(&owner->version);
        crew__pause(GLANCE_EVERY_NS);
        uint32_t signal = sync_load_relaxed(&owner->signal);
        quiet = sync_load_relaxed(&owner->version) == version ? quiet + 1 : 0;
        if ((signal & SIGNAL_WORK) || ((signal & SIGNAL_MAIL) && quiet > 0) ||
            glances == MOST_GLANCES)
            return true;
    }
    return false;
}

/* True if it saw a signal. */
static bool search_unlocking(crew_pool *pool, worker *own)
{
    engine *owner = pool->engine;
    pool->searcher = own;
    owner->someone_idle = true;
    crew__decline_wake(owner);
    crew__engine_unlock(owner);
    bool is_signalled = owner->callers_help
                            ? glance_for_work(owner)
                            : crew__poll_and_learn(&own->polling, has_signal_for_searcher, owner);
    engine_lock(owner);
    return is_signalled;
}

static void sleep_unlocking(crew_pool *pool, worker *own)
{
    engine *owner = pool->engine;
    list_node *node = &own->waiter.base.link.node;
    int64_t until = earlier_of(timers_next(&owner->timers), owner->sweep_at);
    if (until < pool->alarm) {
        pool->timekeeper = own;
        pool->alarm = until;
        list_append(&pool->sleepers, node); /* the last to be woken for work */
    } else {
        until = NEVER;
        list_prepend(&pool->sleepers, node);
    }
    own->is_asleep = owner->someone_idle = true;
    crew__engine_unlock(owner);

    bool is_woken = crew__waiter_sleep(&own->waiter.base, until) & WAITER_WOKEN;

    engine_lock(owner);
    if (own->is_asleep) {
        unlist_sleeper(pool, own);
        note_who_is_idle(pool);
    } else if (!is_woken) {
        crew__engine_unlock(owner);
        crew__waiter_collect_wake(&own->waiter.base);
        engine_lock(owner);
    }
}

static void empty_stash(engine *owner, stash *kept)
{
    while (kept->count > 0) {
        record next = kept->records[--kept->count];
        unpoison(next.start, CACHE_LINE);
        spend_record(owner, next);
    }
}

static void serve_unlocking(crew_pool *pool, worker *own, thread_state *thread)
{
    engine *owner = pool->engine;
    stash kept = {.store = &owner->store.records};
    thread->stash = &kept;
    bool may_poll = false;
    while (!pool->is_stopping) {
        if (crew__find_work_unlocking(owner)) {
            stop_searching(pool, own);
            crew__run_work_unlocking(owner, thread, true);
            may_poll = owner->store.polls;
        } else if (may_poll && (!pool->searcher || pool->searcher == own) &&
                   crew__poll_is_worthwhile(&own->polling)) {
            may_poll = search_unlocking(pool, own);
        } else {
            stop_searching(pool, own);
            empty_stash(owner, &kept);
            if (!crew__sweep_unlocking(owner))
                sleep_unlocking(pool, own);
            /* If a caller has taken the job that it was woken for, more will follow. */
            may_poll = owner->callers_help && owner->store.polls && pool->searcher == own;
        }
    }
    thread->stash = NULL;
    empty_stash(owner, &kept);
    pool->searcher = NULL;
    owner->someone_idle = false;
}

static void *worker_main(void *a_worker)
{
    worker *own = a_worker;
    engine *owner = own->engine;
    crew_pool *pool = owner->pool;
    thread_state *thread = crew__this_thread();
    frame serving = {.engine = owner, .role = FRAME_SERVING};
    frame_enter(thread, &serving);
    thread->worker = own;
    thread->stack_top = (uintptr_t)__builtin_frame_address(0);
    thread->is_waiting = &own->is_waiting;
    crew__thread_name_self(owner->main_queue->name, own->index);
    user_call life = begin_user_call(thread);
    bool has_started = !pool->on_start || pool->on_start(own->index, owner->store.context) == 0;
    exit_if_forked(life.fork_count);

    engine_lock(owner);
    pool->has_failed |= !has_started;
    if (++pool->reported == owner->thread_count)
        crew__watchers_take(&pool->creator, NULL, &owner->wakeups);
    if (has_started)
        serve_unlocking(pool, own, thread);
    crew__engine_unlock(owner);

    if (has_started && pool->on_stop)
        pool->on_stop(own->index, owner->store.context);
    end_user_call(thread, life);
    frame_leave(thread, &serving);
    return NULL;
}

/* ---- Starting and stopping them ---- */

static bool have_all_reported(wait *waiting)
{
    return waiting->engine->pool->reported == waiting->engine->thread_count;
}

crew_status crew__workers_start(engine *owner, const crew_pool_options *options)
{
    crew_pool *pool = crew__alloc(engine_allocator(owner),
                                  sizeof *pool + (size_t)owner->thread_count * sizeof(worker));
    if (!pool)
        return CREW_NO_MEMORY;
    *pool = (crew_pool){.engine = owner,
                        .on_start = options->on_worker_start,
                        .on_stop = options->on_worker_stop,
                        .alarm = NEVER};
    owner->executor = owner->pool = pool;
    owner->wake_executor = wake_one_worker;
    crew__thread_settings_init(&owner->thread_settings, options->stack_size);
    for (; pool->started < owner->thread_count; pool->started++) {
        worker *next = &pool->workers[pool->started];
        *next = (worker){.engine = owner, .index = pool->started};
        if (!crew__lasting_waiter_init(&next->waiter))
            return CREW_SYSTEM;
        if (!crew__thread_start(&next->thread, worker_main, next, &owner->thread_settings)) {
            crew__waiter_destroy(&next->waiter.base);
            return CREW_SYSTEM;
        }
    }
    crew__wait(&(wait){.lock = &owner->store.lock,
                       .waiters = &pool->creator,
                       .is_over = have_all_reported,
                       .engine = owner});
    return pool->has_failed ? CREW_FAILED : CREW_OK;
}

crew_pool *crew__workers_stop(engine *owner)
{
    crew_pool *pool = owner->pool;
    if (!pool)
        return NULL;
    engine_lock(owner);
    pool->is_stopping = true;
    while (!list_is_empty(&pool->sleepers))
        wake_first_sleeper(pool);
    owner->someone_idle = false;
    crew__end_polling(owner);
    crew__engine_unlock(owner);
    for (int i = 0; i < pool->started; i++) {
        crew__thread_join(pool->workers[i].thread);
        crew__waiter_destroy(&pool->workers[i].waiter.base);
    }
    return pool;
}
