/* Waiting for a queue or a pool to be idle. Each test runs for a queue, then for a pool. */
#include "scenes.h"

typedef struct target {
    scene *scene;
    bool whole_pool;
} target;

static crew_status wait_until(const target *self, crew_deadline deadline)
{
    return self->whole_pool ? crew_pool_wait_idle_until(self->scene->pool, deadline)
                            : crew_queue_wait_idle_until(self->scene->queue, deadline);
}

static crew_result wait_untimed(void *arg)
{
    const target *self = arg;
    return self->whole_pool ? call_pool_wait(self->scene->pool)
                            : call_queue_wait(self->scene->queue);
}

static crew_result wait_patiently(void *self) { return report(wait_until(self, in_an_hour())); }

TEST_EACH(what_is_idle_needs_no_wait, 2)
{
    target t = {IDLE_SCENE(.workers = 1), _i};
    assert_ok(reported(wait_untimed(&t)));
    assert_ok(wait_until(&t, crew_in_ms(-1)));
    scene_end(t.scene);
}

TEST_EACH(every_idle_waiter_is_released, 2)
{
    target t = {BUSY_SCENE(.workers = 2), _i};
    caller waiters[4];
    for (size_t i = 0; i < LENGTH(waiters); i++)
        start_blocked(&waiters[i], i % 2 ? wait_patiently : wait_untimed, &t);
    gate_open(&t.scene->hold);
    for (size_t i = 0; i < LENGTH(waiters); i++)
        assert_ok(caller_status(&waiters[i]));
    scene_end(t.scene);
}

TEST_EACH(a_wait_right_after_a_submit_sees_it_settled, 2)
{
    target t = {IDLE_SCENE(.workers = 2), _i};
    int early = 0;
    for (int i = 0; i < 1000; i++) {
        crew_future *future = NULL;
        crew_submit(t.scene->queue, return_arg, NULL, &future);
        early += reported(wait_untimed(&t)) != CREW_OK || !crew_is_settled(future);
        crew_release(future);
    }
    ck_assert_int_eq(early, 0);
    scene_end(t.scene);
}

TEST_EACH(a_timed_wait_gives_up_no_sooner_than_its_deadline, 2)
{
    target t = {BUSY_SCENE(.workers = 1), _i};
    assert_status(wait_until(&t, crew_now()), CREW_TIMEOUT);
    crew_deadline deadline = crew_in_ms(10);
    assert_status(wait_until(&t, deadline), CREW_TIMEOUT);
    ck_assert_int_ge(crew_now().ns, deadline.ns);
    gate_open(&t.scene->hold);
    assert_ok(wait_until(&t, crew_never()));
    scene_end(t.scene);
}

TEST_EACH(a_paused_or_deferred_job_is_waited_for_until_it_is_cancelled, 4)
{
    target t = {IDLE_SCENE(.workers = 1), _i % 2};
    bool deferred = _i >= 2;
    if (!deferred)
        crew_queue_pause(t.scene->queue);
    crew_future *future = SUBMIT(t.scene->queue, return_arg, NULL,
                                 .start_at = deferred ? in_an_hour() : crew_never());
    caller waiter;
    start_blocked(&waiter, wait_untimed, &t);
    ck_assert(crew_cancel(future));
    assert_ok(caller_status(&waiter));
    crew_release(future);
    scene_end(t.scene);
}

TEST_EACH(closing_does_not_end_the_wait_early, 2)
{
    target t = {BUSY_SCENE(.workers = 1), _i};
    caller waiter;
    start_blocked(&waiter, wait_untimed, &t);
    crew_pool_close(t.scene->pool);
    caller_await_blocked(&waiter);
    gate_open(&t.scene->hold);
    assert_ok(caller_status(&waiter));
    scene_end(t.scene);
}

typedef struct relay {
    crew_queue *queues[2];
    int legs_left;
} relay;

static void run_leg(void *arg)
{
    relay *self = arg;
    if (--self->legs_left > 0)
        crew_post(self->queues[self->legs_left % 2], run_leg, self);
}

/* For the pool, the work hops between two queues, so each alone is often idle. */
TEST_EACH(the_wait_covers_jobs_that_jobs_submit, 2)
{
    target t = {IDLE_SCENE(.workers = 2), _i};
    crew_queue *first = t.scene->queue;
    relay race = {{first, _i ? QUEUE(t.scene, .limit = 1) : first}, 2000};
    assert_ok(crew_post(first, run_leg, &race));
    assert_ok(reported(wait_untimed(&t)));
    ck_assert_int_eq(race.legs_left, 0);
    scene_end(t.scene);
}

TEST_EACH(a_moment_of_idleness_is_enough, 2)
{
    target t = {IDLE_SCENE(.workers = 1), _i};
    crew_queue *queue = t.scene->queue;
    crew_future *timer = SUBMIT(queue, return_arg, NULL, .start_at = in_an_hour());
    caller waiter;
    start_blocked(&waiter, wait_untimed, &t);
    crew_cancel(timer);
    crew_submit(queue, pass_gate, &t.scene->hold, NULL);
    assert_ok(caller_status(&waiter));
    crew_release(timer);
    scene_end(t.scene);
}

TEST_EACH(another_busy_queue_holds_up_only_the_pools_wait, 2)
{
    target t = {IDLE_SCENE(.workers = 2), _i};
    occupy(QUEUE(t.scene, .limit = 1), &t.scene->hold, 1);
    assert_ok(crew_submit(t.scene->queue, return_arg, NULL, NULL));
    assert_status(wait_until(&t, _i ? crew_in_ms(2) : crew_never()), _i ? CREW_TIMEOUT : CREW_OK);
    scene_end(t.scene);
}
