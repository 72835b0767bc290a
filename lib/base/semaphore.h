/* A counting semaphore that lives under its owner's lock. Unlike sem_t it has weights, keeps its
 * waiters in order, and can be resized while in use. */
#ifndef CREW_BASE_SEMAPHORE_H
#define CREW_BASE_SEMAPHORE_H

#include "base/waiter.h"

typedef struct semaphore {
    size_t size;
    size_t used; /* above `size` after that was lowered */
    watchers waiters;
} semaphore;

static inline size_t semaphore_free(const semaphore *counter)
{
    return counter->used < counter->size ? counter->size - counter->used : 0;
}

static inline void semaphore_acquire(semaphore *counter, size_t count) { counter->used += count; }

static inline void semaphore_release(semaphore *counter, size_t count)
{
    CHECK(count <= counter->used, "a semaphore gets back only what it gave");
    counter->used -= count;
}

#endif
