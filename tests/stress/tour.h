/* A tour makes calls on a fresh pool and loop, while the k-th request for one resource is refused.
 * A sweep takes the same tour for every k. */
#ifndef STRESS_TOUR_H
#define STRESS_TOUR_H

#include "faults.h"
#include "support.h"

enum { MOST_FUTURES = 4096, SPARE_POOLS = 4, GROUPS = 3 };

typedef struct sweep sweep;

typedef struct tour {
    sweep *sweep;
    long k;
    bool gave_up;

    /* Made before the first stage. */
    crew_pool *pool;
    crew_queue *paused;
    crew_queue *narrow; /* paused and full */
    crew_loop *loop;
    crew_stream *stream; /* on `paused` */
    crew_promise *promise;
    crew_future *promised;

    /* A stage may fill these. The tour ends whatever it finds in them. */
    crew_pool *spare_pools[SPARE_POOLS];
    crew_stream *spare_stream;
    crew_group *groups[GROUPS];
    crew_future *futures[MOST_FUTURES];
    int future_count;

    int jobs; /* accepted, and so to be run */
    atomic_int runs;
    int owned_args; /* of accepted jobs with a free_arg, which may be cancelled */
    atomic_int freed_args;
    atomic_int live_workers;
} tour;

typedef void (*stage)(tour *self);

/* Makes the call, again if it is refused once. If the shortage lasts, it returns from the stage,
 * and the tour goes straight to its end. */
#define STEP_GIVES(usual, call)                                                                    \
    while (was_refused(self, call, usual, #call))                                                  \
        if (self->gave_up)                                                                         \
    return
#define STEP(call) STEP_GIVES(CREW_OK, call)

bool was_refused(tour *self, crew_status actual, crew_status usual, const char *call);

/* The place starts as junk, which a refusal must turn into NULL. */
crew_future **new_future(tour *self);

/* It counts the pool's workers, and gives it the allocator that the sweep needs. */
crew_pool_options pool_options(tour *self, int workers);

void settle_promise(tour *self);

/* Both lists end with NULL. Each function in `must_reach` has to meet a refusal for some k. */
void refuse_each_request(resource kind, bool lasting, const stage *stages,
                         const char *const *must_reach);

/* Callbacks for the stages. */
crew_result pass_on(crew_result source, void *arg);
void count_range(size_t begin, size_t end, int slot, void *an_atomic_int);

static inline crew_deadline shortly(void) { return crew_in_ns(500000); }

#endif
