/* A stream's pushers, takers and jobs. */
#include "stage.h"

static void expect_next(stage *s, probe *job)
{
    crew_result result = crew_stream_next(s->stream);
    expect(result.status == CREW_OK && result.value == &job->values_freed);
    free_probe_value(result.value);
}

static void destroy_stream(stage *s)
{
    expect_ok(crew_stream_destroy(s->stream));
    s->stream = NULL;
}

static void push_two_and_close(stage *s)
{
    for (int i = 0; i < 2; i++)
        expect_ok(push(s->stream, owning(&s->jobs[i])));
    crew_stream_close(s->stream);
}

SCENARIO(a_pusher_and_a_taker_share_a_window_of_one, .workers = 1, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    spawn(s, push_two_and_close);
    expect_next(s, &s->jobs[0]);
    expect_next(s, &s->jobs[1]);
    expect(crew_stream_next(s->stream).status == CREW_CLOSED);
    destroy_stream(s);
}

SCENARIO(results_come_in_push_order, .workers = 2, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    push_two_and_close(s);
    expect_next(s, &s->jobs[0]);
    expect_next(s, &s->jobs[1]);
}

static void close_stream(stage *s) { crew_stream_close(s->stream); }

SCENARIO(close_wakes_a_pusher_that_waits_for_window_or_room, .workers = 1, .capacity = 1, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, (size_t)(1 + model_choose(2)), &s->stream));
    s->jobs[0].is_held = s->jobs[0].may_not_run = true;
    expect_ok(push(s->stream, &s->jobs[0]));
    spawn(s, close_stream);
    expect(push(s->stream, owning(&s->jobs[1])) == CREW_CLOSED);
    finish_first_job(s);
    destroy_stream(s);
}

static void take_one(stage *s)
{
    crew_result result = crew_stream_next(s->stream);
    expect_ok(result.status);
    free_probe_value(result.value);
}

SCENARIO(two_takers_get_one_result_each, .workers = 1, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    push_two_and_close(s);
    spawn(s, take_one);
    take_one(s);
}

SCENARIO(a_timed_next_and_destroy_race_the_jobs, .workers = 1, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    s->jobs[0].may_not_run = s->jobs[1].may_not_run = true;
    push_two_and_close(s);
    crew_result first = crew_stream_next_until(s->stream, in_ms(1));
    if (first.status == CREW_OK)
        free_probe_value(first.value);
    destroy_stream(s);
    expect(s->jobs[0].args_freed == 1 && s->jobs[1].args_freed == 1);
}

static void push_second_job(probe *self)
{
    crew_status status = push(self->stage->stream, owning(self + 1));
    expect(status == CREW_OK || status == CREW_CLOSED);
}

SCENARIO(stream_destroy_races_a_push_by_its_own_job, .workers = 2, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    s->jobs[0].may_not_run = s->jobs[1].may_not_run = true;
    s->jobs[0].body = push_second_job;
    expect_ok(push(s->stream, &s->jobs[0]));
    destroy_stream(s);
}

static void destroy_own_stream(probe *self)
{
    expect(crew_stream_destroy(self->stage->stream) == CREW_DEADLOCK);
}

SCENARIO(a_job_tries_to_destroy_its_stream_during_its_own_push, .workers = 1, .jobs = 1)
{
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    s->jobs[0].body = destroy_own_stream;
    expect_ok(push(s->stream, owning(&s->jobs[0])));
    expect_next(s, &s->jobs[0]);
}

SCENARIO(a_failed_destroy_does_not_undo_a_close, .workers = 1, .jobs = 1)
{
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    s->jobs[0].body = destroy_own_stream;
    expect_ok(push(s->stream, owning(&s->jobs[0])));
    crew_stream_close(s->stream);
    expect_next(s, &s->jobs[0]);
    expect(crew_stream_next(s->stream).status == CREW_CLOSED);
}

static void find_stream_closed(stage *s)
{
    expect(crew_stream_next(s->stream).status == CREW_CLOSED);
}

SCENARIO(stream_destroy_waits_for_a_blocked_taker, .workers = 1)
{
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    spawn(s, find_stream_closed);
    model_await_quiet();
    destroy_stream(s);
}

static void push_child(probe *self) { expect_ok(push(self->stage->stream, owning(self + 1))); }

SCENARIO(a_job_precedes_the_job_that_it_pushed, .workers = 1, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    s->jobs[0].body = push_child;
    expect_ok(push(s->stream, owning(&s->jobs[0])));
    expect_next(s, &s->jobs[0]);
    expect_next(s, &s->jobs[1]);
}

static void push_in_vain(stage *s)
{
    s->jobs[1].options.admit_by = in_ms(1);
    expect(push(s->stream, &s->jobs[1]) == CREW_FULL);
    finish_first_job(s);
}

SCENARIO(a_refused_push_gives_back_its_place, .workers = 1, .capacity = 1, .jobs = 4)
{
    expect_ok(crew_stream_create(s->queue, 3, &s->stream));
    s->jobs[0].is_held = true;
    expect_ok(push(s->stream, owning(&s->jobs[0])));
    spawn(s, push_in_vain);
    expect_ok(push(s->stream, owning(&s->jobs[2])));
    expect_ok(push(s->stream, owning(&s->jobs[3])));
    expect_next(s, &s->jobs[0]);
    expect_next(s, &s->jobs[2]);
    expect_next(s, &s->jobs[3]);
    crew_stream_close(s->stream);
    expect(crew_stream_next(s->stream).status == CREW_CLOSED);
}

static void push_second(stage *s) { expect_ok(push(s->stream, owning(&s->jobs[1]))); }
static void push_third(stage *s) { expect_ok(push(s->stream, owning(&s->jobs[2]))); }
static void take_first(stage *s) { expect_next(s, &s->jobs[0]); }
static void take_second(stage *s) { expect_next(s, &s->jobs[1]); }

/* Returns once both are blocked. The search leaves this set-up out. */
static void line_up(stage *s, void (*first)(stage *s), void (*second)(stage *s))
{
    model_focus(false);
    spawn(s, first);
    model_await_quiet();
    spawn(s, second);
    model_await_quiet();
    model_focus(true);
}

static void fill_window_of_one(stage *s)
{
    model_focus(false);
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    expect_ok(push(s->stream, owning(&s->jobs[0])));
}

SCENARIO(blocked_pushers_go_in_order_of_arrival, .workers = 1, .jobs = 3, .random_runs = 2000)
{
    fill_window_of_one(s);
    line_up(s, push_second, push_third);
    for (int i = 0; i < 3; i++)
        expect_next(s, &s->jobs[i]);
}

SCENARIO(blocked_takers_go_in_order_of_arrival, .workers = 1, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    line_up(s, take_first, take_second);
    push_two_and_close(s);
}

SCENARIO(two_free_places_wake_two_pushers, .workers = 1, .jobs = 4)
{
    model_focus(false);
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    expect_ok(push(s->stream, owning(&s->jobs[0])));
    expect_ok(push(s->stream, owning(&s->jobs[3])));
    line_up(s, push_second, push_third);
    take_one(s);
    take_one(s);
}

static void push_second_or_give_up(stage *s)
{
    s->jobs[1].options.admit_by = in_ms(1);
    crew_status status = push(s->stream, owning(&s->jobs[1]));
    if (status == CREW_OK)
        take_second(s);
    else
        expect(status == CREW_FULL);
}

SCENARIO(a_pusher_that_times_out_passes_on_its_turn, .workers = 1, .jobs = 3)
{
    fill_window_of_one(s);
    line_up(s, push_second_or_give_up, push_third);
    take_first(s);
}

static void take_and_replace_or_give_up(stage *s)
{
    crew_result result = crew_stream_next_until(s->stream, in_ms(1));
    if (result.status == CREW_TIMEOUT)
        return;
    free_probe_value(result.value);
    push_second(s);
}

SCENARIO(a_taker_that_times_out_passes_on_its_turn, .workers = 1, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    line_up(s, take_and_replace_or_give_up, take_one);
    expect_ok(push(s->stream, owning(&s->jobs[0])));
}

SCENARIO(the_last_result_of_a_closed_stream_frees_every_taker, .workers = 1, .jobs = 1)
{
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    line_up(s, take_first, find_stream_closed);
    expect_ok(push(s->stream, owning(&s->jobs[0])));
    close_stream(s);
}

static void push_into_closed_stream(stage *s)
{
    probe refused = {.stage = s};
    expect(push(s->stream, &refused) == CREW_CLOSED);
}

SCENARIO(close_and_destroy_wake_every_pusher, .workers = 1, .jobs = 1)
{
    fill_window_of_one(s);
    line_up(s, push_into_closed_stream, push_into_closed_stream);
    (model_choose(2) ? close_stream : destroy_stream)(s);
}

SCENARIO(a_groups_cancel_or_failure_wakes_a_blocked_pusher, .workers = 1, .jobs = 3)
{
    create_group(s, (crew_group_options){0});
    fill_window_of_one(s);
    model_await_quiet();
    model_focus(true);
    if (model_choose(2)) {
        spawn(s, cancel_group);
    } else {
        s->jobs[2].fails = true;
        expect_ok(submit(s->queue, grouped(s, &s->jobs[2])));
    }
    expect(push(s->stream, grouped(s, &s->jobs[1])) == CREW_CANCELLED);
}

static void take_in_vain(probe *self)
{
    self->outcome = crew_stream_next(self->stage->stream).status;
}

static void start_a_job_that_takes(stage *s) { run_with(s, &s->jobs[0], take_in_vain); }

SCENARIO(a_job_behind_an_outside_taker_is_stuck_once_a_push_comes, .workers = 1, .limit = 1,
         .needs_ticks = true, .jobs = 2)
{
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    line_up(s, take_second, start_a_job_that_takes);
    push_second(s);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

SCENARIO(a_refused_push_passes_its_place_to_a_blocked_pusher, .workers = 1, .capacity = 1,
         .jobs = 3)
{
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    s->jobs[0].is_held = true;
    model_focus(false);
    expect_ok(push(s->stream, &s->jobs[0]));
    line_up(s, push_in_vain, push_third);
}

SCENARIO(a_new_pusher_does_not_overtake_a_blocked_one, .workers = 1, .jobs = 3)
{
    fill_window_of_one(s);
    spawn(s, push_second);
    model_await_quiet();
    model_focus(true);
    take_first(s);
    s->jobs[2].options.admit_by = crew_now();
    expect(push(s->stream, &s->jobs[2]) == CREW_FULL);
}

SCENARIO(a_new_taker_does_not_overtake_a_blocked_one, .workers = 1, .jobs = 1)
{
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    spawn(s, take_first);
    model_await_quiet();
    expect_ok(push(s->stream, owning(&s->jobs[0])));
    expect(crew_stream_next_until(s->stream, crew_now()).status == CREW_TIMEOUT);
}

static void take_a_cancelled_job(stage *s)
{
    expect(crew_stream_next(s->stream).status == CREW_CANCELLED);
}

SCENARIO(stream_destroy_races_the_taker_of_a_job_that_it_cancels, .workers = 1, .jobs = 1)
{
    model_focus(false);
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    s->jobs[0].body = sleep_until_stopped;
    expect_ok(push(s->stream, &s->jobs[0]));
    spawn(s, take_a_cancelled_job);
    model_await_quiet();
    model_focus(true);
    destroy_stream(s);
}

SCENARIO(a_stream_and_a_group_race_to_release_an_expired_job, .workers = 1, .jobs = 1)
{
    model_focus(false);
    create_group(s, (crew_group_options){0});
    expect_ok(crew_stream_create(s->queue, 1, &s->stream));
    s->jobs[0].options.start_by = (crew_deadline){1};
    expect_ok(push(s->stream, grouped(s, &s->jobs[0])));
    model_await_quiet();
    model_focus(true);
    spawn(s, release_group);
    if (model_choose(2))
        expect(crew_stream_next(s->stream).status == CREW_EXPIRED);
    destroy_stream(s);
}
