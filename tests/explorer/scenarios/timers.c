/* Timers, and the sleeper that keeps their time. */
#include "stage.h"

/* No time went by with every thread asleep once it was due. */
static void expect_on_time(probe *self)
{
    expect(model_idled_until() <= self->options.start_at.ns);
}

static void set_timer(stage *s, probe *job, crew_deadline at)
{
    job->options.start_at = at;
    job->may_not_run = at.ns == MODEL_DISTANT;
    expect_ok(submit(s->queue, job));
}

SCENARIO(an_earlier_timer_moves_the_alarm, .workers = 2, .jobs = 2)
{
    s->jobs[1].body = expect_on_time;
    set_timer(s, &s->jobs[0], distant());
    set_timer(s, &s->jobs[1], in_ms(1));
    expect_ok(crew_join(s->jobs[1].future).status);
}

SCENARIO(a_job_wakes_the_sleeper_that_keeps_time, .workers = 1, .jobs = 3)
{
    set_timer(s, &s->jobs[0], distant());
    expect_ok(post(s->queue, &s->jobs[1]));
    expect_ok(submit(s->queue, &s->jobs[2]));
}

SCENARIO(a_timer_fires_while_the_other_worker_is_busy, .workers = 2, .jobs = 2)
{
    s->jobs[0].is_held = true;
    set_timer(s, &s->jobs[0], in_ms(1));
    set_timer(s, &s->jobs[1], in_ms(2));
    expect_ok(crew_join(s->jobs[1].future).status);
    finish_first_job(s);
}

SCENARIO(a_wake_up_races_the_alarm, .workers = 1, .jobs = 3)
{
    set_timer(s, &s->jobs[0], in_ms(1));
    expect_ok(post(s->queue, &s->jobs[1]));
    expect_ok(crew_join(s->jobs[0].future).status);
    expect_ok(post(s->queue, &s->jobs[2]));
}

SCENARIO(cancel_races_a_timer_and_wait_idle, .workers = 1, .jobs = 1)
{
    set_timer(s, owning(&s->jobs[0]), in_ms(1));
    spawn(s, cancel_first_job);
    expect_ok(crew_queue_wait_idle(s->queue));
    expect(crew_is_settled(s->jobs[0].future));
}

SCENARIO(destroy_races_a_timer, .workers = 1, .jobs = 2)
{
    set_timer(s, owning(&s->jobs[0]), in_ms(1));
    s->jobs[0].may_not_run = true;
    expect_ok(post(s->queue, &s->jobs[1]));
    destroy_pool(s);
    expect(model_idled_until() == 0);
}

SCENARIO(expiry_races_cancel, .workers = 1, .jobs = 1)
{
    s->jobs[0].options.start_by = (crew_deadline){in_ms(1).ns - 1};
    s->jobs[0].may_not_run = true;
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    spawn(s, cancel_first_job);
    crew_join(s->jobs[0].future);
    destroy_pool(s);
}

static void expect_timer_has_run(probe *self) { expect(self[-1].runs == 1); }

SCENARIO(a_due_timer_precedes_a_later_job, .workers = 1, .jobs = 3)
{
    occupy(s->queue, &s->jobs[0]);
    set_timer(s, &s->jobs[1], in_ms(1));
    model_await(&s->signal, model_instant(2));
    s->jobs[2].body = expect_timer_has_run;
    spawn(s, finish_first_job);
    expect_ok((model_choose(2) ? post : submit)(s->queue, &s->jobs[2]));
}

static void set_timer_from_report(crew_result result, void *context)
{
    stage *s = context;
    s->jobs[2].options.start_at = distant();
    s->jobs[2].may_not_run = true;
    crew_status status = submit(s->queue, &s->jobs[2]);
    expect(result.error == PROBE_ERROR && (status == CREW_OK || status == CREW_CLOSED));
}

static void release_first_job(stage *s) { let_go(&s->jobs[0]); }

SCENARIO(destroy_races_a_timer_from_on_unread_failure, .jobs = 3)
{
    crew_pool_options options = {.workers = 1,
                                 .never_spin = !s->spins,
                                 .on_unread_failure = set_timer_from_report,
                                 .context = s};
    model_focus(false);
    expect_ok(crew_pool_create(&options, &s->pool));
    s->queue = crew_pool_queue(s->pool);
    s->jobs[0].fails = true;
    expect_ok(submit(s->queue, &s->jobs[0]));
    occupy(s->queue, &s->jobs[1]);
    spawn(s, release_first_job);
    open_gate(&s->jobs[1].may_finish);
    destroy_pool(s);
}

SCENARIO(timers_with_one_time_keep_their_order, .workers = 1, .jobs = 2)
{
    crew_deadline at = in_ms(1);
    for (int i = 0; i < 2; i++) {
        s->jobs[i].body = take_turn;
        set_timer(s, &s->jobs[i], at);
    }
    expect_ok(crew_join(s->jobs[1].future).status);
}
