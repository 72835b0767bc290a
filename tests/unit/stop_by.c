/* Timeouts: stop_by on a job and on a group. */
#include "process.h"
#include "stopping.h"
#include "streams.h"

enum { PENDING, PAUSED, A_TIMER, A_CONTINUATION, IN_A_STREAM, STATES };

TEST_EACH(a_job_that_has_not_started_expires_on_time_though_every_worker_is_busy, STATES)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 2);
    pledge source = new_pledge();
    crew_stream *stream = NULL;
    assert_ok(crew_stream_create(s->queue, 1, &stream));
    if (_i == PAUSED)
        crew_queue_pause(s->queue);
    crew_job_options options = {.stop_by = crew_in_ms(3),
                                .start_at = _i == A_TIMER ? in_an_hour() : crew_never(),
                                .free_arg = note_task};
    void *arg = as_pointer('f');
    if (_i == IN_A_STREAM)
        assert_ok(crew_stream_push(stream, note, arg, &options));
    crew_result result = _i == IN_A_STREAM ? crew_stream_next(stream)
                         : _i == A_CONTINUATION
                             ? finish(then_with(source.future, s->queue, pass_on, arg, options))
                             : finish(submit_with(s->queue, note, arg, options));
    assert_outcome(result, CREW_EXPIRED, 0, 0);
    ck_assert_int_ge(crew_now().ns, options.stop_by.ns);
    ck_assert_uint_eq(stats_of(s->queue).expired, 1);
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('a'), .admit_by = crew_now()));
    discard(source);
    assert_ok(crew_stream_destroy(stream));
    scene_end(s);
    assert_notes("fa");
}

TEST(an_expired_job_gives_its_room_to_a_blocked_submitter)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 2);
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('x'), .stop_by = crew_in_ms(3)));
    submit_notes(s->queue, "a");
    scene_end(s);
    assert_notes("a");
}

TEST_EACH(a_submit_waits_for_room_no_longer_than_its_own_or_its_groups_stop_by, 2)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 1);
    crew_deadline soon = crew_in_ms(3);
    crew_group *group = GROUP(.stop_by = _i ? soon : crew_never());
    assert_status(TRY_SUBMIT(s->queue, note, as_pointer('x'), .group = group,
                             .admit_by = in_an_hour(), .stop_by = _i ? crew_never() : soon),
                  CREW_FULL);
    ck_assert_int_ge(crew_now().ns, soon.ns);
    assert_ok(finish_group(group).status);
    scene_end(s);
    assert_notes("");
}

TEST_EACH(a_push_waits_for_the_window_no_longer_than_its_own_or_its_groups_stop_by, 2 * 2)
{
    pipeline p = new_pipeline(1, 1);
    assert_ok(push_number(p.stream, 1));
    bool is_groups = _i % 2;
    crew_deadline soon = crew_in_ms(3);
    crew_job_options options = {.group = GROUP(.stop_by = is_groups ? soon : crew_never()),
                                .stop_by = is_groups ? crew_never() : soon,
                                .admit_by = _i / 2 ? in_an_hour() : (crew_deadline){0},
                                .free_arg = note_task};
    assert_status(crew_stream_push(p.stream, note, as_pointer('x'), &options), CREW_FULL);
    ck_assert_int_ge(crew_now().ns, soon.ns);
    assert_ok(finish_group(options.group).status);
    assert_outcome(crew_stream_next(p.stream), CREW_OK, 0, 1);
    end_pipeline(p);
    assert_notes("");
}

TEST_EACH(a_job_whose_stop_by_is_past_never_starts, VENUES)
{
    venue v = venue_begin(_i);
    venue_drain(v);
    const crew_deadline past[] = {crew_now(), crew_in_ms(-1), {1}, {INT64_MIN}};
    for (size_t i = 0; i < 50 * LENGTH(past); i++) {
        crew_future *job = SUBMIT(v.queue, return_arg, NULL, .stop_by = past[i % LENGTH(past)]);
        assert_status(venue_finish(v, job).status, CREW_EXPIRED);
    }
    venue_end(v);
}

TEST_EACH(a_running_job_that_gives_up_at_stop_by_fails_with_a_timeout, VENUES)
{
    venue v = venue_begin(_i);
    assert_outcome(run_into_timeout(v, sleep_until_asked, NULL), CREW_FAILED, CREW_TIMEOUT, 0);
    ck_assert_uint_eq(stats_of(v.queue).failed, 1);
    ck_assert_uint_eq(stats_of(v.queue).cancelled, 0);
    venue_end(v);
}

static crew_result end_once_asked(void *result)
{
    await_that(crew_cancel_requested());
    return *(crew_result *)result;
}

TEST(any_other_result_of_a_job_past_its_stop_by_is_kept)
{
    venue v = venue_begin(ON_A_POOL);
    void *value = as_pointer(7);
    assert_outcome(run_into_timeout(v, end_once_asked, &(crew_result){CREW_OK, 0, value}), CREW_OK,
                   0, 7);
    assert_outcome(run_into_timeout(v, end_once_asked, &(crew_result){CREW_FAILED, 5, value}),
                   CREW_FAILED, 5, 7);
    assert_outcome(run_into_timeout(v, end_once_asked, &(crew_result){CREW_CANCELLED, 0, value}),
                   CREW_FAILED, CREW_TIMEOUT, 7);
    venue_end(v);
}

TEST(a_job_that_is_cancelled_before_its_stop_by_ends_as_cancelled)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_future *running = SUBMIT(s->queue, sleep_until_asked, &s->hold, .stop_by = in_an_hour());
    crew_future *pending = SUBMIT(s->queue, return_arg, NULL, .stop_by = {INT64_MAX});
    gate_await_arrivals(&s->hold, 1);
    ck_assert_uint_eq(crew_queue_cancel_all(s->queue), 1);
    scene_end(s);
    assert_outcome(finish(running), CREW_CANCELLED, 0, 0);
    assert_outcome(finish(pending), CREW_CANCELLED, 0, 0);
}

TEST_EACH(a_timeout_that_did_not_come_leaves_nothing_behind, VENUES)
{
    venue v = venue_begin(_i);
    assert_ok(TRY_SUBMIT(v.queue, give_up_if_asked, NULL, .stop_by = in_an_hour()));
    venue_drain(v);
    ck_assert_uint_eq(stats_of(v.queue).cancelled + stats_of(v.queue).failed, 0);
    if (v.loop)
        ck_assert_int_eq(crew_loop_timeout_ms(v.loop), -1);
    venue_end(v);
}

TEST_EACH(an_earlier_timeout_does_not_wait_for_a_later_one, VENUES)
{
    venue v = venue_begin(_i);
    crew_queue_pause(v.queue);
    crew_future *late = SUBMIT(v.queue, return_arg, NULL, .stop_by = in_an_hour());
    for (int round = 0; round < 2; round++) {
        crew_future *soon[50];
        for (size_t i = 0; i < LENGTH(soon); i++)
            soon[i] = SUBMIT(v.queue, return_arg, NULL,
                             .stop_by = crew_in_ns((int64_t)(i * 37 % LENGTH(soon)) * 100000));
        for (size_t i = 0; i < LENGTH(soon); i++)
            assert_status(venue_finish(v, soon[i]).status, CREW_EXPIRED);
    }
    venue_end(v);
    assert_ok(finish(late).status);
}

TEST(timeouts_still_act_during_a_destroy)
{
    crew_result result = {.status = CREW_EXPIRED};
    for (int64_t lead_ms = 5; result.status == CREW_EXPIRED; lead_ms *= 2) {
        scene *s = IDLE_SCENE(.workers = 1);
        crew_future *job =
            SUBMIT(s->queue, sleep_until_asked, NULL, .stop_by = crew_in_ms(lead_ms));
        scene_end(s);
        result = finish(job);
    }
    assert_outcome(result, CREW_FAILED, CREW_TIMEOUT, 0);
}

TEST(a_loops_host_is_told_when_to_poll_for_a_timeout)
{
    venue v = venue_begin(ON_A_LOOP);
    pledge source = new_pledge();
    crew_deadline stop_by = crew_in_ms(3);
    crew_future *next =
        then_with(source.future, v.queue, pass_on, NULL, (crew_job_options){.stop_by = stop_by});
    ck_assert(crew_is_settled(next) || has_fired(v.loop));
    while (!crew_is_settled(next)) {
        int timeout_ms = crew_loop_timeout_ms(v.loop);
        ck_assert(timeout_ms >= 0 && timeout_ms <= 3);
        await_deadline(crew_in_ms(timeout_ms));
        assert_ok(crew_loop_poll(v.loop));
    }
    assert_status(finish(next).status, CREW_EXPIRED);
    discard(source);
    venue_end(v);
}

TEST_EACH(a_job_uses_the_earlier_of_its_own_and_its_groups_stop_by, VENUES * 3)
{
    venue v = venue_begin(_i % VENUES);
    const crew_deadline soon = crew_in_ms(3);
    const crew_deadline of_group[] = {soon, soon, in_an_hour()};
    const crew_deadline of_job[] = {crew_never(), in_an_hour(), soon};
    crew_group *group = GROUP(.stop_by = of_group[_i / VENUES]);
    crew_future *job = SUBMIT(v.queue, return_arg, NULL, .group = group, .start_at = in_an_hour(),
                              .stop_by = of_job[_i / VENUES]);
    assert_status(venue_finish(v, job).status, CREW_EXPIRED);
    ck_assert_int_ge(crew_now().ns, soon.ns);
    ck_assert(crew_group_is_cancelled(group));
    assert_status(finish_group(group).status, CREW_EXPIRED);
    venue_end(v);
}

TEST(a_groups_stop_by_shows_as_a_timeout_if_its_jobs_had_started)
{
    enum { WORKERS = 3 };
    scene *s = IDLE_SCENE(.workers = WORKERS);
    gate_open(&s->hold);
    crew_result result;
    for (int64_t lead_ms = 5; s->hold.arrived < WORKERS; lead_ms *= 2) {
        s->hold.arrived = 0;
        crew_group *group = GROUP(.stop_by = crew_in_ms(lead_ms));
        for (int i = 0; i < WORKERS; i++)
            TRY_SUBMIT(s->queue, sleep_until_asked, &s->hold, .group = group);
        result = finish_group(group);
        if (s->hold.arrived == WORKERS)
            assert_outcome(result, CREW_FAILED, CREW_TIMEOUT, 0);
    }
    scene_end(s);
}

static void expire_a_job(crew_queue *queue, void (*free_arg)(void *), void *arg)
{
    crew_future *job = SUBMIT(queue, return_arg, arg, .start_at = in_an_hour(),
                              .stop_by = crew_in_ms(1), .free_arg = free_arg);
    assert_status(finish(job).status, CREW_EXPIRED);
}

TEST(only_a_pools_first_stop_by_starts_a_thread)
{
    scene *first = IDLE_SCENE(.workers = 1); /* a sanitizer starts its own thread with this one */
    int before = thread_count();
    venue v = venue_begin(ON_A_LOOP);
    assert_status(run_into_timeout(v, sleep_until_asked, NULL).status, CREW_FAILED);
    scene *s = IDLE_SCENE(.workers = 2);
    crew_group *group = GROUP(0);
    crew_queue *policed = QUEUE(s, .rate = 1000, .share = 2, .timing = true);
    for (int i = 0; i < 3; i++)
        assert_ok(TRY_SUBMIT(policed, fail_with_arg, NULL, .repeat_ns = 1, .label = "tick"));
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .group = group, .start_by = in_an_hour()));
    assert_ok(finish_group(group).status);
    scene_drain(s);
    ck_assert_int_eq(thread_count(), before + 2);

    expire_a_job(s->queue, NULL, NULL);
    expire_a_job(policed, NULL, NULL);
    ck_assert_int_eq(thread_count(), before + 3);
    scene_end(s);
    await_that(thread_count() == before);
    venue_end(v);
    scene_end(first);
}

#ifndef _WIN32
typedef struct thread_facts {
    crew_pool *pool;
    int id, worker_index;
    crew_status of_destroy;
} thread_facts;

static void learn_about_thread(void *facts)
{
    thread_facts *self = facts;
    self->id = gettid();
    self->worker_index = crew_worker_index(self->pool);
    if (self->id != getpid())
        self->of_destroy = crew_pool_destroy(self->pool);
}

TEST(the_timeout_thread_is_no_worker_but_is_inside_the_pool)
{
    scene *s = BUSY_SCENE(.workers = 1);
    thread_facts timeouts = {.pool = s->pool, .id = gettid()};
    while (timeouts.id == gettid()) /* a stop_by that passes inside the submit may end there */
        expire_a_job(s->queue, learn_about_thread, &timeouts);
    ck_assert_int_eq(timeouts.worker_index, -1);
    assert_status(timeouts.of_destroy, CREW_DEADLOCK);
    scene_end(s);
}
#endif
