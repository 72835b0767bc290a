/* A pool: an engine that a fixed set of workers serves. */
#include "base/allocator.h"
#include "queue/cancel.h"
#include "queue/cleanup.h"
#include "queue/lifecycle.h"
#include "queue/policies.h"
#include "queue/run.h"
#include "wait/blind.h"
#include "wait/drain.h"

#include <errno.h>
#include <string.h>

enum { MOST_WORKERS = 4096 };

struct crew_pool {
    /* Constant. */
    engine *engine;
    thread_settings settings;
    int (*on_start)(int index, void *context);
    void (*on_stop)(int index, void *context);
    int started; /* threads */

    /* Under the engine's lock. */
    _Alignas(CACHE_LINE) workers workers;
    int reported; /* workers whose on_start has returned */
    bool start_failed;
    sync_cond all_reported;

    worker_thread each[];
};

static crew_status pool_check(const crew_pool *self)
{
    if (!self)
        return CREW_INVALID;
    return engine_is_inherited(self->engine) ? CREW_FORKED : CREW_OK;
}

static void *worker_main(void *arg)
{
    worker_thread *self = arg;
    engine *owner = CONTAINER_OF(self->scheduler, engine, scheduler);
    crew_pool *pool = owner->pool;
    thread_state *thread = crew__this_thread();
    frame serving = {.engine = owner, .role = FRAME_SERVING};
    frame_enter(thread, &serving);
    crew__worker_adopt_thread(self);
    crew__thread_name_self(owner->main_queue->name, self->index);
    bool started = !pool->on_start || pool->on_start(self->index, owner->context) == 0;
    exit_if_forked(owner);

    engine_lock(owner);
    pool->start_failed |= !started;
    if (++pool->reported == owner->scheduler.thread_count)
        sync_broadcast(&pool->all_reported);
    if (started)
        crew__worker_serve(self);
    engine_unlock(owner);

    if (started && pool->on_stop)
        pool->on_stop(self->index, owner->context);
    exit_if_forked(owner);
    frame_leave(thread, &serving);
    return NULL;
}

static crew_status add_workers(engine *owner, const crew_pool_options *options)
{
    crew_pool *self = crew__alloc(engine_allocator(owner),
                                  sizeof *self + (size_t)options->workers * sizeof(worker_thread));
    if (!self)
        return CREW_NO_MEMORY;
    *self = (crew_pool){
        .engine = owner, .on_start = options->on_worker_start, .on_stop = options->on_worker_stop};
    if (!sync_cond_init(&self->all_reported)) {
        crew__dealloc(engine_allocator(owner), self);
        return CREW_SYSTEM;
    }
    crew__thread_settings_init(&self->settings, options->stack_size);
    crew__workers_init(&self->workers, &owner->scheduler, owner->home.spins);
    timeouts_give_thread(&owner->timeouts, &self->settings, owner->main_queue->name);
    owner->pool = self;
    return CREW_OK;
}

static crew_status start_workers(crew_pool *self)
{
    engine *owner = self->engine;
    for (; self->started < owner->scheduler.thread_count; self->started++) {
        worker_thread *next = &self->each[self->started];
        if (!crew__worker_init(next, &owner->scheduler, self->started))
            return CREW_SYSTEM;
        if (!crew__thread_start(&next->thread, worker_main, next, &self->settings)) {
            crew__worker_destroy(next);
            return CREW_SYSTEM;
        }
    }
    engine_lock(owner);
    while (self->reported < self->started)
        crew__scheduler_wait(&owner->scheduler, &self->all_reported, NEVER);
    bool failed = self->start_failed;
    engine_unlock(owner);
    return failed ? CREW_FAILED : CREW_OK;
}

/* Requires the lock, and releases it meanwhile. */
static void await_no_work(engine *owner)
{
    while (!engine_finds_idle(owner, &owner->idle))
        crew__await_engine_idle(owner, crew_never());
}

static void finish_and_free(engine *owner)
{
    crew_pool *self = owner->pool;
    if (self) {
        engine_lock(owner);
        crew__engine_begin_finishing(owner);
        await_no_work(owner);
        crew__engine_close(owner);
        await_no_work(owner); /* a submit needs only its own lock, so one may have just come */
        crew__workers_stop(&owner->scheduler);
        engine_unlock(owner);
        for (int i = 0; i < self->started; i++) {
            crew__thread_join(self->each[i].thread);
            crew__worker_destroy(&self->each[i]);
        }
        sync_cond_destroy(&self->all_reported);
    }
    crew_allocator allocator = *engine_allocator(owner);
    crew__engine_destroy(owner);
    crew__dealloc(&allocator, self);
}

static bool pool_options_are_valid(const crew_pool_options *options)
{
    const crew_allocator *allocator = options->allocator;
    return options->workers >= 0 && options->workers <= MOST_WORKERS && options->limit >= 0 &&
           options->stack_size <= SIZE_MAX / 2 &&
           (!allocator || !allocator->alloc == !allocator->dealloc);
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
    status = add_workers(owner, &known);
    if (status == CREW_OK)
        status = start_workers(owner->pool);
    if (status == CREW_OK) {
        *pool = owner->pool;
        return CREW_OK;
    }
    int cause = errno;
    finish_and_free(owner);
    errno = cause;
    return status;
}

crew_status crew_pool_destroy(crew_pool *pool)
{
    if (!pool)
        return CREW_OK;
    if (engine_is_inherited(pool->engine))
        return CREW_FORKED;
    if (crew__blocks_destroy(pool->engine))
        return CREW_DEADLOCK;
    crew__begin_blind_wait();
    finish_and_free(pool->engine);
    crew__end_blind_wait();
    return CREW_OK;
}

void crew_pool_close(crew_pool *pool)
{
    if (pool_check(pool) != CREW_OK)
        return;
    engine *owner = pool->engine;
    engine_lock(owner);
    crew__engine_close(owner);
    crew__unlock_after_drops(owner);
}

size_t crew_pool_cancel_all(crew_pool *pool)
{
    if (pool_check(pool) != CREW_OK)
        return 0;
    engine *owner = pool->engine;
    size_t count = 0;
    engine_lock(owner);
    for (list_node *node = owner->queues.first; node; node = node->next)
        count += crew__queue_cancel_all(queue_in_engine(node));
    crew__unlock_after_drops(owner);
    return count;
}

crew_status crew_pool_wait_idle_until(crew_pool *pool, crew_deadline deadline)
{
    crew_status status = pool_check(pool);
    if (status != CREW_OK)
        return status;
    engine *owner = pool->engine;
    crew__begin_blind_wait();
    engine_lock(owner);
    status = crew__await_engine_idle(owner, deadline);
    engine_unlock(owner);
    crew__end_blind_wait();
    return status;
}

crew_status crew_pool_wait_idle(crew_pool *pool)
{
    return crew_pool_wait_idle_until(pool, crew_never());
}

crew_status crew_queue_create_sized(crew_pool *pool, const crew_queue_options *options,
                                    size_t options_size, crew_queue **queue)
{
    if (!queue)
        return CREW_INVALID;
    *queue = NULL;
    crew_queue_options known;
    if (!crew__read_options(&known, sizeof known, options, options_size) || known.limit < 0 ||
        known.share < 0 || !crew__policies_are_valid(&known))
        return CREW_INVALID;
    crew_status status = pool_check(pool);
    return status == CREW_OK ? crew__queue_create(pool->engine, &known, queue) : status;
}

/* Requires the lock. The worker needs that to leave its frame. */
static crew_activity activity_of(const worker_thread *observed)
{
    crew_activity now = {.label = "", .runs = observed->runs};
    const frame *work = observed->current;
    if (!work)
        return now;
    now.busy = true;
    now.waiting = sync_load_relaxed(&observed->is_waiting);
    now.stop_requested = stop_is_requested(work->stop);
    memcpy(now.queue, work->queue->name, sizeof now.queue);
    now.label = label_of(work->job);
    now.started_at =
        work->queue->timing ? CONTAINER_OF(UNCONST(frame, work), run, frame)->started_at : 0;
    return now;
}

crew_status crew_pool_activity_sized(const crew_pool *pool, int worker, crew_activity *activity,
                                     size_t activity_size)
{
    bool valid = activity && activity_size <= LARGEST_STRUCT && worker >= 0 &&
                 worker < crew_pool_workers(pool);
    crew_status status = valid ? pool_check(pool) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    engine_lock(pool->engine);
    crew_activity now = activity_of(&pool->each[worker]);
    engine_unlock(pool->engine);
    crew__write_struct(activity, activity_size, &now, sizeof now);
    return CREW_OK;
}

crew_queue *crew_pool_queue(crew_pool *pool) { return pool ? pool->engine->main_queue : NULL; }

int crew_pool_workers(const crew_pool *pool)
{
    return pool ? pool->engine->scheduler.thread_count : 0;
}

int crew_worker_index(const crew_pool *pool)
{
    if (pool_check(pool) != CREW_OK)
        return -1;
    const worker_thread *own = worker_of(crew__this_thread(), &pool->engine->scheduler);
    return own ? own->index : -1;
}
