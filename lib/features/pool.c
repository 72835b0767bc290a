/* A pool: an engine that a fixed set of workers serves. */
#include "core/run.h"

#include <errno.h>
#include <string.h>

enum { MOST_WORKERS = 4096 };

static crew_status pool_check(const crew_pool *pool)
{
    if (!pool)
        return CREW_INVALID;
    return engine_is_inherited(crew__pool_engine(pool)) ? CREW_FORKED : CREW_OK;
}

/* ---- Ending ---- */

static void await_no_work_unlocking(engine *owner)
{
    while (!crew__is_idle(owner, &owner->idle))
        crew__await_idle_unlocking(owner, NULL, NO_DEADLINE);
}

static void finish_and_free(engine *owner)
{
    engine_lock(owner);
    crew__engine_advance(owner, ENGINE_FINISHING);
    await_no_work_unlocking(owner);
    crew__engine_restrict(owner, ADMITS_NONE);
    await_no_work_unlocking(owner); /* a submit needs only its own lock, so one may have come */
    crew__engine_unlock(owner);

    crew_allocator allocator = *engine_allocator(owner);
    crew_pool *pool = crew__workers_stop(owner);
    crew__engine_destroy(owner);
    crew__dealloc(&allocator, pool);
}

crew_status crew_pool_destroy(crew_pool *pool)
{
    crew_status status = pool ? pool_check(pool) : CREW_OK;
    if (!pool || status != CREW_OK)
        return status;
    engine *owner = crew__pool_engine(pool);
    if (crew__is_inside(owner) || crew__is_reporting_to(&owner->store))
        return CREW_DEADLOCK;
    finish_and_free(owner);
    return CREW_OK;
}

void crew_pool_close(crew_pool *pool)
{
    if (pool_check(pool) != CREW_OK)
        return;
    engine *owner = crew__pool_engine(pool);
    engine_lock(owner);
    crew__engine_restrict(owner, ADMITS_NONE);
    crew__unlock_after_drops(owner);
}

static size_t cancel_all_queues(engine *owner)
{
    size_t count = 0;
    for (list_node *node = owner->queues.first; node; node = node->next)
        count += crew__queue_cancel(queue_in_engine(node), true);
    return count;
}

size_t crew_pool_cancel_all(crew_pool *pool)
{
    if (pool_check(pool) != CREW_OK)
        return 0;
    engine *owner = crew__pool_engine(pool);
    engine_lock(owner);
    size_t count = cancel_all_queues(owner);
    crew__unlock_after_drops(owner);
    return count;
}

crew_status crew_pool_wait_idle_until(crew_pool *pool, crew_deadline deadline)
{
    crew_status status = pool_check(pool);
    if (status != CREW_OK)
        return status;
    engine *owner = crew__pool_engine(pool);
    if (!is_set(deadline) && crew__is_inside(owner))
        return CREW_DEADLOCK;
    engine_lock(owner);
    status = crew__await_idle_unlocking(owner, NULL, deadline);
    crew__engine_unlock(owner);
    return status;
}

crew_status crew_pool_wait_idle(crew_pool *pool)
{
    return crew_pool_wait_idle_until(pool, NO_DEADLINE);
}

/* The jobs that were just dropped settle first, so that they do not count as left over. */
static bool becomes_idle_unlocking(engine *owner, crew_deadline deadline)
{
    engine_clean_up_unlocking(owner);
    return crew__await_idle_unlocking(owner, NULL, deadline) == CREW_OK;
}

crew_status crew_pool_shutdown(crew_pool *pool, crew_deadline finish_by, crew_deadline give_up_by)
{
    crew_status status = pool_check(pool);
    if (status != CREW_OK)
        return status;
    engine *owner = crew__pool_engine(pool);
    if (crew__is_inside(owner))
        return CREW_DEADLOCK;
    if (time_of(give_up_by) < time_of(finish_by))
        finish_by = give_up_by;
    engine_lock(owner);
    crew__engine_restrict(owner, ADMITS_INSIDERS);
    crew__engine_advance(owner, ENGINE_SHUTTING_DOWN);
    if (!becomes_idle_unlocking(owner, finish_by)) {
        crew__engine_restrict(owner, ADMITS_NONE);
        cancel_all_queues(owner);
        status = becomes_idle_unlocking(owner, give_up_by) ? CREW_CANCELLED : CREW_TIMEOUT;
    }
    crew__engine_unlock(owner);
    return status;
}

/* ---- Making ---- */

static bool pool_options_are_valid(const crew_pool_options *options)
{
    static const bool zeros[sizeof options->unused] = {0};
    const crew_allocator *allocator = options->allocator;
    return options->workers >= 0 && options->workers <= MOST_WORKERS && options->limit >= 0 &&
           options->stack_size <= SIZE_MAX / 2 &&
           (!allocator || !allocator->alloc == !allocator->dealloc) &&
           memcmp(options->unused, zeros, sizeof zeros) == 0;
}

crew_status crew_pool_create_sized(const crew_pool_options *options, size_t options_size,
                                   crew_pool **pool)
{
    if (!pool)
        return CREW_INVALID;
    *pool = NULL;
    crew_pool_options known;
    if (!crew__read_options(&known, sizeof known, options, options_size) ||
        !pool_options_are_valid(&known))
        return CREW_INVALID;
    if (known.workers == 0) {
        int cpus = crew_cpu_count();
        known.workers = cpus < MOST_WORKERS ? cpus : MOST_WORKERS;
    }
    if (!known.name)
        known.name = "crew";

    engine *owner = NULL;
    crew_status status = crew__engine_create(&known, &owner);
    if (status != CREW_OK)
        return status;
    status = crew__workers_start(owner, &known);
    if (status == CREW_OK) {
        *pool = owner->pool;
        return CREW_OK;
    }
    int cause = errno;
    finish_and_free(owner);
    errno = cause;
    return status;
}

crew_status crew_queue_create_sized(crew_pool *pool, const crew_queue_options *options,
                                    size_t options_size, crew_queue **queue)
{
    if (!queue)
        return CREW_INVALID;
    *queue = NULL;
    crew_queue_options known;
    if (!crew__read_options(&known, sizeof known, options, options_size) || known.limit < 0 ||
        known.share < 0 || !crew__rate_is_valid(known.rate, known.burst))
        return CREW_INVALID;
    crew_status status = pool_check(pool);
    return status == CREW_OK ? crew__queue_create(crew__pool_engine(pool), &known, queue) : status;
}

/* ---- Looking inside ---- */

/* Requires the lock. The worker needs that to leave its frame. */
static crew_activity activity_of(const worker *observed)
{
    crew_activity now = {.label = "", .runs = observed->runs};
    const frame *work = observed->current;
    if (!work)
        return now;
    now.busy = true;
    now.waiting = sync_load_relaxed(&observed->is_waiting);
    now.stop_requested = stop_is_requested(work->stop);
    memcpy(now.queue, work->queue->name, sizeof now.queue);
    now.label = crew__label_of(work->job);
    now.started_at =
        work->queue->timing ? CONTAINER_OF(UNCONST(frame, work), run, frame)->started_at : 0;
    return now;
}

crew_status crew_pool_activity_sized(const crew_pool *pool, int index, crew_activity *activity,
                                     size_t activity_size)
{
    bool is_valid = activity && activity_size <= LARGEST_STRUCT && index >= 0 &&
                    index < crew_pool_workers(pool);
    crew_status status = is_valid ? pool_check(pool) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    engine *owner = crew__pool_engine(pool);
    engine_lock(owner);
    crew_activity now = activity_of(crew__pool_worker(pool, index));
    crew__engine_unlock(owner);
    crew__write_struct(activity, activity_size, &now, sizeof now);
    return CREW_OK;
}

crew_queue *crew_pool_queue(crew_pool *pool)
{
    return pool ? crew__pool_engine(pool)->main_queue : NULL;
}

int crew_pool_workers(const crew_pool *pool)
{
    return pool ? crew__pool_engine(pool)->thread_count : 0;
}

int crew_worker_index(const crew_pool *pool)
{
    if (pool_check(pool) != CREW_OK)
        return -1;
    const worker *own = worker_of(crew__this_thread(), crew__pool_engine(pool));
    return own ? own->index : -1;
}
