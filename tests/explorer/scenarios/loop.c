/* A loop's driver, against those who send it work. */
#include "stage.h"

static void post_task(stage *s) { expect_ok(post(crew_loop_queue(s->loop), &s->jobs[0])); }

/* In either order, because a microtask's wake-up covers for that of a task before it. */
static void post_task_and_microtask(stage *s)
{
    bool task_first = model_choose(2);
    if (task_first)
        post_task(s);
    expect_ok(post_microtask(s->loop, &s->jobs[1]));
    if (!task_first)
        post_task(s);
}

static void poll_until_run(stage *s, const probe *job)
{
    int descriptor = crew_loop_fd(s->loop);
    while (job->runs == 0) {
        model_await_descriptor(descriptor, crew_loop_timeout_ms(s->loop));
        expect_ok(crew_loop_poll(s->loop));
    }
}

SCENARIO(poll_races_a_task_and_a_microtask, .loop = true, .jobs = 2)
{
    spawn(s, post_task_and_microtask);
    poll_until_run(s, &s->jobs[0]);
    poll_until_run(s, &s->jobs[1]);
}

SCENARIO(the_descriptor_alone_announces_work, .loop = true, .jobs = 2)
{
    spawn(s, post_task_and_microtask);
    int descriptor = crew_loop_fd(s->loop);
    while (s->jobs[0].runs + s->jobs[1].runs < 2) {
        model_await_descriptor(descriptor, -1);
        expect_ok(crew_loop_poll(s->loop));
    }
}

static void set_two_timers(stage *s)
{
    s->jobs[0].options.start_at = distant();
    s->jobs[0].may_not_run = true;
    s->jobs[1].options.start_at = in_ms(1);
    for (int i = 0; i < 2; i++)
        expect_ok(submit(crew_loop_queue(s->loop), &s->jobs[i]));
}

SCENARIO(poll_races_a_timer_that_shortens_its_timeout, .loop = true, .jobs = 2)
{
    spawn(s, set_two_timers);
    poll_until_run(s, &s->jobs[1]);
}

static void send_to_pool_and_back(stage *s)
{
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    expect_ok(chain(s->jobs[0].future, crew_loop_queue(s->loop), &s->jobs[1]));
}

SCENARIO(poll_races_a_result_or_its_cancel, .workers = 1, .loop = true, .jobs = 2)
{
    send_to_pool_and_back(s);
    spawn(s, cancel_first_job);
    poll_until_run(s, &s->jobs[1]);
}

SCENARIO(run_races_a_result_and_ends_in_destroy, .workers = 1, .loop = true, .jobs = 2)
{
    send_to_pool_and_back(s);
    expect_ok(crew_loop_run(s->loop));
    expect(s->jobs[1].runs == 1);
    destroy_loop(s);
}

SCENARIO(loop_destroy_races_a_result, .workers = 1, .loop = true, .jobs = 2)
{
    s->jobs[1].may_not_run = true;
    send_to_pool_and_back(s);
    let_go(&s->jobs[1]);
    destroy_loop(s);
}

SCENARIO(run_ends_when_its_last_timer_is_cancelled, .loop = true, .jobs = 1)
{
    s->jobs[0].options.start_at = distant();
    expect_ok(submit(crew_loop_queue(s->loop), owning(&s->jobs[0])));
    spawn(s, cancel_first_job);
    if (model_choose(2))
        expect_ok(crew_loop_run(s->loop));
    destroy_loop(s);
    s->jobs[0].may_not_run = true;
}

SCENARIO(a_timed_await_races_a_promise_and_a_task, .loop = true, .jobs = 1)
{
    expect_ok(crew_promise_create(&s->promise, &s->future));
    spawn(s, settle_promise);
    spawn(s, post_task);
    crew_deadline deadline = in_ms(1);
    if (crew_loop_await_until(s->loop, s->future, deadline).status != CREW_OK)
        expect(crew_now().ns >= deadline.ns);
    expect_ok(crew_loop_await(s->loop, s->future).status);
    join_actors(s);
    expect_ok(crew_loop_run(s->loop));
}

static void settle_from_task(probe *self) { settle_promise(self->stage); }

SCENARIO(await_wakes_for_a_task_from_another_thread, .loop = true, .jobs = 2)
{
    expect_ok(crew_promise_create(&s->promise, &s->future));
    s->jobs[0].body = settle_from_task;
    expect_ok(post(crew_loop_queue(s->loop), &s->jobs[1]));
    spawn(s, post_task);
    expect_ok(crew_loop_await(s->loop, s->future).status);
    destroy_loop(s);
}

static void join_first_job(probe *self)
{
    self->outcome = crew_take(self->stage->jobs[0].future).status;
}

SCENARIO(a_callbacks_join_on_its_own_loop_races_a_cancel, .loop = true, .jobs = 2)
{
    s->jobs[1].body = join_first_job;
    expect_ok(post(crew_loop_queue(s->loop), &s->jobs[1]));
    expect_ok(submit(crew_loop_queue(s->loop), &s->jobs[0]));
    spawn(s, cancel_first_job);
    expect_ok(crew_loop_run(s->loop));
    expect(s->jobs[1].outcome == CREW_DEADLOCK || s->jobs[0].runs == 0);
}
