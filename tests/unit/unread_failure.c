/* on_unread_failure hears of each failure that nobody read, and of no other. */
#include "scenes.h"

static void note_error(crew_result result, void *a_gate)
{
    if (a_gate)
        gate_pass(a_gate);
    note_task(as_pointer(result.status == CREW_FAILED ? result.error : '?'));
    if (result.value)
        note_task(result.value);
}

static scene *listening_scene(gate *slow)
{
    return IDLE_SCENE(.workers = 1, .on_unread_failure = note_error, .context = slow);
}

static crew_future *settled_failure(scene *s)
{
    crew_future *future = submit(s->queue, fail_with_arg, as_pointer('e'));
    assert_ok(crew_queue_wait_idle(s->queue));
    return future;
}

TEST(a_failure_with_no_handle_is_reported_before_its_queue_is_idle)
{
    gate slow = CLOSED_GATE;
    scene *s = listening_scene(&slow);
    assert_ok(crew_submit(s->queue, fail_with_arg, as_pointer('e'), NULL));
    gate_await_arrivals(&slow, 1);
    assert_status(crew_queue_wait_idle_until(s->queue, crew_now()), CREW_TIMEOUT);
    gate_open(&slow);
    scene_drain(s);
    assert_notes("e");
    scene_end(s);
}

TEST(a_held_failure_is_reported_in_the_last_release)
{
    scene *s = listening_scene(NULL);
    crew_future *future = settled_failure(s);
    ck_assert(crew_is_settled(future));
    ck_assert(!crew_cancel(future));
    crew_release(crew_retain(future));
    assert_notes("");
    crew_release(future);
    assert_notes("e");
    scene_end(s);
    assert_notes("");
}

static crew_result join_now(crew_future *future) { return crew_join_until(future, crew_now()); }

static crew_result (*const readers[])(crew_future *) = {crew_join, crew_take, crew_join_helping,
                                                        join_now};

TEST_EACH(a_failure_that_was_read_is_not_reported, LENGTH(readers))
{
    scene *s = listening_scene(NULL);
    crew_future *future = settled_failure(s);
    assert_status(readers[_i](future).status, CREW_FAILED);
    crew_release(future);
    scene_end(s);
    assert_notes("");
}

TEST(a_join_that_timed_out_has_read_nothing)
{
    scene *s = listening_scene(NULL);
    occupy(s->queue, &s->hold, 1);
    crew_future *future = submit(s->queue, fail_with_arg, as_pointer('e'));
    assert_status(crew_join_until(future, crew_in_ms(1)).status, CREW_TIMEOUT);
    crew_release(future);
    scene_end(s);
    assert_notes("e");
}

TEST(other_endings_are_not_reported)
{
    scene *s = listening_scene(NULL);
    assert_ok(crew_submit(s->queue, return_arg, s, NULL));
    assert_ok(TRY_SUBMIT(s->queue, fail_with_arg, NULL, .start_by = crew_in_ms(-1)));
    assert_ok(TRY_SUBMIT(s->queue, fail_with_arg, NULL, .start_at = in_an_hour()));
    scene_end(s);
    assert_notes("");
}

static crew_result fail_with_a_value(void *value) { return (crew_result){CREW_FAILED, 'e', value}; }

static void note_freed(void *value)
{
    (void)value;
    note_task(as_pointer('.'));
}

TEST(the_report_sees_the_value_before_it_is_freed)
{
    scene *s = listening_scene(NULL);
    assert_ok(TRY_SUBMIT(s->queue, fail_with_a_value, as_pointer('v'), .free_value = note_freed));
    scene_end(s);
    assert_notes("ev.");
}

TEST(nothing_is_reported_after_destroy_but_the_value_is_still_freed)
{
    scene *s = listening_scene(NULL);
    crew_future *future = SUBMIT(s->queue, fail_with_a_value, s, .free_value = note_freed);
    scene_end(s);
    crew_release(future);
    assert_notes(".");
}

static crew_result call_release(void *future)
{
    crew_release(future);
    return crew_ok(NULL);
}

static crew_result end_then_note(void *a_scene)
{
    crew_status status = crew_pool_destroy(((scene *)a_scene)->pool);
    note_task(as_pointer('.'));
    return report(status);
}

TEST(destroy_waits_for_a_report_on_another_thread)
{
    gate slow = CLOSED_GATE;
    scene *s = listening_scene(&slow);
    caller releaser;
    caller destroyer;
    caller_start(&releaser, call_release, settled_failure(s));
    gate_await_arrivals(&slow, 1);
    start_blocked(&destroyer, end_then_note, s);
    gate_open(&slow);
    assert_ok(caller_status(&destroyer));
    assert_ok(caller_status(&releaser));
    assert_notes("e.");
    free(s);
}

/* A report on a thread outside the pool. After its cue it submits jobs and joins each. */
typedef struct reporter {
    caller thread;
    gate cue;
    crew_queue *queue;
    int attempts, accepted;
    crew_status status;
    atomic_int runs;
} reporter;

static void submit_from_report(crew_result result, void *a_reporter)
{
    (void)result;
    reporter *self = a_reporter;
    gate_pass(&self->cue);
    while (self->status == CREW_OK && self->accepted < self->attempts) {
        crew_future *job = NULL;
        self->status = crew_submit(self->queue, count_call, &self->runs, &job);
        self->accepted += job && finish(job).status == CREW_OK;
    }
}

static scene *begin_report(reporter *self, int attempts)
{
    scene *s = IDLE_SCENE(.workers = 2, .on_unread_failure = submit_from_report, .context = self);
    *self = (reporter){.cue = CLOSED_GATE, .queue = s->queue, .attempts = attempts};
    caller_start(&self->thread, call_release, settled_failure(s));
    gate_await_arrivals(&self->cue, 1);
    return s;
}

TEST_EACH(a_reports_submit_during_destroy_runs_while_work_is_left_and_is_refused_after, 2)
{
    reporter r;
    scene *s = begin_report(&r, 1);
    occupy(s->queue, &s->hold, _i);
    caller destroyer;
    start_blocked(&destroyer, call_pool_destroy, s->pool);
    gate_open(&r.cue);
    assert_ok(caller_status(&r.thread));
    gate_open(&s->hold);
    assert_ok(caller_status(&destroyer));
    assert_status(r.status, _i ? CREW_OK : CREW_CLOSED);
    ck_assert_int_eq(r.runs, _i);
    free(s);
}

/* Closing many queues takes a while, which gives a submit to the last of them time to slip in. */
TEST(a_reports_submit_that_races_destroy_is_wholly_accepted_or_refused)
{
    for (int round = 0; round < 40; round++) {
        reporter r;
        scene *s = begin_report(&r, 200);
        for (int i = 0; i < 2000; i++)
            crew_queue_create(s->pool, NULL, &r.queue);
        gate_open(&r.cue);
        await_that(r.runs >= round % 4);
        scene_end(s);
        assert_ok(caller_status(&r.thread));
        assert_status(r.status, r.accepted == r.attempts ? CREW_OK : CREW_CLOSED);
        ck_assert_int_eq(r.runs, r.accepted);
    }
}
