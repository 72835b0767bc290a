#include "engine.h"

#include "allocator.h"
#include "idle.h"
#include "job.h"
#include "queue.h"
#include "recycle.h"

static bool init_locks(crew_pool *pool)
{
    if (sync_mutex_init(&pool->put.lock)) {
        if (sync_mutex_init(&pool->take.lock)) {
            if (sync_cond_init(&pool->take.tally.went_idle))
                return true;
            sync_mutex_destroy(&pool->take.lock);
        }
        sync_mutex_destroy(&pool->put.lock);
    }
    return false;
}

crew_status crew__engine_create(const crew_pool_options *options, crew_pool **out)
{
    crew_allocator allocator = options->allocator ? *options->allocator : (crew_allocator){0};
    crew_pool *pool = crew__watch_forks() ? crew__alloc(&allocator, sizeof *pool) : NULL;
    if (!pool)
        return CREW_NO_MEMORY;
    *pool = (crew_pool){
        .fork_count = crew__fork_count,
        .worker_count = options->workers,
        .spins = !options->never_spin && crew__cpus_allowed() > 1,
        .allocator = allocator,
        .on_unread_failure = options->on_unread_failure,
        .context = options->context,
    };
    if (!init_locks(pool)) {
        crew__dealloc(&allocator, pool);
        return CREW_SYSTEM;
    }
    crew__recycling_init(pool);

    crew_queue_options main_options = {
        .limit = options->limit, .capacity = options->capacity, .timing = options->timing};
    crew_status status = crew_queue_create(pool, &main_options, &pool->main_queue);
    if (status == CREW_OK)
        *out = pool;
    else
        crew__engine_destroy(pool);
    return status;
}

static void await_idle(crew_pool *pool)
{
    while (!crew__is_idle(pool, &pool->take.tally))
        crew__await_idle(pool, NULL, crew_never());
}

void crew__engine_finish(crew_pool *pool)
{
    crew__pool_begin_finishing(pool);
    await_idle(pool);
    crew__close_all_queues(pool);
    await_idle(pool); /* a submit needs only put.lock, so one may have come just before the close */
}

void crew__engine_destroy(crew_pool *pool)
{
    tally *all = &pool->take.tally;
    pool_lock(pool);
    all->finishing = true;
    all->waiters++;
    while (sync_load(&pool->take.visitors) > 0 || all->active > 0)
        sync_wait(&all->went_idle, &pool->take.lock, NEVER);
    all->waiters--;
    pool->take.retired = true;
    crew__return_spent(pool);
    list queues = list_take_all(&pool->take.queues);
    sync_unlock(&pool->take.lock);

    crew__queues_free(queues);
    crew__recycling_close(pool);
}

static void end_dropped_jobs(crew_pool *pool, list *dropped, frame *chore)
{
    for (list_node *node; (node = list_pop(dropped));) {
        job *unrun = job_of(node);
        chore->queue = unrun->queue;
        chore->job = unrun;
        crew_result result = crew__job_abandon(unrun);
        chore->queue = NULL;
        chore->job = NULL;
        pool_lock(pool);
        crew__job_settle(unrun, result);
        list_splice(dropped, &pool->take.chores.dropped); /* or the unlock would recurse */
        pool_unlock(pool);
    }
}

static void run_chores(crew_pool *pool, chores *todo, crew_queue *held)
{
    thread_state *thread = crew__this_thread();
    frame chore = {.pool = pool, .queue = held, .dropped = &todo->dropped, .role = FRAME_CHORE};
    frame_enter(thread, &chore);
    crew__fire_all(todo->to_fire);
    for (list_node *node; (node = list_pop(&todo->unclaimed));)
        crew__future_dispose(job_of(node));
    end_dropped_jobs(pool, &todo->dropped, &chore);
    crew__queues_free(todo->dead_queues);
    frame_leave(thread, &chore);
}

void crew__do_chores(crew_pool *pool, crew_queue *held)
{
    while (pool->take.has_chores) {
        chores todo = pool->take.chores;
        pool->take.chores = (chores){0};
        pool->take.has_chores = false;
        pool->take.tally.active++;
        pool_unlock_without_chores(pool);
        run_chores(pool, &todo, held);
        pool_lock(pool);
        if (--pool->take.tally.active == 0)
            crew__review_pool(pool);
    }
}
