/* Submitting a job with options, continuing one, cancelling one, and asking about one's own. */
#include "features/jobs.h"

#include "future/combine.h"

static bool are_compatible(const crew_queue *queue, const crew_job_options *options)
{
    if (options->weight < 0 || (options->weight > 1 && options->weight > queue_limit(queue)))
        return false;
    if (options->repeat_ns < 0 || options->run_for_ns < 0 || options->attempts < 0)
        return false;
    if (options->repeat_ns > 0 ? is_set(options->start_by) || options->attempts > 1 ||
                                     options->key || (options->flags & ~(size_t)CREW_KEEP_GOING)
                               : options->flags != 0)
        return false;
    if (options->key ? options->key_size == 0 || is_set(options->start_at) : options->key_size > 0)
        return false;
    return options->run_for_ns == 0 || queue->engine->pool;
}

static bool has_rare_options(const crew_job_options *options)
{
    return (options->start_at.ns | options->start_by.ns | options->stop_by.ns | options->repeat_ns |
            options->run_for_ns | ((options->weight | options->attempts) & ~1)) != 0 ||
           ((uintptr_t)options->label | (uintptr_t)options->key | options->key_size |
            options->flags) != 0;
}

/* A job has at most one kind of copy, and a copy has no free_value. */
static inline bool read_ownership(const crew_job_options *options, submission *request)
{
    if (request->move)
        return options->arg_size == 0 && !options->free_arg && !options->free_value;
    request->copy_size = options->arg_size;
    request->free_arg = options->free_arg;
    request->free_value = options->free_value;
    return options->arg_size == 0 ||
           (request->arg && options->arg_size <= LONGEST_COPY && !options->free_value);
}

static ALWAYS_INLINE crew_status read_job_options(const crew_queue *queue,
                                                  const crew_job_options *options, size_t size,
                                                  crew_job_options *spare, submission *request)
{
    crew_status status = queue_check(queue);
    if (status != CREW_OK || !options)
        return status;
    if (UNLIKELY(size != sizeof *options)) { /* the caller was built for another release */
        if (!crew__read_options(spare, sizeof *spare, options, size))
            return CREW_INVALID;
        options = spare;
    }
    future_set *set = request->set = (future_set *)options->group; /* which begins with its set */
    request->admit_by = options->admit_by;
    if (has_rare_options(options) || (set && set->stop_by != NEVER)) {
        request->rare = options;
        if (!are_compatible(queue, options))
            return CREW_INVALID;
    }
    if (!read_ownership(options, request))
        return CREW_INVALID;
    return set ? set_check(set) : CREW_OK;
}

crew_status crew__read_job_options(const crew_queue *queue, const crew_job_options *given,
                                   size_t given_size, crew_job_options *spare, submission *request)
{
    return read_job_options(queue, given, given_size, spare, request);
}

/* Its `move` is NULL if the type is not valid. */
static ALWAYS_INLINE submission typed_request(future_fn fn, void *arg, const crew_arg_type *type)
{
    static const crew_arg_type invalid = {0};
    if (!type || type->size == 0 || type->size > LONGEST_COPY)
        type = &invalid;
    return (submission){.fn = fn,
                        .arg = arg,
                        .move_is_plain = type->is_plain,
                        .free_arg = type->free_arg,
                        .free_value = type->destroy,
                        .copy_size = type->size,
                        .move = type->move};
}

/* ---- Submitting ---- */

static ALWAYS_INLINE crew_status submit_with_options(crew_queue *queue, submission *request,
                                                     crew_job_options *spare, bool is_valid,
                                                     const crew_job_options *options,
                                                     size_t options_size, crew_future **future)
{
    if (future)
        *future = NULL;
    crew_status status =
        is_valid ? read_job_options(queue, options, options_size, spare, request) : CREW_INVALID;
    return status == CREW_OK ? crew__submit(queue, request, future) : status;
}

crew_status crew_submit_with_sized(crew_queue *queue, crew_job_fn fn, void *arg,
                                   const crew_job_options *options, size_t options_size,
                                   crew_future **future)
{
    submission request = {.fn.job = fn, .arg = arg};
    crew_job_options spare;
    return submit_with_options(queue, &request, &spare, fn, options, options_size, future);
}

crew_status crew_submit_typed(crew_queue *queue, crew_job_fn fn, void *arg,
                              const crew_arg_type *type, const crew_job_options *options,
                              size_t options_size, crew_future **future)
{
    submission request = typed_request((future_fn){.job = fn}, arg, type);
    crew_job_options spare;
    return submit_with_options(queue, &request, &spare, fn && request.move, options, options_size,
                               future);
}

crew_status crew_post_typed(crew_queue *queue, crew_task_fn fn, void *arg,
                            const crew_arg_type *type)
{
    submission request = typed_request((future_fn){.task = fn}, arg, type);
    request.traits = KIND_POST;
    crew_status status = fn && request.move ? queue_check(queue) : CREW_INVALID;
    return status == CREW_OK ? crew__submit(queue, &request, NULL) : status;
}

/* ---- Continuing ---- */

static bool is_pool_job(crew_future *future)
{
    return future->store && engine_of(future)->pool && !is_notice(job_of_future(future));
}

/* Would the continuation keep its own source from ever settling? */
static bool awaits_own_end(crew_future *source, const crew_queue *queue, const future_set *set)
{
    if (!source->store)
        return set && ((const standalone *)source)->awaited_set == set->serial;
    job *notice = job_of_future(source);
    return kind_of(notice) == KIND_IDLE_NOTICE && engine_of(source) == queue->engine &&
           extension_of(notice)->queue_serial == queue->serial;
}

static crew_status add_continuation(crew_queue *queue, submission *request, crew_job_options *spare,
                                    bool is_valid, const crew_job_options *options,
                                    size_t options_size, crew_future **next)
{
    if (next)
        *next = NULL;
    crew_status status = is_valid && queue ? future_check(request->source) : CREW_INVALID;
    if (status == CREW_OK)
        status = crew__read_job_options(queue, options, options_size, spare, request);
    if (status != CREW_OK)
        return status;
    options = request->rare;
    if (options && (options->repeat_ns > 0 || options->key))
        return CREW_INVALID;
    if (awaits_own_end(request->source, queue, request->set))
        return CREW_DEADLOCK;
    bool is_microtask = !queue->engine->pool && !is_pool_job(request->source) &&
                        !(options && is_set(options->start_at));
    request->traits = KIND_CONTINUATION | (is_microtask ? JOB_GOES_AHEAD : 0U);
    return crew__submit(queue, request, next);
}

crew_status crew_then_sized(crew_future *source, crew_queue *queue, crew_then_fn fn, void *arg,
                            const crew_job_options *options, size_t options_size,
                            crew_future **next)
{
    submission request = {.fn.then = fn, .arg = arg, .source = source};
    crew_job_options spare;
    return add_continuation(queue, &request, &spare, fn, options, options_size, next);
}

crew_status crew_then_typed(crew_future *source, crew_queue *queue, crew_then_fn fn, void *arg,
                            const crew_arg_type *type, const crew_job_options *options,
                            size_t options_size, crew_future **next)
{
    submission request = typed_request((future_fn){.then = fn}, arg, type);
    request.source = source;
    crew_job_options spare;
    return add_continuation(queue, &request, &spare, fn && request.move, options, options_size,
                            next);
}

bool crew_cancel(crew_future *future)
{
    if (future_check(future) != CREW_OK || future_is_settled(future))
        return false;
    if (!future->store)
        return crew__standalone_cancel((standalone *)future);
    engine *owner = engine_of(future);
    engine_lock(owner);
    bool is_cancelled =
        crew__job_cancel(job_of_future(future), &engine_add_cleanup(owner)->stop_hooks);
    crew__unlock_after_drops(owner);
    return is_cancelled;
}

/* ---- Inside a job ---- */

crew_result crew_retry(int error, crew_deadline at)
{
    const frame *work = crew__innermost_work();
    controls *control = work && work->job && !work->offers ? controls_of(work->job) : NULL;
    if (control && control->period == 0)
        control->retry_at = is_set(at) ? at.ns : 1;
    return crew_fail(error);
}

int crew_attempt(void)
{
    const stop_scope *scope = crew__calling_scope();
    return scope ? scope->attempt : 0;
}

crew_deadline crew_job_deadline(void)
{
    const stop_scope *scope = crew__calling_scope();
    return (crew_deadline){scope ? scope->deadline : 0};
}

void crew_stop_self(void)
{
    stop_scope *scope = crew__calling_scope();
    if (!scope)
        return;
    engine *owner = scope->queue->engine;
    engine_lock(owner);
    crew__stop_request(scope, STOP_CANCELLED, &engine_add_cleanup(owner)->stop_hooks);
    crew__engine_unlock(owner);
}
