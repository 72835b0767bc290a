/* A stream's order, window and waits. */
#include "streams.h"

#include <unistd.h>

static crew_status push_by(crew_stream *stream, crew_deadline admit_by)
{
    return crew_stream_push(stream, return_arg, NULL, &(crew_job_options){.admit_by = admit_by});
}

TEST(results_come_in_push_order_though_later_jobs_end_first)
{
    pipeline p = new_pipeline(2, 4);
    gate slow = CLOSED_GATE;
    assert_ok(crew_stream_push(p.stream, pass_gate, &slow, NULL));
    assert_ok(crew_stream_push(p.stream, fail_with_arg, as_pointer(5), NULL));
    assert_ok(push_number(p.stream, 2));
    await_that(stats_of(p.queue).succeeded == 1);
    assert_status(crew_stream_next_until(p.stream, crew_now()).status, CREW_TIMEOUT);
    caller taker;
    start_blocked(&taker, take_next, p.stream);
    gate_open(&slow);
    assert_outcome(caller_join(&taker), CREW_OK, 0, 0);
    assert_outcome(crew_stream_next_until(p.stream, crew_now()), CREW_FAILED, 5, 0);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 2);
    end_pipeline(p);
}

TEST_EACH(the_window_counts_results_until_they_are_taken, 4)
{
    pipeline p = new_pipeline(3, (size_t)_i);
    int window = _i > 0 ? _i : 6;
    for (int i = 0; i < window; i++)
        assert_ok(push_by(p.stream, crew_now()));
    assert_ok(crew_queue_wait_idle(p.queue));
    for (int lap = 0; lap < 2 * window; lap++) {
        assert_status(push_by(p.stream, crew_now()), CREW_FULL);
        assert_ok(crew_stream_next(p.stream).status);
        assert_ok(push_by(p.stream, crew_now()));
    }
    end_pipeline(p);
}

TEST(a_push_that_gives_up_waits_until_admit_by_and_keeps_its_argument)
{
    pipeline p = new_pipeline(1, 1);
    assert_ok(push_number(p.stream, 1));
    atomic_int touched = 0;
    crew_job_options options = {.admit_by = crew_in_ms(3), .free_arg = count_task};
    assert_status(crew_stream_push(p.stream, count_call, &touched, &options), CREW_FULL);
    ck_assert_int_ge(crew_now().ns, options.admit_by.ns);
    end_pipeline(p);
    ck_assert_int_eq(touched, 0);
}

TEST(next_waits_until_its_deadline_and_then_takes_nothing)
{
    pipeline p = new_pipeline(1, 1);
    crew_queue_pause(p.queue);
    for (int pushed = 0; pushed < 2; pushed++) {
        if (pushed)
            assert_ok(push_number(p.stream, 1));
        crew_deadline deadline = crew_in_ms(3);
        assert_outcome(crew_stream_next_until(p.stream, deadline), CREW_TIMEOUT, 0, 0);
        ck_assert_int_ge(crew_now().ns, deadline.ns);
    }
    crew_queue_resume(p.queue);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    end_pipeline(p);
}

TEST(each_take_lets_a_blocked_pusher_in)
{
    pipeline p = new_pipeline(1, 1);
    assert_ok(push_number(p.stream, 7));
    caller pushers[3];
    for (size_t i = 0; i < LENGTH(pushers); i++)
        start_blocked(&pushers[i], push_seven, p.stream);
    for (size_t i = 0; i <= LENGTH(pushers); i++)
        assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 7);
    for (size_t i = 0; i < LENGTH(pushers); i++)
        assert_ok(caller_join(&pushers[i]).status);
    end_pipeline(p);
}

/* They wait either on an empty stream, or all on the same unfinished job. */
TEST_EACH(blocked_takers_get_one_result_each, 2)
{
    pipeline p = new_pipeline(1, 3);
    crew_queue_pause(p.queue);
    if (_i)
        assert_ok(push_number(p.stream, 1));
    caller takers[3];
    for (int i = 0; i < 3; i++)
        start_blocked(&takers[i], take_next, p.stream);
    crew_queue_resume(p.queue);
    for (int i = _i; i < 3; i++)
        assert_ok(push_number(p.stream, 1 << i));
    intptr_t sum = 0;
    for (int i = 0; i < 3; i++)
        sum += as_number(caller_join(&takers[i]).value);
    ck_assert_int_eq(sum, 1 + 2 + 4);
    end_pipeline(p);
}

static crew_result announce_and_push(void *a_caller)
{
    caller *self = a_caller;
    atomic_store(&self->id, gettid());
    return push_seven(self->arg);
}

TEST(a_job_waits_for_the_window_too)
{
    pipeline p = new_pipeline(1, 1);
    assert_ok(push_number(p.stream, 1));
    caller worker = {.arg = p.stream};
    crew_future *job = submit(p.queue, announce_and_push, &worker);
    caller_await_blocked(&worker);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    assert_ok(finish(job).status);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 7);
    end_pipeline(p);
}

TEST(what_a_job_pushes_comes_after_that_job)
{
    pipeline p = new_pipeline(2, 2);
    int wrong = 0;
    for (int round = 0; round < 2000; round++) {
        wrong += crew_stream_push(p.stream, push_seven, p.stream, NULL) != CREW_OK;
        wrong += as_number(crew_stream_next(p.stream).value) != 0;
        wrong += as_number(crew_stream_next(p.stream).value) != 7;
    }
    ck_assert_int_eq(wrong, 0);
    end_pipeline(p);
}

TEST(a_push_waits_for_a_full_queue_as_a_submit_does)
{
    pipeline p = new_pipeline_with((crew_pool_options){.workers = 1, .capacity = 1}, 2);
    crew_queue_pause(p.queue);
    assert_ok(push_number(p.stream, 1));
    assert_status(push_by(p.stream, crew_now()), CREW_FULL);
    assert_status(push_by(p.stream, crew_in_ms(1)), CREW_FULL);
    crew_queue *other = new_queue(p.pool, (crew_queue_options){0});
    assert_outcome(finish(submit(other, push_seven, p.stream)), CREW_FAILED, CREW_FULL, 0);
    caller pusher;
    start_blocked(&pusher, push_seven, p.stream); /* the refused pushes gave their places back */
    crew_queue_resume(p.queue);
    assert_ok(caller_join(&pusher).status);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 7);
    end_pipeline(p);
}

TEST(a_job_that_never_ran_keeps_its_place_in_the_order)
{
    pipeline p = new_pipeline(1, 4);
    crew_queue_pause(p.queue);
    assert_ok(push_number(p.stream, 1));
    caller taker;
    start_blocked(&taker, take_next, p.stream);
    ck_assert_uint_eq(crew_queue_cancel_all(p.queue), 1);
    assert_outcome(caller_join(&taker), CREW_CANCELLED, 0, 0);
    crew_job_options later = {.start_at = crew_in_ms(3)};
    crew_job_options too_late = {.start_by = crew_in_ms(-1)};
    assert_ok(crew_stream_push(p.stream, return_arg, as_pointer(2), &later));
    assert_ok(crew_stream_push(p.stream, return_arg, as_pointer(3), &too_late));
    assert_ok(push_number(p.stream, 4));
    crew_queue_resume(p.queue);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 2);
    ck_assert_int_ge(crew_now().ns, later.start_at.ns);
    assert_outcome(crew_stream_next(p.stream), CREW_EXPIRED, 0, 0);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 4);
    end_pipeline(p);
}

TEST(the_only_worker_cannot_wait_for_a_pending_result_and_it_stays_there)
{
    pipeline p = new_pipeline_with((crew_pool_options){.workers = 1, .limit = 1}, 1);
    crew_queue_pause(p.queue);
    crew_future *taker = submit(p.queue, take_next, p.stream);
    assert_ok(push_number(p.stream, 1));
    crew_queue_resume(p.queue);
    assert_outcome(finish(taker), CREW_FAILED, CREW_DEADLOCK, 0);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    end_pipeline(p);
}

TEST(a_streams_job_cannot_wait_for_its_own_result)
{
    pipeline p = new_pipeline(2, 1);
    assert_ok(crew_stream_push(p.stream, take_next, p.stream, NULL));
    assert_outcome(crew_stream_next(p.stream), CREW_FAILED, CREW_DEADLOCK, 0);
    end_pipeline(p);
}

enum { PUSHERS = 3, TAKERS = 3, PUSHES = 2000 };

typedef struct traffic {
    crew_stream *stream;
    atomic_int pushers;
    atomic_int times_taken[PUSHERS * PUSHES];
} traffic;

static crew_result push_all(void *a_traffic)
{
    traffic *self = a_traffic;
    intptr_t first = (intptr_t)atomic_fetch_add(&self->pushers, 1) * PUSHES;
    crew_status status = CREW_OK;
    for (int i = 0; i < PUSHES && status == CREW_OK; i++)
        status = push_number(self->stream, first + i);
    return status_only(status);
}

/* Gives the status that ended it, and how many results came out of their pusher's order. */
static crew_result take_all(void *a_traffic)
{
    traffic *self = a_traffic;
    intptr_t lowest_next[PUSHERS] = {0};
    int out_of_order = 0;
    crew_result result;
    while ((result = crew_stream_next(self->stream)).status == CREW_OK) {
        intptr_t number = as_number(result.value);
        out_of_order += number < lowest_next[number / PUSHES];
        lowest_next[number / PUSHES] = number + 1;
        count_task(&self->times_taken[number]);
    }
    return (crew_result){result.status, out_of_order, NULL};
}

TEST_EACH(with_several_pushers_and_takers_each_result_is_taken_once_and_in_order, 3)
{
    static const size_t windows[] = {1, 7, 7};
    pipeline p = new_pipeline_with((crew_pool_options){.workers = 2, .capacity = _i == 2 ? 2 : 0},
                                   windows[_i]);
    static traffic shared;
    shared = (traffic){.stream = p.stream};
    caller pushers[PUSHERS];
    caller takers[TAKERS];
    for (int i = 0; i < TAKERS; i++)
        caller_start(&takers[i], take_all, &shared);
    for (int i = 0; i < PUSHERS; i++)
        caller_start(&pushers[i], push_all, &shared);
    for (int i = 0; i < PUSHERS; i++)
        assert_ok(caller_join(&pushers[i]).status);
    crew_stream_close(p.stream);
    for (int i = 0; i < TAKERS; i++)
        assert_outcome(caller_join(&takers[i]), CREW_CLOSED, 0, 0);
    int not_once = 0;
    for (size_t i = 0; i < LENGTH(shared.times_taken); i++)
        not_once += shared.times_taken[i] != 1;
    ck_assert_int_eq(not_once, 0);
    end_pipeline(p);
}

TEST(a_stream_refuses_bad_arguments)
{
    pipeline p = new_pipeline(1, 1);
    crew_loop *loop = new_loop();
    crew_queue *queues[] = {NULL, crew_loop_queue(loop), p.queue};
    for (size_t i = 0; i < LENGTH(queues); i++) {
        crew_stream *stream = p.stream;
        assert_status(crew_stream_create(queues[i], queues[i] == p.queue ? SIZE_MAX : 1, &stream),
                      CREW_INVALID);
        ck_assert_ptr_null(stream);
    }
    assert_status(crew_stream_create(p.queue, 1, NULL), CREW_INVALID);
    assert_status(push_number(NULL, 1), CREW_INVALID);
    assert_status(crew_stream_push(p.stream, NULL, NULL, NULL), CREW_INVALID);
    assert_status(crew_stream_push(p.stream, return_arg, NULL, &(crew_job_options){.weight = 2}),
                  CREW_INVALID);
    assert_status(crew_stream_next(NULL).status, CREW_INVALID);
    crew_stream_close(NULL);
    assert_ok(crew_stream_destroy(NULL));

    crew_job_options newer[2] = {[1].admit_by = {1}};
    assert_status(crew_stream_push_sized(p.stream, return_arg, NULL, newer, sizeof newer),
                  CREW_INVALID);
    newer[0].weight = -1;
    assert_ok(crew_stream_push_sized(p.stream, return_arg, NULL, newer,
                                     offsetof(crew_job_options, weight)));
    assert_ok(crew_loop_destroy(loop));
    end_pipeline(p);
}

TEST(without_memory_create_and_push_refuse_and_the_stream_goes_on)
{
    counting_allocator memory;
    pipeline p = new_pipeline_with(
        (crew_pool_options){.workers = 1, .allocator = counting_allocator_init(&memory)}, 1);
    memory.failing = true;
    crew_stream *second = p.stream;
    assert_status(crew_stream_create(p.queue, 1, &second), CREW_NO_MEMORY);
    ck_assert_ptr_null(second);
    assert_status(push_number(p.stream, 1), CREW_NO_MEMORY);
    memory.failing = false;
    assert_ok(push_number(p.stream, 2));
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 2);
    end_pipeline(p);
    ck_assert_int_eq(memory.live_blocks, 0);
}

TEST(behind_a_deep_backlog_a_result_does_not_wait_for_later_jobs)
{
    enum { DEEP = 16 };
    pipeline p = new_pipeline(1, DEEP);
    gate first = CLOSED_GATE;
    gate rest = CLOSED_GATE;
    for (int i = 0; i < DEEP; i++)
        assert_ok(crew_stream_push(p.stream, pass_gate, i == 0 ? &first : &rest, NULL));
    caller taker;
    start_blocked(&taker, take_next, p.stream);
    gate_open(&first);
    assert_ok(caller_join(&taker).status);
    assert_status(crew_stream_next_until(p.stream, crew_in_ns(200000)).status, CREW_TIMEOUT);
    gate_open(&rest);
    for (int i = 1; i < DEEP; i++)
        assert_ok(crew_stream_next(p.stream).status);
    end_pipeline(p);
}
