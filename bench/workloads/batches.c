/* Parallel loops, teams, ordered streams and maps. */
#include "runs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SHORT_ITEMS = 4096, SHORT_GRAIN = 512 };
enum { UNEVEN_ITEMS = 4000, LIGHT_ITEMS = UNEVEN_ITEMS / 10 * 9, UNEVEN_WORK_NS = 10 * MS };
enum { WINDOW_PER_WORKER = 32, MAP_ITEMS = 100 };

static _Alignas(APART) float inputs[SHORT_ITEMS], outputs[SHORT_ITEMS];

static void scale_floats(size_t begin, size_t end)
{
    for (size_t i = begin; i < end; i++)
        outputs[i] = 2 * inputs[i] + 1;
    ledger_add(end - begin);
}

static timing short_loop_round(const trial *self, size_t count)
{
    timing start = timing_start();
    for (size_t i = 0; i < count; i++)
        self->pool->parallel_for(SHORT_ITEMS, SHORT_GRAIN, scale_floats);
    timing spent = timing_since(start);
    ledger_check(count * SHORT_ITEMS);
    return spent;
}

void run_short_loop(const trial *self, sample *out)
{
    for (size_t i = 0; i < SHORT_ITEMS; i++)
        inputs[i] = (float)i;
    time_warm_rounds(self, out, short_loop_round);
    for (size_t i = 0; i < SHORT_ITEMS; i++)
        if (outputs[i] != 2 * inputs[i] + 1)
            quit(EXIT_LOST, "the loop missed item %zu", i);
}

static struct {
    _Alignas(APART) float *floats;
    _Alignas(APART) size_t loops_run;
} even;

static void add_one(size_t begin, size_t end)
{
    float *items = even.floats;
    for (size_t i = begin; i < end; i++)
        items[i] += 1;
}

static timing even_loop_round(const trial *self, size_t count)
{
    even.loops_run += count;
    timing start = timing_start();
    for (size_t i = 0; i < count; i++)
        self->pool->even_loop((size_t)self->size / sizeof(float), add_one);
    return timing_since(start);
}

/* Each value counts the loops that reached it. A float can count up to 2^24. */
void run_even_loop(const trial *self, sample *out)
{
    size_t bytes = (size_t)self->size;
    even.floats = aligned_alloc(APART, bytes);
    require(even.floats, "aligned_alloc");
    memset(even.floats, 0, bytes);
    time_warm_rounds(self, out, even_loop_round);
    float expected = fminf((float)even.loops_run, 0x1p24F);
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        if (even.floats[i] != expected)
            quit(EXIT_LOST, "item %zu ran %.0f times in %zu loops", i, even.floats[i],
                 even.loops_run);
    free(even.floats);
}

static int64_t light_item_ns, heavy_item_ns;

static void run_uneven_items(size_t begin, size_t end)
{
    for (size_t i = begin; i < end; i++)
        burn(i < LIGHT_ITEMS ? light_item_ns : heavy_item_ns);
    ledger_add(end - begin);
}

static timing uneven_loop_round(const trial *self, size_t count)
{
    timing start = timing_start();
    for (size_t i = 0; i < count; i++)
        self->pool->parallel_for(UNEVEN_ITEMS, 0, run_uneven_items);
    timing spent = timing_since(start);
    ledger_check(count * UNEVEN_ITEMS);
    return spent;
}

void run_uneven_loop(const trial *self, sample *out)
{
    int64_t work = (int64_t)(UNEVEN_WORK_NS * fmin(1, self->scale));
    light_item_ns = work / 10 / LIGHT_ITEMS;
    heavy_item_ns = work / 10 * 9 / (UNEVEN_ITEMS - LIGHT_ITEMS);
    time_warm_rounds(self, out, uneven_loop_round);
    record_share_of_ideal(self, out, (double)work);
}

static timing team_round(const trial *self, size_t count)
{
    timing start = timing_start();
    for (size_t i = 0; i < count; i++)
        self->pool->team(&empty_job);
    timing spent = timing_since(start);
    ledger_check(count * (size_t)self->workers);
    return spent;
}

void run_team(const trial *self, sample *out) { time_warm_rounds(self, out, team_round); }

static struct {
    _Alignas(APART) int64_t job_ns;
    _Alignas(APART) size_t consumed;
} stream;

static size_t transform(size_t index)
{
    burn(stream.job_ns);
    ledger_add(1);
    return index;
}

static void consume(size_t index)
{
    if (index != stream.consumed)
        quit(EXIT_LOST, "item %zu came out in place %zu", index, stream.consumed);
    stream.consumed++;
}

static timing stream_round(const trial *self, size_t count)
{
    stream.consumed = 0;
    timing start = timing_start();
    self->pool->stream(count, WINDOW_PER_WORKER * (size_t)self->workers, transform, consume);
    timing spent = timing_since(start);
    ledger_check(count);
    if (stream.consumed != count)
        quit(EXIT_LOST, "%zu of %zu items came out", stream.consumed, count);
    return spent;
}

void run_stream(const trial *self, sample *out)
{
    stream.job_ns = self->size;
    time_warm_rounds(self, out, stream_round);
    record_share_of_ideal(self, out, (double)self->size);
}

static int64_t sleeps[MAP_ITEMS];

static void sleep_item(size_t index)
{
    sleep_for(sleeps[index]);
    ledger_add(1);
}

/* Each item, in order, goes to the worker that is free first. */
static int64_t ideal_schedule(void)
{
    int64_t free_at[MAP_LIMIT] = {0};
    int64_t end = 0;
    for (size_t i = 0; i < MAP_ITEMS; i++) {
        int64_t *first = free_at;
        for (size_t worker = 1; worker < MAP_LIMIT; worker++)
            first = free_at[worker] < *first ? &free_at[worker] : first;
        *first += sleeps[i];
        end = *first > end ? *first : end;
    }
    return end;
}

static timing map_in_chunks(const trial *self, size_t chunk)
{
    timing start = timing_start();
    for (size_t begin = 0; begin < MAP_ITEMS; begin += chunk)
        self->pool->map(begin, begin + chunk, sleep_item);
    timing spent = timing_since(start);
    ledger_check(MAP_ITEMS);
    return spent;
}

void run_uneven_map(const trial *self, sample *out)
{
    for (size_t i = 0; i < MAP_ITEMS; i++)
        sleeps[i] = (int64_t)((double)self->size * (0.1 + 1.8 * scatter(i)));
    record_times(out, map_in_chunks(self, MAP_ITEMS), 1);
    out->of[IDEAL_WALL] = (double)ideal_schedule();
    out->of[OF_IDEAL] = 100 * out->of[IDEAL_WALL] / out->of[WALL];
    out->of[CHUNKED_WALL] = (double)map_in_chunks(self, MAP_LIMIT).wall;
}
