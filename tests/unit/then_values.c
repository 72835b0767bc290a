/* Who owns a value that a continuation borrows, and who has read a failure. */
#include "composition.h"

/* A settled job whose value is `frees`, and counts there each time that it is freed. */
typedef struct scene {
    crew_pool *pool;
    crew_queue *queue;
    crew_future *source;
    atomic_int frees;
} scene;

static const crew_job_options owning = {.free_value = count_task};

static void open_scene(scene *self)
{
    *self = (scene){.pool = new_pool(1)};
    self->queue = crew_pool_queue(self->pool);
    self->source = submit_with(self->queue, return_arg, &self->frees, owning);
    assert_ok(crew_queue_wait_idle(self->queue));
}

static int frees_once_idle(scene *self)
{
    assert_ok(crew_queue_wait_idle(self->queue));
    return self->frees;
}

static crew_result read_counter(crew_result source, void *unused)
{
    (void)unused;
    return crew_ok(as_pointer(100 + atomic_load((atomic_int *)source.value)));
}

TEST(a_borrowed_value_lasts_until_the_continuation_ends)
{
    scene s;
    open_scene(&s);
    crew_queue_pause(s.queue);
    crew_future *next = then(s.source, s.queue, read_counter, NULL);
    crew_release(s.source);
    crew_queue_resume(s.queue);
    assert_outcome(crew_join(next), CREW_OK, 0, 100);
    ck_assert_int_eq(frees_once_idle(&s), 1);
    crew_release(next);
    assert_ok(crew_pool_destroy(s.pool));
    ck_assert_int_eq(s.frees, 1);
}

TEST_EACH(a_value_passed_on_lives_as_long_as_the_last_future_that_has_it, 3)
{
    scene s;
    open_scene(&s);
    crew_future *chain[3] = {s.source};
    chain[1] = then(chain[0], s.queue, pass_on, NULL);
    chain[2] = then(chain[1], s.queue, pass_on, NULL);
    assert_ok(crew_pool_destroy(s.pool));
    for (int i = 1; i <= 3; i++) {
        ck_assert_int_eq(s.frees, 0);
        ck_assert_ptr_eq(finish(chain[(_i + i) % 3]).value, &s.frees);
    }
    ck_assert_int_eq(s.frees, 1);
}

TEST_EACH(taking_a_shared_value_from_one_future_takes_it_from_all, 4)
{
    scene s;
    open_scene(&s);
    crew_future *family[4] = {s.source};
    family[1] = then(s.source, s.queue, pass_on, NULL);
    family[2] = then(s.source, s.queue, pass_on, NULL);
    family[3] = then(family[1], s.queue, pass_on, NULL);
    assert_ok(crew_pool_destroy(s.pool));
    ck_assert_ptr_eq(crew_take(family[_i]).value, &s.frees);
    for (int i = 0; i < 4; i++) {
        ck_assert_ptr_null(crew_take(family[i]).value);
        crew_release(family[i]);
    }
    ck_assert_int_eq(s.frees, 0);
}

TEST(a_continuation_sees_no_value_once_it_was_taken)
{
    scene s;
    open_scene(&s);
    ck_assert_ptr_eq(crew_take(s.source).value, &s.frees);
    assert_outcome(finish(then(s.source, s.queue, add_one, NULL)), CREW_OK, 0, 1);
    crew_release(s.source);
    assert_ok(crew_pool_destroy(s.pool));
    ck_assert_int_eq(s.frees, 0);
}

static void count_a_hundred(void *an_atomic_int)
{
    atomic_fetch_add((atomic_int *)an_atomic_int, 100);
}

TEST(a_value_passed_on_keeps_its_own_free_value)
{
    scene s;
    open_scene(&s);
    crew_job_options other = {.free_value = count_a_hundred};
    crew_future *first = then_with(s.source, s.queue, pass_on, NULL, other);
    crew_future *second = then_with(first, s.queue, pass_on, NULL, other);
    crew_release(s.source);
    crew_release(first);
    ck_assert_int_eq(frees_once_idle(&s), 0);
    crew_release(second);
    ck_assert_int_eq(s.frees, 1);
    assert_ok(crew_pool_destroy(s.pool));
}

TEST(a_continuation_can_adopt_a_value_that_had_no_free_value)
{
    crew_pool *pool = new_pool(1);
    crew_queue *queue = crew_pool_queue(pool);
    atomic_int frees = 0;
    crew_future *chain[5] = {settled_as(crew_ok(&frees))};
    for (int i = 1; i < 5; i++)
        chain[i] =
            then_with(chain[i - 1], queue, pass_on, NULL, i % 2 ? (crew_job_options){0} : owning);
    assert_ok(crew_pool_destroy(pool));
    for (int i = 0; i < 5; i++) {
        ck_assert_int_eq(frees, 0);
        crew_release(chain[i]);
    }
    ck_assert_int_eq(frees, 1);
}

static crew_result return_own_arg(crew_result source, void *arg)
{
    (void)source;
    return crew_ok(arg);
}

TEST(a_new_value_belongs_to_the_continuation_and_skips_free_arg)
{
    scene s;
    open_scene(&s);
    atomic_int own = 0;
    crew_future *next =
        then_with(s.source, s.queue, return_own_arg, &own,
                  (crew_job_options){.free_arg = count_a_hundred, .free_value = count_task});
    crew_release(s.source);
    ck_assert_int_eq(frees_once_idle(&s), 1);
    ck_assert_int_eq(own, 0);
    crew_release(next);
    ck_assert_int_eq(own, 1);
    assert_ok(crew_pool_destroy(s.pool));
}

TEST(free_arg_runs_before_the_continuation_settles)
{
    scene s;
    open_scene(&s);
    atomic_int arg = 0;
    crew_future *next = then_with(s.source, s.queue, count_and_pass_on, &arg,
                                  (crew_job_options){.free_arg = count_a_hundred});
    assert_ok(finish(next).status);
    ck_assert_int_eq(arg, 101);
    crew_release(s.source);
    assert_ok(crew_pool_destroy(s.pool));
}

TEST_EACH(a_continuation_with_no_handle_lets_go_of_the_value_before_idle, 2)
{
    scene s;
    open_scene(&s);
    crew_queue_pause(s.queue);
    assert_ok(crew_then(s.source, s.queue, pass_on, NULL, NULL, NULL));
    crew_release(s.source);
    ck_assert_int_eq(s.frees, 0);
    if (_i)
        ck_assert_uint_eq(crew_queue_cancel_all(s.queue), 1);
    crew_queue_resume(s.queue);
    ck_assert_int_eq(frees_once_idle(&s), 1);
    assert_ok(crew_pool_destroy(s.pool));
}

TEST(a_value_passed_to_a_loop_outlives_the_pool_and_the_loop)
{
    scene s;
    open_scene(&s);
    crew_loop *loop = new_loop();
    crew_future *next = then(s.source, crew_loop_queue(loop), pass_on, NULL);
    crew_release(s.source);
    assert_ok(crew_pool_destroy(s.pool));
    ck_assert_ptr_eq(crew_loop_await(loop, next).value, &s.frees);
    assert_ok(crew_loop_destroy(loop));
    ck_assert_int_eq(s.frees, 0);
    ck_assert_ptr_eq(finish(next).value, &s.frees);
    ck_assert_int_eq(s.frees, 1);
}

enum { HANDLED, PASSED_ON, NEVER_RUN, AWAITED, FATES };

TEST_EACH(a_failure_is_unread_only_where_it_was_not_delivered, FATES)
{
    atomic_int unread = 0;
    crew_pool *pool = new_pool_with(
        (crew_pool_options){.workers = 1, .on_unread_failure = count_unread, .context = &unread});
    crew_loop *loop = new_loop();
    crew_queue *queue = new_queue(pool, (crew_queue_options){0});
    crew_queue_pause(queue);
    crew_future *source = submit(crew_pool_queue(pool), fail_with_arg, as_pointer(3));
    if (_i == AWAITED)
        assert_outcome(crew_loop_await(loop, source), CREW_FAILED, 3, 0);
    else
        crew_release(then(source, queue, _i == HANDLED ? return_own_arg : pass_on, NULL));
    if (_i == NEVER_RUN)
        ck_assert_uint_eq(crew_queue_cancel_all(queue), 1);
    crew_release(source);
    assert_ok(crew_loop_destroy(loop));
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(unread, _i == PASSED_ON || _i == NEVER_RUN);
}
