/* A crew loop inside another library's loop runs what it would run by itself. */
#include "outer_loop.h"

#include <string.h>

enum { HOUR_MS = 3600 * 1000 };

static crew_loop *loop;
static crew_queue *queue;
static char trace[16];

static void set_up(void)
{
    assert_ok(crew_loop_create(&loop));
    queue = crew_loop_queue(loop);
}

static void tear_down(void) { assert_ok(crew_loop_destroy(loop)); }

static void set_timer(crew_deadline at, crew_job_fn fn, void *arg)
{
    crew_release(submit_with(queue, fn, arg, (crew_job_options){.start_at = at}));
}

static crew_result quit(void *unused)
{
    quit_outer();
    return crew_ok(unused);
}

static void note(void *letter) { trace[strlen(trace)] = (char)as_number(letter); }

static crew_result note_with_microtask(void *letter)
{
    crew_loop_microtask(loop, note, as_pointer('m')); /* a closed queue refuses it */
    note(letter);
    return crew_ok(NULL);
}

static void add_callbacks(void)
{
    memset(trace, 0, sizeof trace);
    crew_release(submit(queue, note_with_microtask, as_pointer('a')));
    assert_ok(crew_post(queue, note, as_pointer('b')));
    set_timer(crew_in_ms(5), note_with_microtask, as_pointer('c'));
    set_timer(crew_in_ms(10), note_with_microtask, as_pointer('d'));
}

TEST_EACH(callbacks_keep_their_order_on_an_open_or_closed_queue, 2)
{
    set_up();
    add_callbacks();
    assert_ok(crew_loop_run(loop));
    ck_assert_str_eq(trace, "ambcmdm");
    add_callbacks();
    set_timer(crew_in_ms(15), quit, NULL);
    if (_i == 1)
        crew_queue_close(queue);
    run_outer(loop);
    ck_assert_str_eq(trace, _i == 1 ? "abcd" : "ambcmdm");
    tear_down();
}

TEST(a_timer_fires_though_the_descriptor_is_quiet)
{
    set_up();
    crew_future *timer =
        submit_with(queue, return_arg, NULL, (crew_job_options){.start_at = crew_in_ms(HOUR_MS)});
    crew_deadline due = crew_in_ms(50);
    set_timer(due, quit, NULL);
    int turns = run_outer(loop);
    ck_assert_int_ge(crew_now().ns, due.ns);
    ck_assert_int_lt(turns, 20); /* a loop that did not sleep would make thousands */
    ck_assert(crew_cancel(timer));
    crew_release(timer);
    tear_down();
}

static crew_result add_a_timer_later(void *started)
{
    gate_await_arrivals(started, 1);
    crew_job_options soon = {.start_at = crew_in_ms(10)};
    return (crew_result){.status = crew_submit_with(queue, quit, NULL, &soon, NULL)};
}

TEST(another_thread_may_add_an_earlier_timer)
{
    set_up();
    set_timer(crew_in_ms(HOUR_MS), return_arg, NULL);
    gate started = CLOSED_GATE;
    gate_open(&started);
    assert_ok(crew_post(queue, pass_gate_task, &started));
    caller other;
    caller_start(&other, add_a_timer_later, &started);
    run_outer(loop);
    assert_ok(caller_join(&other).status);
    tear_down();
}

static void quit_soon(void *unused)
{
    (void)unused;
    quit_outer_in_ms(50);
}

TEST(an_idle_crew_loop_lets_the_outer_loop_sleep)
{
    set_up();
    assert_ok(crew_post(queue, quit_soon, NULL));
    ck_assert_int_lt(run_outer(loop), 20);
    tear_down();
}

static void post_again(void *unused) { crew_post(queue, post_again, unused); }

TEST(endless_work_does_not_starve_the_outer_loop)
{
    set_up();
    assert_ok(crew_post(queue, quit_soon, NULL));
    assert_ok(crew_post(queue, post_again, NULL));
    run_outer(loop);
    ck_assert_uint_eq(crew_queue_pending(queue), 1);
    crew_queue_close(queue);
    tear_down();
}

static crew_result note_result_and_quit(crew_result source, void *unused)
{
    note(source.value);
    return quit(unused);
}

static crew_result drive(void *unused)
{
    run_outer(loop);
    return crew_ok(unused);
}

TEST(a_job_may_run_the_outer_loop_and_get_a_result_from_its_pool)
{
    set_up();
    crew_pool *pool = new_pool(2);
    gate held = CLOSED_GATE, started = CLOSED_GATE;
    gate_open(&started);
    occupy(crew_pool_queue(pool), &held, 1);
    assert_ok(crew_post(queue, pass_gate_task, &started));
    crew_future *driver = submit(crew_pool_queue(pool), drive, NULL);
    gate_await_arrivals(&started, 1);
    crew_future *work = submit(crew_pool_queue(pool), return_arg, as_pointer('r'));
    assert_ok(crew_then(work, queue, note_result_and_quit, NULL, NULL, NULL));
    crew_release(work);
    gate_open(&held);
    assert_ok(finish(driver).status);
    ck_assert_str_eq(trace, "r");
    assert_ok(crew_pool_destroy(pool));
    tear_down();
}
