/* A library under test. One file implements this for each, and scenes.c tests it. */
#ifndef TEST_HOOKS_LIBRARY_H
#define TEST_HOOKS_LIBRARY_H

#include "hooks.h"

#include <stdlib.h>

#ifdef __cplusplus
#include "support.hpp"
extern "C" {
#else
#include "support.h"
#endif

typedef struct output {
    void *bytes; /* from malloc */
    size_t size;
} output;

/* Each chooses the threads that later computations use. */
void use_own_threads(int count);
void use_crew(crew_queue *queue);

/* Does work that the library splits among threads. Any number of threads may call it at once.
 * Each variant has its own input, so that callers who share scratch space spoil their output. */
output compute(unsigned variant);

/* `count` numbers from -1 to 1 that depend only on the seed, in a block from malloc. */
double *random_numbers(size_t count, unsigned seed);

/* For any thread. A passing ck_assert takes a lock, which would make callers take turns. */
#define require(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

#ifdef __cplusplus
}
#endif

#endif
