/* The engine under crew_map and crew_for.
 *
 * A batch lives on its caller's stack. A few carriers, which count as jobs of the queue, claim
 * ranges from one shared index. One ticket in the pending list stands for all the carriers that are
 * waiting to start, so a batch allocates nothing. */
#ifndef CREW_BATCH_INTERNAL_H
#define CREW_BATCH_INTERNAL_H

#include "job.h"

typedef struct batch {
    /* Set by the caller, then constant. */
    crew_queue *queue;
    size_t count;
    size_t grain;
    int width; /* the most carriers */
    bool any_caller_works;
    void (*run)(struct batch *self, size_t begin, size_t end, int slot);
    uint32_t cancel_count; /* the queue's, when it began */

    _Alignas(CACHE_LINE) sync_size unclaimed; /* the first index that no carrier has */

    _Alignas(CACHE_LINE) sync_word ended; /* set under take.lock; publishes the next two */
    size_t started;                       /* no index from here on ran */
    crew_status status;

    /* Under take.lock. */
    int waiting; /* carriers; the ticket is listed while there are any */
    int running;
    int stalls;          /* see deadlock.c */
    waiter *sleeper;     /* the caller, owed a wake at the end, or NULL */
    bool sleeper_listed; /* among the queue's permit waiters */
    carrier ticket;
} batch;

/* CREW_OK if a batch may run on that queue. */
static inline crew_status batch_check(const crew_queue *queue)
{
    crew_status status = queue_check(queue);
    return status == CREW_OK && pool_is_loop(queue->pool) ? CREW_INVALID : status;
}

/* Runs it to its end. The rest of the struct starts zeroed. */
crew_status crew__batch_run(batch *self);

/* Starts no more ranges. */
void crew__batch_stop(batch *self);

#endif
