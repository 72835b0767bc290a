/* Continuations: deferred jobs that a watcher on their source makes pending. */
#include "job.h"
#include "room.h"
#include "schedule.h"
#include "submit.h"

static void on_source_settled(watcher *who, list *more)
{
    (void)more;
    job *self = &CONTAINER_OF(who, extended_job, on_source)->base;
    crew_pool *pool = self->pool;
    pool_lock(pool);
    crew__job_follow_source(self);
    crew__job_end_watch(self);
    pool_unlock(pool);
}

static bool is_pool_job(const crew_future *future)
{
    return future->pool && !pool_is_loop(future->pool) && !job_is_notice(future);
}

/* The continuation would keep the queue from ever being idle. */
static bool awaits_idle_of(crew_future *source, const crew_queue *queue)
{
    return (source->traits & JOB_IDLE_NOTICE) && source->pool == queue->pool &&
           extension_of(source)->queue_serial == queue->serial;
}

static crew_status accept_deferred(crew_queue *queue, const submission *request, crew_future **next)
{
    crew_pool *pool = queue->pool;
    job *made = NULL;
    crew_status status = crew__make_job(queue, request, next ? 2 : 1, &made);
    if (status != CREW_OK)
        return status;
    pool_lock(pool);
    if (queue->put.closed) {
        crew__count_refusal(queue);
        crew__refuse_and_unlock(made);
        return CREW_CLOSED;
    }
    if (next)
        *next = made;
    crew_retain(request->source);
    pool_begin_visit(pool);
    crew__job_defer(made);
    pool_unlock(pool);

    watcher *on_source = &extension_of(made)->on_source;
    if (!crew__future_watch(request->source, on_source))
        on_source_settled(on_source, NULL);
    return CREW_OK;
}

crew_status crew_then_sized(crew_future *source, crew_queue *queue, crew_then_fn fn, void *arg,
                            const crew_job_options *options, size_t options_size,
                            crew_future **next)
{
    if (next)
        *next = NULL;
    crew_job_options known;
    crew_status status = fn ? queue_check(queue) : CREW_INVALID;
    if (status == CREW_OK)
        status = future_check(source);
    if (status == CREW_OK)
        status = crew__read_job_options(queue, options, options_size, &known);
    if (status != CREW_OK)
        return status;
    if (awaits_idle_of(source, queue))
        return CREW_DEADLOCK;

    bool microtask = pool_is_loop(queue->pool) && !is_pool_job(source) && !is_set(known.start_at);
    submission request = {
        .fn.then = fn,
        .arg = arg,
        .traits = JOB_CONTINUATION | (microtask ? JOB_MICROTASK : 0U),
        .options = &known,
        .source = source,
        .on_source = on_source_settled,
    };
    return accept_deferred(queue, &request, next);
}
