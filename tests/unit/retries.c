/* Jobs that run again after a failure: crew_retry, and repeats with CREW_KEEP_GOING. */
#include "endings.h"
#include "errands.h"
#include "nests.h"
#include "scripts.h"

enum { A_MILLISECOND = 1000 * 1000 };

static const struct story {
    const char *steps;
    int attempts, runs;
    crew_status status;
} stories[] = {
    {"r", 0, 1, CREW_FAILED},     {"r", 1, 1, CREW_FAILED},  {"r", 4, 4, CREW_FAILED},
    {"o", 4, 1, CREW_OK},         {"f", 4, 1, CREW_FAILED},  {"rro", 3, 3, CREW_OK},
    {"mmo", INT_MAX, 3, CREW_OK}, {"rf", 4, 2, CREW_FAILED}, {"rc", 4, 2, CREW_CANCELLED},
    {"rh", 2, 2, CREW_FAILED},
};

TEST_EACH(only_the_last_attempt_reaches_the_future_the_group_and_the_statistics,
          LENGTH(stories) * VENUES)
{
    struct story row = stories[_i / VENUES];
    venue v = venue_begin(_i % VENUES);
    crew_queue *queue = v.scene ? QUEUE(v.scene, 0) : v.queue;
    crew_group *group = GROUP(0);
    script job = SCRIPT(row.steps);
    crew_future *future = PLAY(queue, &job, .attempts = row.attempts, .group = group);
    venue_drain(v);
    assert_outcome(crew_join(future), row.status, row.status == CREW_FAILED ? row.runs : 0,
                   as_number(&job.freed_values));
    ck_assert_int_eq(job.freed_values, row.runs - 1);
    ck_assert_int_eq(job.attempt, row.runs);
    ck_assert(crew_group_is_cancelled(group) == (row.status == CREW_FAILED));
    assert_status(finish_group(group).status, row.status);
    crew_release(future);
    crew_stats stats = stats_of(queue);
    ck_assert_uint_eq(stats.accepted, 1);
    ck_assert_uint_eq(stats.failed, row.status == CREW_FAILED);
    ck_assert_uint_eq(stats.retried, (unsigned)row.runs - 1);
    assert_played(job, row.runs);
    venue_end(v);
}

static void count_report(const crew_job_report *told, void *counts)
{
    ((atomic_int *)counts)[1] += told->status == CREW_FAILED;
}

TEST(each_attempt_goes_to_on_job_end_and_only_the_last_to_on_unread_failure)
{
    atomic_int counts[2] = {0};
    scene *s = IDLE_SCENE(.workers = 1, .on_unread_failure = count_unread,
                          .on_job_end = count_report, .context = counts);
    script job = SCRIPT("r");
    crew_release(PLAY(s->queue, &job, .attempts = 3));
    scene_end(s);
    ck_assert_int_eq(counts[0], 1);
    ck_assert_int_eq(counts[1], 3);
}

static crew_result retry_but_succeed(void *count)
{
    assert_outcome(crew_retry(7, crew_never()), CREW_FAILED, 7, 0);
    return count_call(count);
}

static void retry_task(void *count) { retry_but_succeed(count); }

TEST(a_retry_does_nothing_in_a_run_that_succeeds_in_a_post_or_outside_a_job)
{
    scene *s = IDLE_SCENE(.workers = 1);
    atomic_int runs = 0;
    retry_task(&runs);
    ck_assert_int_eq(crew_attempt(), 0);
    assert_ok(crew_post(s->queue, retry_task, &runs));
    assert_ok(finish(SUBMIT(s->queue, retry_but_succeed, &runs, .attempts = 3)).status);
    scene_end(s);
    ck_assert_int_eq(runs, 3);
}

static crew_result run_nest_and_fail(void *a_nest)
{
    assert_ok(reported(run_nest(a_nest)));
    return crew_fail(1);
}

TEST_EACH(a_retry_in_a_batch_split_or_team_does_not_mark_the_calling_job, NEST_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    atomic_int parts = 0;
    nest call = {_i, s->queue, retry_task, &parts};
    assert_status(finish(SUBMIT(s->queue, run_nest_and_fail, &call, .attempts = 3)).status,
                  CREW_FAILED);
    ck_assert_int_eq(parts, 2);
    scene_end(s);
}

static void note_attempt(void *unused)
{
    (void)unused;
    note_task(as_pointer('0' + crew_attempt()));
}

static crew_result run_nest_and_retry(void *a_nest)
{
    assert_ok(reported(run_nest(a_nest)));
    return crew_retry(1, crew_never());
}

TEST_EACH(a_batch_split_or_team_sees_its_callers_attempt, NEST_KINDS *NEST_PLACES)
{
    scene *s = IDLE_SCENE(.workers = 3);
    scene *other = IDLE_SCENE(.workers = 2);
    nest call = {_i % NEST_KINDS, place_for_nest(_i / NEST_KINDS, s, other), note_attempt, NULL};
    finish(SUBMIT(s->queue, run_nest_and_retry, &call, .attempts = 3));
    assert_notes("112233");
    scene_end(s);
    scene_end(other);
}

TEST_EACH(a_post_a_plain_job_and_each_repeat_are_in_attempt_one, VENUES)
{
    venue v = venue_begin(_i);
    script plain = SCRIPT("o"), repeating = SCRIPT("oor");
    assert_ok(crew_post(v.queue, note_attempt, NULL));
    assert_ok(crew_submit(v.queue, follow_script, &plain, NULL));
    assert_status(venue_finish(v, PLAY(v.queue, &repeating, .repeat_ns = 1)).status, CREW_FAILED);
    venue_end(v);
    assert_notes("1");
    ck_assert(plain.attempt == 1 && repeating.attempt == 1);
    assert_played(repeating, 3);
}

/* ---- Between attempts ---- */

TEST(a_job_between_attempts_keeps_its_room_and_key_but_no_worker_or_permit)
{
    scene *s = IDLE_SCENE(.workers = 1, .limit = 1, .capacity = 3);
    script job = SCRIPT("h");
    crew_future *future = PLAY(s->queue, &job, .attempts = 2, .key = "k", .key_size = 1);
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('k'), .key = "k", .key_size = 1));
    assert_ok(call_in_job(s->queue, note, as_pointer('a')));
    assert_ok(crew_queue_set_capacity(s->queue, 2));
    assert_status(TRY_SUBMIT(s->queue, note, NULL, .admit_by = crew_now()), CREW_FULL);
    ck_assert_uint_eq(stats_of(s->queue).deferred, 2);
    assert_notes("a");
    ck_assert(crew_cancel(future));
    crew_release(future);
    scene_end(s);
    assert_notes("k");
}

static target start_script(scene *s, script *job, crew_job_options options)
{
    target made = {.queue = QUEUE(s, 0), .group = GROUP(0)};
    options.group = made.group;
    options.free_arg = free_script;
    options.free_value = count_task;
    made.future = submit_with(made.queue, follow_script, job, options);
    return made;
}

TEST_EACH(a_cancel_between_attempts_ends_the_job_as_if_it_had_not_started, WAYS_TO_ASK + 1)
{
    scene *s = IDLE_SCENE(.workers = 1);
    script job = SCRIPT("h");
    target waiting = start_script(s, &job, (crew_job_options){.attempts = 2});
    await_between_runs(&job, waiting.queue);
    if (_i < WAYS_TO_ASK)
        ask_to_stop(waiting, _i);
    else
        ck_assert_uint_eq(crew_queue_cancel_pending(waiting.queue), 1);
    assert_outcome(finish_target(waiting), CREW_CANCELLED, 0, 0);
    ck_assert_uint_eq(stats_of(waiting.queue).retried, 0);
    scene_end(s);
    assert_played(job, 1);
}

TEST_EACH(no_attempt_follows_a_run_that_was_asked_to_stop, WAYS_TO_ASK)
{
    scene *s = IDLE_SCENE(.workers = 1);
    script job = SCRIPT("t");
    target running = start_script(s, &job, (crew_job_options){.attempts = 3});
    await_that(job.runs == 1);
    ask_to_stop(running, _i);
    assert_status(finish_target(running).status, CREW_FAILED);
    scene_end(s);
    assert_played(job, 1);
}

/* On a busy machine stop_by may pass at an earlier stage, and then the job gets more time. */
TEST_EACH(stop_by_ends_the_attempts_whether_it_passes_in_a_run_or_between_two, 2 * VENUES)
{
    bool is_in_a_run = _i / VENUES;
    venue v = venue_begin(_i % VENUES);
    venue_drain(v);
    for (int64_t lead_ms = 5;; lead_ms *= 2) {
        script job = SCRIPT(is_in_a_run ? "t" : "h");
        crew_future *future = PLAY(v.queue, &job, .attempts = 3, .stop_by = crew_in_ms(lead_ms));
        crew_status status = venue_finish(v, future).status;
        venue_drain(v);
        ck_assert_int_le(job.runs, 1);
        if (job.runs == 1 && status == (is_in_a_run ? CREW_FAILED : CREW_EXPIRED))
            break;
    }
    venue_end(v);
}

TEST(a_run_that_passed_run_for_ns_may_retry_and_the_next_starts_afresh)
{
    scene *s = IDLE_SCENE(.workers = 1);
    script job = SCRIPT("tts");
    int64_t began = crew_now().ns;
    crew_result last = finish(PLAY(s->queue, &job, .attempts = 5, .run_for_ns = A_MILLISECOND));
    ck_assert_int_ge(crew_now().ns - began, 3L * A_MILLISECOND);
    ck_assert(last.status == CREW_FAILED && last.error == CREW_TIMEOUT);
    scene_end(s);
    assert_played(job, 3);
}

TEST(start_by_applies_to_the_first_attempt_alone)
{
    scene *s = IDLE_SCENE(.workers = 1);
    for (int64_t lead_ms = 5, runs = 0; runs == 0; lead_ms *= 2) {
        script job = SCRIPT("Ro");
        crew_deadline start_by = crew_in_ms(lead_ms);
        crew_future *future = PLAY(s->queue, &job, .attempts = 2, .start_by = start_by);
        await_deadline(start_by);
        gate_open(&job.hold);
        crew_status status = finish(future).status;
        scene_drain(s);
        runs = job.runs;
        assert_status(status, runs > 0 ? CREW_OK : CREW_EXPIRED);
    }
    scene_end(s);
}

TEST_EACH(an_attempt_needs_the_rate_and_keeps_to_a_pause, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .rate = _i ? 1e-6 : 0, .burst = 2 * _i);
    script job = SCRIPT("rRo");
    crew_future *future = PLAY(queue, &job, .attempts = 3);
    gate_await_arrivals(&job.hold, 1);
    if (!_i)
        crew_queue_pause(queue);
    gate_open(&job.hold);
    let_workers_look(s);
    ck_assert_int_eq(job.runs, 2);
    ck_assert_uint_eq(stats_of(queue).retried, 1);
    crew_queue_resume(queue);
    assert_ok(crew_queue_set_rate(queue, 0, 0));
    assert_ok(finish(future).status);
    scene_end(s);
}

TEST_EACH(a_close_does_not_stop_a_retry_and_the_end_of_its_queue_waits_for_it, ENDINGS + 1)
{
    venue v = venue_begin(_i == ENDINGS ? ON_A_LOOP : ON_A_POOL);
    crew_queue *queue = v.scene ? QUEUE(v.scene, 0) : v.queue;
    script job = SCRIPT("mmmo");
    crew_future *future = PLAY(queue, &job, .attempts = 4);
    crew_future *next = then(future, queue, pass_on, NULL);
    crew_queue_close(queue);
    if (v.scene) {
        gate_open(&v.scene->hold);
        end_work(v.scene, queue, _i);
    }
    venue_end(v);
    assert_ok(finish(future).status);
    assert_ok(finish(next).status);
    assert_played(job, 4);
}

TEST_EACH(the_only_worker_may_wait_for_a_job_that_retries, ALL_WAITS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet parent;
    puppet_start(&parent, s->queue);
    script job = SCRIPT("rmo");
    errand child = {.wait = _i, .fn = follow_script, .arg = &job, .options.attempts = 3};
    send_errand(&child, s->queue);
    assert_ok(puppet_call(&parent, await_errand, &child));
    ck_assert(job.runs == 3 && !job.began_early);
    end_scene_and_errand(s, &child);
}

static crew_result retry_with_the_source(crew_result source, void *freed)
{
    ck_assert(source.value == freed && *(atomic_int *)freed == 0);
    if (crew_attempt() < 3)
        source.status = crew_retry(1, crew_never()).status;
    return source;
}

TEST_EACH(each_attempt_of_a_continuation_borrows_the_same_source, VENUES)
{
    venue v = venue_begin(_i);
    atomic_int freed = 0;
    crew_future *source = SUBMIT(v.queue, return_arg, &freed, .free_value = count_task);
    crew_future *next = then_with(source, v.queue, retry_with_the_source, &freed,
                                  (crew_job_options){.attempts = 3, .free_value = count_task});
    crew_release(source);
    assert_ok(venue_finish(v, next).status);
    venue_end(v);
    ck_assert_int_eq(freed, 1);
}

static crew_result retry_with_arg(void *arg)
{
    crew_result result = crew_retry(1, crew_never());
    result.value = arg;
    return result;
}

TEST(an_arg_that_each_attempt_returns_is_freed_once)
{
    scene *s = IDLE_SCENE(.workers = 1);
    atomic_int freed = 0;
    assert_ok(TRY_SUBMIT(s->queue, retry_with_arg, &freed, .attempts = 3, .free_arg = count_task,
                         .free_value = count_task));
    scene_end(s);
    ck_assert_int_eq(freed, 1);
}

/* ---- Repeats that keep going ---- */

#define KEEP_GOING .repeat_ns = 1000, .flags = CREW_KEEP_GOING

TEST(a_failed_repeat_is_reported_at_once_and_cancels_no_group)
{
    atomic_int unread = 0;
    scene *s = IDLE_SCENE(.workers = 1, .on_unread_failure = count_unread, .context = &unread);
    script job = SCRIPT("forC");
    target repeating = start_script(s, &job, (crew_job_options){KEEP_GOING});
    gate_await_arrivals(&job.hold, 1);
    ck_assert_int_eq(unread, 2);
    ck_assert_int_eq(job.freed_values, 3);
    ck_assert(!crew_group_is_cancelled(repeating.group));
    gate_open(&job.hold);
    assert_status(finish_target(repeating).status, CREW_CANCELLED);
    crew_stats stats = stats_of(repeating.queue);
    ck_assert(stats.failed == 0 && stats.retried == 0);
    scene_end(s);
    ck_assert_int_eq(unread, 2);
    assert_played(job, 4);
}

static void count_timeout(crew_result result, void *count)
{
    *(atomic_int *)count += crew_timed_out(result);
}

TEST(a_repeat_that_gives_up_at_run_for_ns_goes_on)
{
    atomic_int timeouts = 0;
    scene *s = IDLE_SCENE(.workers = 1, .on_unread_failure = count_timeout, .context = &timeouts);
    script job = SCRIPT("s");
    crew_future *future = PLAY(s->queue, &job, KEEP_GOING, .run_for_ns = A_MILLISECOND);
    await_that(timeouts >= 3);
    crew_cancel(future);
    crew_release(future);
    scene_end(s);
    assert_played(job, job.runs);
}

TEST_EACH(a_cancel_or_a_close_ends_a_repeat_that_always_fails, (WAYS_TO_ASK + 1) * 2)
{
    int way = _i / 2;
    bool is_in_a_run = _i % 2;
    scene *s = IDLE_SCENE(.workers = 1);
    script job = SCRIPT(is_in_a_run ? "F" : "f");
    crew_job_options options = {.repeat_ns = INT64_MAX / 4, .flags = CREW_KEEP_GOING};
    target repeating = start_script(s, &job, options);
    if (is_in_a_run)
        gate_await_arrivals(&job.hold, 1);
    else
        await_between_runs(&job, repeating.queue);
    if (way < WAYS_TO_ASK)
        ask_to_stop(repeating, way);
    else
        crew_queue_close(repeating.queue);
    gate_open(&job.hold);
    assert_status(finish_target(repeating).status, CREW_CANCELLED);
    scene_end(s);
    assert_played(job, 1);
}

TEST_EACH(stop_by_ends_a_repeat_that_keeps_going, 2 * VENUES)
{
    venue v = venue_begin(_i % VENUES);
    script job = SCRIPT(_i / VENUES ? "s" : "f");
    ck_assert(
        crew_timed_out(venue_finish(v, PLAY(v.queue, &job, KEEP_GOING, .stop_by = crew_in_ms(5)))));
    venue_end(v);
    assert_played(job, job.runs);
}

TEST_EACH(attempts_and_flags_are_refused_where_they_have_no_meaning, VENUES)
{
    static const crew_job_options wrong[] = {{.attempts = -1},
                                             {.attempts = 2, .repeat_ns = 1},
                                             {.flags = CREW_KEEP_GOING},
                                             {.flags = CREW_KEEP_GOING, .attempts = 2},
                                             {.flags = CREW_CANCEL_WITH_CALLER, .repeat_ns = 1},
                                             {.flags = 4, .repeat_ns = 1}};
    venue v = venue_begin(_i);
    for (size_t i = 0; i < LENGTH(wrong); i++)
        assert_status(crew_submit_with(v.queue, return_arg, NULL, &wrong[i], NULL), CREW_INVALID);
    assert_ok(TRY_SUBMIT(v.queue, return_arg, NULL, .attempts = 1, .repeat_ns = 1));
    venue_end(v);
}
