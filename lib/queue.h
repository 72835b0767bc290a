/* What the engine does to whole queues. */
#ifndef CREW_QUEUE_INTERNAL_H
#define CREW_QUEUE_INTERNAL_H

#include "engine.h"

static inline crew_queue *queue_of(list_node *in_pool)
{
    return CONTAINER_OF(in_pool, crew_queue, in_pool);
}

/* These require take.lock. */
void crew__queue_update_hold(crew_queue *queue); /* after a change to paused or finishing */
void crew__close_all_queues(crew_pool *pool);
size_t crew__drop_deferred(crew_queue *queue); /* returns how many */

/* Requires no lock. */
void crew__queues_free(list queues);

#endif
