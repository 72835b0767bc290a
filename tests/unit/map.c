/* crew_map: its window, its results and its progress. */
#include "batches.h"

enum { ITEMS = 12 };

/* Items return their index as the value, and as the error if they fail. */
typedef struct plan {
    crew_queue *queue;
    crew_status statuses[ITEMS];
    gate *holds[ITEMS];
    crew_map_options options;
    atomic_int runs;
    crew_result results[ITEMS];
    size_t progress; /* the latest report */
    int reports;
    gate *hold_reports;
} plan;

static crew_result planned_item(size_t index, void *a_plan)
{
    plan *self = a_plan;
    count_task(&self->runs);
    if (self->holds[index])
        gate_pass(self->holds[index]);
    crew_status status = self->statuses[index];
    return (crew_result){status, status == CREW_FAILED ? (int)index : 0,
                         as_pointer((intptr_t)index)};
}

static crew_result run_plan(void *a_plan)
{
    plan *self = a_plan;
    return crew_map(self->queue, ITEMS, planned_item, self, &self->options, self->results);
}

static void assert_only_first_ran(const plan *self, int count)
{
    ck_assert_int_eq(self->runs, count);
    for (int i = 0; i < ITEMS; i++) {
        crew_status status = i < count ? self->statuses[i] : CREW_CANCELLED;
        assert_outcome(self->results[i], status, status == CREW_FAILED ? i : 0, i < count ? i : 0);
    }
}

TEST_EACH(results_come_in_input_order, 3)
{
    crew_pool *pool = new_pool(_i + 1);
    plan work = {.queue = crew_pool_queue(pool)};
    assert_outcome(run_plan(&work), CREW_OK, 0, 0);
    assert_only_first_ran(&work, ITEMS);
    assert_ok(crew_pool_destroy(pool));
}

static crew_result report_worker(size_t index, void *pool)
{
    (void)index;
    return crew_worker_index(pool) >= 0 ? crew_ok(NULL) : crew_fail(1);
}

TEST(an_outside_caller_runs_no_item)
{
    crew_pool *pool = new_pool(2);
    assert_ok(crew_map(crew_pool_queue(pool), 1000, report_worker, pool, NULL, NULL).status);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(exactly_count_results_are_written, 3)
{
    crew_pool *pool = new_pool(2);
    plan work = {0};
    work.results[_i] = crew_fail(99);
    assert_ok(crew_map(crew_pool_queue(pool), (size_t)_i, planned_item, &work, NULL, work.results)
                  .status);
    ck_assert_int_eq(work.runs, _i);
    ck_assert_int_eq(work.results[_i].error, 99);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(a_slow_item_delays_no_other, ITEMS)
{
    crew_pool *pool = new_pool(2);
    gate slow = CLOSED_GATE;
    plan work = {.queue = crew_pool_queue(pool)};
    work.holds[_i] = &slow;
    caller mapper;
    caller_start(&mapper, run_plan, &work);
    await_that(work.runs == ITEMS);
    caller_await_blocked(&mapper);
    gate_open(&slow);
    assert_ok(caller_join(&mapper).status);
    assert_only_first_ran(&work, ITEMS);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(the_window_is_the_smallest_limit_and_slides_in_index_order, 4)
{
    static const struct {
        int workers, of_queue, of_map;
    } limits[] = {{5, 0, 3}, {5, 3, 0}, {5, 3, 4}, {3, 9, 9}};
    enum { WINDOW = 3 };
    crew_pool *pool = new_pool(limits[_i].workers);
    plan work = {.queue = new_queue(pool, (crew_queue_options){.limit = limits[_i].of_queue}),
                 .options.limit = limits[_i].of_map};
    gate holds[ITEMS];
    for (int i = 0; i < ITEMS; i++) {
        holds[i] = CLOSED_GATE;
        work.holds[i] = &holds[i];
    }
    caller mapper;
    caller_start(&mapper, run_plan, &work);
    gate_await_arrivals(&holds[0], 1);
    gate_await_arrivals(&holds[1], 1);
    for (int newest = WINDOW - 1; newest < ITEMS; newest++) {
        gate_await_arrivals(&holds[newest], 1);
        ck_assert_int_eq(work.runs, newest + 1);
        gate_open(&holds[newest]);
    }
    gate_open(&holds[0]);
    gate_open(&holds[1]);
    assert_ok(caller_join(&mapper).status);
    ck_assert_uint_eq(stats_of(work.queue).peak_running, WINDOW);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(an_item_that_is_not_ok_stops_the_rest_wherever_it_is, ITEMS)
{
    crew_pool *pool = new_pool(2);
    for (crew_status status = CREW_FAILED; status <= CREW_EXPIRED; status++) {
        plan work = {.queue = crew_pool_queue(pool), .options.limit = 1};
        work.statuses[_i] = status;
        assert_outcome(run_plan(&work), status, status == CREW_FAILED ? _i : 0, 0);
        assert_only_first_ran(&work, _i + 1);
    }
    assert_ok(crew_pool_destroy(pool));
}

TEST(keep_going_runs_every_item_and_returns_the_lowest_that_was_not_ok)
{
    crew_pool *pool = new_pool(2);
    plan work = {.queue = crew_pool_queue(pool),
                 .statuses = {[3] = CREW_FAILED, [5] = CREW_CANCELLED, [ITEMS - 1] = CREW_FAILED},
                 .options.keep_going = true};
    assert_outcome(run_plan(&work), CREW_FAILED, 3, 0);
    assert_only_first_ran(&work, ITEMS);
    work.statuses[2] = CREW_EXPIRED;
    assert_outcome(run_plan(&work), CREW_EXPIRED, 0, 0);
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_failure_waits_for_running_items_and_the_lowest_index_wins_though_it_fails_last)
{
    crew_pool *pool = new_pool(2);
    gate slow = CLOSED_GATE;
    plan work = {.queue = crew_pool_queue(pool),
                 .statuses = {[1] = CREW_FAILED, [4] = CREW_FAILED},
                 .holds = {[1] = &slow}};
    caller mapper;
    caller_start(&mapper, run_plan, &work);
    await_that(work.runs == 5 && crew_queue_running(work.queue) == 1);
    caller_await_blocked(&mapper);
    gate_open(&slow);
    assert_outcome(caller_join(&mapper), CREW_FAILED, 1, 0);
    assert_only_first_ran(&work, 5);
    assert_ok(crew_pool_destroy(pool));
}

TEST(an_item_that_returns_a_status_of_a_call_fails)
{
    crew_pool *pool = new_pool(1);
    plan work = {.queue = crew_pool_queue(pool), .statuses = {[2] = CREW_TIMEOUT}};
    assert_outcome(run_plan(&work), CREW_FAILED, CREW_TIMEOUT, 0);
    assert_outcome(work.results[2], CREW_FAILED, CREW_TIMEOUT, 2);
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_failed_item_is_not_an_unread_failure)
{
    atomic_int unread = 0;
    crew_pool *pool = new_pool_with(
        (crew_pool_options){.workers = 1, .on_unread_failure = count_unread, .context = &unread});
    plan work = {.statuses = {[1] = CREW_FAILED}};
    assert_outcome(crew_map(crew_pool_queue(pool), ITEMS, planned_item, &work, NULL, NULL),
                   CREW_FAILED, 1, 0);
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(unread, 0);
}

/* Calls cancel_all while that item runs. */
static crew_result cancel_during(plan *work, int item)
{
    gate hold = CLOSED_GATE;
    work->holds[item] = &hold;
    caller mapper;
    caller_start(&mapper, run_plan, work);
    gate_await_arrivals(&hold, 1);
    crew_queue_cancel_all(work->queue);
    gate_open(&hold);
    crew_result result = caller_join(&mapper);
    work->holds[item] = NULL;
    assert_only_first_ran(work, item + 1);
    return result;
}

TEST_EACH(cancel_all_keeps_the_results_so_far_and_yields_to_a_failure, ITEMS)
{
    crew_pool *pool = new_pool(1);
    plan work = {.queue = crew_pool_queue(pool),
                 .statuses = {[2] = CREW_EXPIRED, [5] = CREW_FAILED, [7] = CREW_FAILED},
                 .options.keep_going = true};
    assert_outcome(cancel_during(&work, _i), _i < 5 ? CREW_CANCELLED : CREW_FAILED, _i < 5 ? 0 : 5,
                   0);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(a_map_that_never_began_marks_every_result_cancelled, 2)
{
    crew_pool *pool = new_pool(2);
    plan work = {.queue = crew_pool_queue(pool)};
    crew_queue_pause(work.queue);
    if (_i)
        crew_queue_close(work.queue);
    caller mapper;
    caller_start(&mapper, run_plan, &work);
    await_that(_i || crew_queue_pending(work.queue) > 0);
    crew_queue_cancel_all(work.queue);
    assert_status(caller_join(&mapper).status, _i ? CREW_CLOSED : CREW_CANCELLED);
    assert_only_first_ran(&work, 0);
    assert_ok(crew_pool_destroy(pool));
}

static void note_progress(size_t done, size_t count, void *a_plan)
{
    plan *self = a_plan;
    self->progress = count == ITEMS ? done : SIZE_MAX;
    self->reports++;
    if (self->hold_reports)
        gate_pass(self->hold_reports);
}

TEST(progress_counts_each_item_that_ended_failed_or_not)
{
    crew_pool *pool = new_pool(1);
    plan work = {.queue = crew_pool_queue(pool),
                 .statuses = {[4] = CREW_FAILED},
                 .options.on_progress = note_progress};
    assert_status(run_plan(&work).status, CREW_FAILED);
    ck_assert_uint_eq(work.progress, 5);
    ck_assert_int_eq(work.reports, 5);
    assert_ok(crew_pool_destroy(pool));
}

TEST(items_that_end_during_a_report_share_the_next_and_the_map_waits_for_it)
{
    crew_pool *pool = new_pool(2);
    gate slow = CLOSED_GATE;
    plan work = {.queue = crew_pool_queue(pool),
                 .options.on_progress = note_progress,
                 .hold_reports = &slow};
    caller mapper;
    caller_start(&mapper, run_plan, &work);
    await_that(work.runs == ITEMS && crew_queue_running(work.queue) == 1);
    caller_await_blocked(&mapper);
    gate_open(&slow);
    assert_ok(caller_join(&mapper).status);
    ck_assert_uint_eq(work.progress, ITEMS);
    ck_assert_int_eq(work.reports, 2);
    assert_ok(crew_pool_destroy(pool));
}

typedef struct meter {
    atomic_int ended;
    size_t done; /* no lock: reports come one at a time */
    int wrong;
} meter;

static crew_result end_item(size_t index, void *a_meter)
{
    (void)index;
    return count_call(&((meter *)a_meter)->ended);
}

static void check_progress(size_t done, size_t count, void *a_meter)
{
    meter *self = a_meter;
    self->wrong += done <= self->done || done > count || done > (size_t)self->ended;
    self->done = done;
}

TEST(reports_come_one_at_a_time_and_rise_to_the_count)
{
    enum { MANY = 100000 };
    crew_pool *pool = new_pool(4);
    meter seen = {0};
    crew_map_options options = {.on_progress = check_progress};
    assert_ok(crew_map(crew_pool_queue(pool), MANY, end_item, &seen, &options, NULL).status);
    ck_assert_int_eq(seen.wrong, 0);
    ck_assert_uint_eq(seen.done, MANY);
    assert_ok(crew_pool_destroy(pool));
}

static crew_result fail_from_a_hundred(size_t index, void *unused)
{
    (void)unused;
    return index < 100 ? crew_ok(NULL) : crew_fail((int)index);
}

TEST(racing_failures_leave_a_prefix_that_ran_and_a_rest_that_did_not)
{
    crew_pool *pool = new_pool(4);
    int wrong = 0;
    for (int round = 0; round < 500; round++) {
        crew_result results[120];
        wrong += crew_map(crew_pool_queue(pool), LENGTH(results), fail_from_a_hundred, NULL, NULL,
                          results)
                     .error != 100;
        for (size_t i = 1; i < LENGTH(results); i++)
            wrong += results[i].status < results[i - 1].status; /* ok, failed, cancelled */
        wrong += results[104].status != CREW_CANCELLED;
    }
    ck_assert_int_eq(wrong, 0);
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_count_of_size_max_needs_no_results)
{
    crew_pool *pool = new_pool(2);
    crew_queue *queue = crew_pool_queue(pool);
    assert_outcome(crew_map(queue, SIZE_MAX, fail_from_a_hundred, NULL, NULL, NULL), CREW_FAILED,
                   100, 0);
    crew_result too_few[1];
    assert_status(crew_map(queue, SIZE_MAX, fail_from_a_hundred, NULL, NULL, too_few).status,
                  CREW_INVALID);
    assert_ok(crew_pool_destroy(pool));
}

TEST(map_refuses_bad_arguments_and_unknown_options)
{
    crew_pool *pool = new_pool(1);
    plan work = {.queue = crew_pool_queue(pool), .options.limit = -1};
    assert_status(run_plan(&work).status, CREW_INVALID);
    assert_status(crew_map(work.queue, 1, NULL, NULL, NULL, NULL).status, CREW_INVALID);
    struct {
        crew_map_options known;
        int64_t unknown;
    } options = {.unknown = 1};
    assert_status(
        crew_map_sized(work.queue, 1, planned_item, &work, &options.known, sizeof options, NULL)
            .status,
        CREW_INVALID);
    ck_assert_int_eq(work.runs, 0);

    options.unknown = 0;
    options.known.on_progress = note_progress;
    const size_t sizes[] = {sizeof options, offsetof(crew_map_options, on_progress)};
    for (size_t i = 0; i < LENGTH(sizes); i++)
        assert_ok(crew_map_sized(work.queue, 1, planned_item, &work, &options.known, sizes[i], NULL)
                      .status);
    ck_assert_int_eq(work.reports, 1);
    assert_ok(crew_pool_destroy(pool));
}
