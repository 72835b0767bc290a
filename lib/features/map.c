/* crew_map: a batch of single items, each with a result. */
#include "features/batch.h"

/* The lowest item that ended in some way. Written under the engine's lock. */
typedef struct lowest {
    sync_size index; /* SIZE_MAX if none. It only falls, so a stale read costs a needless lock */
    crew_result result;
} lowest;

typedef struct map_batch {
    batch base;
    crew_item_fn fn;
    crew_map_options options;
    crew_result *results;
    lowest not_ok;
    lowest failed;
    sync_size unreported; /* whoever raises it from zero reports, until it is zero again */
    size_t reported;      /* the reporter's */
} map_batch;

static void note_if_lowest(engine *owner, lowest *so_far, size_t index, crew_result result)
{
    if (index > sync_load(&so_far->index))
        return;
    engine_lock(owner);
    if (index < sync_load(&so_far->index)) {
        sync_store(&so_far->index, index);
        so_far->result = (crew_result){result.status, result.error, NULL};
    }
    crew__engine_unlock(owner);
}

static void report_progress(map_batch *map)
{
    if (sync_add(&map->unreported, 1) != 0)
        return;
    for (size_t fresh = 1; fresh > 0; fresh = sync_sub(&map->unreported, fresh) - fresh) {
        map->reported += fresh;
        map->options.on_progress(map->reported, map->base.ranges.count, map->base.context);
    }
}

static void run_item(batch *base, range claimed, int slot)
{
    size_t index = claimed.begin;
    (void)slot;
    map_batch *map = (map_batch *)base;
    crew_result result = as_outcome(map->fn(index, map->base.context));
    exit_if_forked(base->engine->store.fork_count);
    if (result.status != CREW_OK) {
        if (!map->options.keep_going)
            crew__ranges_stop(&base->ranges);
        note_if_lowest(base->engine, &map->not_ok, index, result);
    }
    if (result.status == CREW_FAILED)
        note_if_lowest(base->engine, &map->failed, index, result);
    if (map->results)
        map->results[index] = result;
    if (map->options.on_progress)
        report_progress(map);
}

static crew_result outcome_of_map(const map_batch *map, crew_status status)
{
    if (status == CREW_OK)
        return map->not_ok.result;
    bool failed = status == CREW_CANCELLED && map->failed.result.status == CREW_FAILED;
    return failed ? map->failed.result : result_of(status);
}

crew_result crew_map_sized(crew_queue *queue, size_t count, crew_item_fn fn, void *context,
                           const crew_map_options *options, size_t options_size,
                           crew_result *results)
{
    if (results && count > SIZE_MAX / sizeof *results)
        return result_of(CREW_INVALID);
    map_batch map = {
        .base = {.queue = queue,
                 .run = run_item,
                 .context = context,
                 .ranges = {.count = count, .grain = 1}},
        .fn = fn,
        .results = results,
    };
    sync_init(&map.not_ok.index, SIZE_MAX);
    sync_init(&map.failed.index, SIZE_MAX);
    bool is_valid = crew__read_options(&map.options, sizeof map.options, options, options_size) &&
                    map.options.limit >= 0 && fn &&
                    !(map.options.flags & ~(size_t)(CREW_CANCEL_WITH_CALLER | CREW_KEEP_GOING));
    map.options.keep_going |= (map.options.flags & CREW_KEEP_GOING) != 0;
    map.base.stops_with_caller = map.options.flags & CREW_CANCEL_WITH_CALLER;
    map.base.width = map.options.limit;
    crew_status status = is_valid ? pool_queue_check(queue) : CREW_INVALID;
    if (status == CREW_OK)
        status = crew__batch_run(&map.base);
    if (status == CREW_INVALID)
        return result_of(status);
    for (size_t i = map.base.ranges.started; results && i < count; i++)
        results[i] = result_of(CREW_CANCELLED);
    return outcome_of_map(&map, status);
}
