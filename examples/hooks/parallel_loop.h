/* What the adapters share: a parallel loop that always finishes.
 *
 * A library expects its hook to do all the work. crew may refuse a loop or cut it short, when the
 * queue is closed or cancelled. The calling thread then does what is left. */
#ifndef EXAMPLES_PARALLEL_LOOP_H
#define EXAMPLES_PARALLEL_LOOP_H

#include <crew/crew.h>
#include <stdatomic.h>

typedef struct parallel_loop {
    void (*step)(size_t index, int slot, void *context);
    void *context;
    atomic_size_t next; /* steps take their index from here, so those not run are the last ones */
} parallel_loop;

/* How many threads a library should plan for. */
static inline int threads_of(crew_queue *queue)
{
    return crew_pool_workers(crew_queue_pool(queue));
}

static inline void run_steps(size_t begin, size_t end, int slot, void *context)
{
    parallel_loop *loop = context;
    for (size_t left = end - begin; left > 0; left--)
        loop->step(atomic_fetch_add(&loop->next, 1), slot, loop->context);
}

/* Calls `step` once for each index below `count`, and hands the indexes out in order. Every slot is
 * below threads_of(queue). */
static inline void run_loop(crew_queue *queue, size_t count,
                            void (*step)(size_t index, int slot, void *context), void *context)
{
    parallel_loop loop = {.step = step, .context = context};
    if (crew_for(queue, count, 1, run_steps, &loop) != CREW_OK)
        run_steps(atomic_load(&loop.next), count, 0, &loop);
}

#endif
