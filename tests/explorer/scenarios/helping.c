/* Waits that run the job which they wait for: inside a job, and outside with callers_help. */
#include "stage.h"

/* ---- Step 1: at once ---- */

SCENARIO(nested_joins_race_a_worker_for_their_jobs, .workers = 2, .jobs = 3)
{
    void (*join)(probe * self) = model_choose(2) ? submit_and_join_next : submit_and_help_next;
    s->jobs[1].body = join;
    run_with(s, &s->jobs[0], join);
    expect_ok(outcome_of(&s->jobs[0]));
    expect(s->jobs[1].outcome == CREW_OK && s->jobs[2].runs == 1);
}

SCENARIO(a_join_that_would_run_its_job_races_cancel_pause_and_a_limit, .workers = 1, .jobs = 2,
         .needs_ticks = true)
{
    s->jobs[0].body = join_next;
    occupy(s->queue, &s->jobs[0]);
    expect_ok(submit(s->queue, owning(&s->jobs[1])));
    finish_first_job(s);
    switch (model_choose(3)) {
    case 0: cancel(&s->jobs[1]); break;
    case 1: pause_and_resume(s); break;
    default: expect_ok(crew_queue_set_limit(s->queue, 2)); break;
    }
    expect(outcome_of(&s->jobs[0]) == (s->jobs[1].cancelled ? CREW_CANCELLED : CREW_OK));
}

static void lend_the_only_permit(probe *self)
{
    run_alone(self);
    self[1].body = run_alone;
    submit_and_help_next(self);
    run_alone(self);
}

SCENARIO(a_lent_permit_goes_to_no_other_job, .workers = 2, .limit = 1, .jobs = 3)
{
    run_with(s, &s->jobs[0], lend_the_only_permit);
    run_with(s, &s->jobs[2], run_alone);
    expect_ok(outcome_of(&s->jobs[0]));
}

static void join_next_for_a_while(probe *self)
{
    expect_ok(submit(self->stage->queue, &self[1]));
    expect(crew_join_until(self[1].future, in_ms(1)).status == CREW_TIMEOUT);
}

SCENARIO(a_timed_join_runs_no_job, .workers = 1, .jobs = 2)
{
    run_with(s, &s->jobs[0], join_next_for_a_while);
    expect_ok(outcome_of(&s->jobs[0]));
}

static void add_two_and_wait_for_the_group(probe *self)
{
    stage *s = self->stage;
    for (int i = 1; i <= 2; i++)
        expect_ok(submit(s->queue, grouped(s, &self[i])));
    if (model_choose(2))
        crew_group_finish(s->group);
    else
        expect_ok(crew_group_wait(s->group).status);
    expect(self[1].runs == 1 && self[2].runs == 1);
}

SCENARIO(a_wait_for_a_group_races_a_worker_for_its_jobs, .workers = 2, .jobs = 3)
{
    create_group(s, (crew_group_options){0});
    run_with(s, &s->jobs[0], add_two_and_wait_for_the_group);
}

static void push_two_and_take_them(probe *self)
{
    stage *s = self->stage;
    for (int i = 1; i <= 2; i++)
        expect_ok(push(s->stream, &self[i]));
    for (int i = 1; i <= 2; i++)
        expect(crew_stream_next(s->stream).status == CREW_OK && self[i].runs == 1);
}

SCENARIO(a_taker_in_a_job_races_a_worker_for_the_streams_jobs, .workers = 2, .jobs = 3)
{
    expect_ok(crew_stream_create(s->queue, 2, &s->stream));
    run_with(s, &s->jobs[0], push_two_and_take_them);
}

/* ---- Step 2: when the wait could end in no other way ---- */

static void submit_to_side_and_join(probe *self)
{
    expect_ok(submit(self->stage->side, &self[1]));
    join_next(self);
}

SCENARIO(joins_on_a_limited_queue_run_their_jobs_in_its_order, .workers = 2, .jobs = 4,
         .random_runs = 2000)
{
    create_side(s, (crew_queue_options){.limit = 1});
    for (int i = 0; i < 4; i += 2) {
        s->jobs[i + 1].body = run_alone;
        run_with(s, &s->jobs[i], submit_to_side_and_join);
    }
    expect_ok(outcome_of(&s->jobs[0]));
    expect_ok(outcome_of(&s->jobs[2]));
}

static void expect_next_has_gone(probe *self)
{
    expect(self[1].runs == 1 || crew_now().ns >= self[1].options.stop_by.ns);
}

SCENARIO(a_plain_join_passes_only_a_job_that_will_time_out, .workers = 1, .jobs = 3,
         .needs_ticks = true)
{
    create_side(s, (crew_queue_options){.limit = 1});
    s->jobs[0].body = submit_to_side_and_join;
    occupy(s->queue, &s->jobs[0]);
    s->jobs[1].body = expect_next_has_gone;
    bool times_out = model_choose(2);
    s->jobs[2].options.stop_by = times_out ? in_ms(1) : crew_never();
    s->jobs[2].may_not_run = times_out;
    expect_ok(submit(s->side, &s->jobs[2]));
    finish_first_job(s);
    expect(outcome_of(&s->jobs[0]) == (times_out ? CREW_OK : CREW_DEADLOCK));
}

static void join_first_job(probe *self)
{
    self->outcome = crew_join(self->stage->jobs[0].future).status;
}

/* Whichever of the two sleeps last, it is job 0 that must run job 1. */
SCENARIO(a_stuck_join_wakes_another_that_can_run_its_job, .workers = 2, .jobs = 3)
{
    create_side(s, (crew_queue_options){.limit = 1});
    s->jobs[0].body = submit_to_side_and_join;
    s->jobs[2].body = join_first_job;
    occupy(s->queue, &s->jobs[0]);
    occupy(s->queue, &s->jobs[2]);
    finish_first_job(s);
    open_gate(&s->jobs[2].may_finish);
    expect_ok(outcome_of(&s->jobs[2]));
    expect_ok(s->jobs[0].outcome);
}

static void resume_side(stage *s) { crew_queue_resume(s->side); }

SCENARIO(a_join_runs_its_job_once_a_pause_ends_in_any_way, .workers = 1, .jobs = 2,
         .needs_ticks = true)
{
    void (*const ways[])(stage * s) = {resume_side, detach_side, destroy_side, destroy_pool,
                                       shut_pool_down};
    create_side(s, (crew_queue_options){.limit = model_choose(2)});
    crew_queue_pause(s->side);
    expect_ok(submit(s->side, &s->jobs[1]));
    run_with(s, &s->jobs[0], join_next);
    ways[model_choose(5)](s);
    expect_ok(outcome_of(&s->jobs[0]));
}

SCENARIO(a_join_runs_its_job_once_its_time_or_its_source_comes, .workers = 1, .jobs = 2,
         .needs_ticks = true)
{
    create_side(s, (crew_queue_options){.limit = model_choose(2)});
    expect_ok(crew_promise_create(&s->promise, &s->future));
    s->jobs[0].body = join_next;
    occupy(s->queue, &s->jobs[0]);
    s->jobs[1].options.start_at = model_choose(2) ? in_ms(1) : crew_never();
    expect_ok(chain(s->future, s->side, &s->jobs[1]));
    finish_first_job(s);
    settle_promise(s);
    expect_ok(outcome_of(&s->jobs[0]));
}

static void join_end_of_chain(probe *self)
{
    stage *s = self->stage;
    probe *last = &s->jobs[s->jobs_used - 1];
    expect_ok(submit(s->queue, &self[1]));
    for (probe *link = &self[1]; link < last; link++)
        expect_ok(chain(link->future, s->queue, &link[1]));
    open_gate(&self->started);
    self->outcome = crew_join(last->future).status;
}

SCENARIO(a_join_that_runs_a_chain_races_the_cancel_of_a_link, .workers = 1, .jobs = 4,
         .needs_ticks = true)
{
    run_with(s, &s->jobs[0], join_end_of_chain);
    await_gate(&s->jobs[0].started);
    cancel(&s->jobs[1 + model_choose(2)]);
    expect_ok(outcome_of(&s->jobs[0]));
}

/* ---- Callers that help ---- */

static void expect_to_run_outside(probe *self)
{
    expect(crew_worker_index(self->stage->pool) == -1);
}

static void wait_in_any_way(stage *s, probe *job)
{
    switch (model_choose(3)) {
    case 0:
        expect_ok(submit(s->side, job));
        expect_ok(crew_join(job->future).status);
        break;
    case 1:
        create_group(s, (crew_group_options){0});
        expect_ok(submit(s->side, grouped(s, job)));
        expect_ok(crew_group_wait(s->group).status);
        break;
    default:
        expect_ok(crew_stream_create(s->side, 1, &s->stream));
        expect_ok(push(s->stream, job));
        expect_ok(crew_stream_next(s->stream).status);
        break;
    }
    expect(job->runs == 1);
}

SCENARIO(a_caller_runs_its_job_while_the_worker_is_busy, .workers = 1, .callers_help = true,
         .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    occupy(s->queue, &s->jobs[0]);
    s->jobs[1].body = expect_to_run_outside;
    wait_in_any_way(s, &s->jobs[1]);
    finish_first_job(s);
}

/* The last job needs the permit that the caller gives back, and so the caller's wake-up. */
static void post_next_in_turn(probe *self)
{
    take_turn(self);
    self[1].body = take_turn;
    expect_ok(post(self->stage->side, &self[1]));
}

SCENARIO(a_caller_races_the_worker_and_keeps_the_order, .workers = 1, .callers_help = true,
         .jobs = 3)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = take_turn;
    expect_ok(post(s->side, &s->jobs[0]));
    s->jobs[1].body = post_next_in_turn;
    wait_in_any_way(s, &s->jobs[1]);
}

SCENARIO(a_caller_races_cancel_pause_and_a_timeout, .workers = 1, .callers_help = true, .jobs = 1)
{
    int rival = model_choose(3);
    probe *job = &s->jobs[0];
    job->body = rival > 0 ? sleep_until_stopped : NULL;
    job->options.stop_by = rival == 2 ? in_ms(1) : crew_never();
    job->may_not_run = true;
    expect_ok(submit(s->queue, job));
    if (rival < 2)
        spawn(s, rival == 0 ? pause_and_resume : cancel_first_job);
    crew_result result = crew_join(job->future);
    expect(rival == 2 ? crew_timed_out(result)
                      : result.status == (rival ? CREW_CANCELLED : CREW_OK));
}

static void signal_and_join_next(probe *self)
{
    open_gate(&self->stage->signal);
    submit_and_join_next(self);
}

static void submit_and_join_first_job(stage *s)
{
    run_with(s, &s->jobs[0], signal_and_join_next);
    expect_ok(outcome_of(&s->jobs[0]));
}

SCENARIO(destroy_waits_for_a_job_that_a_caller_runs, .workers = 1, .callers_help = true, .jobs = 2)
{
    spawn(s, submit_and_join_first_job);
    await_gate(&s->signal);
    destroy_pool(s);
    expect(s->jobs[1].runs == 1);
}

static void wait_for_group(stage *s) { expect_ok(crew_group_wait(s->group).status); }

SCENARIO(a_caller_that_waits_for_a_group_races_its_submitter_and_destroy, .workers = 1,
         .callers_help = true, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    spawn(s, wait_for_group);
    expect_ok(submit(s->queue, grouped(s, &s->jobs[0])));
    let_go(&s->jobs[0]);
    destroy_pool(s);
}
