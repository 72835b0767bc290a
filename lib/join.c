/* Waiting for a future. */
#include "deadlock.h"
#include "job.h"
#include "schedule.h"

static bool has_settled(const void *future) { return future_is_settled(future); }

static bool can_settle(const stall *self) { return crew__job_can_settle(self->subject); }

/* The sleep of a thread that the future's own pool depends on. True if it was woken. */
static bool sleep_as_stall(crew_future *future, waiter *sleeper, bool *deadlocked)
{
    crew_pool *pool = future->pool;
    stall stalled = {.can_end = can_settle, .subject = future, .sleeper = sleeper};
    pool_lock(pool);
    crew__stall_begin(pool, &stalled);
    bool woken = !stalled.deadlocked && crew__stall_sleep(pool, &stalled);
    crew__stall_end(pool, &stalled);
    pool_unlock(pool);
    *deadlocked = stalled.deadlocked;
    return woken;
}

bool crew__future_sleep(crew_future *self, waiter *sleeper, crew_deadline deadline)
{
    sleeper->link.state = WATCHER_NEW;
    if (!crew__future_watch(self, &sleeper->link))
        return true;
    bool deadlocked = false;
    bool may_deadlock = !is_set(deadline) && self->pool && !pool_is_loop(self->pool) &&
                        crew__inside_pool(self->pool);
    if (may_deadlock ? sleep_as_stall(self, sleeper, &deadlocked)
                     : crew__waiter_sleep(sleeper, time_of(deadline)))
        return true;
    if (crew__future_unwatch(self, &sleeper->link))
        return !deadlocked;
    crew__waiter_collect_wake(sleeper);
    return true;
}

static crew_status sleep_until_settled(crew_future *future, crew_deadline deadline)
{
    waiter sleeper;
    if (!crew__waiter_init(&sleeper))
        return CREW_SYSTEM;
    crew_status status = CREW_OK;
    while (status == CREW_OK && !future_is_settled(future)) {
        if (has_passed(deadline))
            status = CREW_TIMEOUT;
        else if (!crew__future_sleep(future, &sleeper, deadline))
            status = CREW_DEADLOCK;
    }
    crew__waiter_destroy(&sleeper);
    return status;
}

crew_status crew__future_wait(crew_future *self, crew_deadline deadline)
{
    if (future_is_settled(self))
        return CREW_OK;
    if (has_passed(deadline))
        return CREW_TIMEOUT;
    if (!is_set(deadline) && crew__blocks_future(self))
        return future_is_settled(self) ? CREW_OK : CREW_DEADLOCK;
    if (self->pool && self->pool->spins &&
        spin_until(&crew__this_thread()->waiting, has_settled, self))
        return CREW_OK;
    return sleep_until_settled(self, deadline);
}

static crew_result join(crew_future *future, crew_deadline deadline, bool take)
{
    crew_status status = future_check(future);
    if (status == CREW_OK)
        status = crew__future_wait(future, deadline);
    return status == CREW_OK ? crew__future_read(future, take) : result_of(status);
}

crew_result crew_join(crew_future *future) { return join(future, (crew_deadline){0}, false); }

crew_result crew_take(crew_future *future) { return join(future, (crew_deadline){0}, true); }

crew_result crew_join_until(crew_future *future, crew_deadline deadline)
{
    return join(future, deadline, false);
}

static void run_here_if_allowed(job *awaited, thread_state *thread)
{
    if (awaited->phase == JOB_DEFERRED) {
        crew__job_follow_source(awaited);
        pool_check_timers(awaited->pool);
    }
    if (awaited->phase != JOB_PENDING || awaited->queue->take.held)
        return;
    crew_queue *queue = awaited->queue;
    const frame *caller = thread->innermost;
    const frame *lender = caller->role == FRAME_WORK && caller->queue == queue ? caller : NULL;
    size_t permits = queue->take.permits.free + (size_t)(lender ? lender->permits_to_lend : 0);
    if (permits < (size_t)job_weight(awaited))
        return;
    queue_gather(queue);
    job_unlink(awaited);
    crew__job_run(awaited, thread, lender);
}

crew_result crew_join_helping(crew_future *future)
{
    thread_state *thread = crew__this_thread();
    if (future && future->pool && future->pool == thread->worker_of &&
        !pool_is_inherited(future->pool) && !future_is_settled(future)) {
        pool_lock(future->pool);
        run_here_if_allowed(future, thread);
        pool_unlock(future->pool);
    }
    return crew_join(future);
}
