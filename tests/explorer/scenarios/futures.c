/* Join, cancel, release, continuations, promises and combined futures. */
#include "stage.h"

static void join_and_release(stage *s)
{
    crew_future *own = s->future;
    s->future = NULL;
    expect(crew_join(own).value == &s->jobs[0].values_freed && s->jobs[0].values_freed == 0);
    crew_release(own);
}

SCENARIO(two_joiners_and_the_worker_race_to_release, .workers = 1, .jobs = 1)
{
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    s->future = crew_retain(s->jobs[0].future);
    spawn(s, join_and_release);
    expect_ok(crew_join(s->jobs[0].future).status);
    expect(s->jobs[0].args_freed == 1);
    let_go(&s->jobs[0]);
}

static void take_value(stage *s)
{
    void *value = crew_take(s->jobs[0].future).value;
    if (value)
        free_probe_value(value);
}

SCENARIO(one_of_two_takers_gets_the_value, .workers = 1, .jobs = 1)
{
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    spawn(s, take_value);
    take_value(s);
}

SCENARIO(a_timed_join_races_the_end_of_its_job, .workers = 1, .jobs = 1)
{
    crew_deadline deadline = in_ms(1);
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    crew_status status = crew_join_until(s->jobs[0].future, deadline).status;
    expect(status == CREW_OK ? s->jobs[0].runs == 1 : crew_now().ns >= deadline.ns);
    let_go(&s->jobs[0]);
}

SCENARIO(cancel_races_start_and_join, .workers = 1, .jobs = 2)
{
    expect_ok(post(s->queue, &s->jobs[1]));
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    spawn(s, cancel_first_job);
    crew_status status = crew_join(s->jobs[0].future).status;
    expect(s->jobs[0].runs == (status == CREW_OK) && s->jobs[0].args_freed == 1);
}

static void cancel_and_release(stage *s)
{
    cancel(&s->jobs[0]);
    let_go(&s->jobs[0]);
}

SCENARIO(cancel_and_release_race_destroy, .workers = 1, .jobs = 1)
{
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    spawn(s, cancel_and_release);
    destroy_pool(s);
}

SCENARIO(then_races_the_end_and_release_of_its_source, .workers = 2, .jobs = 2)
{
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    expect_ok(chain(s->jobs[0].future, s->queue, &s->jobs[1]));
    let_go(&s->jobs[0]);
    expect(crew_join(s->jobs[1].future).value == &s->jobs[0].values_freed);
    expect(s->jobs[0].values_freed == 0);
}

static void chain_to_promise(stage *s)
{
    expect_ok(crew_promise_create(&s->promise, &s->future));
    expect_ok(chain(s->future, s->queue, owning(&s->jobs[0])));
    spawn(s, settle_promise);
}

SCENARIO(cancel_of_a_continuation_races_its_source, .workers = 1, .jobs = 1)
{
    chain_to_promise(s);
    cancel_and_release(s);
}

SCENARIO(destroy_races_the_source_of_a_continuation, .workers = 1, .jobs = 1)
{
    s->jobs[0].may_not_run = true;
    chain_to_promise(s);
    let_go(&s->jobs[0]);
    destroy_pool(s);
}

SCENARIO(then_races_cancel_all_and_its_source, .workers = 1, .jobs = 1)
{
    s->jobs[0].may_not_run = true;
    spawn(s, cancel_all_jobs);
    chain_to_promise(s);
    crew_join(s->jobs[0].future);
}

SCENARIO(a_continuation_crosses_pools_that_are_destroyed, .workers = 1, .jobs = 2)
{
    crew_pool *first = s->pool;
    model_focus(false);
    create_pool(s, (crew_pool_options){.workers = 1});
    model_await_quiet();
    model_focus(true);
    s->jobs[1].may_not_run = true;
    expect_ok(submit(crew_pool_queue(first), owning(&s->jobs[0])));
    expect_ok(chain(s->jobs[0].future, s->queue, &s->jobs[1]));
    let_go(&s->jobs[0]);
    let_go(&s->jobs[1]);
    destroy_pool(s);
    expect_ok(crew_pool_destroy(first));
}

static void cancel_promise(stage *s) { s->count = crew_cancel(s->future); }

SCENARIO(a_promise_races_cancel_and_a_timed_join, .workers = 0)
{
    expect_ok(crew_promise_create(&s->promise, &s->future));
    spawn(s, settle_promise);
    spawn(s, cancel_promise);
    crew_status status = crew_join_until(s->future, in_ms(1)).status;
    join_actors(s);
    expect(status == CREW_TIMEOUT || status == (s->count ? CREW_CANCELLED : CREW_OK));
}

typedef crew_status (*combinator)(crew_future *const *futures, size_t count, crew_future **out);

/* A job that fails, and a promise that another thread fulfils. */
static void combine_two(stage *s, combinator how)
{
    crew_future *inputs[2];
    s->jobs[0].fails = true;
    expect_ok(submit(s->queue, &s->jobs[0]));
    inputs[0] = s->jobs[0].future;
    expect_ok(crew_promise_create(&s->promise, &inputs[1]));
    spawn(s, settle_promise);
    expect_ok(how(inputs, 2, &s->future));
    let_go(&s->jobs[0]);
    crew_release(inputs[1]);
}

SCENARIO(race_is_set_up_while_both_inputs_settle, .workers = 1, .jobs = 1)
{
    combine_two(s, crew_race);
    crew_result first = crew_join(s->future);
    expect(first.status == (first.value ? CREW_OK : CREW_FAILED));
}

SCENARIO(any_is_set_up_while_both_inputs_settle, .workers = 1, .jobs = 1)
{
    combine_two(s, crew_any);
    crew_result first_ok = crew_join(s->future);
    expect(first_ok.status == CREW_OK && (uintptr_t)first_ok.value == 1);
}

SCENARIO(all_is_set_up_while_both_inputs_settle, .workers = 1, .jobs = 1)
{
    combine_two(s, crew_all);
    expect(crew_join(s->future).error == PROBE_ERROR && s->jobs[0].runs == 1);
}

SCENARIO(then_on_a_combined_future_races_its_input, .workers = 1, .jobs = 1)
{
    crew_future *input = NULL;
    expect_ok(crew_promise_create(&s->promise, &input));
    expect_ok(crew_all(&input, 1, &s->future));
    crew_release(input);
    spawn(s, settle_promise);
    expect_ok(chain(s->future, s->queue, &s->jobs[0]));
    expect_ok(crew_join(s->jobs[0].future).status);
}

SCENARIO(cancel_of_all_settled_races_its_inputs, .workers = 1, .jobs = 1)
{
    combine_two(s, crew_all_settled);
    bool cancelled = crew_cancel(s->future);
    expect(crew_join(s->future).status == (cancelled ? CREW_CANCELLED : CREW_OK));
    expect(cancelled || s->jobs[0].runs == 1);
}

SCENARIO(destroy_overtakes_the_watcher_of_a_continuation, .workers = 1, .jobs = 1)
{
    create_side(s, (crew_queue_options){0});
    expect_ok(crew_promise_create(&s->promise, &s->future));
    expect_ok(chain(s->future, s->side, owning(&s->jobs[0])));
    let_go(&s->jobs[0]);
    spawn(s, settle_promise);
    expect_ok(crew_join(s->future).status);
    expect_ok(crew_queue_destroy(s->side));
    expect(s->jobs[0].values_freed == 1);
}

static void fail_promise(stage *s) { crew_promise_settle(s->promise, crew_fail(PROBE_ERROR)); }

SCENARIO(any_of_two_failures_gives_the_later, .workers = 0)
{
    crew_promise *second = NULL;
    crew_future *inputs[2];
    expect_ok(crew_promise_create(&s->promise, &inputs[0]));
    expect_ok(crew_promise_create(&second, &inputs[1]));
    expect_ok(crew_any(inputs, 2, &s->future));
    spawn(s, fail_promise);
    bool first_had_failed = crew_is_settled(inputs[0]);
    crew_promise_settle(second, crew_fail(PROBE_ERROR + 1));
    crew_result last = crew_join(s->future);
    expect(last.error == PROBE_ERROR + (int)(uintptr_t)last.value);
    expect(last.value || !first_had_failed);
    for (int i = 0; i < 2; i++)
        crew_release(inputs[i]);
}

SCENARIO(the_release_of_a_future_races_the_settling_of_its_promise, .workers = 0)
{
    crew_future *future = NULL;
    expect_ok(crew_promise_create(&s->promise, &future));
    spawn(s, settle_promise);
    crew_release(future);
}

SCENARIO(whoever_sees_a_future_settled_sees_what_its_job_wrote, .workers = 1, .jobs = 1)
{
    expect_ok(submit(s->queue, &s->jobs[0]));
    if (crew_is_settled(s->jobs[0].future))
        expect(s->jobs[0].runs == 1);
}

static void release_first_job(stage *s) { let_go(&s->jobs[0]); }

SCENARIO(two_futures_that_share_a_value_are_released_at_once, .workers = 1, .jobs = 2)
{
    model_focus(false);
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    expect_ok(chain(s->jobs[0].future, s->queue, &s->jobs[1]));
    model_await_quiet();
    model_focus(true);
    spawn(s, release_first_job);
    expect(*(int *)crew_join(s->jobs[1].future).value == 0);
    let_go(&s->jobs[1]);
}

SCENARIO(cancel_of_a_race_races_its_winner, .workers = 0)
{
    crew_future *input = NULL;
    expect_ok(crew_promise_create(&s->promise, &input));
    expect_ok(crew_race(&input, 1, &s->future));
    crew_release(input);
    spawn(s, settle_promise);
    bool cancelled = crew_cancel(s->future);
    expect(crew_join(s->future).status == (cancelled ? CREW_CANCELLED : CREW_OK));
}

/* Either thread may be the last to use the inputs, and the first input then goes at once. */
SCENARIO(all_is_decided_as_it_is_set_up_and_its_inputs_are_released, .workers = 0)
{
    crew_future *inputs[2];
    expect_ok(crew_promise_create(&s->promise, &inputs[0]));
    settle_promise(s);
    expect_ok(crew_promise_create(&s->promise, &inputs[1]));
    spawn(s, fail_promise);
    expect_ok(crew_all(inputs, 2, &s->future));
    for (int i = 0; i < 2; i++)
        crew_release(inputs[i]);
}
