/* What items, ranges and a stream's jobs wrote is visible to the caller. */
#include "handover.h"

enum { ITEMS = 12 };

typedef struct batch {
    handover items[ITEMS];
    long sums[3]; /* by slot */
    size_t done;
} batch;

static void fill(batch *work, const handover *model)
{
    *work = (batch){0};
    for (int i = 0; i < ITEMS; i++)
        work->items[i] = *model;
}

static void read_all(const batch *work)
{
    for (int i = 0; i < ITEMS; i++)
        require_answers(&work->items[i], 1);
}

static crew_result answer_item(size_t index, void *work)
{
    return answer_job(&((batch *)work)->items[index]);
}

static void note_progress(size_t done, size_t count, void *context)
{
    batch *work = context;
    require(work->done < done && done <= count);
    work->done = done;
}

static crew_result map_and_read(void *arg)
{
    handover *self = arg;
    batch work;
    fill(&work, self);
    crew_result results[ITEMS];
    crew_map_options options = {.on_progress = note_progress};
    require_ok(crew_map(self->queue, ITEMS, answer_item, &work, &options, results).status);
    read_all(&work);
    require(work.done == ITEMS);
    for (int i = 0; i < ITEMS; i++)
        require_ok(results[i].status);
    require_ok(crew_map(self->queue, ITEMS, answer_item, &work, NULL, NULL).status);
    require_answers(&work.items[0], 2);
    return crew_ok(NULL);
}

static void answer_range(size_t begin, size_t end, int slot, void *context)
{
    batch *work = context;
    for (size_t i = begin; i < end; i++) {
        answer_item(i, work);
        work->sums[slot]++;
    }
}

static crew_result for_and_read(void *arg)
{
    handover *self = arg;
    batch work;
    for (size_t grain = 0; grain <= 1; grain++) {
        fill(&work, self);
        require_ok(crew_for(self->queue, ITEMS, grain, answer_range, &work));
        read_all(&work);
        require(work.sums[0] + work.sums[1] + work.sums[2] == ITEMS);
    }
    return crew_ok(NULL);
}

static void run_in_job(handover *self, crew_job_fn fn)
{
    crew_future *future = NULL;
    require_ok(crew_submit(self->queue, fn, self, &future));
    join_and_read(self, future, 0);
}

SCENE(map) { map_and_read(self); }
SCENE(map_in_a_job) { run_in_job(self, map_and_read); }
SCENE(parallel_for) { for_and_read(self); }
SCENE(parallel_for_in_a_job) { run_in_job(self, for_and_read); }

SCENE(stream)
{
    batch work;
    fill(&work, self);
    crew_stream *stream = NULL;
    require_ok(crew_stream_create(self->queue, ITEMS, &stream));
    for (int i = 0; i < ITEMS; i++)
        require_ok(crew_stream_push(stream, answer_job, &work.items[i], NULL));
    for (int i = 0; i < ITEMS; i++) {
        before_waiting(&work.items[i]);
        require_ok(crew_stream_next_until(stream, i % 2 ? far_off() : crew_never()).status);
        require_answers(&work.items[i], 1);
    }
    require_ok(crew_stream_destroy(stream));
}

SCENE(stream_destroy)
{
    crew_stream *stream = NULL;
    require_ok(crew_stream_create(self->queue, 1, &stream));
    require_ok(crew_stream_push(stream, answer_job, self, NULL));
    await_unordered(&self->answers, 1);
    before_waiting(self);
    require_ok(crew_stream_destroy(stream));
    require_answers(self, 1);
}
