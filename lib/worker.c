/* When workers sleep, and who wakes them.
 *
 * The problem: a wake-up is a system call, which costs as much as a hundred small jobs, yet no job
 * may wait while a worker that could run it sleeps.
 *
 * The rule: at most one idle worker is the searcher. It polls briefly, looks again under the lock,
 * and only then sleeps. While there is a searcher nobody wakes anyone. Whenever take.lock is
 * released with work ready, no searcher and a sleeper, that sleeper is woken as the searcher. So a
 * worker that takes one of several jobs wakes the next worker before it runs its own.
 *
 * Rejected: a signal for each job (a system call each time a worker keeps up); all idle workers
 * polling (a trickle of jobs burns every core); private batches (jobs wait on their predecessors,
 * so none may start while an earlier one sits untaken).
 *
 * The race is with submitters, who do not hold take.lock:
 *
 *     submitter, under put.lock              last to stop looking, under take.lock
 *     1. puts its queue in the mail          1. is not, or no longer, the searcher
 *     2. sets SIGNAL_MAIL                    2. sets SIGNAL_WANTS_WAKE
 *     3. if SIGNAL_WANTS_WAKE was set,       3. if SIGNAL_MAIL was set,
 *        collects the mail and summons          collects the mail and summons
 *
 * Both steps 2 change the same word, so whichever comes second sees the other. */
#include "worker.h"

#include "job.h"
#include "recycle.h"
#include "schedule.h"

/* Burst memory goes after it has been unused for between one and two of these. */
enum { SHED_INTERVAL_NS = 25 * NS_PER_MS };

enum { STAND_BACK_NS = 10000 };

static void note_who_is_idle(crew_pool *pool, const staff *all)
{
    pool->take.someone_idle = all->searcher || !list_is_empty(&all->sleepers);
}

static void unlist(staff *all, worker *sleeper)
{
    list_remove(&all->sleepers, &sleeper->sleeper.base.link.node);
    sleeper->listed = false;
    if (all->timekeeper == sleeper) {
        all->timekeeper = NULL;
        all->alarm = NEVER;
    }
}

static worker *wake_first_sleeper(crew_pool *pool, staff *all)
{
    worker *first = CONTAINER_OF(all->sleepers.first, worker, sleeper.base.link.node);
    unlist(all, first);
    pool_wake_later(pool, &first->sleeper.base);
    return first;
}

void crew__summon_worker(crew_pool *pool)
{
    staff *all = pool->staff;
    if (all->searcher) {
        if (pool_first_queue(pool))
            pool_poke(pool);
        return;
    }
    pool_request_wake(pool);
    if (pool_first_queue(pool) || pool_next_timer(pool) < all->alarm) {
        all->searcher = wake_first_sleeper(pool, all);
        pool_decline_wake(pool);
    }
}

void crew__dismiss_workers(crew_pool *pool)
{
    staff *all = pool->staff;
    all->stopping = true;
    while (!list_is_empty(&all->sleepers))
        wake_first_sleeper(pool, all);
    pool->take.someone_idle = false;
    pool_poke(pool);
}

static void stop_searching(crew_pool *pool, staff *all, const worker *self)
{
    if (all->searcher == self) {
        all->searcher = NULL;
        note_who_is_idle(pool, all);
    }
}

static bool has_mail(const void *pool)
{
    return sync_load(&((const crew_pool *)pool)->signal) & SIGNAL_MAIL;
}

/* True if it saw a signal.
 *
 * A thread that runs tiny batches back to back ends each before help can arrive, and is only slowed
 * by a worker that keeps coming to look. So one that came for nothing briefly ignores pokes. */
static bool search(crew_pool *pool, staff *all, worker *self, bool came_for_nothing)
{
    all->searcher = self;
    pool->take.someone_idle = true;
    pool_decline_wake(pool);
    pool_unlock(pool);
    bool signalled = (came_for_nothing && crew__poll(has_mail, pool, STAND_BACK_NS)) ||
                     spin_until(&self->polling, pool_has_signal, pool);
    pool_lock(pool);
    return signalled;
}

/* True if it released the lock to shed memory. */
static bool tend_memory(crew_pool *pool, staff *all)
{
    if (!crew__return_spent(pool)) {
        all->shed_at = NEVER;
        return false;
    }
    int64_t now = crew__clock();
    bool due = now >= all->shed_at;
    if (due || all->shed_at == NEVER)
        all->shed_at = now + SHED_INTERVAL_NS;
    if (due) {
        pool_unlock(pool);
        crew__shed_memory(pool);
        pool_lock(pool);
    }
    return due;
}

static void sleep_until_needed(crew_pool *pool, staff *all, worker *self)
{
    int64_t until = pool_next_timer(pool) < all->shed_at ? pool_next_timer(pool) : all->shed_at;
    if (until < all->alarm) {
        all->timekeeper = self;
        all->alarm = until;
        list_append(&all->sleepers,
                    &self->sleeper.base.link.node); /* the last to be woken for work */
    } else {
        until = NEVER;
        list_prepend(&all->sleepers, &self->sleeper.base.link.node);
    }
    self->listed = true;
    pool->take.someone_idle = true;
    pool_unlock(pool);

    bool woken = crew__waiter_sleep(&self->sleeper.base, until);

    pool_lock(pool);
    if (self->listed) {
        unlist(all, self);
        note_who_is_idle(pool, all);
    } else if (!woken) {
        pool_unlock(pool);
        crew__waiter_collect_wake(&self->sleeper.base);
        pool_lock(pool);
    }
}

void crew__worker_serve(worker *self, thread_state *thread)
{
    crew_pool *pool = self->pool;
    staff *all = pool->staff;
    bool may_poll = false;
    thread->stash = &self->stash;
    while (!all->stopping) {
        job *next = pool_next_job(pool);
        if (next) {
            stop_searching(pool, all, self);
            thread->came_for_nothing = false;
            crew__job_run(next, thread, NULL);
            may_poll = pool->spins;
        } else if (may_poll && (!all->searcher || all->searcher == self)) {
            may_poll = search(pool, all, self, thread->came_for_nothing);
            thread->came_for_nothing = true; /* unless it now finds a job */
        } else {
            stop_searching(pool, all, self);
            crew__stash_empty(&self->stash, pool);
            if (!tend_memory(pool, all))
                sleep_until_needed(pool, all, self);
            may_poll = false;
        }
    }
    thread->stash = NULL;
    crew__stash_empty(&self->stash, pool);
    all->searcher = NULL;
    pool->take.someone_idle = false;
}
