/* A stream is a ring of futures. Those who wait to push, and those who wait to take, stand in two
 * lines. Only the first of a line is ever woken, so a crowd costs no more than one.
 *
 * The stream's lock comes after the engine's, and before the submit lock. Here, a function whose
 * name ends in _unlocking requires the stream's lock, and may release it meanwhile. */
#include "core/wait.h"
#include "features/jobs.h"

struct crew_stream {
    crew_queue *queue; /* constant, as is the window */
    size_t window;
    sync_word closed; /* set under the lock; read by the engine too */

    sync_mutex lock;    /* guards the rest */
    watchers pushers;   /* who wait for the window */
    watchers takers;    /* who wait for a job, or for the taker before them */
    watchers destroyer; /* who waits for the callers */
    bool has_taker;     /* it has left the line, and the oldest job is its to take */
    list reservations;  /* oldest first */
    int callers;        /* that will take the lock again */
    uint64_t closes;    /* calls of close, and of destroy unless it failed */
    uint64_t taken;     /* ring[taken % window] is the oldest */
    uint64_t pushed;
    crew_future *ring[];
};

/* A place that is NULL while its job is being submitted. It is on the pusher's stack. */
typedef struct reservation {
    list_node node;
    uint64_t sequence;
} reservation;

static crew_status stream_check(const crew_stream *stream)
{
    return stream ? queue_check(stream->queue) : CREW_INVALID;
}

static crew_future **place_of(crew_stream *stream, uint64_t sequence)
{
    return &stream->ring[sequence % stream->window];
}

/* NULL if that place holds no job, or none yet. */
static crew_future *job_at(crew_stream *stream, uint64_t sequence)
{
    return sequence < stream->pushed ? *place_of(stream, sequence) : NULL;
}

static bool has_free_place(const crew_stream *stream)
{
    return stream->pushed - stream->taken < stream->window;
}

static bool has_result(crew_stream *stream)
{
    const crew_future *oldest = job_at(stream, stream->taken);
    return oldest && future_is_settled(oldest);
}

static bool is_closed_and_empty(const crew_stream *stream)
{
    return sync_peek(&stream->closed) && stream->taken == stream->pushed;
}

/* A thread that has not slept yet is first only in an empty line. */
static bool is_first_in(const watchers *line, const waiter *own)
{
    return !line->first || (own && line->first == &own->link.node);
}

static void nudge_first(const watchers *line)
{
    if (line->first)
        crew__waiter_signal(waiter_of(line->first), WAITER_NUDGED);
}

static void nudge_first_pusher(const crew_stream *stream)
{
    if (has_free_place(stream) || sync_peek(&stream->closed))
        nudge_first(&stream->pushers);
}

static void nudge_first_taker(crew_stream *stream)
{
    if (stream->takers.first &&
        ((!stream->has_taker && job_at(stream, stream->taken)) || is_closed_and_empty(stream)))
        nudge_first(&stream->takers);
}

static void enter_stream(crew_stream *stream)
{
    sync_lock(&stream->lock);
    stream->callers++;
}

static void leave_stream(crew_stream *stream)
{
    stream->callers--;
    nudge_first(&stream->destroyer);
    sync_unlock(&stream->lock);
}

static void free_stream(crew_stream *stream)
{
    crew__dealloc(engine_allocator(stream->queue->engine), stream);
}

crew_status crew_stream_create(crew_queue *queue, size_t window, crew_stream **stream)
{
    if (!stream)
        return CREW_INVALID;
    *stream = NULL;
    crew_status status = pool_queue_check(queue);
    if (status != CREW_OK)
        return status;
    if (window > SIZE_MAX / 2 / sizeof(crew_future *))
        return CREW_INVALID;
    if (window == 0)
        window = 2 * (size_t)queue->engine->thread_count;
    crew_stream *made =
        crew__alloc(engine_allocator(queue->engine), sizeof *made + window * sizeof(crew_future *));
    if (!made)
        return CREW_NO_MEMORY;
    *made = (crew_stream){.queue = queue, .window = window};
    if (!sync_mutex_init(&made->lock)) {
        free_stream(made);
        return CREW_SYSTEM;
    }
    *stream = made;
    return CREW_OK;
}

/* ---- Pushing ---- */

/* Reserves a place, or says why it cannot. `own` is NULL for a thread that is not in the line. */
static crew_status try_reserve(crew_stream *stream, const future_set *set, const waiter *own,
                               reservation *place)
{
    if (sync_peek(&stream->closed))
        return CREW_CLOSED;
    if (set && set_is_cancelled(set))
        return CREW_CANCELLED;
    if (!is_first_in(&stream->pushers, own) || !has_free_place(stream))
        return CREW_FULL;
    place->sequence = stream->pushed++;
    *place_of(stream, place->sequence) = NULL;
    list_append(&stream->reservations, &place->node);
    return CREW_OK;
}

typedef struct pusher {
    wait base;
    crew_stream *stream;
    const future_set *set;
    reservation *place;
    crew_status verdict;
} pusher;

static bool pusher_has_verdict(wait *waiting)
{
    pusher *own = (pusher *)waiting;
    own->verdict = try_reserve(own->stream, own->set, waiting->waiter, own->place);
    return own->verdict != CREW_FULL;
}

static void set_candidacy(future_set *set, set_candidate *candidate, bool is_candidate)
{
    if (!set)
        return;
    sync_lock(&set->lock);
    if (is_candidate)
        list_append(&set->candidates, &candidate->node);
    else
        list_remove(&set->candidates, &candidate->node);
    sync_unlock(&set->lock);
}

static crew_status await_place_unlocking(crew_stream *stream, const submission *request,
                                         reservation *place)
{
    int64_t until =
        earlier_of(time_of(request->admit_by), request->set ? request->set->stop_by : NEVER);
    if (request->rare)
        until = earlier_of(until, time_of(request->rare->stop_by));
    if (has_passed((crew_deadline){until}))
        return CREW_FULL;
    waiter sleeper;
    if (!crew__waiter_init(&sleeper))
        return CREW_SYSTEM;
    pusher own = {.base = {.lock = &stream->lock,
                           .waiters = &stream->pushers,
                           .is_over = pusher_has_verdict,
                           .deadline = {until},
                           .waiter = &sleeper,
                           .polls = stream->queue->engine->store.polls && !stream->pushers.first},
                  .stream = stream,
                  .set = request->set,
                  .place = place};
    set_candidate candidate = {.waiter = &sleeper};
    sync_unlock(&stream->lock);
    set_candidacy(request->set, &candidate, true);
    crew__wait(&own.base);
    set_candidacy(request->set, &candidate, false);
    crew__waiter_destroy(&sleeper);
    sync_lock(&stream->lock);
    nudge_first_pusher(stream);
    return own.verdict;
}

/* Later places move up, so that a refused push uses none of the window. */
static void give_up_place(crew_stream *stream, const reservation *refused)
{
    stream->pushed--;
    for (uint64_t i = refused->sequence; i < stream->pushed; i++)
        *place_of(stream, i) = *place_of(stream, i + 1);
    for (list_node *later = refused->node.next; later; later = later->next)
        CONTAINER_OF(later, reservation, node)->sequence--;
}

/* The place comes first, since the job may push too before its submit returns. */
static crew_status fill_place_unlocking(crew_stream *stream, const submission *request,
                                        reservation *place)
{
    sync_unlock(&stream->lock);
    crew_future *future = NULL;
    crew_status status = crew__submit(stream->queue, request, &future);
    sync_lock(&stream->lock);
    if (status == CREW_OK) {
        *place_of(stream, place->sequence) = future;
    } else {
        give_up_place(stream, place);
        nudge_first_pusher(stream);
    }
    list_remove(&stream->reservations, &place->node);
    nudge_first_taker(stream);
    return status;
}

crew_status crew_stream_push_sized(crew_stream *stream, crew_job_fn fn, void *arg,
                                   const crew_job_options *options, size_t options_size)
{
    if (!fn || !stream)
        return CREW_INVALID;
    crew_job_options spare;
    submission request = {.fn.job = fn, .arg = arg, .withdrawn = &stream->closed};
    crew_status status =
        crew__read_job_options(stream->queue, options, options_size, &spare, &request);
    if (status != CREW_OK)
        return status;
    if (request.copy_size > 0 || (request.rare && request.rare->repeat_ns > 0))
        return CREW_INVALID;
    reservation place;
    enter_stream(stream);
    status = try_reserve(stream, request.set, NULL, &place);
    if (status == CREW_FULL)
        status = await_place_unlocking(stream, &request, &place);
    if (status == CREW_OK)
        status = fill_place_unlocking(stream, &request, &place);
    leave_stream(stream);
    return status;
}

/* ---- Taking. A taker waits in line for the oldest job, and then joins that job ---- */

typedef struct taker {
    wait base;
    crew_stream *stream;
    crew_future *oldest; /* once it is this taker's */
    uint64_t started;    /* the jobs before this one are not pending, as far as it has seen */
} taker;

static bool is_takers_turn(wait *waiting)
{
    taker *own = (taker *)waiting;
    crew_stream *stream = own->stream;
    if (!stream->has_taker && is_first_in(&stream->takers, waiting->waiter))
        own->oldest = job_at(stream, stream->taken);
    stream->has_taker |= own->oldest != NULL;
    return own->oldest || is_closed_and_empty(stream);
}

static bool oldest_can_settle(wait *waiting)
{
    crew_stream *stream = ((taker *)waiting)->stream;
    sync_lock(&stream->lock);
    crew_future *oldest = job_at(stream, stream->taken);
    bool is_possible = !oldest || crew__future_can_settle(waiting->engine, oldest);
    sync_unlock(&stream->lock);
    return is_possible;
}

static crew_future *first_pending_job(taker *own)
{
    if (own->started < own->stream->taken)
        own->started = own->stream->taken;
    crew_future *next;
    while ((next = job_at(own->stream, own->started)) &&
           state_of(job_of_future(next)) != JOB_PENDING)
        own->started++;
    return next;
}

/* A job may run only the oldest. A caller that helps may run any, until the oldest has settled. */
static job *find_streams_job(wait *waiting, urgency why)
{
    crew_stream *stream = ((taker *)waiting)->stream;
    sync_lock(&stream->lock);
    crew_future *wanted = job_at(stream, stream->taken);
    if (wanted && waiting->helper.is_outsider && !future_is_settled(wanted))
        wanted = first_pending_job((taker *)waiting);
    job *found = wanted ? crew__job_to_help(waiting, wanted, why) : NULL;
    sync_unlock(&stream->lock);
    return found;
}

/* CREW_OK once this thread may take the oldest job, which has settled. */
static crew_status await_result_unlocking(crew_stream *stream, crew_deadline deadline)
{
    taker own = {.base = {.lock = &stream->lock,
                          .waiters = &stream->takers,
                          .is_over = is_takers_turn,
                          .deadline = deadline,
                          .polls = stream->queue->engine->store.polls && !stream->takers.first,
                          .engine = stream->queue->engine,
                          .can_end = oldest_can_settle,
                          .find_job = find_streams_job},
                 .stream = stream};
    sync_unlock(&stream->lock);
    crew_status status = crew__wait(&own.base);
    if (status == CREW_OK)
        status = own.oldest ? crew_wait_settled(own.oldest, deadline) : CREW_CLOSED;
    sync_lock(&stream->lock);
    stream->has_taker &= own.oldest == NULL;
    return status;
}

/* Hands over the oldest future once it has settled. */
static crew_status pop_result(crew_stream *stream, crew_deadline deadline, crew_future **settled)
{
    enter_stream(stream);
    bool is_ready = !stream->has_taker && !stream->takers.first && has_result(stream);
    crew_status status = is_ready ? CREW_OK : await_result_unlocking(stream, deadline);
    if (status == CREW_OK) {
        *settled = job_at(stream, stream->taken);
        stream->taken++;
        nudge_first_pusher(stream);
    }
    nudge_first_taker(stream);
    leave_stream(stream);
    return status;
}

crew_result crew_stream_next_until(crew_stream *stream, crew_deadline deadline)
{
    crew_future *settled = NULL;
    crew_status status = stream_check(stream);
    if (status == CREW_OK)
        status = pop_result(stream, deadline, &settled);
    if (status != CREW_OK)
        return result_of(status);
    crew_result result = crew__future_read(settled, true);
    crew_release(settled);
    return result;
}

crew_result crew_stream_next(crew_stream *stream)
{
    return crew_stream_next_until(stream, NO_DEADLINE);
}

/* ---- Ending ---- */

void crew_stream_close(crew_stream *stream)
{
    if (stream_check(stream) != CREW_OK)
        return;
    enter_stream(stream);
    stream->closes++;
    sync_store(&stream->closed, 1);
    for (list_node *first = stream->pushers.first, *node = first; node;
         node = node->next == first ? NULL : node->next)
        crew__waiter_signal(waiter_of(node), WAITER_NUDGED); /* all, in case a destroy reopens it */
    nudge_first_taker(stream);
    if (!list_is_empty(&stream->reservations)) {
        engine *owner = stream->queue->engine;
        sync_unlock(&stream->lock);
        engine_lock(owner);
        crew__room_turn_away(stream->queue, &stream->closed);
        crew__engine_unlock(owner);
        sync_lock(&stream->lock);
    }
    leave_stream(stream);
}

static bool holds_calling_job(crew_stream *stream)
{
    for (uint64_t i = stream->taken; i < stream->pushed; i++)
        if (job_at(stream, i) && crew__blocks_future(job_at(stream, i)))
            return true;
    return false;
}

typedef struct destroyer {
    wait base;
    const crew_stream *stream;
} destroyer;

static bool has_no_reservation(wait *waiting)
{
    return list_is_empty(&((destroyer *)waiting)->stream->reservations);
}

static bool has_no_caller(wait *waiting) { return ((destroyer *)waiting)->stream->callers == 0; }

static void await_callers_unlocking(crew_stream *stream, bool (*is_over)(wait *))
{
    destroyer own = {
        .base = {.lock = &stream->lock, .waiters = &stream->destroyer, .is_over = is_over},
        .stream = stream};
    while (!is_over(&own.base)) {
        sync_unlock(&stream->lock);
        crew__wait(&own.base);
        sync_lock(&stream->lock);
    }
}

/* Newest first, so that no job starts after one before it was cancelled. It takes no result, so
 * none is lost if it fails. */
static crew_status end_jobs_unlocking(crew_stream *stream)
{
    await_callers_unlocking(stream, has_no_reservation);
    if (holds_calling_job(stream)) /* its own push was not done before */
        return CREW_DEADLOCK;
    for (uint64_t i = stream->pushed; i > stream->taken; i--) {
        crew_future *future = crew_retain(job_at(stream, i - 1));
        sync_unlock(&stream->lock);
        crew_cancel(future);
        crew_release(future);
        sync_lock(&stream->lock);
    }
    crew_status status = CREW_OK;
    for (uint64_t i = stream->pushed; i > stream->taken && status == CREW_OK; i--) {
        crew_future *future = crew_retain(job_at(stream, i - 1));
        sync_unlock(&stream->lock);
        status = crew_wait_settled(future, NO_DEADLINE);
        crew_release(future);
        sync_lock(&stream->lock);
    }
    return status;
}

/* Every job has settled, so those who are still inside will leave without help. */
static void release_untaken_unlocking(crew_stream *stream)
{
    for (;;) {
        await_callers_unlocking(stream, has_no_caller);
        if (stream->taken == stream->pushed)
            return;
        crew_future *untaken = job_at(stream, stream->taken);
        stream->taken++;
        sync_unlock(&stream->lock);
        crew_release(untaken);
        sync_lock(&stream->lock);
    }
}

crew_status crew_stream_destroy(crew_stream *stream)
{
    crew_status status = stream ? stream_check(stream) : CREW_OK;
    if (!stream || status != CREW_OK)
        return status;
    sync_lock(&stream->lock);
    bool is_own_job = holds_calling_job(stream);
    sync_unlock(&stream->lock);
    if (is_own_job)
        return CREW_DEADLOCK;
    crew_stream_close(stream);
    sync_lock(&stream->lock);
    status = end_jobs_unlocking(stream);
    if (status == CREW_OK)
        release_untaken_unlocking(stream);
    else if (--stream->closes == 0)
        sync_store(&stream->closed, 0);
    sync_unlock(&stream->lock);
    if (status != CREW_OK)
        return status;
    sync_mutex_destroy(&stream->lock);
    free_stream(stream);
    return CREW_OK;
}
