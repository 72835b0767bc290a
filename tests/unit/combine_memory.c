/* A long-lived future collects nothing from those who have stopped waiting for it. */
#include "composition.h"
#include "process.h"

enum { WARM_ROUNDS = 1000, SLACK_BYTES = 64 * 1024 };

typedef bool (*round_fn)(crew_future *long_lived, crew_queue *paused);

static int failed_rounds(round_fn round, int count, crew_future *long_lived, crew_queue *paused)
{
    int failed = 0;
    for (int i = 0; i < count; i++)
        failed += !round(long_lived, paused);
    return failed;
}

/* Combined futures come from malloc, whose count is blind under a sanitizer. But one that
 * stayed behind would also keep the record of its other input, which the pool's allocator sees. */
static void assert_constant_memory(round_fn round, int rounds)
{
    counting_allocator memory;
    crew_pool *pool = new_pool_with(
        (crew_pool_options){.workers = 1, .allocator = counting_allocator_init(&memory)});
    crew_queue *paused = crew_pool_queue(pool);
    crew_queue_pause(paused);
    pledge long_lived = new_pledge();
    ck_assert_int_eq(failed_rounds(round, WARM_ROUNDS, long_lived.future, paused), 0);
    long pool_bytes = memory.peak_bytes;
    size_t heap_bytes = malloc_bytes();
    ck_assert_int_eq(failed_rounds(round, rounds, long_lived.future, paused), 0);
    ck_assert_int_eq(memory.peak_bytes, pool_bytes);
    ck_assert_uint_le(malloc_bytes(), heap_bytes + SLACK_BYTES);
    discard(long_lived);
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(memory.live_blocks, 0);
}

static bool race_a_job(crew_future *long_lived, crew_queue *paused, bool cancel_the_race)
{
    crew_future *inputs[] = {long_lived, NULL};
    crew_future *race = NULL;
    crew_submit(paused, return_arg, NULL, &inputs[1]);
    crew_race(inputs, 2, &race);
    if (cancel_the_race)
        crew_cancel(race);
    crew_cancel(inputs[1]);
    crew_release(inputs[1]);
    crew_result result = finish(race);
    return result.status == CREW_CANCELLED && as_number(result.value) == !cancel_the_race;
}

static bool lose_a_race(crew_future *long_lived, crew_queue *paused)
{
    return race_a_job(long_lived, paused, false);
}

static bool abandon_a_race(crew_future *long_lived, crew_queue *paused)
{
    return race_a_job(long_lived, paused, true);
}

static bool abandon_a_continuation(crew_future *long_lived, crew_queue *paused)
{
    crew_future *next = NULL;
    crew_then(long_lived, paused, pass_on, NULL, NULL, &next);
    return crew_cancel(next) && finish(next).status == CREW_CANCELLED;
}

TEST(a_million_races_use_constant_memory) { assert_constant_memory(lose_a_race, MILLION); }

TEST(cancelled_races_use_constant_memory) { assert_constant_memory(abandon_a_race, 20000); }

TEST(cancelled_continuations_use_constant_memory)
{
    assert_constant_memory(abandon_a_continuation, 20000);
}
