#include "batch.h"

/* Enough ranges to even out uneven items, and few enough that claiming them costs nothing. */
enum { RANGES_PER_CARRIER = 32 };

typedef struct range_batch {
    batch base;
    crew_range_fn fn;
    void *context;
} range_batch;

static void run_range(batch *base, size_t begin, size_t end, int slot)
{
    const range_batch *self = (range_batch *)base;
    self->fn(begin, end, slot, self->context);
}

static size_t default_grain(const crew_queue *queue, size_t count)
{
    int workers = queue->pool->worker_count;
    size_t carriers = (size_t)(queue->limit < workers ? queue->limit : workers);
    return count / (carriers * RANGES_PER_CARRIER) + 1;
}

crew_status crew_for(crew_queue *queue, size_t count, size_t grain, crew_range_fn fn, void *context)
{
    crew_status status = fn ? batch_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    range_batch self = {
        .base = {.queue = queue,
                 .count = count,
                 .grain = grain > 0 ? grain : default_grain(queue, count),
                 .any_caller_works = true,
                 .run = run_range},
        .fn = fn,
        .context = context,
    };
    return crew__batch_run(&self.base);
}
