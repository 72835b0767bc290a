/* A pool with random options, whose memory and workers are counted. */
#include "trial.h"

#include <stdlib.h>

typedef union header {
    size_t size;
    max_align_t alignment;
} header;

static void *counted_alloc(size_t size, void *context)
{
    header *block = malloc(sizeof *block + size);
    require(block);
    block->size = size;
    add(&((venue *)context)->live_bytes, (long)size);
    return block + 1;
}

static void counted_dealloc(void *memory, void *context)
{
    header *block = (header *)memory - 1;
    add(&((venue *)context)->live_bytes, -(long)block->size);
    free(block);
}

static int note_start(int index, void *context)
{
    venue *self = context;
    require(index >= 0 && index < self->options.workers);
    bump(&self->live_workers);
    is_trials_thread = !self->is_side;
    return 0;
}

static void note_stop(int index, void *context)
{
    (void)index;
    add(&((venue *)context)->live_workers, -1);
}

void venue_open(venue *self, dice *random, int workers, bool counts_memory)
{
    crew_pool_options *options = &self->options;
    *options = (crew_pool_options){.workers = workers,
                                   .name = main_queue_name,
                                   .on_worker_start = note_start,
                                   .on_worker_stop = note_stop,
                                   .context = self};
    options->limit = below(random, workers + 2);
    options->capacity = one_in(random, 3) ? 1 + (size_t)below(random, 16) : 0;
    options->timing = one_in(random, 4);
    options->never_spin = one_in(random, 2);
    options->callers_help = one_in(random, 3);
    options->on_unread_failure = one_in(random, 3) ? NULL : note_unread_failure;
    options->on_job_end = one_in(random, 2) ? NULL : note_job_end;

    crew_pool_options given = *options;
    const crew_allocator allocator = {counted_alloc, counted_dealloc, self};
    given.allocator = counts_memory ? &allocator : NULL;
    require_ok(crew_pool_create(&given, &self->pool));
    require(crew_pool_workers(self->pool) == workers && peek(&self->live_workers) == workers);
}

void venue_close(venue *self)
{
    self->ending_from_ns = crew_now().ns;
    require_ok(crew_pool_destroy(self->pool));
    require(peek(&self->live_workers) == 0);
}

void venue_check_empty(const venue *self) { require(peek(&self->live_bytes) == 0); }
