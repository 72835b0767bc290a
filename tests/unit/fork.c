/* In a forked child, inherited objects give CREW_FORKED or have no effect, and new ones work. */
#include "nests.h"
#include "process.h"

/* What the child inherits. Every callback that it could set off leaves a note. */
static scene *s;
static crew_queue *queue;
static crew_future *futures[3]; /* settled, running, pending */
static crew_group *group;
static crew_loop *loop;
static crew_stream *stream;
static pledge promised;

#define assert_all_forked(...)                                                                     \
    do {                                                                                           \
        const crew_status statuses[] = {__VA_ARGS__};                                              \
        check_all_forked(statuses, LENGTH(statuses));                                              \
    } while (0)

static void check_all_forked(const crew_status *statuses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(statuses[i] == CREW_FORKED, "call %zu gave \"%s\"", i,
                      crew_status_text(statuses[i]));
    ck_assert_int_eq(note_count, 0);
}

static void use_pool(void *unused)
{
    (void)unused;
    crew_queue *made = as_pointer(1);
    crew_pool_close(s->pool);
    ck_assert_uint_eq(crew_pool_cancel_all(s->pool), 0);
    assert_all_forked(crew_queue_create(s->pool, NULL, &made), crew_pool_wait_idle(s->pool),
                      crew_pool_wait_idle_until(s->pool, in_an_hour()),
                      crew_pool_activity(s->pool, 0, &(crew_activity){0}),
                      crew_pool_shutdown(s->pool, crew_never(), crew_never()),
                      crew_pool_destroy(s->pool));
    ck_assert_ptr_null(made);
}

static void use_queue(void *unused)
{
    (void)unused;
    crew_future *made = NULL;
    ck_assert_uint_eq(crew_queue_running(queue) + crew_queue_pending(queue), 0);
    ck_assert_uint_eq(crew_queue_cancel_all(queue) + crew_queue_cancel_pending(queue), 0);
    crew_queue_pause(queue);
    crew_queue_resume(queue);
    crew_queue_close(queue);
    assert_all_forked(crew_queue_wait_idle(queue), crew_queue_wait_idle_until(queue, in_an_hour()),
                      crew_queue_when_idle(queue, &made), crew_queue_when_room(queue, &made),
                      crew_queue_stats(queue, &(crew_stats){0}), crew_queue_set_limit(queue, 1),
                      crew_queue_set_rate(queue, 1, 1), crew_queue_set_capacity(queue, 1),
                      crew_queue_get_options(queue, &(crew_queue_options){0}),
                      crew_queue_detach(queue), crew_queue_destroy(queue));
    ck_assert_ptr_null(made);
}

static void note_move(void *copy, void *letter)
{
    (void)copy;
    note_task(letter);
}

static void add_work(void *unused)
{
    crew_future *made[] = {as_pointer(1), as_pointer(1)};
    crew_future *fresh = new_pledge().future;
    crew_arg_type type = {.size = 1, .move = note_move};
    assert_all_forked(crew_post(queue, note_task, unused), crew_post_copy(queue, note_task, "", 1),
                      crew_post_typed(queue, note_task, unused, &type),
                      crew_submit(queue, note, unused, &made[0]),
                      crew_submit_with(queue, note, unused, NULL, &made[1]),
                      TRY_SUBMIT(queue, note, unused, .stop_by = crew_now(), .repeat_ns = 1),
                      crew_submit_typed(queue, note, unused, &type, NULL, 0, NULL),
                      crew_then(fresh, queue, pass_on, unused, NULL, NULL),
                      crew_then_typed(fresh, queue, pass_on, unused, &type, NULL, 0, NULL));
    ck_assert(!made[0] && !made[1]);
    for (int kind = 0; kind < NEST_KINDS; kind++)
        assert_all_forked(reported(run_nest(&(nest){kind, queue, note_task, unused})));
}

static void use_future(crew_future *future)
{
    crew_loop *own = new_loop();
    crew_future *made = NULL;
    ck_assert(!crew_is_settled(future) && !crew_cancel(future));
    assert_all_forked(crew_join(future).status, crew_join_until(future, in_an_hour()).status,
                      crew_join_helping(future).status, crew_take(future).status,
                      crew_wait_settled(future, crew_never()), crew_loop_await(own, future).status,
                      crew_then(future, crew_loop_queue(own), pass_on, NULL, NULL, &made),
                      crew_all(&future, 1, &made), crew_all_settled(&future, 1, &made),
                      crew_race((crew_future *[]){new_pledge().future, future}, 2, &made),
                      crew_any(&future, 1, &made));
    crew_release(crew_retain(future));
    crew_release(future);
    ck_assert(!made && note_count == 0);
}

static void use_futures(void *unused)
{
    ck_assert(!crew_promise_settle(promised.promise, crew_ok(unused)));
    ck_assert(!crew_promise_settle_owned(promised.promise, crew_ok(unused), note_task));
    use_future(promised.future);
    for (size_t i = 0; i < LENGTH(futures); i++)
        use_future(futures[i]);
}

static void use_group(void *unused)
{
    crew_future *made = as_pointer(1);
    crew_group_cancel(group);
    crew_group_finish(group);
    ck_assert(!crew_group_is_cancelled(group));
    assert_all_forked(crew_group_wait(group).status,
                      crew_group_wait_until(group, in_an_hour()).status,
                      crew_group_wait_helping(group).status, crew_group_when_idle(group, &made),
                      TRY_SUBMIT(crew_loop_queue(new_loop()), note, unused, .group = group));
    ck_assert_ptr_null(made);
    crew_group_release(group);
}

static void use_loop_and_stream(void *unused)
{
    crew_stream *made = as_pointer(1);
    crew_stream_close(stream);
    ck_assert(crew_loop_fd(loop) == -1 && crew_loop_timeout_ms(loop) == -1);
    assert_all_forked(crew_loop_run(loop), crew_loop_poll(loop),
                      crew_loop_await(loop, new_pledge().future).status,
                      crew_loop_microtask(loop, note_task, unused),
                      crew_post(crew_loop_queue(loop), note_task, unused), crew_loop_destroy(loop),
                      crew_stream_create(queue, 1, &made),
                      crew_stream_push(stream, note, unused, NULL), crew_stream_next(stream).status,
                      crew_stream_destroy(stream));
    ck_assert_ptr_null(made);
}

static void use_new_objects(void *unused)
{
    venue fresh = venue_begin(ON_A_LOOP);
    crew_group *own = GROUP(.flags = CREW_CANCEL_WITH_CALLER);
    ck_assert(!has_fired(fresh.loop));
    assert_ok(TRY_SUBMIT(fresh.queue, note, as_pointer('a'), .group = own));
    assert_status(run_into_timeout(fresh, sleep_until_asked, NULL).status, CREW_FAILED);
    assert_ok(finish_group(own).status);
    assert_ok(crew_both(NULL, note_task, as_pointer('b'), note_task, as_pointer('b')));
    assert_ok(crew_sleep_until(crew_in_ms(1)));
    assert_ok(crew_interruptible(note, note_task, as_pointer('c')).status);
    assert_notes("abbc");
    assert_ok(finish(settled_as(crew_ok(unused))).status);
    venue_end(fresh);
}

static void (*const uses[])(void *) = {use_pool,  use_queue,           add_work,       use_futures,
                                       use_group, use_loop_and_stream, use_new_objects};

TEST_EACH(a_child_can_use_only_its_own_objects_and_the_parent_carries_on, LENGTH(uses))
{
    s = IDLE_SCENE(.workers = 1, .callers_help = true);
    queue = QUEUE(s, .capacity = 3);
    group = GROUP(.stop_by = in_an_hour());
    promised = new_pledge();
    loop = new_loop();
    ck_assert(!has_fired(loop));
    assert_ok(crew_loop_microtask(loop, note_task, as_pointer('m')));
    assert_ok(crew_stream_create(queue, 1, &stream));
    futures[0] = SUBMIT(queue, return_arg, as_pointer('v'), .free_value = note_task);
    futures[1] = submit(queue, pass_gate, &s->hold);
    futures[2] =
        SUBMIT(queue, give_up_if_asked, as_pointer('a'), .free_arg = note_task, .group = group);
    gate_await_arrivals(&s->hold, 1);

    in_a_child(uses[_i], as_pointer('x'));

    ck_assert(has_fired(loop));
    assert_ok(crew_loop_destroy(loop));
    assert_ok(crew_stream_destroy(stream));
    scene_end(s);
    assert_ok(finish_group(group).status);
    discard(promised);
    for (size_t i = 0; i < LENGTH(futures); i++)
        assert_ok(finish(futures[i]).status);
    assert_notes("mav");
}

static void look_around_in_child(void *unused)
{
    ck_assert_int_eq(crew_worker_index(s->pool), -1);
    use_new_objects(unused);
}

static crew_result fork_inside_a_job(void *unused)
{
    in_a_child(look_around_in_child, unused);
    return crew_ok(NULL);
}

TEST(a_child_that_a_job_forked_is_inside_no_job)
{
    s = IDLE_SCENE(.workers = 2);
    assert_ok(call_in_job(s->queue, fork_inside_a_job, NULL));
    scene_end(s);
}

/* ThreadSanitizer allows no new thread after a fork with threads, so each pool ends before one. */
static crew_future *future_of_an_ended_pool(void)
{
    s = IDLE_SCENE(.workers = 2);
    crew_future *future = submit(s->queue, return_arg, NULL);
    scene_end(s);
    assert_ok(crew_join(future).status);
    return future;
}

static void use_a_new_pool(void *inherited)
{
    crew_release(future_of_an_ended_pool());
    assert_status(crew_join(inherited).status, CREW_FORKED);
}

static void fork_again(void *inherited)
{
    use_a_new_pool(inherited);
    in_a_child(use_a_new_pool, future_of_an_ended_pool());
}

TEST(new_pools_work_in_a_child_and_are_inherited_by_its_own)
{
    crew_future *future = future_of_an_ended_pool();
    in_a_child(fork_again, future);
    assert_ok(finish(future).status);
}
