/* Deadlock detection: every cycle is reported, and no live wait is. */
#include "stage.h"

static probe *after(probe *job) { return job + 1; }

static void join_next(probe *self) { self->outcome = crew_join(after(self)->future).status; }

static void submit_and_join_next(probe *self)
{
    expect_ok(submit(self->stage->queue, after(self)));
    join_next(self);
}

static void run_with(stage *s, probe *job, void (*body)(probe *self))
{
    job->body = body;
    expect_ok(submit(s->queue, job));
}

static crew_status outcome_of(probe *job)
{
    expect_ok(crew_join(job->future).status);
    return job->outcome;
}

SCENARIO(a_join_with_a_spare_worker_is_live, .workers = 2, .jobs = 2)
{
    run_with(s, &s->jobs[0], submit_and_join_next);
    expect_ok(outcome_of(&s->jobs[0]));
}

SCENARIO(one_of_two_stuck_joins_is_reported, .workers = 2, .jobs = 4, .random_runs = 20000)
{
    run_with(s, &s->jobs[0], submit_and_join_next);
    run_with(s, &s->jobs[2], submit_and_join_next);
    crew_status first = outcome_of(&s->jobs[0]);
    crew_status second = outcome_of(&s->jobs[2]);
    expect(first == CREW_OK || second == CREW_OK);
}

SCENARIO(a_stuck_join_races_cancel, .workers = 1, .jobs = 2)
{
    s->jobs[0].body = join_next;
    occupy(s->queue, &s->jobs[0]);
    expect_ok(submit(s->queue, owning(&s->jobs[1])));
    finish_first_job(s);
    bool cancelled = cancel(&s->jobs[1]);
    crew_status status = outcome_of(&s->jobs[0]);
    expect(status == CREW_DEADLOCK || (cancelled && status == CREW_CANCELLED));
}

SCENARIO(a_join_on_a_timer_is_stuck_once_it_is_due, .workers = 1, .jobs = 2)
{
    s->jobs[1].options.start_at = in_ms(1);
    run_with(s, &s->jobs[0], submit_and_join_next);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

SCENARIO(a_join_on_a_paused_queue_is_stuck_once_it_resumes, .workers = 1, .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    crew_queue_pause(s->side);
    expect_ok(submit(s->side, &s->jobs[1]));
    run_with(s, &s->jobs[0], join_next);
    crew_queue_resume(s->side);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

SCENARIO(a_join_on_a_paused_queue_is_stuck_once_it_must_finish, .workers = 1, .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    crew_queue_pause(s->side);
    expect_ok(submit(s->side, &s->jobs[1]));
    run_with(s, &s->jobs[0], join_next);
    switch (model_choose(3)) {
    case 0: expect_ok(crew_queue_detach(s->side)); break;
    case 1: expect_ok(crew_queue_destroy(s->side)); break;
    default: destroy_pool(s); break;
    }
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

SCENARIO(a_join_on_a_continuation_is_stuck_once_it_is_pending, .workers = 1, .jobs = 2)
{
    expect_ok(crew_promise_create(&s->promise, &s->future));
    s->jobs[1].options.start_at = model_choose(2) ? in_ms(1) : crew_never();
    s->jobs[0].body = join_next;
    occupy(s->queue, &s->jobs[0]);
    expect_ok(chain(s->future, s->queue, &s->jobs[1]));
    finish_first_job(s);
    settle_promise(s);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

static void wait_for_side(probe *self) { self->outcome = crew_queue_wait_idle(self->stage->side); }
static void wait_for_main(probe *self) { self->outcome = crew_queue_wait_idle(self->stage->queue); }

SCENARIO(queues_that_wait_for_each_other_are_reported, .workers = 2, .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = wait_for_side;
    s->jobs[1].body = wait_for_main;
    occupy(s->queue, &s->jobs[0]);
    occupy(s->side, &s->jobs[1]);
    open_gate(&s->jobs[0].may_finish);
    open_gate(&s->jobs[1].may_finish);
    crew_status first = outcome_of(&s->jobs[0]);
    crew_status second = outcome_of(&s->jobs[1]);
    expect(first + second == CREW_OK + CREW_DEADLOCK);
}

SCENARIO(a_wait_for_a_paused_queue_is_stuck_once_it_resumes, .workers = 1, .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    crew_queue_pause(s->side);
    expect_ok(post(s->side, &s->jobs[1]));
    run_with(s, &s->jobs[0], wait_for_side);
    crew_queue_resume(s->side);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

SCENARIO(a_wait_for_a_queue_is_stuck_once_its_timer_is_due, .workers = 1, .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = wait_for_side;
    occupy(s->queue, &s->jobs[0]);
    s->jobs[1].options.start_at = in_ms(1);
    expect_ok(submit(s->side, &s->jobs[1]));
    finish_first_job(s);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

static void destroy_side(probe *self) { self->outcome = crew_queue_destroy(self->stage->side); }

SCENARIO(a_job_destroys_a_queue_that_has_a_live_worker, .workers = 2, .jobs = 3)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[2].options.start_at = distant();
    s->jobs[2].may_not_run = true;
    expect_ok(submit(s->side, &s->jobs[2]));
    expect_ok(post(s->side, &s->jobs[1]));
    run_with(s, &s->jobs[0], destroy_side);
    expect_ok(outcome_of(&s->jobs[0]));
}

static void submit_and_help_next(probe *self)
{
    expect_ok(submit(self->stage->queue, after(self)));
    self->outcome = crew_join_helping(after(self)->future).status;
    expect(after(self)->runs == 1);
}

SCENARIO(helping_races_a_worker_for_the_job, .workers = 2, .jobs = 3)
{
    s->jobs[1].body = submit_and_help_next;
    run_with(s, &s->jobs[0], submit_and_help_next);
    expect_ok(outcome_of(&s->jobs[0]));
    expect_ok(s->jobs[1].outcome);
}
