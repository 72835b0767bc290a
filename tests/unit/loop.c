/* Driving a loop with run, await and destroy. */
#include "composition.h"

#include <unistd.h>

enum { RUN, AWAIT, POLL, DESTROY, DRIVES };

typedef struct drive_call {
    int kind;
    crew_loop *loop;
    crew_future *future; /* for AWAIT */
} drive_call;

static crew_result drive(void *a_call)
{
    const drive_call *call = a_call;
    switch (call->kind) {
    case RUN: return status_only(crew_loop_run(call->loop));
    case AWAIT: return crew_loop_await(call->loop, call->future);
    case POLL: return status_only(crew_loop_poll(call->loop));
    default: return status_only(crew_loop_destroy(call->loop));
    }
}

/* A thread asleep in run or await, until a continuation of `source` has run. */
typedef struct sleeper {
    drive_call call;
    pledge source;
    caller thread;
} sleeper;

static void fall_asleep(sleeper *self, int kind)
{
    self->source = new_pledge();
    self->call = (drive_call){kind, new_loop(), NULL};
    self->call.future = then(self->source.future, crew_loop_queue(self->call.loop), pass_on, NULL);
    caller_start(&self->thread, drive, &self->call);
    caller_await_blocked(&self->thread);
}

static crew_status wake_up(sleeper *self)
{
    discard(self->source);
    crew_status status = caller_join(&self->thread).status;
    crew_release(self->call.future);
    assert_ok(crew_loop_destroy(self->call.loop));
    return status;
}

static crew_result report_thread(void *unused)
{
    (void)unused;
    return crew_ok(as_pointer(gettid()));
}

TEST_EACH(jobs_wait_for_a_driver_and_run_on_its_thread, DRIVES)
{
    crew_loop *loop = new_loop();
    crew_future *job = submit(crew_loop_queue(loop), report_thread, NULL);
    assert_status(crew_join_until(job, crew_in_ms(1)).status, CREW_TIMEOUT);
    caller driver;
    caller_start(&driver, drive, &(drive_call){_i, loop, job});
    assert_ok(caller_join(&driver).status);
    assert_outcome(finish(job), CREW_OK, 0, driver.id);
    if (_i != DESTROY)
        assert_ok(crew_loop_destroy(loop));
}

TEST(a_loops_queue_has_limit_one_no_bound_no_pool_and_no_life_of_its_own)
{
    crew_loop *loop = new_loop();
    crew_queue *queue = crew_loop_queue(loop);
    ck_assert_ptr_null(crew_queue_pool(queue));
    assert_status(crew_submit_with(queue, return_arg, NULL, &(crew_job_options){.weight = 2}, NULL),
                  CREW_INVALID);
    assert_status(crew_queue_destroy(queue), CREW_INVALID);
    assert_status(crew_queue_detach(queue), CREW_INVALID);
    atomic_int calls = 0;
    for (int i = 0; i < 50000; i++)
        crew_post(queue, count_task, &calls);
    assert_ok(crew_loop_run(loop));
    ck_assert_int_eq(calls, 50000);
    ck_assert_uint_eq(stats_of(queue).succeeded, 50000);
    ck_assert_uint_eq(stats_of(queue).peak_running, 1);
    assert_ok(crew_loop_destroy(loop));
}

static crew_result settle_promise(void *promise)
{
    crew_promise_settle(promise, crew_ok(NULL));
    return crew_ok(NULL);
}

TEST_EACH(a_sleeping_driver_wakes_for_a_job_a_microtask_and_a_timer, 2)
{
    sleeper s;
    fall_asleep(&s, _i);
    crew_queue *queue = crew_loop_queue(s.call.loop);
    assert_ok(finish(submit(queue, return_arg, NULL)).status);
    caller_await_blocked(&s.thread);
    atomic_int calls = 0;
    assert_ok(crew_loop_microtask(s.call.loop, count_task, &calls));
    await_that(calls == 1);
    crew_future *far = submit_with(queue, return_arg, NULL,
                                   (crew_job_options){.start_at = crew_in_ms(AN_HOUR_IN_MS)});
    caller_await_blocked(&s.thread);
    crew_job_options soon = {.start_at = crew_in_ms(5)};
    assert_ok(finish(submit_with(queue, return_arg, NULL, soon)).status);
    ck_assert_int_ge(crew_now().ns, soon.start_at.ns);
    ck_assert(crew_cancel(far));
    crew_release(far);
    assert_ok(wake_up(&s));
}

TEST_EACH(cancelling_what_the_driver_waits_for_wakes_it, 2)
{
    sleeper s;
    fall_asleep(&s, _i);
    ck_assert(crew_cancel(s.call.future));
    assert_status(caller_join(&s.thread).status, _i == RUN ? CREW_OK : CREW_CANCELLED);
    discard(s.source);
    crew_release(s.call.future);
    assert_ok(crew_loop_destroy(s.call.loop));
}

TEST_EACH(a_paused_loop_starts_nothing_and_a_resume_wakes_its_driver, 2)
{
    sleeper s;
    fall_asleep(&s, _i);
    crew_queue *queue = crew_loop_queue(s.call.loop);
    crew_queue_pause(queue);
    crew_future *job = submit(queue, return_arg, NULL);
    caller_await_blocked(&s.thread);
    ck_assert_uint_eq(crew_queue_pending(queue), 1);
    crew_queue_resume(queue);
    assert_ok(finish(job).status);
    assert_ok(wake_up(&s));
}

TEST_EACH(a_second_driver_is_refused, 3)
{
    sleeper s;
    fall_asleep(&s, RUN);
    assert_status(drive(&(drive_call){_i, s.call.loop, s.source.future}).status, CREW_INVALID);
    assert_ok(wake_up(&s));
}

TEST_EACH(await_wakes_for_a_future_from_elsewhere_however_it_settles, 4)
{
    crew_pool *pool = new_pool(1);
    crew_queue_pause(crew_pool_queue(pool));
    pledge promised = new_pledge();
    crew_future *job = submit(crew_pool_queue(pool), settle_promise, promised.promise);
    drive_call call = {AWAIT, new_loop(), _i % 2 ? job : promised.future};
    caller driver;
    caller_start(&driver, drive, &call);
    caller_await_blocked(&driver);
    bool cancel = _i >= 2;
    if (cancel)
        ck_assert(crew_cancel(call.future));
    else
        crew_queue_resume(crew_pool_queue(pool));
    assert_status(caller_join(&driver).status, cancel ? CREW_CANCELLED : CREW_OK);
    assert_ok(crew_pool_destroy(pool));
    if (finish(job).status == CREW_CANCELLED)
        fulfil(promised, 0);
    crew_release(promised.future);
    assert_ok(crew_loop_destroy(call.loop));
}

TEST(await_stops_between_callbacks_and_leaves_the_rest)
{
    crew_loop *loop = new_loop();
    crew_future *source = settled_as(crew_fail(3));
    crew_future *first = then(source, crew_loop_queue(loop), add_one, NULL);
    crew_future *second = then(first, crew_loop_queue(loop), add_one, NULL);
    crew_future *third = then(second, crew_loop_queue(loop), add_one, NULL);
    assert_outcome(crew_loop_await(loop, source), CREW_FAILED, 3, 0);
    ck_assert(!crew_is_settled(first));
    assert_outcome(crew_loop_await(loop, first), CREW_FAILED, 3, 1);
    ck_assert(!crew_is_settled(second));
    assert_outcome(crew_loop_await_until(loop, second, crew_now()), CREW_FAILED, 3, 2);
    ck_assert(!crew_is_settled(third));
    assert_ok(crew_loop_destroy(loop));
    assert_outcome(finish(third), CREW_FAILED, 3, 3);
    crew_release(second);
    crew_release(first);
    crew_release(source);
}

TEST(a_deadline_ends_run_and_await_no_earlier_than_it_says)
{
    crew_loop *loop = new_loop();
    pledge source = new_pledge();
    crew_future *next = then(source.future, crew_loop_queue(loop), add_one, NULL);
    crew_future *awaited[] = {NULL, next, source.future};
    for (size_t i = 0; i < LENGTH(awaited); i++) {
        crew_deadline deadline = crew_in_ms(3);
        assert_status(awaited[i] ? crew_loop_await_until(loop, awaited[i], deadline).status
                                 : crew_loop_run_until(loop, deadline),
                      CREW_TIMEOUT);
        ck_assert_int_ge(crew_now().ns, deadline.ns);
    }
    assert_ok(crew_loop_destroy(loop));
    discard(source);
    crew_release(next);
}

TEST(a_past_deadline_does_one_poll)
{
    crew_loop *loop = new_loop();
    pledge never = new_pledge();
    atomic_int calls = 0;
    assert_ok(crew_post(crew_loop_queue(loop), count_task, &calls));
    assert_ok(crew_loop_run_until(loop, crew_in_ms(-1)));
    ck_assert_int_eq(calls, 1);
    assert_ok(crew_post(crew_loop_queue(loop), count_task, &calls));
    assert_status(crew_loop_await_until(loop, never.future, crew_now()).status, CREW_TIMEOUT);
    ck_assert_int_eq(calls, 2);
    discard(never);
    assert_ok(crew_loop_destroy(loop));
}

TEST(an_await_that_times_out_as_its_future_settles_loses_nothing)
{
    crew_pool *pool = new_pool_with((crew_pool_options){.workers = 1});
    crew_loop *loop = new_loop();
    int wrong = 0;
    for (int i = 0; i < 500; i++) {
        crew_job_options soon = {.start_at = crew_in_ns(100000)};
        crew_future *job = NULL;
        crew_submit_with(crew_pool_queue(pool), return_arg, as_pointer(i), &soon, &job);
        crew_result result = crew_loop_await_until(loop, job, soon.start_at);
        if (result.status == CREW_TIMEOUT)
            result = crew_loop_await(loop, job);
        wrong += result.status != CREW_OK || as_number(result.value) != i;
        crew_release(job);
    }
    ck_assert_int_eq(wrong, 0);
    assert_ok(crew_loop_destroy(loop));
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(a_callback_cannot_drive_its_own_loop, DRIVES)
{
    crew_loop *loop = new_loop();
    drive_call call = {_i, loop, settled_as(crew_ok(NULL))};
    crew_future *job = submit(crew_loop_queue(loop), drive, &call);
    crew_future *later = submit(crew_loop_queue(loop), return_arg, NULL);
    assert_ok(crew_loop_run(loop));
    assert_outcome(finish(job), CREW_FAILED, CREW_DEADLOCK, 0);
    assert_ok(finish(later).status);
    crew_release(call.future);
    assert_ok(crew_loop_destroy(loop));
}

TEST_EACH(a_callback_may_drive_another_loop, DRIVES)
{
    crew_loop *outer = new_loop();
    drive_call call = {_i, new_loop(), NULL};
    call.future = submit(crew_loop_queue(call.loop), return_arg, NULL);
    crew_future *job = submit(crew_loop_queue(outer), drive, &call);
    assert_ok(crew_loop_destroy(outer));
    assert_ok(finish(job).status);
    assert_ok(finish(call.future).status);
    if (_i != DESTROY)
        assert_ok(crew_loop_destroy(call.loop));
}

static crew_result wait_idle(void *queue) { return status_only(crew_queue_wait_idle(queue)); }

static crew_result join_later_job(void *a_call)
{
    return crew_join(((drive_call *)a_call)->future);
}

TEST(a_callback_cannot_wait_for_a_job_of_its_loop_in_any_way)
{
    crew_loop *loop = new_loop();
    crew_queue *queue = crew_loop_queue(loop);
    drive_call other = {AWAIT, new_loop(), NULL};
    crew_future *waits[] = {submit(queue, join_later_job, &other), submit(queue, drive, &other),
                            submit(queue, wait_idle, queue)};
    other.future = submit(queue, return_arg, NULL);
    crew_future *afterwards = submit(queue, join_later_job, &other);
    assert_ok(crew_loop_destroy(loop));
    for (size_t i = 0; i < LENGTH(waits); i++)
        assert_outcome(finish(waits[i]), CREW_FAILED, CREW_DEADLOCK, 0);
    assert_ok(finish(afterwards).status);
    crew_release(other.future);
    assert_ok(crew_loop_destroy(other.loop));
}

TEST(another_thread_may_wait_for_the_loop_to_be_idle)
{
    crew_loop *loop = new_loop();
    crew_release(submit(crew_loop_queue(loop), return_arg, NULL));
    caller waiter;
    caller_start(&waiter, wait_idle, crew_loop_queue(loop));
    caller_await_blocked(&waiter);
    assert_ok(crew_loop_poll(loop));
    assert_ok(caller_join(&waiter).status);
    assert_ok(crew_loop_destroy(loop));
}

static void note_cancel_requested(void *a_bool) { *(bool *)a_bool = crew_cancel_requested(); }

TEST(cancel_all_drops_continuations_and_never_a_microtask)
{
    crew_loop *loop = new_loop();
    crew_future *source = settled_as(crew_ok(NULL));
    crew_future *next = then(source, crew_loop_queue(loop), pass_on, NULL);
    bool asked_to_stop = false;
    assert_ok(crew_loop_microtask(loop, note_cancel_requested, &asked_to_stop));
    ck_assert_uint_eq(crew_queue_cancel_all(crew_loop_queue(loop)), 1);
    assert_ok(crew_loop_run(loop));
    ck_assert(asked_to_stop);
    assert_status(finish(next).status, CREW_CANCELLED);
    crew_release(source);
    assert_ok(crew_loop_destroy(loop));
}

TEST(a_closed_loop_refuses_new_work_and_runs_what_it_accepted)
{
    crew_loop *loop = new_loop();
    atomic_int calls = 0;
    assert_ok(crew_loop_microtask(loop, count_task, &calls));
    crew_queue_close(crew_loop_queue(loop));
    assert_status(crew_loop_microtask(loop, count_task, &calls), CREW_CLOSED);
    assert_status(crew_post(crew_loop_queue(loop), count_task, &calls), CREW_CLOSED);
    assert_ok(crew_loop_destroy(loop));
    ck_assert_int_eq(calls, 1);
}

typedef struct relay {
    crew_loop *loop;
    int runs;
} relay;

static void post_until_ten(void *a_relay)
{
    relay *self = a_relay;
    if (++self->runs < 10)
        assert_ok(crew_post(crew_loop_queue(self->loop), post_until_ten, self));
}

TEST(destroy_ignores_pause_runs_what_is_pending_and_cancels_what_is_deferred)
{
    relay work = {new_loop(), 0};
    crew_queue *queue = crew_loop_queue(work.loop);
    crew_queue_pause(queue);
    assert_ok(crew_loop_microtask(work.loop, post_until_ten, &work));
    atomic_int runs_and_frees = 0;
    crew_future *timer = submit_with(
        queue, count_call, &runs_and_frees,
        (crew_job_options){.start_at = crew_in_ms(AN_HOUR_IN_MS), .free_arg = count_task});
    pledge source = new_pledge();
    crew_future *next = then(source.future, queue, count_and_pass_on, &runs_and_frees);
    caller joiner;
    caller_start(&joiner, join_arg, next);
    caller_await_blocked(&joiner);
    assert_ok(crew_loop_destroy(work.loop));
    discard(source);
    ck_assert_int_eq(work.runs, 10);
    ck_assert_int_eq(runs_and_frees, 1);
    assert_status(caller_join(&joiner).status, CREW_CANCELLED);
    assert_status(finish(timer).status, CREW_CANCELLED);
    crew_release(next);
}

static crew_result tick_for_ever(void *queue)
{
    crew_job_options overdue = {.start_at = crew_in_ms(-1)};
    return status_only(crew_submit_with(queue, tick_for_ever, queue, &overdue, NULL));
}

TEST(destroy_ends_a_periodic_timer_that_has_fallen_behind)
{
    crew_loop *loop = new_loop();
    assert_ok(tick_for_ever(crew_loop_queue(loop)).status);
    assert_ok(crew_loop_poll(loop));
    assert_ok(crew_loop_destroy(loop));
}

TEST(a_loop_may_be_destroyed_while_jobs_that_it_waits_for_finish)
{
    crew_pool *pool = new_pool(2);
    int wrong = 0;
    for (int i = 0; i < 500; i++) {
        crew_loop *loop = new_loop();
        wrong += i % 2 && crew_loop_fd(loop) < 0;
        atomic_int calls = 0;
        crew_future *job = submit(crew_pool_queue(pool), return_arg, NULL);
        crew_future *next = then(job, crew_loop_queue(loop), count_and_pass_on, &calls);
        assert_ok(crew_loop_destroy(loop));
        wrong += finish(next).status != (calls == 1 ? CREW_OK : CREW_CANCELLED);
        crew_release(job);
    }
    ck_assert_int_eq(wrong, 0);
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_loop_refuses_bad_arguments)
{
    crew_loop *loop = new_loop();
    crew_future *future = settled_as(crew_ok(NULL));
    assert_status(crew_loop_create(NULL), CREW_INVALID);
    for (int kind = 0; kind < DRIVES; kind++)
        assert_status(drive(&(drive_call){kind, NULL, future}).status,
                      kind == DESTROY ? CREW_OK : CREW_INVALID);
    assert_status(crew_loop_await(loop, NULL).status, CREW_INVALID);
    assert_status(crew_loop_microtask(NULL, count_task, NULL), CREW_INVALID);
    assert_status(crew_loop_microtask(loop, NULL, NULL), CREW_INVALID);
    ck_assert_ptr_null(crew_loop_queue(NULL));
    ck_assert_int_eq(crew_loop_fd(NULL), -1);
    ck_assert_int_eq(crew_loop_timeout_ms(NULL), -1);
    crew_release(future);
    assert_ok(crew_loop_destroy(loop));
}
