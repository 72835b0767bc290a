/* run_for_ns, and the calls that tell a job of its timeouts. */
#include "errands.h"
#include "nests.h"
#include "scripts.h"

#define AN_HOUR (INT64_C(3600) * 1000 * 1000 * 1000)
enum { BRIEFLY = 2 * 1000 * 1000 };

TEST(waiting_in_the_queue_does_not_use_up_run_for_ns)
{
    scene *s = BUSY_SCENE(.workers = 1);
    script job = SCRIPT("s");
    crew_future *future = PLAY(s->queue, &job, .run_for_ns = BRIEFLY);
    await_deadline(crew_in_ns(2L * BRIEFLY));
    crew_deadline earliest_stop = crew_in_ns(BRIEFLY);
    gate_open(&s->hold);
    assert_outcome(finish(future), CREW_FAILED, CREW_TIMEOUT, as_number(&job.freed_values));
    ck_assert_int_ge(crew_now().ns, earliest_stop.ns);
    scene_end(s);
    assert_played(job, 1);
}

TEST(a_job_that_passes_run_for_ns_keeps_any_other_result)
{
    scene *s = IDLE_SCENE(.workers = 1);
    script job = SCRIPT("w");
    assert_ok(finish(PLAY(s->queue, &job, .run_for_ns = 1)).status);
    assert_ok(call_in_job(s->queue, give_up_if_asked, NULL));
    scene_end(s);
}

TEST(run_for_ns_ends_only_one_run_of_a_repeating_job)
{
    scene *s = IDLE_SCENE(.workers = 1);
    script job = SCRIPT("wwf");
    int64_t began = crew_now().ns;
    ck_assert_int_eq(finish(PLAY(s->queue, &job, .run_for_ns = BRIEFLY, .repeat_ns = 1)).error, 3);
    ck_assert_int_ge(crew_now().ns - began, 2L * BRIEFLY);
    scene_end(s);
}

TEST_EACH(the_earlier_of_run_for_ns_and_stop_by_acts, 3)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_job_options options = {.run_for_ns = _i == 0   ? BRIEFLY
                                              : _i == 1 ? AN_HOUR
                                                        : INT64_MAX,
                                .stop_by = crew_in_ns(_i == 0 ? AN_HOUR : BRIEFLY)};
    ck_assert(crew_timed_out(finish(submit_with(s->queue, sleep_until_asked, NULL, options))));
    scene_end(s);
}

TEST_EACH(a_cancel_before_run_for_ns_is_no_timeout, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    script job = SCRIPT("s");
    crew_future *future = PLAY(s->queue, &job, .run_for_ns = _i ? AN_HOUR : INT64_MAX);
    await_that(job.runs == 1);
    ck_assert(!crew_cancel(future));
    assert_status(finish(future).status, CREW_CANCELLED);
    scene_end(s);
}

static void open_gate_task(void *a_gate) { gate_open(a_gate); }

static crew_result block_until_interrupted(void *a_gate)
{
    crew_interruptible(pass_gate, open_gate_task, a_gate);
    return give_up_if_asked(NULL);
}

TEST(run_for_ns_interrupts_a_blocked_job_and_its_failure_cancels_the_group)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_group *group = GROUP(0);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .group = group, .start_at = in_an_hour()));
    assert_ok(TRY_SUBMIT(s->queue, block_until_interrupted, &s->hold, .group = group,
                         .run_for_ns = BRIEFLY));
    assert_outcome(finish_group(group), CREW_FAILED, CREW_TIMEOUT, 0);
    scene_end(s);
}

static crew_result sleep_in_continuation(crew_result source, void *unused)
{
    (void)source;
    return sleep_until_asked(unused);
}

TEST(run_for_ns_acts_on_a_continuation_and_during_a_destroy)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_job_options options = {.run_for_ns = BRIEFLY};
    crew_queue_pause(s->queue);
    crew_future *first = submit_with(s->queue, sleep_until_asked, NULL, options);
    crew_future *next = then_with(first, s->queue, sleep_in_continuation, NULL, options);
    scene_end(s);
    assert_outcome(finish(first), CREW_FAILED, CREW_TIMEOUT, 0);
    assert_outcome(finish(next), CREW_FAILED, CREW_TIMEOUT, 0);
}

TEST(run_for_ns_is_refused_if_negative_or_on_a_loop)
{
    venue pool = venue_begin(ON_A_POOL), loop = venue_begin(ON_A_LOOP);
    assert_status(TRY_SUBMIT(pool.queue, return_arg, NULL, .run_for_ns = -1), CREW_INVALID);
    assert_status(TRY_SUBMIT(loop.queue, return_arg, NULL, .run_for_ns = 1), CREW_INVALID);
    venue_end(pool);
    venue_end(loop);
}

/* ---- crew_job_deadline ---- */

static void keep_deadline_task(void *ns) { *(_Atomic int64_t *)ns = crew_job_deadline().ns; }

static crew_result keep_deadline(void *ns)
{
    keep_deadline_task(ns);
    return crew_ok(NULL);
}

static const struct timeouts {
    int own, groups, run_for, earliest; /* in hours; 0 is none */
} timeouts[] = {{0, 0, 0, 0}, {1, 0, 0, 1}, {0, 1, 0, 1}, {0, 0, 1, 1},
                {1, 2, 3, 1}, {2, 1, 3, 1}, {3, 2, 1, 1}};

static crew_deadline in_hours(int hours)
{
    return hours ? crew_in_ns(hours * AN_HOUR) : crew_never();
}

TEST_EACH(a_jobs_deadline_is_the_earliest_of_its_timeouts, LENGTH(timeouts))
{
    struct timeouts row = timeouts[_i];
    scene *s = IDLE_SCENE(.workers = 1);
    crew_deadline least = in_hours(row.earliest);
    crew_group *group = GROUP(.stop_by = in_hours(row.groups));
    _Atomic int64_t seen = -1;
    assert_ok(TRY_SUBMIT(s->queue, keep_deadline, &seen, .group = group,
                         .stop_by = in_hours(row.own), .run_for_ns = row.run_for * AN_HOUR));
    assert_ok(finish_group(group).status);
    ck_assert(least.ns <= seen && seen <= in_hours(row.earliest).ns);
    assert_ok(crew_post(s->queue, keep_deadline_task, &seen));
    scene_end(s);
    ck_assert(seen == 0 && crew_job_deadline().ns == 0);
}

TEST(a_loops_job_knows_its_deadline)
{
    venue v = venue_begin(ON_A_LOOP);
    _Atomic int64_t seen = 0;
    crew_deadline stop_by = in_an_hour();
    assert_ok(TRY_SUBMIT(v.queue, keep_deadline, &seen, .stop_by = stop_by));
    venue_end(v);
    ck_assert_int_eq(seen, stop_by.ns);
}

static crew_result retry_while_the_deadline_moves(void *earlier_ns)
{
    int64_t now_ns = crew_job_deadline().ns;
    if (now_ns <= *(int64_t *)earlier_ns)
        return crew_fail(0);
    *(int64_t *)earlier_ns = now_ns;
    return crew_retry(crew_attempt(), crew_in_ms(1));
}

TEST(each_attempt_has_its_own_deadline)
{
    scene *s = IDLE_SCENE(.workers = 1);
    int64_t ns = 0;
    assert_outcome(finish(SUBMIT(s->queue, retry_while_the_deadline_moves, &ns, .attempts = 3,
                                 .run_for_ns = AN_HOUR)),
                   CREW_FAILED, 3, 0);
    scene_end(s);
}

static void note_whether_deadline_is(void *deadline)
{
    note_task(as_pointer(crew_job_deadline().ns == ((crew_deadline *)deadline)->ns ? 'y' : 'n'));
}

TEST_EACH(a_batch_split_or_team_sees_its_callers_deadline, NEST_KINDS *NEST_PLACES)
{
    scene *s = IDLE_SCENE(.workers = 3);
    scene *other = IDLE_SCENE(.workers = 2);
    crew_deadline stop_by = in_an_hour();
    nest call = {_i % NEST_KINDS, place_for_nest(_i / NEST_KINDS, s, other),
                 note_whether_deadline_is, &stop_by};
    assert_ok(reported(finish(SUBMIT(s->queue, run_nest, &call, .stop_by = stop_by))));
    assert_notes("yy");
    scene_end(s);
    scene_end(other);
}

TEST(a_job_that_a_wait_runs_does_not_see_its_parents_deadline)
{
    scene *s = BUSY_SCENE(.workers = 1);
    _Atomic int64_t seen = -1;
    errand child = {.wait = JOIN, .fn = keep_deadline, .arg = &seen};
    assert_ok(TRY_SUBMIT(s->queue, await_errand, &child, .stop_by = in_an_hour()));
    send_errand(&child, s->queue);
    end_scene_and_errand(s, &child);
    ck_assert_int_eq(seen, 0);
}

TEST(timed_out_knows_both_ways_and_no_other)
{
    ck_assert(crew_timed_out(status_only(CREW_EXPIRED)));
    ck_assert(crew_timed_out(crew_fail(CREW_TIMEOUT)));
    ck_assert(!crew_timed_out(crew_fail(1)));
    ck_assert(!crew_timed_out(status_only(CREW_CANCELLED)));
    ck_assert(!crew_timed_out(status_only(CREW_TIMEOUT))); /* the wait timed out, not the job */
    ck_assert(!crew_timed_out((crew_result){CREW_OK, CREW_TIMEOUT, NULL}));
}

/* As a library would that was given the deadline. It may be quicker than the timeout thread. */
static crew_result give_up_at_own_deadline(void *unused)
{
    (void)unused;
    await_that(crew_now().ns >= crew_job_deadline().ns);
    return status_only(CREW_CANCELLED);
}

TEST(a_job_that_gives_up_at_its_deadline_has_timed_out)
{
    scene *s = IDLE_SCENE(.workers = 1);
    for (int i = 0; i < 20; i++)
        assert_outcome(
            finish(SUBMIT(s->queue, give_up_at_own_deadline, NULL, .run_for_ns = 100000)),
            CREW_FAILED, CREW_TIMEOUT, 0);
    scene_end(s);
}
