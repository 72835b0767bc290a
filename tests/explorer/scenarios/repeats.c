/* Repeating jobs, against everything that ends them. */
#include "stage.h"

static void repeat(stage *s, crew_queue *queue)
{
    probe *job = &s->jobs[0];
    job->options.repeat_ns = NS_PER_MS;
    job->may_not_run = true;
    expect_ok(submit(queue, job));
}

static void fail_the_third_run(probe *self) { self->fails = self->runs == 3; }

SCENARIO(a_job_repeats_on_either_worker_until_it_fails, .workers = 2, .jobs = 1)
{
    s->jobs[0].body = fail_the_third_run;
    repeat(s, s->queue);
    expect(join_as_time_passes(&s->jobs[0]).error == PROBE_ERROR && s->jobs[0].runs == 3);
}

static void close_side(stage *s) { crew_queue_close(s->side); }
static void close_pool(stage *s) { crew_pool_close(s->pool); }
static void cancel_side(stage *s) { crew_queue_cancel_all(s->side); }

/* No time passes, so the job has to end without waiting for its next run. */
SCENARIO(every_ending_races_a_run_of_a_repeating_job, .workers = 1, .jobs = 1)
{
    void (*const endings[])(stage * s) = {close_side,   close_pool,       detach_side,
                                          destroy_side, cancel_side,      destroy_pool,
                                          cancel_group, cancel_first_job, shut_pool_down};
    create_side(s, (crew_queue_options){0});
    create_group(s, (crew_group_options){0});
    grouped(s, &s->jobs[0])->body = model_choose(2) ? sleep_until_stopped : NULL;
    repeat(s, s->side);
    endings[model_choose(9)](s);
    expect(crew_join(s->jobs[0].future).status == CREW_CANCELLED);
}

SCENARIO(a_timeout_races_a_run_of_a_repeating_job, .workers = 1, .jobs = 1)
{
    s->jobs[0].options.stop_by = in_ms(1);
    s->jobs[0].options.flags = model_choose(2) ? CREW_KEEP_GOING : 0;
    s->jobs[0].body = model_choose(2) ? sleep_until_stopped : NULL;
    repeat(s, s->queue);
    expect(crew_join(s->jobs[0].future).status != CREW_OK);
}

SCENARIO(a_cancel_ends_a_repeating_job_on_a_loop, .loop = true, .jobs = 1)
{
    repeat(s, crew_loop_queue(s->loop));
    spawn(s, cancel_first_job);
    expect_ok(crew_loop_run(s->loop));
    expect(crew_join(s->jobs[0].future).status == CREW_CANCELLED);
}

static void await_the_repeating_job(probe *self)
{
    expect(crew_join_until(self[-1].future, distant()).status == CREW_CANCELLED);
}

/* The other job keeps the queue from being idle, which is when destroy drops what is deferred. */
SCENARIO(a_repeating_job_ends_while_destroy_waits_for_another, .workers = 2, .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[1].body = await_the_repeating_job;
    occupy(s->side, &s->jobs[1]);
    repeat(s, s->side);
    open_gate(&s->jobs[1].may_finish);
    (model_choose(2) ? destroy_side : destroy_pool)(s);
}

SCENARIO(a_timeout_races_a_run_of_a_repeating_job_on_a_loop, .loop = true, .jobs = 1)
{
    s->jobs[0].options.stop_by = in_ms(1);
    repeat(s, crew_loop_queue(s->loop));
    expect_ok(crew_loop_run(s->loop));
    expect(crew_join(s->jobs[0].future).status == CREW_EXPIRED);
}

static void fail_twice_and_give_up(probe *self)
{
    self->fails = true;
    self->gives_up = self->runs == 3;
}

SCENARIO(a_job_that_keeps_going_reports_each_failure_and_cancels_no_group, .workers = 2, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    grouped(s, &s->jobs[0])->body = fail_twice_and_give_up;
    s->jobs[0].options.flags = CREW_KEEP_GOING;
    repeat(s, s->queue);
    expect(join_as_time_passes(&s->jobs[0]).status == CREW_CANCELLED);
    expect(sync_load(&s->unread_failures) == 2 && !crew_group_is_cancelled(s->group));
}
