/* Closing and destroying a stream, and who then owns the values. */
#include "streams.h"

#include <unistd.h>

static const crew_job_options owning = {.free_value = count_task};

TEST(close_refuses_pushes_and_leaves_what_was_pushed)
{
    pipeline p = new_pipeline(1, 4);
    crew_queue_pause(p.queue);
    assert_ok(push_number(p.stream, 1));
    crew_stream_close(p.stream);
    crew_stream_close(p.stream);
    atomic_int touched = 0;
    assert_status(crew_stream_push(p.stream, count_call, &touched,
                                   &(crew_job_options){.free_arg = count_task}),
                  CREW_CLOSED);
    crew_queue_resume(p.queue);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    assert_outcome(crew_stream_next(p.stream), CREW_CLOSED, 0, 0);
    assert_outcome(crew_stream_next_until(p.stream, crew_now()), CREW_CLOSED, 0, 0);
    assert_ok(finish(submit(p.queue, return_arg, NULL)).status);
    end_pipeline(p);
    ck_assert_int_eq(touched, 0);
}

TEST(close_wakes_every_blocked_taker)
{
    pipeline p = new_pipeline(1, 1);
    caller takers[2];
    for (size_t i = 0; i < LENGTH(takers); i++)
        start_blocked(&takers[i], take_next, p.stream);
    crew_stream_close(p.stream);
    for (size_t i = 0; i < LENGTH(takers); i++)
        assert_status(caller_join(&takers[i]).status, CREW_CLOSED);
    end_pipeline(p);
}

/* The first two pushers wait for the queue's room, and the others for the window. */
TEST(close_wakes_its_blocked_pushers_and_nobody_elses)
{
    pipeline p = new_pipeline_with((crew_pool_options){.workers = 1, .capacity = 1}, 3);
    crew_stream *other = NULL;
    assert_ok(crew_stream_create(p.queue, 1, &other));
    crew_queue_pause(p.queue);
    assert_ok(push_number(p.stream, 1));
    caller bystander;
    start_blocked(&bystander, push_seven, other);
    caller pushers[4];
    for (size_t i = 0; i < LENGTH(pushers); i++)
        start_blocked(&pushers[i], push_seven, p.stream);
    crew_stream_close(p.stream);
    for (size_t i = 0; i < LENGTH(pushers); i++)
        assert_status(caller_join(&pushers[i]).status, CREW_CLOSED);
    crew_queue_resume(p.queue);
    assert_ok(caller_join(&bystander).status);
    assert_outcome(crew_stream_next(other), CREW_OK, 0, 7);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    assert_status(crew_stream_next(p.stream).status, CREW_CLOSED);
    assert_ok(crew_stream_destroy(other));
    end_pipeline(p);
}

TEST(closing_the_queue_refuses_pushes_and_leaves_what_was_pushed)
{
    pipeline p = new_pipeline_with((crew_pool_options){.workers = 1, .capacity = 1}, 2);
    crew_queue_pause(p.queue);
    assert_ok(push_number(p.stream, 1));
    caller pusher;
    start_blocked(&pusher, push_seven, p.stream);
    crew_queue_close(p.queue);
    assert_status(caller_join(&pusher).status, CREW_CLOSED);
    assert_status(push_number(p.stream, 2), CREW_CLOSED);
    crew_queue_resume(p.queue);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    end_pipeline(p);
}

TEST(closing_the_queue_does_not_end_a_wait_for_the_window)
{
    pipeline p = new_pipeline(1, 1);
    assert_ok(push_number(p.stream, 1));
    caller pusher;
    start_blocked(&pusher, push_seven, p.stream);
    crew_queue_close(p.queue);
    caller_await_blocked(&pusher);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    assert_status(caller_join(&pusher).status, CREW_CLOSED);
    end_pipeline(p);
}

static crew_result push_until_refused(void *stream)
{
    intptr_t accepted = 0;
    while (push_number(stream, 0) == CREW_OK)
        accepted++;
    return crew_ok(as_pointer(accepted));
}

TEST_EACH(a_push_racing_close_is_wholly_accepted_or_wholly_refused, 2)
{
    for (int round = 0; round < 100; round++) {
        pipeline p =
            new_pipeline_with((crew_pool_options){.workers = 1, .capacity = (size_t)_i}, 64);
        caller pushers[2];
        for (size_t i = 0; i < LENGTH(pushers); i++)
            caller_start(&pushers[i], push_until_refused, p.stream);
        intptr_t untaken = 0;
        for (; crew_stream_next(p.stream).status == CREW_OK; untaken--)
            if (untaken == -(round % 10))
                crew_stream_close(p.stream);
        for (size_t i = 0; i < LENGTH(pushers); i++)
            untaken += as_number(caller_join(&pushers[i]).value);
        ck_assert_int_eq(untaken, 0);
        end_pipeline(p);
    }
}

TEST_EACH(destroy_frees_each_untaken_value_once_and_no_taken_one, 5)
{
    pipeline p = new_pipeline(2, 4);
    atomic_int frees[4] = {0};
    for (int i = 0; i < 4; i++)
        assert_ok(crew_stream_push(p.stream, return_arg, &frees[i], &owning));
    assert_ok(crew_queue_wait_idle(p.queue));
    for (int i = 0; i < _i; i++)
        ck_assert_ptr_eq(crew_stream_next(p.stream).value, &frees[i]);
    assert_ok(crew_stream_destroy(p.stream));
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(frees[i], i >= _i);
    assert_ok(crew_pool_destroy(p.pool));
    ck_assert_int_eq(frees[0] + frees[1] + frees[2] + frees[3], 4 - _i);
}

TEST(only_a_failure_that_was_not_taken_is_unread)
{
    atomic_int unread = 0;
    pipeline p = new_pipeline_with(
        (crew_pool_options){.workers = 1, .on_unread_failure = count_unread, .context = &unread},
        3);
    for (int i = 0; i < 3; i++)
        assert_ok(crew_stream_push(p.stream, fail_with_arg, as_pointer(1), NULL));
    assert_ok(crew_queue_wait_idle(p.queue));
    assert_status(crew_stream_next(p.stream).status, CREW_FAILED);
    ck_assert_int_eq(unread, 0);
    end_pipeline(p);
    ck_assert_int_eq(unread, 2);
}

static crew_result destroy_stream(void *stream) { return status_only(crew_stream_destroy(stream)); }

typedef struct straggler {
    atomic_int frees;
    gate hold;
    bool asked_to_stop;
} straggler;

static crew_result straggle(void *a_straggler)
{
    straggler *self = a_straggler;
    gate_pass(&self->hold);
    self->asked_to_stop = crew_cancel_requested();
    return crew_ok(&self->frees);
}

TEST(destroy_cancels_its_waiting_jobs_waits_for_the_running_and_leaves_the_queues_others)
{
    pipeline p = new_pipeline(1, 4);
    straggler running = {.hold = CLOSED_GATE};
    assert_ok(crew_stream_push(p.stream, straggle, &running, &owning));
    gate_await_arrivals(&running.hold, 1);
    atomic_int runs_and_frees = 0;
    crew_job_options options = {.free_arg = count_task};
    assert_ok(crew_stream_push(p.stream, count_call, &runs_and_frees, &options));
    options.start_at = crew_in_ms(AN_HOUR_IN_MS);
    assert_ok(crew_stream_push(p.stream, count_call, &runs_and_frees, &options));
    crew_future *unrelated = submit(p.queue, return_arg, NULL);

    caller destroyer;
    start_blocked(&destroyer, destroy_stream, p.stream);
    ck_assert_uint_eq(stats_of(p.queue).cancelled, 2);
    gate_open(&running.hold);
    assert_ok(caller_join(&destroyer).status);
    ck_assert(running.asked_to_stop);
    ck_assert_int_eq(running.frees, 1);
    assert_ok(finish(unrelated).status);
    assert_ok(crew_pool_destroy(p.pool));
    ck_assert_int_eq(runs_and_frees, 2);
}

TEST(destroy_at_any_moment_frees_every_argument_or_its_value_once)
{
    enum { JOBS = 16, ROUNDS = 1000 };
    crew_pool *pool = new_pool(2);
    crew_job_options options = {.free_arg = count_task, .free_value = count_task};
    int wrong = 0;
    for (int round = 0; round < ROUNDS; round++) {
        crew_stream *stream = NULL;
        atomic_int frees = 0;
        crew_stream_create(crew_pool_queue(pool), JOBS, &stream);
        for (int i = 0; i < JOBS; i++)
            crew_stream_push(stream, return_arg, &frees, &options);
        int taken = round % 4;
        for (int i = 0; i < taken; i++)
            crew_stream_next(stream);
        wrong += crew_stream_destroy(stream) != CREW_OK || frees != JOBS - taken;
    }
    ck_assert_int_eq(wrong, 0);
    assert_ok(crew_pool_destroy(pool));
}

TEST(destroy_wakes_a_job_of_the_stream_that_is_pushing_to_it)
{
    pipeline p = new_pipeline(1, 1);
    assert_ok(crew_stream_push(p.stream, push_seven, p.stream, NULL));
    await_that(crew_queue_running(p.queue) == 1);
    assert_ok(crew_stream_destroy(p.stream));
    ck_assert_uint_eq(stats_of(p.queue).failed, 1);
    assert_ok(crew_pool_destroy(p.pool));
}

TEST(a_streams_job_cannot_destroy_it_and_leaves_it_usable)
{
    pipeline p = new_pipeline(2, 2);
    int wrong = 0;
    for (int i = 0; i < 500; i++) {
        wrong += crew_stream_push(p.stream, destroy_stream, p.stream, NULL) != CREW_OK;
        wrong += crew_stream_next(p.stream).error != CREW_DEADLOCK;
    }
    ck_assert_int_eq(wrong, 0);
    end_pipeline(p);
}

TEST(another_job_may_destroy_a_stream_on_the_only_worker)
{
    pipeline p = new_pipeline(1, 2);
    crew_queue_pause(p.queue);
    crew_future *destroyer = submit(p.queue, destroy_stream, p.stream);
    assert_ok(push_number(p.stream, 1));
    crew_queue_resume(p.queue);
    assert_ok(finish(destroyer).status);
    ck_assert_uint_eq(stats_of(p.queue).cancelled, 1);
    assert_ok(crew_pool_destroy(p.pool));
}

typedef struct cycle {
    crew_stream *stream;
    gate destroyers_cue;
    crew_future *destroyer;
    caller joiner;
} cycle;

static crew_result destroy_on_cue(void *a_cycle)
{
    cycle *self = a_cycle;
    gate_pass(&self->destroyers_cue);
    return destroy_stream(self->stream);
}

static crew_result join_destroyer(void *a_cycle)
{
    cycle *self = a_cycle;
    atomic_store(&self->joiner.id, gettid());
    return crew_join(self->destroyer);
}

TEST_EACH(a_destroy_that_its_running_job_waits_for_reports_deadlock_and_leaves_it_as_it_was, 2)
{
    pipeline p = new_pipeline(2, 3);
    cycle s = {.stream = p.stream, .destroyers_cue = CLOSED_GATE};
    s.destroyer = submit(p.queue, destroy_on_cue, &s);
    assert_ok(push_number(p.stream, 1));
    assert_ok(crew_stream_push(p.stream, join_destroyer, &s, NULL));
    caller_await_blocked(&s.joiner);
    if (_i)
        crew_stream_close(p.stream);
    gate_open(&s.destroyers_cue);
    assert_outcome(crew_join(s.destroyer), CREW_FAILED, CREW_DEADLOCK, 0);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    assert_outcome(crew_stream_next(p.stream), CREW_FAILED, CREW_DEADLOCK, 0);
    assert_status(push_number(p.stream, 2), _i ? CREW_CLOSED : CREW_OK);
    assert_outcome(crew_stream_next(p.stream), _i ? CREW_CLOSED : CREW_OK, 0, _i ? 0 : 2);
    end_pipeline(p);
    crew_release(s.destroyer);
}

static crew_result announce_and_push_patiently(void *a_caller)
{
    caller *self = a_caller;
    atomic_store(&self->id, gettid());
    crew_job_options patient = {.admit_by = crew_in_ms(AN_HOUR_IN_MS)};
    self->result = status_only(crew_stream_push(self->arg, return_arg, NULL, &patient));
    return crew_ok(NULL);
}

TEST_EACH(destroy_from_outside_or_a_job_wakes_a_push_that_waits_for_room, 2)
{
    bool from_a_job = _i;
    pipeline p =
        new_pipeline_with((crew_pool_options){.workers = 2, .capacity = from_a_job ? 2 : 1}, 2);
    cycle s = {.stream = p.stream, .destroyers_cue = CLOSED_GATE};
    if (from_a_job)
        s.destroyer = submit(p.queue, destroy_on_cue, &s);
    caller worker = {.arg = p.stream};
    assert_ok(crew_stream_push(p.stream, announce_and_push_patiently, &worker, NULL));
    caller_await_blocked(&worker);
    gate_open(&s.destroyers_cue);
    assert_ok((from_a_job ? finish(s.destroyer) : destroy_stream(p.stream)).status);
    assert_status(worker.result.status, CREW_CLOSED);
    assert_ok(crew_pool_destroy(p.pool));
}

typedef struct reentrant {
    crew_stream *stream;
    crew_status pushed;
} reentrant;

static void push_again(void *a_reentrant)
{
    reentrant *self = a_reentrant;
    self->pushed = push_number(self->stream, 0);
}

TEST_EACH(free_arg_and_free_value_may_call_the_stream_during_destroy, 2)
{
    pipeline p = new_pipeline(1, 2);
    reentrant state = {p.stream, CREW_OK};
    crew_job_options options = {.free_arg = push_again, .free_value = push_again};
    if (_i)
        crew_queue_pause(p.queue);
    assert_ok(crew_stream_push(p.stream, return_arg, &state, &options));
    if (!_i)
        assert_ok(crew_queue_wait_idle(p.queue));
    end_pipeline(p);
    assert_status(state.pushed, CREW_CLOSED);
}
