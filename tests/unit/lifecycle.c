/* Closing and destroying a pool. */
#include "scenes.h"

typedef struct step {
    gate *wait_at; /* or NULL */
    int error;
    atomic_int *running;
    int saw_running;
} step;

static crew_result run_step(void *arg)
{
    step *self = arg;
    self->saw_running = atomic_fetch_add(self->running, 1) + 1;
    if (self->wait_at)
        gate_pass(self->wait_at);
    atomic_fetch_sub(self->running, 1);
    return self->error ? crew_fail(self->error) : crew_ok(NULL);
}

TEST(five_jobs_under_a_limit_of_two_finish_after_close)
{
    scene *s = IDLE_SCENE(.workers = 4, .limit = 2);
    step steps[] = {
        {.wait_at = &s->hold}, {.wait_at = &s->hold, .error = 1}, {0}, {.error = 2}, {0}};
    crew_future *futures[LENGTH(steps)];
    atomic_int running = 0;
    for (size_t i = 0; i < LENGTH(steps); i++) {
        steps[i].running = &running;
        futures[i] = submit(s->queue, run_step, &steps[i]);
    }
    gate_await_arrivals(&s->hold, 2);
    let_workers_look(s);
    crew_queue_close(s->queue);
    assert_status(crew_submit(s->queue, return_arg, NULL, NULL), CREW_CLOSED);
    ck_assert_uint_eq(crew_queue_running(s->queue), 2);
    ck_assert_uint_eq(crew_queue_pending(s->queue), 3);

    gate_open(&s->hold);
    assert_ok(crew_queue_wait_idle(s->queue));
    ck_assert_uint_eq(crew_queue_running(s->queue), 0);
    ck_assert_uint_eq(crew_queue_pending(s->queue), 0);
    for (size_t i = 0; i < LENGTH(steps); i++) {
        crew_result result = finish(futures[i]);
        assert_status(result.status, i % 2 ? CREW_FAILED : CREW_OK);
        ck_assert_int_eq(result.error, steps[i].error);
        ck_assert_int_le(steps[i].saw_running, 2);
    }
    scene_end(s);
}

TEST(closing_a_pool_closes_every_queue_and_refuses_new_ones)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_queue *other = QUEUE(s, .limit = 1);
    submit_notes(other, "ab");
    crew_pool_close(s->pool);
    crew_pool_close(s->pool);
    assert_status(crew_post(s->queue, note_task, as_pointer('x')), CREW_CLOSED);
    assert_status(crew_post(other, note_task, as_pointer('y')), CREW_CLOSED);
    assert_status(crew_queue_create(s->pool, NULL, &other), CREW_CLOSED);
    ck_assert_ptr_null(other);
    scene_drain(s);
    assert_notes("ab");
    scene_end(s);
}

TEST(closing_a_queue_refuses_its_own_jobs_and_leaves_other_queues_open)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *closing = QUEUE(s, .limit = 1);
    puppet job;
    puppet_start(&job, closing);
    crew_queue_close(closing);
    assert_status(puppet_call(&job, call_submit, closing), CREW_CLOSED);
    assert_ok(call_in_job(s->queue, return_arg, NULL));
    scene_end(s);
}

TEST_EACH(create_then_destroy_always_ends, 2)
{
    enum { ROUNDS = 100 };
    atomic_int calls = 0;
    for (int i = 0; i < ROUNDS; i++) {
        crew_pool *pool = new_pool_with((crew_pool_options){.workers = 1 + i % 3, .stack_size = 1});
        if (_i)
            assert_ok(crew_post(crew_pool_queue(pool), count_task, &calls));
        assert_ok(crew_pool_destroy(pool));
    }
    ck_assert_int_eq(calls, _i ? ROUNDS : 0);
}

TEST(destroying_one_pool_leaves_another_working)
{
    scene *s = BUSY_SCENE(.workers = 1);
    submit_notes(s->queue, "ab");
    scene_end(BUSY_SCENE(.workers = 2));
    submit_notes(s->queue, "c");
    scene_end(s);
    assert_notes("abc");
}

TEST(a_job_may_destroy_another_pool)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_pool *other = new_pool(1);
    crew_queue_pause(crew_pool_queue(other));
    submit_notes(crew_pool_queue(other), "ab");
    assert_ok(call_in_job(s->queue, call_pool_destroy, other));
    assert_notes("ab");
    scene_end(s);
}

TEST(destroy_ignores_pause_and_frees_the_remaining_queues)
{
    counting_allocator memory;
    scene *s = IDLE_SCENE(.workers = 2, .allocator = counting_allocator_init(&memory));
    crew_queue *paused = QUEUE(s, .limit = 1);
    crew_queue_pause(paused);
    submit_notes(paused, "abc");
    scene_end(s);
    assert_notes("abc");
    ck_assert_int_eq(memory.live_blocks, 0);
}

static crew_result pause_then_submit(void *queue)
{
    crew_queue_pause(queue);
    return report(crew_submit(queue, note, as_pointer('a'), NULL));
}

TEST_EACH(destroy_runs_what_its_jobs_submit_unless_closed, 2)
{
    crew_pool *pool = new_pool(1);
    puppet job;
    puppet_start(&job, crew_pool_queue(pool));
    if (_i)
        crew_pool_close(pool);
    caller destroyer;
    start_blocked(&destroyer, call_pool_destroy, pool);
    assert_status(puppet_call(&job, pause_then_submit, crew_pool_queue(pool)),
                  _i ? CREW_CLOSED : CREW_OK);
    assert_ok(caller_status(&destroyer));
    assert_notes(_i ? "" : "a");
}

static crew_result use_a_new_queue(void *pool)
{
    crew_queue *queue = NULL;
    crew_status status = crew_queue_create(pool, NULL, &queue);
    return status == CREW_OK ? pause_then_submit(queue) : report(status);
}

TEST(destroy_finishes_a_queue_that_a_job_makes_meanwhile)
{
    crew_pool *pool = new_pool(1);
    puppet job;
    puppet_start(&job, crew_pool_queue(pool));
    caller destroyer;
    start_blocked(&destroyer, call_pool_destroy, pool);
    assert_ok(puppet_call(&job, use_a_new_queue, pool));
    assert_ok(caller_status(&destroyer));
    assert_notes("a");
}

TEST(destroy_cancels_deferred_jobs_only_once_the_rest_is_done)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_future *timer = SUBMIT(QUEUE(s, .limit = 1), return_arg, as_pointer('.'),
                                .start_at = in_an_hour(), .free_arg = note_task);
    submit_notes(s->queue, "ab");
    scene_end(s);
    assert_notes("ab.");
    assert_status(finish(timer).status, CREW_CANCELLED);
}

TEST(waiting_for_idle_first_lets_deferred_jobs_run)
{
    scene *s = IDLE_SCENE(.workers = 1);
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('a'), .start_at = crew_in_ms(10)));
    scene_drain(s);
    scene_end(s);
    assert_notes("a");
}

typedef struct periodic {
    crew_queue *queue;
    crew_deadline next;
    atomic_int ticks;
} periodic;

/* Its period is far shorter than its run, so it is always overdue. */
static crew_result tick(void *arg)
{
    periodic *self = arg;
    self->ticks++;
    self->next.ns++;
    return report(TRY_SUBMIT(self->queue, tick, self, .start_at = self->next));
}

TEST_EACH(a_timer_that_sets_itself_again_does_not_hold_up_destroy, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    periodic timer = {.queue = QUEUE(s, .limit = 1), .next = crew_now()};
    assert_ok(reported(tick(&timer)));
    await_that(timer.ticks > 10);
    if (_i)
        assert_ok(crew_queue_destroy(timer.queue));
    scene_end(s);
}

TEST(futures_stay_usable_after_their_pool)
{
    scene *s = IDLE_SCENE(.workers = 1);
    atomic_int freed = 0;
    crew_future *future = SUBMIT(s->queue, return_arg, &freed, .free_value = count_task);
    scene_end(s);
    ck_assert(crew_is_settled(future));
    ck_assert(!crew_cancel(future));
    ck_assert_ptr_eq(crew_join_until(future, crew_now()).value, &freed);
    ck_assert_ptr_eq(crew_join_helping(future).value, &freed);
    ck_assert_ptr_eq(finish(crew_retain(future)).value, &freed);
    ck_assert_int_eq(freed, 0);
    crew_release(future);
    ck_assert_int_eq(freed, 1);
}
