/* One short use of each part of the interface. */
#include "support.h"

static crew_result join_future(void *future) { return crew_join(future); }

TEST(a_blocked_join_gets_the_result)
{
    crew_pool *pool = new_pool(2);
    gate hold = CLOSED_GATE;
    crew_future *future = submit(crew_pool_queue(pool), pass_gate, &hold);
    caller joiner;
    caller_start(&joiner, join_future, future);
    caller_await_blocked(&joiner);
    gate_open(&hold);
    assert_ok(caller_join(&joiner).status);
    crew_release(future);
    assert_ok(crew_pool_destroy(pool));
}

static crew_result add_one(crew_result source, void *arg)
{
    (void)arg;
    return crew_ok(as_pointer(as_number(source.value) + 1));
}

TEST(a_result_comes_back_on_a_loop)
{
    crew_pool *pool = new_pool(2);
    crew_loop *loop = NULL;
    assert_ok(crew_loop_create(&loop));
    for (int i = 0; i < 10000; i++) {
        crew_future *job = submit(crew_pool_queue(pool), return_arg, as_pointer(i));
        crew_future *next = NULL;
        assert_ok(crew_then(job, crew_loop_queue(loop), add_one, NULL, NULL, &next));
        ck_assert_int_eq(as_number(crew_loop_await(loop, next).value), i + 1);
        crew_release(job);
        crew_release(next);
    }
    assert_ok(crew_loop_destroy(loop));
    assert_ok(crew_pool_destroy(pool));
}

static void add_length(size_t begin, size_t end, int slot, void *sums)
{
    ((size_t *)sums)[slot] += end - begin;
}

static crew_result sum_nested(size_t index, void *queue)
{
    size_t sums[3] = {0};
    crew_status status = crew_for(queue, index, 1, add_length, sums);
    return (crew_result){status, 0, as_pointer((intptr_t)(sums[0] + sums[1] + sums[2]))};
}

TEST_EACH(batches_nest, 2)
{
    crew_pool *pool = new_pool(_i + 1);
    crew_queue *queue = crew_pool_queue(pool);
    crew_result results[500];
    assert_ok(crew_map(queue, LENGTH(results), sum_nested, queue, NULL, results).status);
    for (size_t i = 0; i < LENGTH(results); i++) {
        ck_assert_int_eq(as_number(results[i].value), (intptr_t)i);
        ck_assert_int_eq(as_number(sum_nested(i, queue).value), (intptr_t)i);
    }
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_stream_keeps_order)
{
    crew_pool *pool = new_pool(2);
    crew_stream *stream = NULL;
    assert_ok(crew_stream_create(crew_pool_queue(pool), 8, &stream));
    for (int i = 0; i < 10000; i++) {
        if (i >= 8)
            ck_assert_int_eq(as_number(crew_stream_next(stream).value), i - 8);
        assert_ok(crew_stream_push(stream, return_arg, as_pointer(i), NULL));
    }
    assert_ok(crew_stream_destroy(stream));
    assert_ok(crew_pool_destroy(pool));
}
