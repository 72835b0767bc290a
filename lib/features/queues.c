/* What users do to a whole queue: wait for it, change it, end it, and read its statistics. */
#include "core/run.h"

#include <string.h>

crew_pool *crew_queue_pool(const crew_queue *queue) { return queue ? queue->engine->pool : NULL; }

/* ---- Waiting ---- */

static bool is_held_by_caller(const crew_queue *queue)
{
    return crew__frames_hold(crew__this_thread()->innermost, queue);
}

crew_status crew_queue_wait_idle_until(crew_queue *queue, crew_deadline deadline)
{
    crew_status status = queue_check(queue);
    if (status != CREW_OK)
        return status;
    engine *owner = queue->engine;
    engine_lock(owner);
    status = !is_set(deadline) && is_held_by_caller(queue)
                 ? CREW_DEADLOCK
                 : crew__await_idle_unlocking(owner, queue, deadline);
    crew__engine_unlock(owner);
    return status;
}

crew_status crew_queue_wait_idle(crew_queue *queue)
{
    return crew_queue_wait_idle_until(queue, NO_DEADLINE);
}

/* A notice is a record of the queue's engine, so that it settles in the same step as its event. */
static crew_status make_notice(crew_queue *queue, job_kind kind, crew_future **future)
{
    if (!future)
        return CREW_INVALID;
    *future = NULL;
    crew_status status = queue_check(queue);
    if (status != CREW_OK)
        return status;
    job *notice = crew__notice_create(queue, kind);
    if (!notice)
        return CREW_NO_MEMORY;
    *future = &notice->future;
    engine *owner = queue->engine;
    engine_lock(owner);
    if (kind == KIND_ROOM_NOTICE) {
        crew__room_notify(queue, notice);
    } else {
        list_append(&queue->idle_notices, &notice->link);
        crew__queue_request_review(queue);
    }
    crew__engine_unlock(owner);
    return CREW_OK;
}

crew_status crew_queue_when_idle(crew_queue *queue, crew_future **future)
{
    return make_notice(queue, KIND_IDLE_NOTICE, future);
}

crew_status crew_queue_when_room(crew_queue *queue, crew_future **future)
{
    return make_notice(queue, KIND_ROOM_NOTICE, future);
}

/* ---- Changing ---- */

static void set_paused(crew_queue *queue, bool is_paused)
{
    if (queue_check(queue) != CREW_OK)
        return;
    engine_lock(queue->engine);
    queue->is_paused = is_paused;
    crew__queue_reconsider(queue);
    crew__engine_unlock(queue->engine);
}

void crew_queue_pause(crew_queue *queue) { set_paused(queue, true); }
void crew_queue_resume(crew_queue *queue) { set_paused(queue, false); }

crew_status crew_queue_set_limit(crew_queue *queue, int limit)
{
    crew_status status = limit >= 0 ? pool_queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    engine_lock(queue->engine);
    sync_store_relaxed(&queue->given_limit, (uint32_t)limit);
    queue->permits.size = (size_t)queue_limit(queue);
    crew__queue_reconsider(queue);
    crew__engine_unlock(queue->engine);
    return CREW_OK;
}

crew_status crew_queue_set_rate(crew_queue *queue, double rate, int burst)
{
    crew_status status = crew__rate_is_valid(rate, burst) ? pool_queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    engine_lock(queue->engine);
    crew__rate_set(queue, rate, burst);
    crew__engine_unlock(queue->engine);
    return CREW_OK;
}

crew_status crew_queue_set_capacity(crew_queue *queue, size_t capacity)
{
    crew_status status = pool_queue_check(queue);
    if (status != CREW_OK)
        return status;
    if (capacity == 0 || !queue->is_bounded)
        return CREW_INVALID;
    engine_lock(queue->engine);
    crew__room_resize(queue, capacity);
    crew__engine_unlock(queue->engine);
    return CREW_OK;
}

/* ---- Ending ---- */

void crew_queue_close(crew_queue *queue)
{
    if (queue_check(queue) != CREW_OK)
        return;
    engine_lock(queue->engine);
    crew__queue_restrict(queue, ADMITS_NONE);
    crew__unlock_after_drops(queue->engine);
}

static size_t cancel_jobs(crew_queue *queue, bool stops_all)
{
    if (queue_check(queue) != CREW_OK)
        return 0;
    engine_lock(queue->engine);
    size_t count = crew__queue_cancel(queue, stops_all);
    crew__unlock_after_drops(queue->engine);
    return count;
}

size_t crew_queue_cancel_all(crew_queue *queue) { return cancel_jobs(queue, true); }
size_t crew_queue_cancel_pending(crew_queue *queue) { return cancel_jobs(queue, false); }

static crew_status check_destroyable(const crew_queue *queue)
{
    crew_status status = queue_check(queue);
    return status == CREW_OK && queue == queue->engine->main_queue ? CREW_INVALID : status;
}

/* A destroy is a detach that waits. It counts as a waiter throughout, which keeps the queue. */
static crew_status detach_and_wait_unlocking(crew_queue *queue)
{
    engine *owner = queue->engine;
    crew_status status = CREW_OK;
    queue->idle.waiter_count++;
    crew__queue_set_detached(queue, true);
    while (status == CREW_OK && !crew__is_idle(owner, &queue->idle))
        status = crew__await_idle_unlocking(owner, queue, NO_DEADLINE);
    queue->idle.waiter_count--;
    crew__queue_set_detached(queue, status == CREW_OK);
    return status;
}

crew_status crew_queue_destroy(crew_queue *queue)
{
    crew_status status = queue ? check_destroyable(queue) : CREW_OK;
    if (!queue || status != CREW_OK)
        return status;
    engine *owner = queue->engine;
    engine_lock(owner);
    status = is_held_by_caller(queue) ? CREW_DEADLOCK : detach_and_wait_unlocking(queue);
    crew__engine_unlock(owner);
    return status;
}

crew_status crew_queue_detach(crew_queue *queue)
{
    crew_status status = queue ? check_destroyable(queue) : CREW_OK;
    if (!queue || status != CREW_OK)
        return status;
    engine_lock(queue->engine);
    crew__queue_set_detached(queue, true);
    crew__unlock_after_drops(queue->engine);
    return CREW_OK;
}

/* ---- Reading ---- */

_Static_assert(sizeof((crew_stats *)NULL)->wait_histogram == sizeof((durations *)NULL)->histogram,
               "the histograms have the same size");

/* Locks the engine, and brings the counts up to now. A timer counts as pending from its time. */
static crew_queue *lock_for_reading(const crew_queue *read)
{
    crew_queue *queue = UNCONST(crew_queue, read);
    engine_lock(queue->engine);
    engine_check_timers(queue->engine);
    crew__queue_collect(queue);
    return queue;
}

/* Users know of no dropped jobs. And to them, a job that has lent its permits is deferred. */
static uint64_t shown_pending(const crew_queue *queue)
{
    return queue->counts[JOB_PENDING] + queue->counts[JOB_DROPPED];
}

static uint64_t shown_running(const crew_queue *queue)
{
    return queue->counts[JOB_RUNNING] - queue->lenders;
}

static size_t read_count(const crew_queue *queue, uint64_t (*count_of)(const crew_queue *))
{
    if (queue_check(queue) != CREW_OK)
        return 0;
    uint64_t count = count_of(lock_for_reading(queue));
    crew__engine_unlock(queue->engine);
    return (size_t)count;
}

size_t crew_queue_running(const crew_queue *queue) { return read_count(queue, shown_running); }
size_t crew_queue_pending(const crew_queue *queue) { return read_count(queue, shown_pending); }

static void add_times(crew_stats *stats, const crew_queue *queue)
{
    const timing *times = queue->timing;
    job *oldest = queue_first_job(queue);
    stats->oldest_wait_ns = oldest ? crew__clock() - pending_time_of(oldest) : 0;
    stats->total_wait_ns = times->waits.total_ns;
    stats->total_run_ns = times->runs.total_ns;
    memcpy(stats->wait_histogram, times->waits.histogram, sizeof stats->wait_histogram);
    memcpy(stats->run_histogram, times->runs.histogram, sizeof stats->run_histogram);
}

crew_status crew_queue_stats_sized(const crew_queue *queue, crew_stats *stats, size_t stats_size)
{
    crew_status status = stats && stats_size <= LARGEST_STRUCT ? queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    const uint64_t *counts = lock_for_reading(queue)->counts;
    crew_stats now = {
        .accepted = counts[JOB_NEW],
        .deferred = counts[JOB_DEFERRED] + queue->lenders,
        .pending = shown_pending(queue),
        .running = shown_running(queue),
        .succeeded = counts[JOB_SUCCEEDED],
        .failed = counts[JOB_FAILED],
        .cancelled = counts[JOB_CANCELLED],
        .expired = counts[JOB_EXPIRED],
        .peak_running = queue->peak_running,
        .retried = queue->retried,
    };
    if (queue->timing)
        add_times(&now, queue);
    engine_lock_submit(queue->engine);
    now.refused = queue->inbox.refused;
    engine_unlock_submit(queue->engine);
    crew__engine_unlock(queue->engine);
    crew__write_struct(stats, stats_size, &now, sizeof now);
    return CREW_OK;
}

crew_status crew_queue_get_options_sized(const crew_queue *queue, crew_queue_options *options,
                                         size_t options_size)
{
    bool is_valid = options && options_size <= LARGEST_STRUCT;
    crew_status status = is_valid ? queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    crew_queue_options now;
    memset(&now, 0, sizeof now); /* the padding too, since users may compare whole structs */
    engine_lock(queue->engine);
    now.limit = queue_limit(queue);
    now.priority = queue->priority;
    now.timing = queue->timing != NULL;
    now.capacity = queue->room.size;
    now.name = queue->name;
    now.rate = queue->rate.per_second;
    now.burst = queue->rate.burst;
    now.share = queue->share.size;
    crew__engine_unlock(queue->engine);
    crew__write_struct(options, options_size, &now, sizeof now);
    return CREW_OK;
}
