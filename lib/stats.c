#include "schedule.h"

#include <string.h>

static crew_stats snapshot(crew_queue *queue)
{
    const size_t *in_phase = queue->take.in_phase;
    queue_gather(queue);
    crew_stats stats = {
        .deferred = in_phase[JOB_DEFERRED] + queue->take.lending,
        .pending = in_phase[JOB_PENDING] + in_phase[JOB_DROPPED],
        .running = in_phase[JOB_RUNNING] - queue->take.lending,
        .succeeded = queue->take.ended[CREW_OK],
        .failed = queue->take.ended[CREW_FAILED],
        .cancelled = queue->take.ended[CREW_CANCELLED],
        .expired = queue->take.ended[CREW_EXPIRED],
        .peak_running = queue->take.peak_running,
        .total_wait_ns = queue->take.total_wait_ns,
        .total_run_ns = queue->take.total_run_ns,
    };
    stats.accepted = stats.deferred + stats.pending + stats.running + stats.succeeded +
                     stats.failed + stats.cancelled + stats.expired;
    job *oldest = queue_first_job(queue);
    if (queue->timing && oldest)
        stats.oldest_wait_ns = crew__clock() - extension_of(oldest)->pending_since;
    sync_lock(&queue->pool->put.lock);
    stats.refused = queue->put.refused;
    sync_unlock(&queue->pool->put.lock);
    return stats;
}

crew_status crew_queue_stats_sized(const crew_queue *queue, crew_stats *stats, size_t stats_size)
{
    crew_status status = stats && stats_size <= LARGEST_STRUCT ? queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    crew_pool *pool = queue->pool;
    pool_lock(pool);
    pool_check_timers(pool);
    crew_stats now = snapshot(UNCONST(crew_queue, queue));
    pool_unlock(pool);
    memset(stats, 0, stats_size);
    memcpy(stats, &now, stats_size < sizeof now ? stats_size : sizeof now);
    return CREW_OK;
}

size_t crew_queue_running(const crew_queue *queue)
{
    crew_stats stats;
    return crew_queue_stats(queue, &stats) == CREW_OK ? (size_t)stats.running : 0;
}

size_t crew_queue_pending(const crew_queue *queue)
{
    crew_stats stats;
    return crew_queue_stats(queue, &stats) == CREW_OK ? (size_t)stats.pending : 0;
}
