/* Combined futures: cancelling one, and looking through one at the inputs that it waits for. */
#ifndef CREW_FUTURE_COMBINE_H
#define CREW_FUTURE_COMBINE_H

#include "future/future.h"

static inline bool is_combination(const crew_future *future)
{
    return !future->store && ((const standalone *)future)->is_combination;
}

/* Cancels a standalone future of any kind. False if it was decided already. */
bool crew__standalone_cancel(standalone *future);

/* A walk over the unsettled inputs of combined futures. It visits each future that it is given
 * once, and needs no stack however deeply they nest. It starts zeroed. */
typedef struct input_walk {
    list to_visit;
    list visited;
    struct combination *current; /* whose lock it holds, or NULL */
    size_t position;             /* the inputs of `current` from here on have been looked at */
    bool has_unsettled;          /* among those */
    bool may_settle; /* a combined future has its result already, or another walk hides it */
} input_walk;

void crew__walk_add(input_walk *walk, crew_future *future);

/* NULL at the end, and once `may_settle` is set. The input is valid until the next call. */
crew_future *crew__walk_next(input_walk *walk);

void crew__walk_end(input_walk *walk);

#endif
