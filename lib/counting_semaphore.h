/* A counting semaphore that lives under its owner's lock. Unlike sem_t it has weights, serves its
 * waiters in order, and lets the owner send them all away. */
#ifndef CREW_COUNTING_SEMAPHORE_H
#define CREW_COUNTING_SEMAPHORE_H

#include "list.h"

typedef struct semaphore {
    size_t free;
    list waiters; /* the owner's own nodes, first come first */
} semaphore;

/* Requires that many to be free. */
static inline void semaphore_acquire(semaphore *self, size_t count) { self->free -= count; }

static inline void semaphore_release(semaphore *self, size_t count) { self->free += count; }

/* Acquires one for the first waiter and returns that waiter, or NULL. */
static inline list_node *semaphore_grant(semaphore *self)
{
    if (list_is_empty(&self->waiters) || self->free == 0)
        return NULL;
    semaphore_acquire(self, 1);
    return list_pop(&self->waiters);
}

#endif
