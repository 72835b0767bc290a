/* The memory of a batch or a stream does not grow with its input. */
#include "batches.h"
#include "process.h"

enum { FEW = 1000, SLACK_KIB = 4096 };

static void count_last_of_thousand(size_t index, void *an_atomic_int)
{
    if (index % FEW == FEW - 1)
        count_task(an_atomic_int);
}

TEST_EACH(ten_million_items_use_the_memory_of_a_thousand, BATCH_KINDS)
{
    enum { MANY = 10 * MILLION };
    counting_allocator memory;
    crew_pool *pool = new_pool_with(
        (crew_pool_options){.workers = 1, .allocator = counting_allocator_init(&memory)});
    atomic_int thousands = 0;
    batch_call call = {_i, crew_pool_queue(pool), FEW, count_last_of_thousand, &thousands};
    assert_ok(run_batch(&call).status);
    long bytes = memory.peak_bytes;
    long resident = peak_resident_kib();
    call.count = MANY;
    assert_ok(run_batch(&call).status);
    ck_assert_int_eq(thousands, 1 + MANY / FEW);
    ck_assert_int_eq(memory.peak_bytes, bytes);
    ck_assert_int_le(peak_resident_kib(), resident + SLACK_KIB);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(a_batch_runs_when_no_memory_is_left, BATCH_KINDS)
{
    counting_allocator memory;
    crew_pool *pool = new_pool_with(
        (crew_pool_options){.workers = 2, .allocator = counting_allocator_init(&memory)});
    memory.failing = true;
    atomic_int items = 0;
    assert_ok(run_batch(&(batch_call){_i, crew_pool_queue(pool), FEW, count_item, &items}).status);
    ck_assert_int_eq(items, FEW);
    assert_ok(crew_pool_destroy(pool));
}

static int wrong_results(crew_stream *stream, int window, int jobs)
{
    int wrong = 0;
    for (int i = 0; i < jobs + window; i++) {
        if (i >= window)
            wrong += as_number(crew_stream_next(stream).value) != i - window;
        if (i < jobs)
            wrong += crew_stream_push(stream, return_arg, as_pointer(i), NULL) != CREW_OK;
    }
    return wrong;
}

TEST(a_long_stream_uses_the_memory_of_a_short_one)
{
    enum { WINDOW = 32 };
    counting_allocator memory;
    crew_pool *pool = new_pool_with(
        (crew_pool_options){.workers = 2, .allocator = counting_allocator_init(&memory)});
    crew_stream *stream = NULL;
    assert_ok(crew_stream_create(crew_pool_queue(pool), WINDOW, &stream));
    ck_assert_int_eq(wrong_results(stream, WINDOW, FEW), 0);
    long bytes = memory.peak_bytes;
    ck_assert_int_eq(wrong_results(stream, WINDOW, 100 * FEW), 0);
    ck_assert_int_eq(memory.peak_bytes, bytes);
    assert_ok(crew_stream_destroy(stream));
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(memory.live_blocks, 0);
}
