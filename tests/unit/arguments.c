/* Bad arguments are refused, and missing options mean the defaults. */
#include "scenes.h"

static void *allocate(size_t size, void *context)
{
    (void)context;
    return malloc(size);
}

static void deallocate(void *block, void *context)
{
    (void)context;
    free(block);
}

static const crew_pool_options bad_pools[] = {
    {.workers = -1},
    {.workers = 4097},
    {.workers = INT_MAX},
    {.limit = -1},
    {.stack_size = SIZE_MAX},
    {.allocator = &(const crew_allocator){.alloc = allocate}},
    {.allocator = &(const crew_allocator){.dealloc = deallocate}},
};

TEST_EACH(bad_pool_options_are_refused, LENGTH(bad_pools))
{
    crew_pool *pool = as_pointer(1);
    assert_status(crew_pool_create(&bad_pools[_i], &pool), CREW_INVALID);
    ck_assert_ptr_null(pool);
}

TEST(a_missing_pool_is_refused)
{
    assert_status(crew_pool_create(NULL, NULL), CREW_INVALID);
    assert_status(crew_pool_wait_idle(NULL), CREW_INVALID);
    assert_status(crew_pool_wait_idle_until(NULL, crew_now()), CREW_INVALID);
    ck_assert_ptr_null(crew_pool_queue(NULL));
    ck_assert_int_eq(crew_pool_workers(NULL), 0);
    ck_assert_int_eq(crew_worker_index(NULL), -1);
    crew_pool_close(NULL);
    assert_ok(crew_pool_destroy(NULL));
}

TEST(a_missing_queue_is_refused)
{
    crew_stats stats;
    assert_status(crew_queue_wait_idle(NULL), CREW_INVALID);
    assert_status(crew_queue_wait_idle_until(NULL, crew_now()), CREW_INVALID);
    assert_status(crew_queue_stats(NULL, &stats), CREW_INVALID);
    ck_assert_ptr_null(crew_queue_pool(NULL));
    ck_assert_uint_eq(crew_queue_cancel_all(NULL), 0);
    ck_assert_uint_eq(crew_queue_running(NULL), 0);
    ck_assert_uint_eq(crew_queue_pending(NULL), 0);
    crew_queue_close(NULL);
    crew_queue_pause(NULL);
    crew_queue_resume(NULL);
    assert_ok(crew_queue_destroy(NULL));
    assert_ok(crew_queue_detach(NULL));
}

TEST(a_missing_future_is_refused)
{
    assert_status(crew_join(NULL).status, CREW_INVALID);
    assert_status(crew_join_until(NULL, crew_now()).status, CREW_INVALID);
    assert_status(crew_join_helping(NULL).status, CREW_INVALID);
    assert_status(crew_take(NULL).status, CREW_INVALID);
    ck_assert(!crew_is_settled(NULL));
    ck_assert(!crew_cancel(NULL));
    ck_assert_ptr_null(crew_retain(NULL));
    crew_release(NULL);
}

TEST(bad_queue_arguments_are_refused)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *made[] = {s->queue, s->queue};
    assert_status(crew_queue_create(NULL, NULL, &made[0]), CREW_INVALID);
    assert_status(crew_queue_create(s->pool, &(crew_queue_options){.limit = -1}, &made[1]),
                  CREW_INVALID);
    ck_assert(!made[0] && !made[1]);
    assert_status(crew_queue_create(s->pool, NULL, NULL), CREW_INVALID);
    assert_status(crew_queue_stats(s->queue, NULL), CREW_INVALID);
    scene_end(s);
}

TEST(the_main_queue_cannot_be_destroyed_or_detached)
{
    scene *s = IDLE_SCENE(.workers = 1);
    assert_status(crew_queue_destroy(s->queue), CREW_INVALID);
    assert_status(crew_queue_detach(s->queue), CREW_INVALID);
    assert_ok(call_in_job(s->queue, return_arg, NULL));
    scene_end(s);
}

TEST_EACH(a_job_needs_a_queue_and_a_function, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = _i ? s->queue : NULL;
    crew_job_fn fn = _i ? NULL : count_call;
    atomic_int calls = 0;
    crew_job_options options = {.free_arg = count_task};
    crew_future *made[] = {as_pointer(1), as_pointer(1)};
    assert_status(crew_post(queue, _i ? NULL : count_task, &calls), CREW_INVALID);
    assert_status(crew_submit(queue, fn, &calls, NULL), CREW_INVALID);
    assert_status(crew_submit(queue, fn, &calls, &made[0]), CREW_INVALID);
    assert_status(crew_submit_with(queue, fn, &calls, &options, &made[1]), CREW_INVALID);
    ck_assert(!made[0] && !made[1]);
    scene_end(s);
    ck_assert_int_eq(calls, 0);
}

static const int bad_weights[] = {INT_MIN, -1, 4, INT_MAX};

TEST_EACH(a_weight_outside_the_limit_is_refused, LENGTH(bad_weights))
{
    scene *s = IDLE_SCENE(.workers = 1, .limit = 3);
    assert_status(TRY_SUBMIT(s->queue, return_arg, NULL, .weight = bad_weights[_i]), CREW_INVALID);
    crew_stats stats = stats_of(s->queue);
    ck_assert_uint_eq(stats.accepted + stats.refused, 0);
    scene_end(s);
}

TEST(null_options_mean_the_defaults)
{
    crew_pool *pool = NULL;
    crew_queue *queue = NULL;
    crew_future *future = NULL;
    assert_ok(crew_pool_create(NULL, &pool));
    ck_assert_int_eq(crew_pool_workers(pool), crew_cpu_count());
    assert_ok(crew_queue_create(pool, NULL, &queue));
    assert_ok(crew_submit_with(queue, return_arg, pool, NULL, &future));
    ck_assert_ptr_eq(finish(future).value, pool);
    assert_ok(crew_pool_destroy(pool));
}

TEST(the_largest_limit_capacity_and_weight_work)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = INT_MAX, .capacity = SIZE_MAX);
    for (int i = 0; i < 3; i++)
        assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('a' + i), .weight = INT_MAX));
    scene_end(s);
    assert_notes("abc");
}
