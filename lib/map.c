#include "batch.h"

/* The lowest item that ended in some way. Written under take.lock. */
typedef struct lowest {
    sync_size index; /* SIZE_MAX if none. It only falls, so a stale read costs a needless lock */
    crew_result result;
} lowest;

typedef struct map_batch {
    batch base;
    crew_item_fn fn;
    void *context;
    crew_map_options options;
    crew_result *results;
    lowest not_ok;
    lowest failed;
    sync_size unreported; /* whoever raises it from zero reports, until it is zero again */
    size_t reported;      /* the reporter's */
} map_batch;

static void note_if_lowest(crew_pool *pool, lowest *self, size_t index, crew_result result)
{
    if (index > sync_load(&self->index))
        return;
    pool_lock(pool);
    if (index < sync_load(&self->index)) {
        sync_store(&self->index, index);
        self->result = (crew_result){result.status, result.error, NULL};
    }
    pool_unlock(pool);
}

static void report_progress(map_batch *self)
{
    if (sync_add(&self->unreported, 1) != 0)
        return;
    for (size_t fresh = 1; fresh > 0; fresh = sync_sub(&self->unreported, fresh) - fresh) {
        self->reported += fresh;
        self->options.on_progress(self->reported, self->base.count, self->context);
    }
}

static void run_item(batch *base, size_t index, size_t end, int slot)
{
    (void)end;
    (void)slot;
    map_batch *self = (map_batch *)base;
    crew_pool *pool = base->queue->pool;
    crew_result result = as_outcome(self->fn(index, self->context));
    end_thread_if_forked(pool);
    if (result.status != CREW_OK) {
        if (!self->options.keep_going)
            crew__batch_stop(base);
        note_if_lowest(pool, &self->not_ok, index, result);
    }
    if (result.status == CREW_FAILED)
        note_if_lowest(pool, &self->failed, index, result);
    if (self->results)
        self->results[index] = result;
    if (self->options.on_progress)
        report_progress(self);
}

static crew_result outcome(const map_batch *self, crew_status status)
{
    if (status == CREW_OK)
        return self->not_ok.result;
    bool failed = status == CREW_CANCELLED && self->failed.result.status == CREW_FAILED;
    return failed ? self->failed.result : result_of(status);
}

crew_result crew_map_sized(crew_queue *queue, size_t count, crew_item_fn fn, void *context,
                           const crew_map_options *options, size_t options_size,
                           crew_result *results)
{
    if (results && count > SIZE_MAX / sizeof *results)
        return result_of(CREW_INVALID);
    map_batch self = {
        .base = {.queue = queue, .count = count, .grain = 1, .run = run_item},
        .fn = fn,
        .context = context,
        .results = results,
    };
    sync_init(&self.not_ok.index, SIZE_MAX);
    sync_init(&self.failed.index, SIZE_MAX);
    bool valid = crew__read_options(&self.options, sizeof self.options, options, options_size) &&
                 self.options.limit >= 0 && fn;
    crew_status status = valid ? batch_check(queue) : CREW_INVALID;
    if (status == CREW_INVALID)
        return result_of(status);
    self.base.width = self.options.limit;
    if (status == CREW_OK)
        status = crew__batch_run(&self.base);
    for (size_t i = self.base.started; results && i < count; i++)
        results[i] = result_of(CREW_CANCELLED);
    return outcome(&self, status);
}
