/* A checked build validates an engine's whole structure before each unlock. */
#include "core/run.h"

#ifdef CREW_CHECKED
/* It walks only short lists, so that the cost of an unlock stays bounded. */
enum { LONGEST_WALK = 16, MOST_QUEUES_WALKED = 8 };

/* Every step that a job may take. */
bool crew__step_is_legal(job_state from, job_state to)
{
    switch (from) {
    case JOB_NEW: return to == JOB_DEFERRED || to == JOB_PENDING;
    case JOB_DEFERRED: return to == JOB_PENDING || to == JOB_DROPPED;
    /* A ticket's jobs that are no longer needed end without a run. */
    case JOB_PENDING:
        return to == JOB_RUNNING || to == JOB_DROPPED || to == JOB_SUCCEEDED || to == JOB_CANCELLED;
    /* A repeat or a retry is deferred again, and a ticket's job that steps aside is pending again.
     */
    case JOB_RUNNING: return to == JOB_DEFERRED || to == JOB_PENDING || to >= JOB_SUCCEEDED;
    case JOB_DROPPED: return to == JOB_CANCELLED || to == JOB_EXPIRED;
    default: return false;
    }
}

static uint64_t jobs_in(job *listed)
{
    const post_block *block = (post_block *)listed;
    switch (kind_of(listed)) {
    case KIND_POST_BLOCK: return (uint64_t)((block->count - block->taken) / block->stride);
    case KIND_TICKET: return (uint64_t)((ticket *)listed)->jobs;
    default: return 1;
    }
}

static uint64_t count_listed(const crew_queue *queue, const list *jobs, job_state state)
{
    uint64_t count = 0;
    for (list_node *node = jobs->first; node; node = node->next) {
        job *next = job_of(node);
        CHECK(next->queue == queue && (kind_of(next) == KIND_TICKET || state_of(next) == state),
              "a job is on the list of its queue and state");
        count += jobs_in(next);
    }
    return count;
}

static void validate_lists(const crew_queue *queue)
{
    uint64_t pending = queue->counts[JOB_PENDING];
    uint64_t deferred = queue->counts[JOB_DEFERRED];
    ticket *urgent = queue->engine->urgent;
    uint64_t unlisted = urgent && ticket_job(urgent)->queue == queue ? (uint64_t)urgent->jobs : 0;
    CHECK(pending > LONGEST_WALK || pending == count_listed(queue, &queue->pending, JOB_PENDING) +
                                                   count_listed(queue, &queue->ahead, JOB_PENDING) +
                                                   unlisted,
          "the pending lists match their count");
    CHECK(deferred > LONGEST_WALK ||
              deferred == count_listed(queue, &queue->deferred, JOB_DEFERRED),
          "the deferred list matches its count");
    CHECK(!queue->refills_when_empty || !list_is_empty(&queue->pending),
          "an inbox that will refill has pending jobs ahead of it");
}

static void validate_permits(const crew_queue *queue)
{
    int walked = 0;
    int held = queue->reserved_permits;
    for (list_node *node = queue->runs.first; node; node = node->next) {
        if (++walked > LONGEST_WALK)
            return;
        held += CONTAINER_OF(node, run, in_queue)->frame.permits;
    }
    CHECK((size_t)held == queue->permits.used, "the permits that are out match the running weight");
}

static void validate_queue(const crew_queue *queue)
{
    const uint64_t *counts = queue->counts;
    validate_lists(queue);
    validate_permits(queue);
    CHECK(queue->is_ready == (queue_next_job(queue) != NULL),
          "a queue is ready exactly when a job may start");
    CHECK(queue->idle.active >= counts[JOB_PENDING] + counts[JOB_DROPPED] + counts[JOB_RUNNING],
          "each active job holds its queue");
    CHECK(queue->lenders <= counts[JOB_RUNNING], "only a running job lends permits");
    CHECK(!queue->room.waiters.first || semaphore_free(&queue->room) == 0,
          "nobody waits while there is room");
    CHECK(!queue->keys || queue->idle.active > 0, "only an active job has a key's turn");
}

void crew__engine_validate(const engine *owner)
{
    CHECK(!owner->needs_cleanup && list_is_empty(&owner->to_review) &&
              list_is_empty(&owner->cleanup.dropped) && list_is_empty(&owner->cleanup.callbacks),
          "no cleanup is left for another thread");
    CHECK(owner->told_timer <= timers_next(&owner->timers), "submitters know of the next timer");
    size_t active = 0;
    size_t deferred = 0;
    int walked = 0;
    for (list_node *node = owner->queues.first; node; node = node->next) {
        if (++walked > MOST_QUEUES_WALKED)
            return;
        const crew_queue *queue = queue_in_engine(node);
        validate_queue(queue);
        active += queue->idle.active;
        deferred += queue->counts[JOB_DEFERRED];
    }
    CHECK(owner->idle.active >= active && owner->idle.deferred == deferred,
          "the engine's counts cover those of its queues");
}
#endif
