/* A counting semaphore that lives under its owner's lock. Unlike sem_t it has weights, serves its
 * waiters in order, and lets the owner send them all away. */
#ifndef CREW_COUNTING_SEMAPHORE_H
#define CREW_COUNTING_SEMAPHORE_H

#include "list.h"

typedef struct semaphore {
    size_t free;
    list waiters; /* the owner's own nodes, first come first */
} semaphore;

static inline bool semaphore_try_acquire(semaphore *self, size_t count)
{
    if (self->free < count)
        return false;
    self->free -= count;
    return true;
}

static inline void semaphore_release(semaphore *self, size_t count) { self->free += count; }

/* Acquires one for the first waiter and returns that waiter, or NULL. */
static inline list_node *semaphore_grant(semaphore *self)
{
    if (list_is_empty(&self->waiters) || !semaphore_try_acquire(self, 1))
        return NULL;
    return list_pop(&self->waiters);
}

#endif
