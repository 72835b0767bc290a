/* A queue's rate and burst. */
#include "batches.h"
#include "reports.h"
#include "venue.h"

#include <float.h>
#include <math.h>

static const double hourly = 1.0 / 3600;

static int by_start(const void *left, const void *right)
{
    int64_t a = ((const kept_report *)left)->told.started_at;
    int64_t b = ((const kept_report *)right)->told.started_at;
    return (a > b) - (a < b);
}

static void assert_no_window_is_overfull(double rate, int burst)
{
    qsort(reports, (size_t)report_count, sizeof *reports, by_start);
    for (int first = 0; first < report_count; first++)
        for (int last = first; last < report_count; last++) {
            int64_t ns = reports[last].told.started_at - reports[first].told.started_at;
            if (last - first + 1 > burst + rate * (double)ns / 1e9 + 1e-9)
                ck_abort_msg("%d starts in %lld ns", last - first + 1, (long long)ns);
        }
}

static const struct {
    double rate;
    int burst, jobs;
} paces[] = {{300, 1, 8}, {3000, 5, 60}, {30000, 1, 100}, {70000, 100, 500}};

TEST_EACH(no_window_holds_more_starts_than_the_burst_and_the_rate_allow, LENGTH(paces) * 2)
{
    double rate = paces[_i / 2].rate;
    int burst = paces[_i / 2].burst, jobs = paces[_i / 2].jobs;
    scene *s = IDLE_SCENE(.workers = 3, .on_job_end = keep_report);
    crew_queue *queue = _i % 2 ? s->queue : QUEUE(s, .rate = rate, .burst = burst);
    if (_i % 2)
        assert_ok(crew_queue_set_rate(queue, rate, burst));
    for (int i = 0; i < jobs; i++) {
        assert_ok(i % 3 ? crew_post(queue, free, NULL)
                        : crew_submit(queue, return_arg, NULL, NULL));
        if (i == jobs / 2) { /* an idle spell saves up no more than the burst */
            scene_drain(s);
            await_deadline(crew_in_ms(10));
        }
    }
    scene_drain(s);
    scene_end(s);
    ck_assert_int_eq(report_count, jobs);
    assert_no_window_is_overfull(rate, burst);
}

static crew_result submit_and_help(void *queue)
{
    for (int i = 0; i < 10; i++) {
        crew_future *child = submit(queue, return_arg, NULL);
        assert_ok(crew_join_helping(child).status);
        crew_release(child);
    }
    return crew_ok(NULL);
}

TEST(helping_waits_for_the_rate_too)
{
    scene *s = IDLE_SCENE(.workers = 1, .on_job_end = keep_report);
    crew_queue *queue = QUEUE(s, .rate = 1000, .burst = 1);
    assert_ok(call_in_job(queue, submit_and_help, queue));
    scene_end(s);
    ck_assert_int_eq(report_count, 11);
    assert_no_window_is_overfull(1000, 1);
}

static crew_result fail_the_tenth_time(void *runs)
{
    return ++*(int *)runs < 10 ? crew_ok(NULL) : crew_fail(0);
}

TEST(each_run_of_a_repeating_job_is_a_start)
{
    scene *s = IDLE_SCENE(.workers = 2, .on_job_end = keep_report);
    int runs = 0;
    finish(SUBMIT(QUEUE(s, .rate = 1000, .burst = 1), fail_the_tenth_time, &runs, .repeat_ns = 1));
    scene_end(s);
    ck_assert_int_eq(report_count, 10);
    assert_no_window_is_overfull(1000, 1);
}

TEST_EACH(a_new_queue_starts_its_burst_and_then_holds_up_no_worker, 3)
{
    static const char *const started[] = {"a", "a", "ab"};
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .rate = hourly, .burst = _i, .priority = 1);
    submit_notes(queue, "abcd");
    let_workers_look(s);
    assert_notes(started[_i]);
    ck_assert_uint_eq(crew_queue_pending(queue), 4 - strlen(started[_i]));
    crew_pool_cancel_all(s->pool);
    scene_end(s);
}

TEST(a_job_that_never_starts_uses_none_of_the_rate)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .rate = hourly);
    crew_future *cancelled = submit(queue, note, as_pointer('x'));
    assert_ok(TRY_SUBMIT(queue, note, as_pointer('y'), .start_by = crew_in_ms(-1)));
    assert_ok(TRY_SUBMIT(queue, note, as_pointer('z'), .stop_by = crew_in_ms(-1)));
    submit_notes(queue, "a");
    ck_assert(crew_cancel(cancelled));
    crew_release(cancelled);
    scene_drain(s);
    assert_notes("a");
    scene_end(s);
}

/* Leaves "bc" waiting for an hour. */
static crew_queue *exhausted_queue(scene *s)
{
    crew_queue *queue = QUEUE(s, .rate = hourly, .limit = 1);
    submit_notes(queue, "abc");
    await_that(stats_of(queue).succeeded == 1);
    assert_notes("a");
    return queue;
}

static const double faster[] = {0, 1000, DBL_MAX};

TEST_EACH(raising_or_removing_the_rate_starts_what_was_waiting, LENGTH(faster))
{
    scene *s = IDLE_SCENE(.workers = 2);
    assert_ok(crew_queue_set_rate(exhausted_queue(s), faster[_i], 1));
    scene_drain(s);
    assert_notes("bc");
    scene_end(s);
}

TEST(setting_the_same_rate_again_grants_no_new_burst)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = exhausted_queue(s);
    assert_ok(crew_queue_set_rate(queue, hourly, 1));
    let_workers_look(s);
    assert_notes("");
    crew_pool_cancel_all(s->pool);
    scene_end(s);
}

TEST(cancelling_the_jobs_that_wait_for_the_rate_leaves_the_queue_idle)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = exhausted_queue(s);
    ck_assert_uint_eq(crew_queue_cancel_all(queue), 2);
    assert_ok(crew_pool_wait_idle(s->pool));
    assert_ok(crew_queue_destroy(queue));
    assert_ok(finish(SUBMIT(s->queue, return_arg, NULL, .start_at = crew_in_ms(1))).status);
    scene_end(s);
}

TEST(a_job_may_join_one_that_waits_for_the_rate_if_a_worker_is_left)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = exhausted_queue(s);
    puppet joiner;
    puppet_start(&joiner, s->queue);
    puppet_block(&joiner, call_queue_wait, queue);
    assert_ok(crew_queue_set_rate(queue, 500, 1));
    assert_ok(puppet_status(&joiner));
    scene_end(s);
}

TEST_EACH(a_batch_is_refused_while_its_queue_has_a_rate, BATCH_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    atomic_int items = 0;
    batch_call call = {_i, QUEUE(s, .rate = 1e6), 3, count_item, &items};
    assert_status(run_batch(&call).status, CREW_INVALID);
    assert_ok(crew_queue_set_rate(call.queue, 0, 0));
    assert_ok(run_batch(&call).status);
    ck_assert_int_eq(items, 3);
    scene_end(s);
}

TEST_EACH(a_batch_that_has_begun_ends_though_its_queue_gets_a_rate, BATCH_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    atomic_int items = 0;
    caller batcher;
    start_paused_batch(&batcher, &(batch_call){_i, s->queue, 20, count_item, &items});
    assert_ok(crew_queue_set_rate(s->queue, 1000, 1));
    crew_queue_resume(s->queue);
    assert_ok(caller_join(&batcher).status);
    ck_assert_int_eq(items, 20);
    scene_end(s);
}

TEST(a_rate_that_is_negative_infinite_or_not_a_number_is_refused)
{
    const crew_queue_options bad[] = {{.rate = -1},  {.rate = -DBL_MIN},  {.rate = INFINITY},
                                      {.rate = NAN}, {.rate = -INFINITY}, {.rate = 1, .burst = -1}};
    scene *s = IDLE_SCENE(.workers = 1);
    for (size_t i = 0; i < LENGTH(bad); i++) {
        crew_queue *queue = s->queue;
        assert_status(crew_queue_set_rate(queue, bad[i].rate, bad[i].burst), CREW_INVALID);
        assert_status(crew_queue_create(s->pool, &bad[i], &queue), CREW_INVALID);
        ck_assert_ptr_null(queue);
    }
    scene_end(s);
}

static const struct default_burst {
    double rate;
    int burst;
} default_bursts[] = {{1e-9, 1}, {1, 1}, {100, 1}, {200, 2}, {10000, 100}, {50000, 500}};

static int burst_of(const crew_queue *queue)
{
    crew_queue_options options;
    assert_ok(crew_queue_get_options(queue, &options));
    return options.burst;
}

TEST_EACH(the_default_burst_is_ten_milliseconds_worth_and_at_least_one, LENGTH(default_bursts))
{
    struct default_burst row = default_bursts[_i];
    scene *s = IDLE_SCENE(.workers = 1);
    ck_assert_int_eq(burst_of(QUEUE(s, .rate = row.rate)), row.burst);
    assert_ok(crew_queue_set_rate(s->queue, 5, 7));
    ck_assert_int_eq(burst_of(s->queue), 7);
    assert_ok(crew_queue_set_rate(s->queue, row.rate, 0));
    ck_assert_int_eq(burst_of(s->queue), row.burst);
    scene_end(s);
}

TEST(an_enormous_rate_or_burst_holds_nothing_back)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .rate = 1e300);
    ck_assert_int_ge(burst_of(queue), 1);
    submit_notes(queue, "abc");
    scene_drain(s);
    submit_notes(QUEUE(s, .rate = 1e-6, .burst = INT_MAX), "def");
    scene_end(s);
    assert_notes("abcdef");
}

TEST_EACH(a_tiny_rate_allows_its_whole_burst_and_no_more, 3)
{
    enum { BURST = 1000 };
    static const double rates[] = {1e-4, 1e-9, DBL_MIN};
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .rate = rates[_i], .burst = BURST);
    atomic_int runs = 0;
    for (int i = 0; i < BURST + 5; i++)
        assert_ok(crew_submit(queue, count_call, &runs, NULL));
    let_workers_look(s);
    ck_assert_int_eq(runs, BURST);
    ck_assert_uint_eq(crew_queue_cancel_pending(queue), 5);
    scene_end(s);
}
