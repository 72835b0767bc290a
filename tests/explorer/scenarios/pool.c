/* Submit, workers going to sleep, close, wait_idle and destroy. */
#include "stage.h"

SCENARIO(submit_races_the_last_worker_going_to_sleep, .workers = 1, .jobs = 3)
{
    expect_ok(submit(s->queue, &s->jobs[0]));
    expect_ok(crew_join(s->jobs[0].future).status);
    expect(s->jobs[0].runs == 1);
    expect_ok(post(s->queue, &s->jobs[1]));
    expect_ok(post(s->queue, &s->jobs[2]));
}

static void post_first_job(stage *s) { expect_ok(post(s->queue, &s->jobs[0])); }

SCENARIO(two_submitters_race_for_two_sleepers, .workers = 2, .jobs = 2)
{
    spawn(s, post_first_job);
    expect_ok(post(s->queue, &s->jobs[1]));
}

SCENARIO(jobs_that_wait_for_each_other_get_a_worker_each, .workers = 2, .jobs = 3)
{
    expect_ok(post(s->queue, &s->jobs[2]));
    for (int i = 0; i < 2; i++) {
        s->jobs[i].body = meet_the_other;
        expect_ok(post(s->queue, &s->jobs[i]));
    }
}

SCENARIO(a_serial_queue_runs_in_order, .workers = 2, .limit = 1, .jobs = 4)
{
    for (int i = 0; i < 4; i++) {
        s->jobs[i].body = take_turn;
        expect_ok(post(s->queue, &s->jobs[i]));
    }
}

static void submit_unless_closed(stage *s)
{
    crew_status status = submit(s->queue, owning(&s->jobs[0]));
    expect(status == CREW_OK || status == CREW_CLOSED);
}

SCENARIO(submit_races_close_and_wait_idle, .workers = 1, .jobs = 1)
{
    spawn(s, submit_unless_closed);
    crew_pool_close(s->pool);
    expect_ok(crew_pool_wait_idle(s->pool));
    int runs = s->jobs[0].runs;
    join_actors(s);
    expect(runs == s->jobs[0].accepted);
}

static void wait_for_pool(stage *s)
{
    expect_ok(crew_pool_wait_idle(s->pool));
    expect(s->jobs[0].runs == 1);
}

static void wait_for_queue(stage *s)
{
    expect_ok(crew_queue_wait_idle(s->queue));
    expect(s->jobs[0].runs == 1);
}

SCENARIO(every_idle_waiter_returns_after_the_job, .workers = 1, .jobs = 1)
{
    post_first_job(s);
    spawn(s, wait_for_pool);
    spawn(s, wait_for_queue);
    wait_for_queue(s);
}

SCENARIO(wait_idle_races_another_submitter, .workers = 1, .jobs = 3)
{
    expect_ok(post(s->queue, &s->jobs[0]));
    spawn(s, wait_for_queue);
    expect_ok(post(s->queue, &s->jobs[1]));
    expect_ok(post(s->queue, &s->jobs[2]));
    expect_ok(crew_queue_wait_idle(s->queue));
    expect(s->jobs[1].runs == 1 && s->jobs[2].runs == 1);
}

SCENARIO(timed_wait_idle_races_the_last_job, .workers = 1, .jobs = 1)
{
    crew_deadline deadline = in_ms(1);
    post_first_job(s);
    if (crew_pool_wait_idle_until(s->pool, deadline) == CREW_OK)
        expect(s->jobs[0].runs == 1);
    else
        expect(crew_now().ns >= deadline.ns);
    destroy_pool(s);
}

static int count_start(int index, void *context)
{
    ((stage *)context)->jobs[index].outcome = CREW_FULL;
    return 0;
}

SCENARIO(destroy_races_workers_that_have_just_started, .jobs = 2)
{
    create_pool(s, (crew_pool_options){.workers = 2, .on_worker_start = count_start});
    expect(s->jobs[0].outcome == CREW_FULL && s->jobs[1].outcome == CREW_FULL);
    destroy_pool(s);
}

static int refuse_second(int index, void *context)
{
    (void)context;
    return index;
}

SCENARIO(a_failed_start_stops_the_other_worker, .workers = 0)
{
    crew_pool_options options = {
        .workers = 2, .never_spin = !s->spins, .on_worker_start = refuse_second};
    expect(crew_pool_create(&options, &s->pool) == CREW_FAILED);
}

static void post_a_child(probe *self)
{
    expect_ok(post(self->stage->queue, &self->stage->jobs[1]));
}

SCENARIO(destroy_runs_what_its_jobs_submit, .workers = 2, .jobs = 2)
{
    s->jobs[0].body = post_a_child;
    post_first_job(s);
    destroy_pool(s);
}

static void raise_signal(probe *self) { open_gate(&self->stage->signal); }

SCENARIO(destroy_races_the_tail_of_a_submit, .workers = 1, .jobs = 2)
{
    s->jobs[0].body = raise_signal;
    spawn(s, post_first_job);
    expect_ok(post(s->queue, &s->jobs[1]));
    await_gate(&s->signal);
    destroy_pool(s);
}

static void release_first_job(stage *s) { let_go(&s->jobs[0]); }

SCENARIO(release_of_a_failure_races_destroy, .workers = 1, .jobs = 1)
{
    s->jobs[0].fails = true;
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    spawn(s, release_first_job);
    destroy_pool(s);
    uint32_t reported = sync_load(&s->unread_failures);
    join_actors(s);
    expect(reported <= 1 && sync_load(&s->unread_failures) == reported);
}

static void submit_many(stage *s, probe *jobs, int count)
{
    for (int i = 0; i < count; i++)
        expect_ok(submit(s->queue, owning(&jobs[i])));
}

/* Enough records with options to need slabs beyond the reserve, which a sleeper's alarm sheds. */
enum { BURST = 2750 };

SCENARIO(shedding_a_burst_races_submit_and_destroy, .workers = 2, .jobs = BURST + 2,
         .random_runs = 20)
{
    submit_many(s, s->jobs, BURST);
    expect_ok(crew_pool_wait_idle(s->pool));
    for (int i = 0; i < BURST; i++)
        let_go(&s->jobs[i]);
    for (int i = 0; i < 2; i++) {
        submit_many(s, &s->jobs[BURST + i], 1);
        expect_ok(crew_join(s->jobs[BURST + i].future).status);
        model_await(&s->signal, model_instant(25 + model_choose(2) * 25));
    }
    destroy_pool(s);
}
