/* Waiting for a future. */
#include "deadlock.h"
#include "job.h"
#include "schedule.h"

static bool has_settled(const void *future) { return future_is_settled(future); }

static bool can_settle(const stall *self) { return crew__job_can_settle(self->subject); }

/* The untimed wait of a thread that the future's own pool depends on. True if it was woken. */
static bool sleep_unless_deadlocked(crew_future *future, waiter *sleeper)
{
    crew_pool *pool = future->pool;
    stall stalled = {.can_end = can_settle, .subject = future, .sleeper = sleeper};
    bool woken = false;
    pool_lock(pool);
    crew__stall_begin(pool, &stalled);
    while (!woken && !stalled.deadlocked)
        woken = crew__stall_sleep(pool, &stalled);
    crew__stall_end(pool, &stalled);
    pool_unlock(pool);
    return woken;
}

static crew_status sleep_until_settled(crew_future *future, crew_deadline deadline)
{
    waiter sleeper;
    if (!crew__waiter_init(&sleeper))
        return CREW_SYSTEM;
    crew_status status = CREW_OK;
    if (crew__future_watch(future, &sleeper.link)) {
        bool may_deadlock = !is_set(deadline) && future->pool && !pool_is_loop(future->pool) &&
                            crew__inside_pool(future->pool);
        bool woken = may_deadlock ? sleep_unless_deadlocked(future, &sleeper)
                                  : crew__waiter_sleep(&sleeper, time_of(deadline));
        if (!woken && crew__future_unwatch(future, &sleeper.link))
            status = may_deadlock ? CREW_DEADLOCK : CREW_TIMEOUT;
        else if (!woken)
            crew__waiter_collect_wake(&sleeper);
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
