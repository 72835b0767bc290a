/* crew_for: a batch of ranges. */
#include "features/batch.h"

typedef struct range_batch {
    batch base;
    crew_range_fn fn;
} range_batch;

static void run_range(batch *base, range claimed, int slot)
{
    ((range_batch *)base)->fn(claimed.begin, claimed.end, slot, base->context);
}

/* One for each thread that will take part. More threads than MOST_STRETCHES share them. */
static unsigned count_stretches(const crew_queue *queue, size_t count, int width)
{
    int64_t threads = earlier_of(queue->engine->thread_count, queue_limit(queue));
    threads = earlier_of(threads, width > 0 ? earlier_of(width, MOST_STRETCHES) : MOST_STRETCHES);
    return (unsigned)(count < (size_t)threads ? count : (size_t)threads);
}

static crew_status run_for(crew_queue *queue, size_t count, crew_range_fn fn, void *context,
                           const crew_for_options *options)
{
    crew_status status = fn ? pool_queue_check(queue) : CREW_INVALID;
    if (status != CREW_OK)
        return status;
    range_batch work = {
        .base = {.queue = queue,
                 .width = options->limit,
                 .any_caller_works = true,
                 .stops_with_caller = options->flags & CREW_CANCEL_WITH_CALLER,
                 .run = run_range,
                 .context = context,
                 .ranges = {.count = count, .grain = options->grain}},
        .fn = fn,
    };
    /* Only as many as are needed, because loops may nest deeply. One more is for the alignment. */
    unsigned stretches = options->grain > 0 ? 0 : count_stretches(queue, count, options->limit);
    char *space = __builtin_alloca((stretches + 1) * sizeof(stretch));
    if (stretches > 0)
        work.base.ranges.stretches = (stretch *)(void *)(space + -(uintptr_t)space % CACHE_LINE);
    work.base.ranges.stretch_count = stretches;
    status = crew__batch_run(&work.base);
    return status == CREW_OK && stop_was_seen(&work.base.stop) ? CREW_CANCELLED : status;
}

crew_status crew_for(crew_queue *queue, size_t count, size_t grain, crew_range_fn fn, void *context)
{
    return run_for(queue, count, fn, context, &(crew_for_options){.grain = grain});
}

crew_status crew_for_with_sized(crew_queue *queue, size_t count, crew_range_fn fn, void *context,
                                const crew_for_options *options, size_t options_size)
{
    crew_for_options known;
    if (!crew__read_options(&known, sizeof known, options, options_size) || known.limit < 0 ||
        (known.flags & ~(size_t)CREW_CANCEL_WITH_CALLER))
        return CREW_INVALID;
    return run_for(queue, count, fn, context, &known);
}
