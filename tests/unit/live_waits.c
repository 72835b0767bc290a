/* Waits inside jobs that can still end, and so must never give CREW_DEADLOCK. */
#include "scenes.h"

/* The puppet sleeps in its call, and comes out well once the scene's gate opens. */
static void assert_waits_for_the_gate(scene *s, puppet *job, crew_job_fn call, void *arg)
{
    puppet_block(job, call, arg);
    gate_open(&s->hold);
    assert_ok(puppet_status(job));
}

TEST_EACH(a_busy_worker_or_permit_will_come_free, 3)
{
    scene *s = IDLE_SCENE(.workers = _i == 0 ? 2 : 3, .limit = 2);
    crew_queue *queue = _i == 2 ? QUEUE(s, .limit = 1) : s->queue;
    puppet job;
    puppet_start(&job, s->queue);
    occupy(queue, &s->hold, 1);
    crew_future *awaited = submit(queue, return_arg, NULL);
    assert_waits_for_the_gate(s, &job, call_join, awaited);
    crew_release(awaited);
    scene_end(s);
}

TEST_EACH(a_job_may_wait_for_or_destroy_another_queue, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *other = QUEUE(s, .limit = 1);
    puppet job;
    puppet_start(&job, s->queue);
    occupy(other, &s->hold, 1);
    submit_notes(other, "ab");
    assert_waits_for_the_gate(s, &job, _i ? call_queue_destroy : call_queue_wait, other);
    assert_notes("ab");
    scene_end(s);
}

TEST(the_only_worker_may_wait_for_and_destroy_a_queue_with_nothing_to_run)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *other = QUEUE(s, .limit = 1);
    assert_ok(call_in_job(s->queue, call_queue_wait, other));
    crew_future *timer = SUBMIT(other, return_arg, NULL, .start_at = in_an_hour());
    assert_ok(call_in_job(s->queue, call_queue_destroy, other));
    assert_status(call_in_job(s->queue, call_join, timer), CREW_CANCELLED);
    crew_release(timer);
    scene_end(s);
}

/* Each holds a serial queue and waits for the job behind its neighbour. */
TEST_EACH(a_chain_of_waits_is_live_while_its_end_is, 2)
{
    enum { LINKS = 4 };
    scene *s = IDLE_SCENE(.workers = LINKS + 1);
    puppet links[LINKS + 1];
    crew_future *behind[LINKS + 1];
    for (int i = 0; i <= LINKS; i++) {
        crew_queue *queue = QUEUE(s, .limit = 1);
        puppet_start(&links[i], queue);
        behind[i] = submit(queue, return_arg, NULL);
    }
    for (int step = 0; step < LINKS; step++) {
        int i = _i ? step : LINKS - 1 - step;
        puppet_block(&links[i], call_join, behind[i + 1]);
    }
    puppet_tell(&links[LINKS], return_arg, NULL);
    scene_end(s);
    for (int i = 0; i <= LINKS; i++) {
        assert_ok(puppet_status(&links[i]));
        crew_release(behind[i]);
    }
}

TEST(a_light_job_ahead_of_a_heavy_one_needs_only_its_own_permit)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 3);
    puppet job;
    puppet_start(&job, s->queue);
    occupy(s->queue, &s->hold, 1);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .weight = 2));
    crew_future *light = submit(s->queue, return_arg, NULL);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .weight = 3));
    assert_waits_for_the_gate(s, &job, call_join, light);
    crew_release(light);
    scene_end(s);
}

TEST(a_lent_permit_is_not_counted_twice)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 2);
    puppet outer;
    puppet_start(&outer, s->queue);
    occupy(s->queue, &s->hold, 1);
    crew_future *awaited = submit(s->queue, return_arg, NULL);
    crew_future *inner = submit(s->queue, call_join, awaited);
    assert_waits_for_the_gate(s, &outer, call_join_helping, inner);
    assert_ok(reported(finish(inner)));
    crew_release(awaited);
    scene_end(s);
}

TEST_EACH(a_job_may_wait_on_another_pool, 3)
{
    scene *s = IDLE_SCENE(.workers = 1);
    scene *other = BUSY_SCENE(.workers = 1);
    crew_future *awaited = submit(other->queue, return_arg, NULL);
    const crew_job_fn calls[] = {call_join, call_queue_wait, call_pool_wait};
    void *const subjects[] = {awaited, other->queue, other->pool};
    puppet job;
    puppet_start(&job, s->queue);
    assert_waits_for_the_gate(other, &job, calls[_i], subjects[_i]);
    crew_release(awaited);
    scene_end(other);
    scene_end(s);
}

enum obstacle { PAUSED_QUEUE, TIMER, OTHER_POOL, TIMED_WAIT, OBSTACLES };

TEST_EACH(a_worker_in_a_live_wait_may_yet_run_the_awaited_job, OBSTACLES)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 2);
    scene *other = BUSY_SCENE(.workers = 1);
    puppet first;
    puppet second;
    puppet_start(&first, s->queue);
    puppet_start(&second, s->queue);
    crew_queue *queue = _i == OTHER_POOL ? other->queue : QUEUE(s, .limit = 1);
    if (_i == PAUSED_QUEUE)
        crew_queue_pause(queue);
    crew_future *obstacle =
        SUBMIT(queue, return_arg, NULL, .start_at = _i == TIMER ? in_an_hour() : crew_never());
    crew_future *awaited = submit(s->queue, return_arg, NULL);
    puppet_block(&first, _i == TIMED_WAIT ? call_join_patiently : call_join, obstacle);
    puppet_block(&second, call_join, awaited);

    ck_assert(crew_cancel(obstacle));
    assert_status(puppet_status(&first), CREW_CANCELLED);
    assert_ok(puppet_status(&second));
    crew_release(obstacle);
    crew_release(awaited);
    scene_end(other);
    scene_end(s);
}

TEST_EACH(a_wait_on_a_paused_queue_ends_well_if_a_worker_is_left, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *paused = QUEUE(s, .limit = 1);
    crew_queue_pause(paused);
    crew_future *awaited = submit(paused, return_arg, NULL);
    puppet job;
    puppet_start(&job, s->queue);
    puppet_block(&job, _i ? call_queue_wait : call_join, _i ? (void *)paused : awaited);
    crew_queue_resume(paused);
    assert_ok(puppet_status(&job));
    crew_release(awaited);
    scene_end(s);
}

TEST(a_job_may_join_a_timer_if_a_worker_is_left)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_future *timer = SUBMIT(s->queue, return_arg, NULL, .start_at = crew_in_ms(10));
    assert_ok(call_in_job(s->queue, call_join, timer));
    crew_release(timer);
    scene_end(s);
}

TEST(an_unrelated_timer_coming_due_does_not_end_a_live_wait)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_future *awaited = SUBMIT(s->queue, return_arg, NULL, .start_at = in_an_hour());
    puppet job;
    puppet_start(&job, s->queue);
    puppet_block(&job, call_join, awaited);
    crew_deadline due = crew_in_ms(2);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .start_at = due));
    await_deadline(due);
    ck_assert_uint_eq(crew_queue_pending(s->queue), 1);
    await_thread_blocked(job.thread_id);
    ck_assert(crew_cancel(awaited));
    assert_status(puppet_status(&job), CREW_CANCELLED);
    crew_release(awaited);
    scene_end(s);
}

typedef struct own_objects {
    scene *scene;
    crew_future *future;
    crew_status statuses[3];
} own_objects;

static crew_result wait_briefly_for_each(void *arg)
{
    own_objects *own = arg;
    own->statuses[0] = crew_join_until(own->future, crew_in_ms(1)).status;
    own->statuses[1] = crew_queue_wait_idle_until(own->scene->queue, crew_in_ms(1));
    own->statuses[2] = crew_pool_wait_idle_until(own->scene->pool, crew_in_ms(1));
    return crew_ok(NULL);
}

TEST(a_timed_wait_on_oneself_just_times_out)
{
    own_objects own = {.scene = IDLE_SCENE(.workers = 1)};
    assert_ok(crew_submit(own.scene->queue, wait_briefly_for_each, &own, &own.future));
    assert_ok(finish(own.future).status);
    for (size_t i = 0; i < LENGTH(own.statuses); i++)
        assert_status(own.statuses[i], CREW_TIMEOUT);
    scene_end(own.scene);
}

static crew_result join_children_in_turn(void *queue)
{
    crew_status status = CREW_OK;
    for (int i = 0; i < 300 && status == CREW_OK; i++) {
        crew_future *child = NULL;
        crew_submit(queue, return_arg, NULL, &child);
        status = i % 8 ? crew_join(child).status : crew_queue_wait_idle(queue);
        crew_release(child);
    }
    return report(status);
}

/* A waiter that has been woken, and has not run yet, must not count as stuck. */
TEST_EACH(one_spare_worker_keeps_any_number_of_joiners_live, 2)
{
    enum { JOINERS = 3 };
    scene *s = IDLE_SCENE(.workers = JOINERS + 1, .never_spin = _i);
    crew_queue *children = QUEUE(s, .limit = 1);
    crew_future *joiners[JOINERS];
    for (int i = 0; i < JOINERS; i++)
        joiners[i] = submit(s->queue, join_children_in_turn, children);
    for (int i = 0; i < JOINERS; i++)
        assert_ok(reported(finish(joiners[i])));
    scene_end(s);
}

TEST(a_worker_that_was_just_woken_counts_as_live)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 2);
    for (int round = 0; round < 20; round++) {
        puppet woken;
        puppet joiner;
        puppet_start(&woken, s->queue);
        puppet_start(&joiner, s->queue);
        crew_future *awaited = submit(s->queue, return_arg, NULL);
        crew_future *cancelled = submit(s->queue, return_arg, NULL);
        puppet_block(&woken, call_join, cancelled);
        crew_cancel(cancelled);
        assert_ok(puppet_call(&joiner, call_join, awaited));
        assert_status(puppet_status(&woken), CREW_CANCELLED);
        crew_release(awaited);
        crew_release(cancelled);
    }
    scene_end(s);
}

TEST(a_job_may_join_one_behind_a_heavy_job_that_will_expire)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 2);
    puppet job;
    puppet_start(&job, s->queue);
    crew_future *heavy = SUBMIT(s->queue, return_arg, NULL, .weight = 2, .stop_by = in_an_hour());
    crew_future *light = submit(s->queue, return_arg, NULL);
    puppet_block(&job, call_join, light);
    ck_assert(crew_cancel(heavy));
    assert_ok(puppet_status(&job));
    crew_release(heavy);
    crew_release(light);
    scene_end(s);
}

TEST(the_only_worker_may_wait_for_a_queue_whose_jobs_will_expire)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, 0);
    puppet job;
    puppet_start(&job, s->queue);
    for (int i = 0; i < 2; i++)
        assert_ok(TRY_SUBMIT(queue, return_arg, NULL, .stop_by = in_an_hour()));
    puppet_block(&job, call_queue_wait, queue);
    ck_assert_uint_eq(crew_queue_cancel_all(queue), 2);
    assert_ok(puppet_status(&job));
    scene_end(s);
}
