/* Jobs that retry, and timeouts that count from the start of a run. */
#include "stage.h"

SCENARIO(a_retry_keeps_its_key_and_its_group_busy, .workers = 2, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    probe *job = retrying(owning(grouped(s, &s->jobs[0])), 1, model_choose(2));
    run_with(s, keyed(job, "k"), run_alone);
    run_with(s, keyed(&s->jobs[1], "k"), run_alone);
    expect(crew_group_wait(s->group).status == CREW_OK && job->runs == 2);
    expect(crew_join(s->jobs[1].future).status == CREW_OK && s->count == 3);
}

static void retry_distantly(probe *self)
{
    open_gate(&self->started);
    crew_retry(PROBE_ERROR, distant());
    self->fails = true;
}

/* The second attempt would never come due, so the job has to end without it. */
SCENARIO(every_cancel_and_a_timeout_race_a_retry, .workers = 1, .jobs = 1)
{
    void (*const ways[])(stage * s) = {cancel_first_job, cancel_all_jobs, cancel_group, NULL};
    void (*way)(stage * s) = ways[model_choose(4)];
    create_group(s, (crew_group_options){0});
    probe *job = grouped(s, &s->jobs[0]);
    job->options.attempts = 2;
    job->options.stop_by = way ? crew_never() : in_ms(1);
    run_with(s, job, retry_distantly);
    if (way)
        way(s);
    crew_result result = crew_join(job->future);
    expect(result.error == PROBE_ERROR || result.status == (way ? CREW_CANCELLED : CREW_EXPIRED));
    let_go(job);
}

SCENARIO(cancel_pending_races_the_time_of_a_retry, .workers = 1, .jobs = 1)
{
    probe *job = retrying(owning(&s->jobs[0]), 1, 1);
    job->may_not_run = true;
    expect_ok(submit(s->queue, job));
    size_t dropped = crew_queue_cancel_pending(s->queue);
    expect(crew_join(job->future).status == (dropped ? CREW_CANCELLED : CREW_OK));
    expect((job->runs == 2) == !dropped);
}

static void close_side(stage *s) { crew_queue_close(s->side); }
static void wait_for_side(stage *s)
{
    expect(crew_queue_wait_idle(s->side) == CREW_OK && s->jobs[0].runs == 2);
}

SCENARIO(every_ending_waits_for_a_retry, .workers = 1, .jobs = 1)
{
    void (*const ways[])(stage * s) = {close_side,   wait_for_side, detach_side,
                                       destroy_side, destroy_pool,  shut_pool_down};
    create_side(s, (crew_queue_options){0});
    expect_ok(submit(s->side, retrying(&s->jobs[0], 1, 1)));
    ways[model_choose(6)](s);
    expect(crew_join(s->jobs[0].future).status == CREW_OK && s->jobs[0].runs == 2);
}

static void expect_first_job_is_done(probe *self) { expect(self->stage->jobs[0].runs == 2); }

SCENARIO(a_retry_keeps_its_room_through_a_pause, .workers = 1, .capacity = 1, .jobs = 2)
{
    expect_ok(submit(s->queue, retrying(&s->jobs[0], 1, model_choose(2))));
    spawn(s, pause_and_resume);
    run_with(s, &s->jobs[1], expect_first_job_is_done);
}

SCENARIO(each_attempt_counts_against_the_rate, .workers = 1, .jobs = 1)
{
    create_side(s, (crew_queue_options){.rate = 1000, .burst = 1});
    int64_t began = crew_now().ns;
    expect_ok(submit(s->side, retrying(&s->jobs[0], 2, 0)));
    expect_ok(join_as_time_passes(&s->jobs[0]).status);
    expect(crew_now().ns >= began + (int64_t)2 * NS_PER_MS);
}

SCENARIO(a_retry_on_a_loop_races_cancel_and_destroy, .loop = true, .jobs = 1)
{
    expect_ok(submit(crew_loop_queue(s->loop), retrying(&s->jobs[0], 1, 1)));
    s->jobs[0].may_not_run = model_choose(2);
    if (s->jobs[0].may_not_run)
        spawn(s, cancel_first_job);
    destroy_loop(s);
    expect(s->jobs[0].may_not_run || s->jobs[0].runs == 2);
}

SCENARIO(a_join_on_the_only_worker_runs_each_attempt, .workers = 1, .jobs = 2, .needs_ticks = true)
{
    retrying(&s->jobs[1], 2, model_choose(2));
    run_with(s, &s->jobs[0], submit_and_join_next);
    expect(outcome_of(&s->jobs[0]) == CREW_OK && s->jobs[1].runs == 3);
}

/* ---- run_for_ns ---- */

static void outstay_the_run(probe *self)
{
    model_instant(1);
    expect(crew_sleep_until(distant()) == CREW_CANCELLED);
    expect(crew_now().ns >= crew_job_deadline().ns);
    self->gives_up = self->runs > self->retries;
}

SCENARIO(each_attempt_has_its_own_timeout, .workers = 1, .jobs = 1)
{
    probe *job = retrying(&s->jobs[0], 1, 0);
    job->options.run_for_ns = NS_PER_MS;
    job->options.stop_by = model_choose(2) ? distant() : crew_never();
    run_with(s, job, outstay_the_run);
    expect(crew_timed_out(crew_join(job->future)) && job->runs == 2);
}

static void expect_no_early_stop(probe *self)
{
    if (self->runs == 1)
        model_instant(1);
    if (crew_cancel_requested())
        expect(crew_now().ns >= crew_job_deadline().ns);
}

SCENARIO(the_timeout_of_a_run_races_its_end_the_next_run_and_destroy, .workers = 1, .jobs = 1)
{
    probe *job = retrying(owning(&s->jobs[0]), 1, 2);
    job->options.run_for_ns = NS_PER_MS;
    run_with(s, job, expect_no_early_stop);
    let_go(job);
    destroy_pool(s);
    expect(job->runs == 2);
}

SCENARIO(waiting_in_the_queue_uses_none_of_a_runs_timeout, .workers = 1, .jobs = 2)
{
    occupy(s->queue, &s->jobs[0]);
    s->jobs[1].options.run_for_ns = NS_PER_MS;
    run_with(s, &s->jobs[1], outstay_the_run);
    model_await(&s->signal, model_instant(2));
    finish_first_job(s);
    expect(crew_timed_out(crew_join(s->jobs[1].future)) && s->jobs[1].runs == 1);
}

/* Its second attempt would never come due. */
SCENARIO(stop_by_still_acts_after_a_run_that_had_its_own_timeout, .workers = 1, .jobs = 1)
{
    probe *job = &s->jobs[0];
    job->options = (crew_job_options){.run_for_ns = NS_PER_MS, .stop_by = in_ms(3), .attempts = 2};
    job->may_not_run = true;
    model_instant(1);
    run_with(s, job, retry_distantly);
    expect(crew_join(job->future).status != CREW_OK && job->runs <= 1);
    let_go(job);
}
