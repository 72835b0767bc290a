#include "submit.h"

#include "recycle.h"
#include "room.h"
#include "schedule.h"

static const crew_job_options no_options = {.weight = 1};

crew_status crew__read_job_options(const crew_queue *queue, const crew_job_options *given,
                                   size_t given_size, crew_job_options *options)
{
    if (!crew__read_options(options, sizeof *options, given, given_size) || options->weight < 0 ||
        options->weight > queue->limit)
        return CREW_INVALID;
    if (options->weight == 0)
        options->weight = 1;
    return CREW_OK;
}

static inline unsigned traits_of(const crew_queue *queue, const submission *request)
{
    const crew_job_options *options = request->options;
    bool extended = queue->timing || request->source ||
                    (options && (is_set(options->start_at) || is_set(options->start_by) ||
                                 options->weight > 1 || options->free_arg || options->free_value));
    bool holds_room = queue->bounded && !request->source;
    return request->traits | (extended ? JOB_EXTENDED : 0U) | (holds_room ? JOB_HOLDS_ROOM : 0U);
}

static void fill_extension(extended_job *self, const submission *request)
{
    const crew_job_options *options = request->options ? request->options : &no_options;
    self->timer.key = options->start_at.ns;
    self->start_by = options->start_by.ns;
    self->pending_since = self->base.queue->timing ? crew__clock() : 0;
    self->weight = options->weight;
    self->timer_set = self->expired = false;
    self->free_arg = options->free_arg;
    self->free_value = options->free_value;
    self->on_source = (watcher){.fire = request->on_source, .state = WATCHER_NEW};
    self->source = request->source;
    self->lender = NULL;
}

/* Requires put.lock, and may release it meanwhile. */
static inline crew_status make_job(crew_queue *queue, const submission *request,
                                   uint32_t references, job **out)
{
    unsigned traits = traits_of(queue, request);
    bool stocked = !queue->put.closed && pool_stock_record(queue->pool, traits);
    if (!stocked || queue->put.closed) {
        queue->put.refused++;
        return queue->put.closed ? CREW_CLOSED : CREW_NO_MEMORY;
    }
    job *made = pool_new_record(queue, traits, references);
    made->fn = request->fn;
    made->arg = request->arg;
    if (traits & JOB_EXTENDED)
        fill_extension((extended_job *)made, request);
    *out = made;
    return CREW_OK;
}

crew_status crew__make_job(crew_queue *queue, const submission *request, uint32_t references,
                           job **out)
{
    sync_lock(&queue->pool->put.lock);
    crew_status status = make_job(queue, request, references, out);
    sync_unlock(&queue->pool->put.lock);
    return status;
}

void crew__refuse_and_unlock(job *refused)
{
    refused->result = result_of(CREW_OK);
    pool_unlock(refused->pool);
    crew__recycle(refused);
}

/* Requires put.lock. True if the caller must see to it that a sleeper wakes. */
static inline bool deliver(crew_queue *queue, job *accepted)
{
    crew_pool *pool = queue->pool;
    list_append(&queue->put.inbox, &accepted->link);
    queue->put.inbox_length++;
    if (queue->put.announced)
        return false;
    queue->put.announced = true;
    bool first_mail = list_is_empty(&pool->put.mail);
    list_append(&pool->put.mail, &queue->put.in_mail);
    return first_mail && (sync_or(&pool->signal, SIGNAL_MAIL) & SIGNAL_WANTS_WAKE);
}

/* The job may run, and lead to a destroy, before this is done; the visit makes that wait. */
static void unlock_and_wake(crew_pool *pool)
{
    pool_begin_visit(pool);
    sync_unlock(&pool->put.lock);
    pool_lock(pool);
    pool_check_mail(pool);
    pool_end_visit(pool);
    pool_unlock(pool);
}

static crew_status submit_slowly(job *made, const submission *request, crew_future **future)
{
    crew_pool *pool = made->pool;
    crew_deadline admit_by = request->options ? request->options->admit_by : crew_never();
    pool_lock(pool);
    crew_status status = crew__room_admit(made, admit_by, request->withdrawn);
    if (status == CREW_OK) {
        pool_unlock(pool);
        return CREW_OK;
    }
    if (future)
        *future = NULL;
    crew__refuse_and_unlock(made);
    return status;
}

static inline bool fits_inbox(const crew_queue *queue, const submission *request)
{
    const crew_job_options *options = request->options;
    return (!queue->bounded || queue->put.room > 0) && !(request->traits & JOB_MICROTASK) &&
           !(options && (is_set(options->start_at) || options->weight > 1));
}

/* A worker with a record at hand goes straight to the pending list, where a join will look for the
 * job anyway. False if the queue is closed. */
static bool submit_from_stash(crew_queue *queue, const submission *request, stash *own,
                              crew_future **future)
{
    pool_lock(queue->pool);
    bool open = !queue->put.closed;
    if (open) {
        job *made = stash_pop(own);
        init_record(made, made->slot, queue, request->traits, 2);
        made->fn = request->fn;
        made->arg = request->arg;
        *future = made;
        queue_add_pending(queue, made);
    }
    pool_unlock(queue->pool);
    return open;
}

static inline __attribute__((always_inline)) crew_status
submit(crew_queue *queue, const submission *request, crew_future **future)
{
    crew_pool *pool = queue->pool;
    if (future && traits_of(queue, request) == 0) {
        stash *own = own_stash(pool);
        if (own && own->count > 0 && submit_from_stash(queue, request, own, future))
            return CREW_OK;
    }
    job *made = NULL;
    sync_lock(&pool->put.lock);
    crew_status status = make_job(queue, request, future ? 2 : 1, &made);
    if (future)
        *future = made;
    if (status != CREW_OK || !fits_inbox(queue, request)) {
        sync_unlock(&pool->put.lock);
        return status == CREW_OK ? submit_slowly(made, request, future) : status;
    }
    queue->put.room -= queue->bounded;
    if (deliver(queue, made))
        unlock_and_wake(pool);
    else
        sync_unlock(&pool->put.lock);
    return CREW_OK;
}

crew_status crew__submit(crew_queue *queue, const submission *request, crew_future **future)
{
    return submit(queue, request, future);
}

crew_status crew_post(crew_queue *queue, crew_task_fn fn, void *arg)
{
    crew_status status = fn ? queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    return submit(queue, &(submission){.fn.task = fn, .arg = arg, .traits = JOB_POSTED}, NULL);
}

static crew_status refuse(crew_status status, crew_future **future)
{
    if (future)
        *future = NULL;
    return status;
}

crew_status crew_submit(crew_queue *queue, crew_job_fn fn, void *arg, crew_future **future)
{
    crew_status status = fn ? queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return refuse(status, future);
    return submit(queue, &(submission){.fn.job = fn, .arg = arg}, future);
}

crew_status crew_submit_with_sized(crew_queue *queue, crew_job_fn fn, void *arg,
                                   const crew_job_options *options, size_t options_size,
                                   crew_future **future)
{
    crew_job_options known;
    crew_status status = fn ? queue_check(queue) : CREW_INVALID;
    if (status == CREW_OK)
        status = crew__read_job_options(queue, options, options_size, &known);
    if (status != CREW_OK)
        return refuse(status, future);
    return crew__submit(queue, &(submission){.fn.job = fn, .arg = arg, .options = &known}, future);
}
