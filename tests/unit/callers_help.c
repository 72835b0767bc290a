/* A thread outside the pool runs the jobs that it waits for. */
#include "errands.h"
#include "nests.h"
#include "scripts.h"

/* Every worker is held by a job of another queue, so the main queue's permits are free. */
static scene *helped_scene(crew_pool_options options)
{
    options.callers_help = true;
    scene *s = scene_begin(options, false);
    occupy(QUEUE(s, 0), &s->hold, options.workers);
    return s;
}

#define HELPED_SCENE(...) helped_scene((crew_pool_options){__VA_ARGS__})

TEST_EACH(a_caller_runs_the_job_that_it_waits_for_and_no_other, ALL_WAITS * 2)
{
    scene *s = HELPED_SCENE(.workers = 1, .limit = _i / ALL_WAITS);
    errand job = {.wait = _i % ALL_WAITS};
    send_errand(&job, s->queue);
    submit_notes(s->queue, "a");
    assert_ok(reported(await_errand(&job)));
    ck_assert(ran_in_the_wait(&job));
    ck_assert_uint_eq(stats_of(s->queue).succeeded, 1);
    assert_notes("e");
    end_scene_and_errand(s, &job);
    assert_notes("a");
}

enum { OPTION_IS_OFF, DEADLINE, NOT_FIRST, NO_PERMIT, TOO_HEAVY, PAUSE, RATE, KEY, OBSTACLES };

TEST_EACH(a_caller_sleeps_unless_all_allows_the_job_to_start, PLAIN_WAITS *OBSTACLES)
{
    int obstacle = _i / PLAIN_WAITS;
    scene *s = IDLE_SCENE(.workers = 1, .callers_help = obstacle != OPTION_IS_OFF);
    crew_queue *queue = QUEUE(s,
                              .limit = obstacle == NO_PERMIT   ? 0
                                       : obstacle == TOO_HEAVY ? 2
                                                               : 3,
                              .rate = obstacle == RATE ? 1e-6 : 0);
    crew_job_options keyed = {.key = "k", .key_size = 1};
    crew_release(submit_with(queue, pass_gate, &s->hold, keyed));
    gate_await_arrivals(&s->hold, 1);
    if (obstacle == NOT_FIRST)
        assert_ok(crew_submit(queue, return_arg, NULL, NULL));
    if (obstacle == PAUSE)
        crew_queue_pause(queue);
    errand job = {.wait = _i % PLAIN_WAITS, .options.weight = obstacle == TOO_HEAVY ? 2 : 1};
    job.options = obstacle == KEY ? keyed : job.options;
    job.deadline = obstacle == DEADLINE ? in_an_hour() : crew_never();
    send_errand(&job, queue);
    caller waiter;
    start_blocked(&waiter, await_errand, &job);
    assert_notes("");
    crew_queue_resume(queue);
    assert_ok(crew_queue_set_rate(queue, 0, 0));
    gate_open(&s->hold);
    assert_ok(caller_status(&waiter));
    assert_notes("e");
    end_scene_and_errand(s, &job);
}

TEST(a_caller_runs_its_groups_jobs_on_any_queue_until_anothers_turn_comes)
{
    scene *s = HELPED_SCENE(.workers = 1);
    crew_queue *other = QUEUE(s, 0);
    crew_group *group = GROUP(0);
    assert_ok(
        TRY_SUBMIT(s->queue, note, as_pointer('1'), .group = group, .key = "k", .key_size = 1));
    assert_ok(
        TRY_SUBMIT(s->queue, note, as_pointer('2'), .group = group, .key = "k", .key_size = 1));
    assert_ok(TRY_SUBMIT(other, note, as_pointer('3'), .group = group));
    submit_notes(other, "a");
    assert_ok(TRY_SUBMIT(other, note, as_pointer('4'), .group = group));
    caller waiter;
    start_blocked(&waiter, call_group_wait, group);
    ck_assert_int_eq(note_count, 3);
    atomic_store(&note_count, 0);
    gate_open(&s->hold);
    assert_ok(caller_status(&waiter));
    assert_notes("a4");
    crew_group_release(group);
    scene_end(s);
}

TEST(a_caller_alone_can_drain_a_stream_in_order)
{
    enum { WINDOW = 4, ITEMS = 20 };
    scene *s = HELPED_SCENE(.workers = 1);
    crew_stream *stream = NULL;
    assert_ok(crew_stream_create(s->queue, WINDOW, &stream));
    for (int i = 0; i < ITEMS + WINDOW; i++) {
        if (i >= WINDOW)
            assert_outcome(crew_stream_next(stream), CREW_OK, 0, i - WINDOW);
        if (i < ITEMS)
            assert_ok(crew_stream_push(stream, return_arg, as_pointer(i), NULL));
    }
    assert_ok(crew_stream_destroy(stream));
    scene_end(s);
}

static void await_errand_task(void *an_errand) { await_errand(an_errand); }

static crew_result release_a_value_that_waits(void *an_errand)
{
    pledge value = new_pledge();
    crew_promise_settle_owned(value.promise, crew_ok(an_errand), await_errand_task);
    crew_release(value.future);
    return crew_ok(NULL);
}

static crew_result wait_in_a_loops_job(void *an_errand)
{
    crew_loop *loop = new_loop();
    assert_ok(crew_post(crew_loop_queue(loop), await_errand_task, an_errand));
    return report(crew_loop_destroy(loop));
}

TEST_EACH(a_thread_inside_a_job_or_callback_does_not_help, 2)
{
    scene *s = HELPED_SCENE(.workers = 1);
    errand job = {.wait = JOIN};
    send_errand(&job, s->queue);
    caller waiter;
    start_blocked(&waiter, _i ? release_a_value_that_waits : wait_in_a_loops_job, &job);
    assert_notes("");
    gate_open(&s->hold);
    assert_ok(caller_status(&waiter));
    assert_notes("e");
    end_scene_and_errand(s, &job);
}

/* ---- In all else it is a job of the pool ---- */

static crew_result behave_as_a_job(void *a_scene)
{
    scene *s = a_scene;
    ck_assert_int_eq(crew_worker_index(s->pool), -1);
    ck_assert_int_eq(crew_attempt(), 1);
    ck_assert_uint_eq(crew_queue_running(s->queue), 1);
    assert_status(crew_queue_wait_idle(s->queue), CREW_DEADLOCK);
    assert_status(crew_pool_shutdown(s->pool, crew_never(), crew_never()), CREW_DEADLOCK);
    assert_status(crew_pool_destroy(s->pool), CREW_DEADLOCK);
    crew_future *child = submit(s->queue, note, as_pointer('c'));
    assert_status(crew_submit(s->queue, return_arg, NULL, NULL), CREW_FULL);
    return finish(child);
}

static void note_worker(const crew_job_report *told, void *unused)
{
    (void)unused;
    if (told->worker == -1 && told->started_at > 0)
        note_task(as_pointer('-'));
}

TEST(a_job_on_a_caller_has_no_worker_but_the_rights_and_duties_of_a_job)
{
    scene *s = HELPED_SCENE(.workers = 1, .capacity = 2, .on_job_end = note_worker);
    assert_ok(call_in_job(s->queue, behave_as_a_job, s));
    assert_notes("c--");
    ck_assert_int_eq(crew_attempt(), 0);
    scene_end(s);
}

TEST_EACH(a_job_on_a_caller_can_be_asked_to_stop, WAYS_TO_ASK)
{
    scene *s = HELPED_SCENE(.workers = 1);
    script job = SCRIPT("s");
    target running = start_target(s, follow_script, &job);
    caller waiter;
    caller_start(&waiter, call_join, running.future);
    await_that(job.runs == 1);
    ask_to_stop(running, _i);
    assert_status(caller_status(&waiter), CREW_CANCELLED);
    finish_target(running);
    scene_end(s);
}

TEST(a_job_on_a_caller_times_out_and_retries)
{
    scene *s = HELPED_SCENE(.workers = 1);
    script job = SCRIPT("ts");
    ck_assert(crew_timed_out(finish(PLAY(s->queue, &job, .run_for_ns = 1000000, .attempts = 2))));
    scene_end(s);
    assert_played(job, 2);
}

TEST_EACH(a_job_on_a_caller_may_run_a_batch_or_a_split, NEST_KINDS)
{
    scene *s = HELPED_SCENE(.workers = 2);
    atomic_int parts = 0;
    nest call = {_i, s->queue, count_task, &parts};
    crew_future *job = submit(s->queue, run_nest, &call);
    caller waiter;
    caller_start(&waiter, join_arg, job);
    await_that(stats_of(s->queue).peak_running > 0);
    if (_i == IN_TEAM)
        gate_open(&s->hold);
    assert_ok(caller_status(&waiter));
    ck_assert_int_eq(parts, 2);
    crew_release(job);
    scene_end(s);
}

TEST_EACH(a_job_on_a_caller_holds_its_permit_and_holds_up_the_pools_end, 2)
{
    scene *s = HELPED_SCENE(.workers = 1);
    script job = SCRIPT("O", .letter = '1');
    crew_future *future = submit(s->queue, follow_script, &job);
    submit_notes(s->queue, "2");
    caller waiter, destroyer;
    caller_start(&waiter, call_join, future);
    gate_await_arrivals(&job.hold, 1);
    gate_open(&s->hold);
    let_workers_look(s);
    assert_notes("1");
    start_blocked(&destroyer, _i ? call_pool_destroy : call_pool_wait, s->pool);
    gate_open(&job.hold);
    assert_ok(caller_status(&destroyer));
    assert_ok(caller_status(&waiter));
    assert_notes("2");
    crew_release(future);
    s->pool = _i ? NULL : s->pool;
    scene_end(s);
}

/* The caller's job will give its permit back, so the worker's wait can end. */
TEST(a_wait_behind_a_job_on_a_caller_is_no_deadlock)
{
    scene *s = IDLE_SCENE(.workers = 1, .callers_help = true);
    crew_queue *serial = QUEUE(s, .limit = 1);
    puppet parent;
    puppet_start(&parent, s->queue);
    crew_future *first = submit(serial, pass_gate, &s->hold);
    crew_future *second = submit(serial, return_arg, NULL);
    caller waiter;
    caller_start(&waiter, call_join, first);
    gate_await_arrivals(&s->hold, 1);
    puppet_block(&parent, call_join, second);
    gate_open(&s->hold);
    assert_ok(puppet_status(&parent));
    assert_ok(caller_status(&waiter));
    crew_release(first);
    crew_release(second);
    scene_end(s);
}

TEST(jobs_that_the_caller_does_not_wait_for_still_reach_a_worker)
{
    scene *s = IDLE_SCENE(.workers = 1, .callers_help = true);
    atomic_int runs = 0;
    for (int i = 1; i <= 300; i++) {
        assert_outcome(finish(submit(s->queue, return_arg, as_pointer(i))), CREW_OK, 0, i);
        assert_ok(crew_submit(s->queue, count_call, &runs, NULL));
        await_that(runs == i);
    }
    scene_end(s);
}

TEST(the_unused_options_must_be_zero)
{
    crew_pool *pool = NULL;
    assert_status(crew_pool_create(&(crew_pool_options){.unused[6] = true}, &pool), CREW_INVALID);
}

static crew_result report_worker_index(void *pool)
{
    return crew_ok(as_pointer(crew_worker_index(pool)));
}

static atomic_int main_id, joiner_id;

static void join_from_free_arg(void *future)
{
    joiner_id = gettid();
    if (joiner_id != main_id)
        crew_join(future);
}

TEST(the_timeout_thread_runs_no_job)
{
    scene *s = BUSY_SCENE(.workers = 1, .callers_help = true);
    crew_future *job = submit(QUEUE(s, 0), report_worker_index, s->pool);
    main_id = gettid();
    do { /* a stop_by that passes inside the submit may end there */
        joiner_id = 0;
        assert_ok(TRY_SUBMIT(s->queue, return_arg, job, .stop_by = crew_in_ms(2),
                             .free_arg = join_from_free_arg));
        await_that(joiner_id != 0);
    } while (joiner_id == main_id);
    await_thread_blocked(joiner_id);
    scene_end(s);
    assert_outcome(finish(job), CREW_OK, 0, 0);
}

typedef struct awaited_mapper {
    puppet worker;
    crew_future *future;
    nest map;
} awaited_mapper;

static crew_result map_once_the_worker_waits(void *a_mapper)
{
    awaited_mapper *self = a_mapper;
    puppet_block(&self->worker, call_join, self->future);
    return run_nest(&self->map);
}

TEST(a_job_on_a_caller_runs_its_own_map_on_another_queue)
{
    scene *s = IDLE_SCENE(.workers = 1, .callers_help = true);
    atomic_int items = 0;
    awaited_mapper job = {.map = {IN_MAP, QUEUE(s, 0), count_task, &items}};
    puppet_start(&job.worker, s->queue);
    job.future = submit(QUEUE(s, 0), map_once_the_worker_waits, &job);
    assert_ok(reported(crew_join(job.future)));
    assert_ok(puppet_status(&job.worker));
    ck_assert_int_eq(items, 2);
    crew_release(job.future);
    scene_end(s);
}
