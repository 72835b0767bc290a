/* crew_queue_cancel_pending, crew_pool_shutdown, and timers and rates during a destroy. */
#include "batches.h"

/* ---- Cancelling what is pending ---- */

static void expect_to_be_left_alone(probe *self)
{
    (void)self;
    expect(!crew_cancel_requested());
}

SCENARIO(cancel_pending_races_a_start_and_asks_nothing_to_stop, .workers = 1, .jobs = 3)
{
    for (int i = 0; i < 3; i++) {
        s->jobs[i].body = expect_to_be_left_alone;
        s->jobs[i].may_not_run = i != 1;
        expect_ok(i == 1 ? post(s->queue, &s->jobs[i]) : submit(s->queue, keyed(&s->jobs[i], "k")));
    }
    size_t dropped = crew_queue_cancel_pending(s->queue);
    expect_ok(crew_queue_wait_idle(s->queue));
    expect(s->jobs[0].runs + s->jobs[2].runs + (int)dropped == 2);
}

SCENARIO(cancel_pending_gives_room_to_a_blocked_submitter, .workers = 1, .capacity = 2, .jobs = 3)
{
    occupy(s->queue, &s->jobs[0]);
    s->jobs[2].may_not_run = true;
    expect_ok(submit(s->queue, &s->jobs[2]));
    spawn(s, cancel_pending_jobs);
    post_second_job(s);
    finish_first_job(s);
}

SCENARIO(cancel_pending_leaves_a_batch_alone, .workers = 1)
{
    spawn(s, cancel_pending_jobs);
    expect_ok(checked_map(s->queue, (items){.count = 2, .failing = NO_ITEM}));
}

/* ---- Shutting down ---- */

static void submit_second_job_unless_closed(stage *s)
{
    crew_status status = (model_choose(2) ? post : submit)(s->queue, &s->jobs[1]);
    expect(status == CREW_OK || status == CREW_CLOSED);
}

SCENARIO(shutdown_races_an_outside_submit, .workers = 1, .jobs = 2)
{
    spawn(s, submit_second_job_unless_closed);
    shut_pool_down(s);
    int runs = s->jobs[1].runs;
    join_actors(s);
    expect(runs == s->jobs[1].accepted);
}

SCENARIO(shutdown_races_an_outside_submit_that_waits_for_room, .workers = 1, .capacity = 1,
         .jobs = 2)
{
    occupy(s->queue, &s->jobs[0]);
    spawn(s, submit_second_job_unless_closed);
    finish_first_job(s);
    shut_pool_down(s);
    int runs = s->jobs[1].runs;
    join_actors(s);
    expect(runs == s->jobs[1].accepted);
}

static void run_batch_unless_closed(stage *s)
{
    crew_status status = checked_for(s->queue, (items){.count = 2});
    expect(status == CREW_OK || status == CREW_CLOSED);
}

SCENARIO(shutdown_races_an_outside_batch, .workers = 1)
{
    spawn(s, run_batch_unless_closed);
    shut_pool_down(s);
    expect(crew_queue_running(s->queue) + crew_queue_pending(s->queue) == 0);
}

static void fan_out(probe *self)
{
    stage *s = self->stage;
    expect_ok(post(s->queue, &self[1]));
    self[2].options.start_at = in_ms(1);
    expect_ok(submit(s->queue, &self[2]));
    expect_ok(checked_for(s->queue, (items){.count = 1}));
}

SCENARIO(shutdown_ends_a_pause_and_lets_jobs_add_work, .workers = 1, .jobs = 3)
{
    crew_queue_pause(s->queue);
    run_with(s, &s->jobs[0], fan_out);
    shut_pool_down(s);
    expect(s->jobs[1].runs == 1 && s->jobs[2].runs == 1);
}

SCENARIO(the_end_of_the_grace_period_races_a_job, .workers = 1, .jobs = 1)
{
    bool blocks = model_choose(2);
    s->jobs[0].may_not_run = true;
    run_with(s, owning(&s->jobs[0]), blocks ? sleep_until_stopped : NULL);
    crew_deadline finish_by = in_ms(1);
    crew_status status = crew_pool_shutdown(s->pool, finish_by, crew_never());
    expect(status == CREW_OK ? !blocks && s->jobs[0].runs == 1
                             : status == CREW_CANCELLED && crew_now().ns >= finish_by.ns);
    expect(crew_is_settled(s->jobs[0].future));
}

SCENARIO(shutdown_gives_up_on_a_job_and_turns_away_a_blocked_submitter, .workers = 1, .capacity = 1,
         .jobs = 2)
{
    occupy(s->queue, &s->jobs[0]);
    spawn(s, submit_second_job_unless_closed);
    expect(crew_pool_shutdown(s->pool, in_ms(1), in_ms(2)) == CREW_TIMEOUT);
    join_actors(s);
    expect(!s->jobs[1].accepted);
    finish_first_job(s);
    destroy_pool(s);
}

/* ---- Destroy and detach ---- */

static void end_side_in_any_way(stage *s)
{
    void (*const ways[])(stage * s) = {detach_side, destroy_side, destroy_pool};
    ways[model_choose(3)](s);
}

static void settle_the_promise(probe *self) { settle_promise(self->stage); }

/* The library cannot tell that this wait is for the timer. */
static void set_a_timer_and_wait_for_it(probe *self)
{
    stage *s = self->stage;
    self[1].body = settle_the_promise;
    self[1].options.start_at = in_ms(1);
    expect_ok(submit(s->side, &self[1]));
    self->outcome = crew_join(s->future).status;
}

SCENARIO(work_that_a_destroy_finds_can_use_a_timer, .workers = 2, .jobs = 3, .random_runs = 2000)
{
    create_side(s, (crew_queue_options){0});
    expect_ok(crew_promise_create(&s->promise, &s->future));
    s->jobs[0].body = set_a_timer_and_wait_for_it;
    expect_ok(post(s->side, &s->jobs[2]));
    expect_ok(submit(s->side, &s->jobs[0]));
    end_side_in_any_way(s);
    expect_ok(outcome_of(&s->jobs[0]));
}

enum { HEARTBEATS = 4 };

/* Each sets a timer for the next, and works until that is due. */
static void beat(probe *self)
{
    stage *s = self->stage;
    expect(self + 1 < s->jobs + HEARTBEATS);
    self[1].body = beat;
    self[1].may_not_run = true;
    self[1].options.start_at = in_ms(1);
    crew_status status = submit(s->side, &self[1]);
    expect(status == CREW_OK || (status == CREW_CLOSED && self > s->jobs));
    model_await(&s->signal, self[1].options.start_at.ns);
}

SCENARIO(heartbeats_do_not_outlast_destroy_or_detach, .workers = 1, .jobs = HEARTBEATS)
{
    create_side(s, (crew_queue_options){0});
    crew_queue_pause(s->side);
    s->jobs[0].body = beat;
    expect_ok(submit(s->side, &s->jobs[0]));
    end_side_in_any_way(s);
    if (s->pool)
        expect_ok(crew_pool_wait_idle(s->pool));
}

static void end_side_and_join_second_job(stage *s)
{
    if (model_choose(4) == 0)
        shut_pool_down(s);
    else
        end_side_in_any_way(s);
    expect_ok(crew_join(s->jobs[1].future).status);
}

SCENARIO(every_ending_keeps_to_a_rate, .workers = 1, .jobs = 2, .random_runs = 2000)
{
    create_side(s, (crew_queue_options){.rate = 1000, .burst = 1});
    int64_t began = crew_now().ns;
    for (int i = 0; i < 2; i++)
        expect_ok(submit(s->side, &s->jobs[i]));
    as_time_passes(s, end_side_and_join_second_job);
    expect(crew_now().ns >= began + NS_PER_MS);
}

static void cancel_second_job(stage *s) { cancel(&s->jobs[1]); }

/* The rate's timer is still armed when the queue goes. */
SCENARIO(a_cancel_ends_a_destroy_that_waits_for_the_rate, .workers = 1, .jobs = 2)
{
    create_side(s, (crew_queue_options){.rate = 0.001});
    for (int i = 0; i < 2; i++)
        expect_ok(submit(s->side, &s->jobs[i]));
    spawn(s, cancel_second_job);
    end_side_in_any_way(s);
}
