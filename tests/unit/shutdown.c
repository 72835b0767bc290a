/* crew_pool_shutdown and crew_queue_cancel_pending. */
#include "errands.h"
#include "nests.h"
#include "scripts.h"

static crew_result shut_down_patiently(void *pool)
{
    return report(crew_pool_shutdown(pool, crew_never(), crew_never()));
}

enum {
    POST = NEST_KINDS,
    POST_COPY,
    PLAIN_JOB,
    KEYED_JOB,
    TIMER,
    CONTINUATION,
    PUSH,
    KINDS_OF_WORK
};

typedef struct work {
    int kind;
    crew_queue *queue;
    crew_stream *stream;
    atomic_int runs;
} work;

static void count_through_copy(void *copy) { count_task(*(void **)copy); }

static crew_status offer(work *self)
{
    crew_queue *queue = self->queue;
    void *runs = &self->runs;
    switch (self->kind) {
    case POST: return crew_post(queue, count_task, runs);
    case POST_COPY: return crew_post_copy(queue, count_through_copy, &runs, sizeof runs);
    case PLAIN_JOB: return crew_submit(queue, count_call, runs, NULL);
    case KEYED_JOB: return TRY_SUBMIT(queue, count_call, runs, .key = "k", .key_size = 1);
    case TIMER: return TRY_SUBMIT(queue, count_call, runs, .start_at = crew_in_ms(1));
    case PUSH: return crew_stream_push(self->stream, count_call, runs, NULL);
    case CONTINUATION: {
        crew_future *source = settled_as(crew_ok(NULL));
        crew_status status = crew_then(source, queue, count_and_pass_on, runs, NULL, NULL);
        crew_release(source);
        return status;
    }
    default: return reported(run_nest(&(nest){self->kind, queue, count_task, runs}));
    }
}

static crew_result call_offer(void *a_work) { return report(offer(a_work)); }

TEST_EACH(only_the_pools_own_jobs_may_add_work, KINDS_OF_WORK)
{
    scene *s = IDLE_SCENE(.workers = 3);
    scene *other = IDLE_SCENE(.workers = 1);
    work more = {.kind = _i, .queue = QUEUE(s, 0)};
    assert_ok(crew_stream_create(more.queue, 4, &more.stream));
    assert_ok(offer(&more));
    scene_drain(s);
    int runs_of_one = more.runs;
    puppet own;
    puppet_start(&own, s->queue);
    caller closer;
    start_blocked(&closer, shut_down_patiently, s->pool);
    assert_status(offer(&more), CREW_CLOSED);
    assert_status(call_in_job(other->queue, call_offer, &more), CREW_CLOSED);
    assert_ok(puppet_call(&own, call_offer, &more));
    assert_ok(caller_status(&closer));
    assert_status(offer(&more), CREW_CLOSED);
    ck_assert_int_eq(more.runs, runs_of_one + runs_of_one);
    assert_ok(crew_stream_destroy(more.stream));
    scene_end(s);
    scene_end(other);
}

static crew_result make_a_queue(void *pool)
{
    return crew_ok(new_queue(pool, (crew_queue_options){0}));
}

TEST(a_queue_that_a_job_makes_during_a_shutdown_is_shut_down_too)
{
    scene *s = IDLE_SCENE(.workers = 2);
    puppet maker, user;
    puppet_start(&maker, s->queue);
    puppet_start(&user, s->queue);
    caller closer;
    start_blocked(&closer, shut_down_patiently, s->pool);
    puppet_tell(&maker, make_a_queue, s->pool);
    work more = {.kind = POST, .queue = finish(maker.future).value};
    crew_queue_pause(more.queue);
    assert_status(offer(&more), CREW_CLOSED);
    assert_ok(puppet_call(&user, call_offer, &more));
    assert_ok(caller_status(&closer));
    ck_assert_int_eq(more.runs, 1);
    scene_end(s);
}

static crew_result fan_out(void *a_work)
{
    work *self = a_work;
    errand part = {.wait = self->kind, .fn = count_call, .arg = &self->runs};
    send_errand(&part, self->queue);
    crew_result result = await_errand(&part);
    end_errand(&part);
    return result;
}

TEST_EACH(accepted_requests_finish_with_the_jobs_that_they_fan_out, PLAIN_WAITS)
{
    enum { REQUESTS = 20 };
    scene *s = IDLE_SCENE(.workers = 2);
    work parts = {.kind = _i, .queue = s->queue};
    crew_queue_pause(s->queue);
    for (int i = 0; i < REQUESTS; i++)
        assert_ok(crew_submit(s->queue, fan_out, &parts, NULL));
    assert_ok(crew_pool_shutdown(s->pool, in_an_hour(), in_an_hour()));
    ck_assert_int_eq(parts.runs, REQUESTS);
    scene_end(s);
}

TEST(a_submitter_that_waits_for_room_is_admitted_or_refused)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 1);
    work more = {.kind = PLAIN_JOB, .queue = s->queue};
    caller submitter, closer;
    start_blocked(&submitter, call_offer, &more);
    start_blocked(&closer, shut_down_patiently, s->pool);
    gate_open(&s->hold);
    assert_ok(caller_status(&closer));
    int runs_at_the_end = more.runs;
    assert_status(caller_status(&submitter), runs_at_the_end ? CREW_OK : CREW_CLOSED);
    scene_end(s);
}

static crew_result start_repeating(void *queue)
{
    return report(TRY_SUBMIT(queue, return_arg, NULL, .repeat_ns = 1000));
}

TEST(repeating_jobs_are_cancelled_and_new_ones_refused)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_future *old = SUBMIT(s->queue, return_arg, NULL, .repeat_ns = 1, .start_at = in_an_hour());
    puppet own;
    puppet_start(&own, s->queue);
    caller closer;
    start_blocked(&closer, shut_down_patiently, s->pool);
    assert_status(finish(old).status, CREW_CANCELLED);
    assert_status(puppet_call(&own, start_repeating, s->queue), CREW_CLOSED);
    assert_ok(caller_status(&closer));
    scene_end(s);
}

TEST(timers_retries_keys_and_rates_go_on_as_usual)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *paced = QUEUE(s, .rate = 200, .burst = 1);
    script job = SCRIPT("mmo", .letter = 'r');
    crew_queue_pause(paced);
    crew_future *timer = SUBMIT(s->queue, return_arg, NULL, .start_at = crew_in_ms(8));
    crew_release(PLAY(paced, &job, .attempts = 3, .key = "k", .key_size = 1));
    assert_ok(TRY_SUBMIT(paced, note, as_pointer('k'), .key = "k", .key_size = 1));
    crew_deadline earliest_end = crew_in_ms(15);
    assert_ok(crew_pool_shutdown(s->pool, crew_never(), in_an_hour()));
    ck_assert_int_ge(crew_now().ns, earliest_end.ns);
    assert_notes("rrrk");
    assert_ok(finish(timer).status);
    scene_end(s);
}

static void note_whether_asked(void *unused)
{
    (void)unused;
    note_task(as_pointer(crew_cancel_requested() ? 'y' : 'n'));
}

TEST(at_finish_by_the_rest_is_cancelled_but_posts_run_and_promises_stay_open)
{
    scene *s = IDLE_SCENE(.workers = 1);
    pledge open = new_pledge();
    script retrying = SCRIPT("h"), running = SCRIPT("s");
    crew_future *futures[] = {PLAY(s->queue, &retrying, .attempts = 2),
                              PLAY(s->queue, &running, .attempts = 2),
                              SUBMIT(s->queue, note, as_pointer('?'), .start_at = in_an_hour()),
                              then(open.future, s->queue, pass_on, NULL)};
    await_that(running.runs == 1);
    submit_notes(s->queue, "?");
    assert_ok(crew_post(s->queue, note_whether_asked, NULL));
    crew_deadline finish_by = crew_in_ms(3);
    assert_status(crew_pool_shutdown(s->pool, finish_by, crew_never()), CREW_CANCELLED);
    ck_assert_int_ge(crew_now().ns, finish_by.ns);
    assert_ok(crew_pool_wait_idle_until(s->pool, crew_now()));
    assert_notes("y");
    for (size_t i = 0; i < LENGTH(futures); i++)
        assert_status(finish(futures[i]).status, CREW_CANCELLED);
    ck_assert(!crew_is_settled(open.future));
    discard(open);
    scene_end(s);
}

TEST_EACH(at_give_up_by_it_returns_with_the_pool_closed_and_cancelled, 3)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet stubborn;
    puppet_start(&stubborn, s->queue);
    crew_future *pending = submit(s->queue, return_arg, NULL);
    crew_deadline finish_by[] = {crew_in_ms(1), in_an_hour(), crew_never()};
    crew_deadline give_up_by = crew_in_ms(3);
    assert_status(crew_pool_shutdown(s->pool, finish_by[_i], give_up_by), CREW_TIMEOUT);
    ck_assert_int_ge(crew_now().ns, give_up_by.ns);
    assert_status(finish(pending).status, CREW_CANCELLED);
    assert_status(puppet_call(&stubborn, call_submit, s->queue), CREW_CLOSED);
    assert_ok(crew_pool_shutdown(s->pool, crew_never(), crew_never()));
    scene_end(s);
}

TEST(an_idle_pool_has_finished_whatever_the_deadlines)
{
    scene *s = IDLE_SCENE(.workers = 1);
    assert_ok(crew_pool_shutdown(s->pool, crew_in_ms(-1), crew_in_ms(-1)));
    assert_status(crew_pool_shutdown(NULL, crew_never(), crew_never()), CREW_INVALID);
    scene_end(s);
}

TEST(a_shutdown_from_the_pools_own_job_changes_nothing)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_future *repeating =
        SUBMIT(s->queue, return_arg, NULL, .repeat_ns = 1, .start_at = in_an_hour());
    assert_status(call_in_job(s->queue, shut_down_patiently, s->pool), CREW_DEADLOCK);
    assert_ok(call_in_job(s->queue, return_arg, NULL));
    ck_assert(crew_cancel(repeating));
    crew_release(repeating);
    scene_end(s);
}

static void pass_gate_then_post(void *a_scene)
{
    scene *s = a_scene;
    gate_pass(&s->hold);
    assert_ok(crew_post(s->queue, note_task, as_pointer('p')));
}

TEST_EACH(the_parts_of_an_outsiders_call_count_as_the_pools_own_jobs, NEST_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    caller outsider, closer;
    nest call = {_i, s->queue, pass_gate_then_post, s};
    caller_start(&outsider, run_nest, &call);
    gate_await_arrivals(&s->hold, 1);
    start_blocked(&closer, shut_down_patiently, s->pool);
    gate_open(&s->hold);
    assert_ok(caller_status(&closer));
    assert_notes("pp");
    assert_ok(caller_status(&outsider));
    scene_end(s);
}

/* ---- crew_queue_cancel_pending ---- */

TEST_EACH(cancel_pending_drops_what_has_not_started_but_no_post, VENUES)
{
    venue v = venue_begin(_i);
    pledge open = new_pledge();
    script job = SCRIPT("o");
    crew_group *group = GROUP(0);
    assert_ok(crew_post(v.queue, note_whether_asked, NULL));
    crew_future *futures[] = {PLAY(v.queue, &job, .group = group),
                              submit(v.queue, return_arg, NULL),
                              SUBMIT(v.queue, return_arg, NULL, .start_at = in_an_hour()),
                              SUBMIT(v.queue, return_arg, NULL, .repeat_ns = 1),
                              then(open.future, v.queue, pass_on, NULL)};
    assert_ok(crew_post_copy(v.queue, note_whether_asked, &job, 1));
    ck_assert_uint_eq(crew_queue_cancel_pending(v.queue), LENGTH(futures));
    ck_assert_uint_eq(crew_queue_cancel_pending(v.queue), 0);
    ck_assert_uint_eq(crew_queue_cancel_pending(NULL), 0);
    for (size_t i = 0; i < LENGTH(futures); i++)
        assert_status(finish(futures[i]).status, CREW_CANCELLED);
    assert_status(finish_group(group).status, CREW_CANCELLED);
    submit_notes(v.queue, "a");
    venue_end(v);
    assert_notes("nna");
    assert_played(job, 0);
    discard(open);
}

static crew_result pass_gate_unasked(void *a_gate)
{
    gate_pass(a_gate);
    return crew_cancel_requested() ? status_only(CREW_CANCELLED) : crew_ok(NULL);
}

TEST(cancel_pending_leaves_running_jobs_unasked_and_takes_those_between_runs)
{
    scene *s = IDLE_SCENE(.workers = 3);
    script resting = SCRIPT("o"), repeating = SCRIPT("Of"), retrying = SCRIPT("Ro");
    crew_future *between = PLAY(s->queue, &resting, .repeat_ns = INT64_MAX / 4);
    await_between_runs(&resting, s->queue);
    crew_future *plain = submit(s->queue, pass_gate_unasked, &s->hold);
    crew_future *repeats = PLAY(s->queue, &repeating, .repeat_ns = 1);
    crew_future *retries = PLAY(s->queue, &retrying, .attempts = 2);
    await_that(crew_queue_running(s->queue) == 3);
    ck_assert_uint_eq(crew_queue_cancel_pending(s->queue), 1);
    gate_open(&s->hold);
    gate_open(&repeating.hold);
    gate_open(&retrying.hold);
    assert_status(finish(between).status, CREW_CANCELLED);
    assert_ok(finish(plain).status);
    ck_assert_int_eq(finish(repeats).error, 2);
    assert_ok(finish(retries).status);
    scene_end(s);
}

TEST_EACH(cancel_pending_leaves_a_batch_split_or_team_that_waits_for_its_turn, NEST_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue_pause(s->queue);
    caller outsider;
    nest call = {_i, s->queue, note_whether_asked, NULL};
    start_blocked(&outsider, run_nest, &call);
    ck_assert_uint_eq(crew_queue_cancel_pending(s->queue), 0);
    crew_queue_resume(s->queue);
    assert_ok(caller_status(&outsider));
    assert_notes("nn");
    scene_end(s);
}

TEST(cancel_pending_gives_room_back_and_a_stream_keeps_its_order)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 2);
    crew_stream *stream = NULL;
    assert_ok(crew_stream_create(s->queue, 2, &stream));
    assert_ok(crew_stream_push(stream, return_arg, NULL, NULL));
    work more = {.kind = PUSH, .stream = stream};
    caller pusher;
    start_blocked(&pusher, call_offer, &more);
    ck_assert_uint_eq(crew_queue_cancel_pending(s->queue), 1);
    assert_ok(caller_status(&pusher));
    gate_open(&s->hold);
    assert_status(crew_stream_next(stream).status, CREW_CANCELLED);
    assert_ok(crew_stream_next(stream).status);
    assert_ok(crew_stream_destroy(stream));
    scene_end(s);
}
