/* A stream is a ring of futures. Its mutex is never held across a call into the engine. */
#include "allocator.h"
#include "room.h"
#include "submit.h"

struct crew_stream {
    crew_queue *queue; /* constant, as is the window */
    size_t window;
    sync_word closed; /* set under the lock; read by the engine too */

    sync_mutex lock;   /* guards the rest */
    sync_cond changed; /* a push ended, a result was taken, it closed, or a caller left */
    int sleepers;
    int callers;       /* that will take the lock again */
    uint64_t closes;   /* calls of close, and of destroy unless it failed */
    list reservations; /* oldest first */
    uint64_t taken;    /* ring[taken % window] is the oldest */
    uint64_t pushed;
    crew_future *ring[];
};

/* A place that is NULL while its job is being submitted. It is on the pusher's stack. */
typedef struct reservation {
    list_node node;
    uint64_t sequence;
} reservation;

static crew_status check(const crew_stream *self)
{
    return self ? queue_check(self->queue) : CREW_INVALID;
}

static crew_future **place_of(crew_stream *self, uint64_t sequence)
{
    return &self->ring[sequence % self->window];
}

/* NULL if that place holds no job, or none yet. */
static crew_future *job_at(crew_stream *self, uint64_t sequence)
{
    return sequence < self->pushed ? *place_of(self, sequence) : NULL;
}

/* Later places move up, so that a refused push uses none of the window. */
static void give_up_place(crew_stream *self, const reservation *refused)
{
    self->pushed--;
    for (uint64_t i = refused->sequence; i < self->pushed; i++)
        *place_of(self, i) = *place_of(self, i + 1);
    for (list_node *later = refused->node.next; later; later = later->next)
        CONTAINER_OF(later, reservation, node)->sequence--;
}

static bool await_change(crew_stream *self, crew_deadline deadline)
{
    if (has_passed(deadline))
        return false;
    self->sleepers++;
    sync_wait(&self->changed, &self->lock, time_of(deadline));
    self->sleepers--;
    return true;
}

static void enter(crew_stream *self)
{
    sync_lock(&self->lock);
    self->callers++;
}

static void leave(crew_stream *self)
{
    self->callers--;
    if (self->sleepers > 0)
        sync_broadcast(&self->changed);
    sync_unlock(&self->lock);
}

static void stream_free(crew_stream *self) { crew__dealloc(&self->queue->pool->allocator, self); }

crew_status crew_stream_create(crew_queue *queue, size_t window, crew_stream **stream)
{
    if (!stream)
        return CREW_INVALID;
    *stream = NULL;
    crew_status status = queue_check(queue);
    if (status != CREW_OK)
        return status;
    if (pool_is_loop(queue->pool) || window > SIZE_MAX / 2 / sizeof(crew_future *))
        return CREW_INVALID;
    if (window == 0)
        window = 2 * (size_t)queue->pool->worker_count;
    crew_stream *self =
        crew__alloc(&queue->pool->allocator, sizeof *self + window * sizeof(crew_future *));
    if (!self)
        return CREW_NO_MEMORY;
    *self = (crew_stream){.queue = queue, .window = window};
    if (sync_mutex_init(&self->lock)) {
        if (sync_cond_init(&self->changed)) {
            *stream = self;
            return CREW_OK;
        }
        sync_mutex_destroy(&self->lock);
    }
    stream_free(self);
    return CREW_SYSTEM;
}

static crew_status await_place(crew_stream *self, crew_deadline admit_by)
{
    while (!sync_load(&self->closed)) {
        if (self->pushed - self->taken < self->window)
            return CREW_OK;
        if (!await_change(self, admit_by))
            return CREW_FULL;
    }
    return CREW_CLOSED;
}

crew_status crew_stream_push_sized(crew_stream *stream, crew_job_fn fn, void *arg,
                                   const crew_job_options *options, size_t options_size)
{
    crew_job_options known;
    crew_status status = fn ? check(stream) : CREW_INVALID;
    if (status == CREW_OK)
        status = crew__read_job_options(stream->queue, options, options_size, &known);
    if (status != CREW_OK)
        return status;

    enter(stream);
    status = await_place(stream, known.admit_by);
    if (status == CREW_OK) {
        /* The place comes first, since the job may push too before its submit returns. */
        reservation place = {.sequence = stream->pushed++};
        *place_of(stream, place.sequence) = NULL;
        list_append(&stream->reservations, &place.node);
        sync_unlock(&stream->lock);
        crew_future *future = NULL;
        submission request = {
            .fn.job = fn, .arg = arg, .options = &known, .withdrawn = &stream->closed};
        status = crew__submit(stream->queue, &request, &future);
        sync_lock(&stream->lock);
        if (status == CREW_OK)
            *place_of(stream, place.sequence) = future;
        else
            give_up_place(stream, &place);
        list_remove(&stream->reservations, &place.node);
    }
    leave(stream);
    return status;
}

/* Another taker may get that future meanwhile. Requires the lock, and releases it meanwhile. */
static crew_status await_job(crew_stream *self, crew_future *future, crew_deadline deadline)
{
    crew_retain(future);
    sync_unlock(&self->lock);
    crew_status status = crew__future_wait(future, deadline);
    crew_release(future);
    sync_lock(&self->lock);
    return status;
}

/* The job to sleep on until most of a deep backlog is done, or NULL if the taker should not. */
static crew_future *job_to_gather_until(crew_stream *self)
{
    enum { DEEP_BACKLOG_PER_WORKER = 8 };
    const crew_pool *pool = self->queue->pool;
    uint64_t backlog = self->pushed - self->taken;
    const crew_future *oldest = job_at(self, self->taken);
    bool gather = backlog >= DEEP_BACKLOG_PER_WORKER * (uint64_t)pool->worker_count && oldest &&
                  !future_is_settled(oldest) && !crew__inside_pool(pool);
    return gather ? job_at(self, self->pushed - backlog / 4) : NULL;
}

/* Waking for each result costs more than a small job, and takes a core from the workers. So behind
 * a deep backlog the taker sleeps until most of it is done, or briefly. Requires the lock, and
 * releases it meanwhile. */
static crew_status let_results_gather(crew_stream *self, crew_deadline deadline)
{
    enum { LONGEST_GATHER_MS = 1 };
    crew_future *later = job_to_gather_until(self);
    if (!later || has_passed(deadline))
        return CREW_OK;
    waiter sleeper;
    if (!crew__waiter_init(&sleeper))
        return CREW_SYSTEM;
    crew_retain(later);
    sync_unlock(&self->lock);
    crew_deadline soon = crew_in_ms(LONGEST_GATHER_MS);
    crew__future_sleep(later, &sleeper, soon.ns < time_of(deadline) ? soon : deadline);
    crew_release(later);
    crew__waiter_destroy(&sleeper);
    sync_lock(&self->lock);
    return CREW_OK;
}

/* Hands over the oldest future once it has settled. */
static crew_status pop(crew_stream *self, crew_deadline deadline, crew_future **settled)
{
    enter(self);
    crew_status status = let_results_gather(self, deadline);
    while (status == CREW_OK) {
        crew_future *oldest = job_at(self, self->taken);
        if (!oldest) {
            if (sync_load(&self->closed) && self->taken == self->pushed)
                status = CREW_CLOSED;
            else if (!await_change(self, deadline))
                status = CREW_TIMEOUT;
        } else if (future_is_settled(oldest)) {
            *settled = oldest;
            self->taken++;
            break;
        } else {
            status = await_job(self, oldest, deadline);
        }
    }
    leave(self);
    return status;
}

crew_result crew_stream_next_until(crew_stream *stream, crew_deadline deadline)
{
    crew_future *settled = NULL;
    crew_status status = check(stream);
    if (status == CREW_OK)
        status = pop(stream, deadline, &settled);
    if (status != CREW_OK)
        return result_of(status);
    crew_result result = crew__future_read(settled, true);
    crew_release(settled);
    return result;
}

crew_result crew_stream_next(crew_stream *stream)
{
    return crew_stream_next_until(stream, crew_never());
}

void crew_stream_close(crew_stream *stream)
{
    if (check(stream) != CREW_OK)
        return;
    enter(stream);
    stream->closes++;
    sync_store(&stream->closed, 1);
    if (!list_is_empty(&stream->reservations)) {
        crew_pool *pool = stream->queue->pool;
        sync_unlock(&stream->lock);
        pool_lock(pool);
        crew__room_turn_away(stream->queue, &stream->closed);
        pool_unlock(pool);
        sync_lock(&stream->lock);
    }
    leave(stream);
}

static bool holds_calling_job(crew_stream *self)
{
    for (uint64_t i = self->taken; i < self->pushed; i++)
        if (job_at(self, i) && crew__blocks_future(job_at(self, i)))
            return true;
    return false;
}

/* Newest first, so that no job starts after one before it was cancelled. It takes no result, so
 * none is lost if it fails. Requires the lock, and releases it meanwhile. */
static crew_status end_jobs(crew_stream *self)
{
    while (!list_is_empty(&self->reservations))
        await_change(self, crew_never());
    if (holds_calling_job(self)) /* its own push was not done before */
        return CREW_DEADLOCK;
    for (uint64_t i = self->pushed; i > self->taken; i--) {
        crew_future *future = crew_retain(job_at(self, i - 1));
        sync_unlock(&self->lock);
        crew_cancel(future);
        crew_release(future);
        sync_lock(&self->lock);
    }
    crew_status status = CREW_OK;
    for (uint64_t i = self->pushed; i > self->taken && status == CREW_OK; i--)
        status = await_job(self, job_at(self, i - 1), crew_never());
    return status;
}

crew_status crew_stream_destroy(crew_stream *stream)
{
    if (!stream)
        return CREW_OK;
    crew_status status = check(stream);
    if (status != CREW_OK)
        return status;
    sync_lock(&stream->lock);
    bool is_own_job = holds_calling_job(stream);
    sync_unlock(&stream->lock);
    if (is_own_job)
        return CREW_DEADLOCK;
    crew_stream_close(stream);
    sync_lock(&stream->lock);
    status = end_jobs(stream);
    if (status != CREW_OK && --stream->closes == 0)
        sync_store(&stream->closed, 0);
    sync_unlock(&stream->lock);
    if (status != CREW_OK)
        return status;

    for (crew_future *settled = NULL; pop(stream, crew_never(), &settled) == CREW_OK;)
        crew_release(settled);
    sync_lock(&stream->lock);
    while (stream->callers > 0)
        await_change(stream, crew_never());
    sync_unlock(&stream->lock);
    sync_cond_destroy(&stream->changed);
    sync_mutex_destroy(&stream->lock);
    stream_free(stream);
    return CREW_OK;
}
