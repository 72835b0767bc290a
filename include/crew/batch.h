/* Batches: a bounded map and a parallel for. */
#ifndef CREW_BATCH_H
#define CREW_BATCH_H

#include <crew/result.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These rules hold for every batch.
 *
 * The call waits until the batch has ended. No callback is running once it returns.
 * A batch stays within the queue's limit, takes none of its room, and keeps it from being idle.
 * Its memory does not grow with count. The statistics count the few jobs that carry it.
 * Between items, a batch takes turns with other jobs and gives way to higher priorities.
 *
 * Batches nest. A caller that is a job of this queue runs items too. So does any other job of this
 * pool, while a permit is free. Such a caller keeps its own worker until the batch ends.
 *
 * Closing the queue does not stop a batch that has started. crew_queue_cancel_all does.
 *
 * If the calling job is asked to stop, that shows inside the batch: crew_cancel_requested() is
 * true, crew_sleep_until wakes, and crew_interruptible interrupts. But crew itself skips items for
 * it only with CREW_CANCEL_WITH_CALLER. */

typedef crew_result (*crew_item_fn)(size_t index, void *context);

typedef struct crew_map_options {
    /* The most items that run at once. Default: the queue's limit. */
    int limit;

    /* Run every item. By default, no more items start after one that is not CREW_OK. */
    bool keep_going;

    /* Runs as items end, one call at a time, with `done` rising. Items that end during one call are
     * reported together in the next. */
    void (*on_progress)(size_t done, size_t count, void *context);

    /* CREW_CANCEL_WITH_CALLER, and CREW_KEEP_GOING, which means the same as keep_going. */
    size_t flags;
} crew_map_options;

CREW_API crew_result crew_map_sized(crew_queue *queue, size_t count, crew_item_fn fn, void *context,
                                    const crew_map_options *options, size_t options_size,
                                    crew_result *results);

/* Calls fn once for each index below count, in parallel. Items start in index order, and a slow
 * item delays no other.
 *
 * `results` is an array of count entries, or NULL if the items store their own output. An item that
 * never started gets CREW_CANCELLED there. The values are yours.
 *   CREW_OK         Every item was CREW_OK.
 *   CREW_FAILED, CREW_CANCELLED or CREW_EXPIRED
 *                   The status and error of the lowest item that was not CREW_OK.
 *   CREW_CANCELLED  The batch was cancelled. If an item had failed, you get that failure instead.
 *   CREW_CLOSED     The queue was closed before the call. Nothing ran.
 *   CREW_DEADLOCK   No worker or permit could ever run the remaining items.
 *   CREW_INVALID    The queue has a rate, or is a loop's. `results` is untouched. */
static inline crew_result crew_map(crew_queue *queue, size_t count, crew_item_fn fn, void *context,
                                   const crew_map_options *options, crew_result *results)
{
    return crew_map_sized(queue, count, fn, context, options, sizeof *options, results);
}

/* Handles the indexes from begin to end - 1. No two ranges of one call run at the same time with
 * the same slot. So use the slot to pick a partial sum or scratch space, without a lock. Every slot
 * is below crew_pool_workers(pool). It is not a worker's index, and other calls use it too. */
typedef void (*crew_range_fn)(size_t begin, size_t end, int slot, void *context);

/* Cuts the indexes below count into ranges, and calls fn once for each range, in parallel.
 *
 * With a grain of 0, crew chooses the ranges. Each thread keeps to one stretch of the indexes, and
 * helps with the others when its own is done. So ranges start in no set order, and none may wait
 * for another.
 *
 * With a grain, range k begins at k * grain, and only the last may be shorter than grain. Ranges
 * are handed out in index order, so one may wait for an earlier one.
 *
 * The calling thread also runs ranges, if the queue has a free permit and no pending job.
 *   CREW_OK         Every range ran.
 *   CREW_CANCELLED  The batch was cancelled, and some ranges may not have run. Or a range saw that
 *                   the calling job was asked to stop, and so may have left early.
 *   CREW_CLOSED     The queue was closed before the call. Nothing ran.
 *   CREW_DEADLOCK   No worker or permit could ever run the remaining ranges.
 *   CREW_INVALID    The queue has a rate, or is a loop's. Nothing ran. */
CREW_API crew_status crew_for(crew_queue *queue, size_t count, size_t grain, crew_range_fn fn,
                              void *context);

typedef struct crew_for_options {
    /* The most ranges that run at once. Every slot is then below this number. With 0, the ranges
     * and slots are bounded as in crew_for. */
    int limit;

    size_t flags; /* CREW_CANCEL_WITH_CALLER */
    size_t grain; /* as in crew_for */
} crew_for_options;

CREW_API crew_status crew_for_with_sized(crew_queue *queue, size_t count, crew_range_fn fn,
                                         void *context, const crew_for_options *options,
                                         size_t options_size);

/* crew_for with options. It returns what crew_for returns. */
static inline crew_status crew_for_with(crew_queue *queue, size_t count, crew_range_fn fn,
                                        void *context, const crew_for_options *options)
{
    return crew_for_with_sized(queue, count, fn, context, options, sizeof *options);
}

#ifdef __cplusplus
}
#endif

#endif
