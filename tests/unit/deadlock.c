/* Waits that can never end give CREW_DEADLOCK. live_waits.c has the ones that only look so. */
#include "scenes.h"

static crew_result call_take(void *future) { return report(crew_take(future).status); }

static const crew_job_fn joins[] = {call_join, call_take, call_join_helping};

TEST_EACH(a_job_cannot_join_itself, LENGTH(joins))
{
    scene *s = IDLE_SCENE(.workers = 2);
    puppet job;
    puppet_start(&job, s->queue);
    assert_status(puppet_call(&job, joins[_i], job.future), CREW_DEADLOCK);
    scene_end(s);
}

TEST(a_job_cannot_wait_for_or_destroy_its_own_queue_or_pool_and_both_stay_usable)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *own = QUEUE(s, .limit = 2);
    crew_future *timer = SUBMIT(own, return_arg, NULL, .start_at = in_an_hour());
    assert_status(call_in_job(own, call_queue_wait, own), CREW_DEADLOCK);
    assert_status(call_in_job(own, call_pool_wait, s->pool), CREW_DEADLOCK);
    assert_status(call_in_job(own, call_queue_destroy, own), CREW_DEADLOCK);
    assert_status(call_in_job(own, call_pool_destroy, s->pool), CREW_DEADLOCK);
    assert_ok(call_in_job(own, return_arg, NULL));
    let_workers_look(s);
    ck_assert(!crew_is_settled(timer));
    crew_release(timer);
    scene_end(s);
}

TEST_EACH(a_helped_job_cannot_wait_for_the_job_beneath_it_or_for_its_queue, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet outer;
    puppet_start(&outer, s->queue);
    crew_queue *other = QUEUE(s, .limit = 1);
    crew_future *inner =
        _i ? submit(other, call_queue_wait, s->queue) : submit(other, call_join, outer.future);
    assert_ok(puppet_call(&outer, call_join_helping, inner));
    assert_status(reported(finish(inner)), CREW_DEADLOCK);
    scene_end(s);
}

/* The awaited job is left alone, and runs once the puppet has ended. */
static void assert_join_is_dead(puppet *joiner, crew_future *awaited)
{
    assert_status(puppet_call(joiner, call_join, awaited), CREW_DEADLOCK);
    assert_ok(finish(awaited).status);
}

static const struct {
    int limit, held, ahead, awaited; /* weights; 0 for no job ahead */
} shortages[] = {{1, 1, 0, 1}, {3, 3, 0, 1}, {3, 2, 0, 2}, {3, 1, 3, 1}};

TEST_EACH(a_job_cannot_join_one_that_needs_its_permits, LENGTH(shortages))
{
    scene *s = IDLE_SCENE(.workers = 3, .limit = shortages[_i].limit);
    puppet job;
    puppet_start_weighing(&job, s->queue, shortages[_i].held);
    if (shortages[_i].ahead)
        assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .weight = shortages[_i].ahead));
    assert_join_is_dead(&job, SUBMIT(s->queue, return_arg, NULL, .weight = shortages[_i].awaited));
    scene_end(s);
}

TEST_EACH(only_the_last_worker_or_permit_to_wait_is_refused, 2)
{
    enum { WAITERS = 4 };
    scene *s = IDLE_SCENE(.workers = WAITERS + _i, .limit = WAITERS + 1 - _i);
    puppet jobs[WAITERS];
    for (int i = 0; i < WAITERS; i++)
        puppet_start(&jobs[i], s->queue);
    submit_notes(s->queue, "a"); /* a plain wait may not pass it */
    crew_future *awaited = submit(s->queue, return_arg, NULL);
    for (int i = 1; i < WAITERS; i++)
        puppet_block(&jobs[i], call_join, awaited);
    assert_join_is_dead(&jobs[0], crew_retain(awaited));
    for (int i = 1; i < WAITERS; i++)
        assert_ok(puppet_status(&jobs[i]));
    crew_release(awaited);
    scene_end(s);
}

TEST_EACH(a_ring_of_serial_queues_is_broken_once, 4)
{
    enum { LONGEST = 3 };
    int length = LONGEST - _i % 2;
    crew_job_fn join = _i < 2 ? call_join : call_join_helping;
    scene *s = IDLE_SCENE(.workers = length + 1);
    puppet holders[LONGEST];
    crew_future *behind[LONGEST];
    for (int i = 0; i < length; i++) {
        crew_queue *queue = QUEUE(s, .limit = 1);
        puppet_start(&holders[i], queue);
        behind[i] = submit(queue, return_arg, NULL);
    }
    for (int i = 1; i < length; i++)
        puppet_block(&holders[i], join, behind[i - 1]);
    assert_status(puppet_call(&holders[0], join, behind[length - 1]), CREW_DEADLOCK);
    for (int i = 1; i < length; i++)
        assert_ok(puppet_status(&holders[i]));
    for (int i = 0; i < length; i++)
        assert_ok(finish(behind[i]).status);
    scene_end(s);
}

TEST_EACH(two_running_jobs_cannot_wait_for_each_other, 2)
{
    scene *s = IDLE_SCENE(.workers = 3);
    crew_queue *other = QUEUE(s, .limit = 2);
    puppet first;
    puppet second;
    puppet_start(&first, s->queue);
    puppet_start(&second, other);
    puppet_block(&first, _i ? call_queue_wait : call_join, _i ? (void *)other : second.future);
    puppet_tell(&second, call_join, first.future);
    scene_drain(s);
    assert_status(puppet_status(&second), CREW_DEADLOCK);
    assert_ok(puppet_status(&first));
    scene_end(s);
}

TEST(the_only_worker_cannot_wait_for_another_queues_pending_job)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *other = QUEUE(s, .limit = 1);
    puppet job;
    puppet_start(&job, s->queue);
    submit_notes(other, "a");
    assert_status(puppet_call(&job, call_queue_wait, other), CREW_DEADLOCK);
    scene_end(s);
    assert_notes("a");
}

TEST(a_refused_destroy_leaves_the_queue_paused_with_all_its_jobs)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *other = QUEUE(s, .limit = 1);
    crew_queue_pause(other);
    submit_notes(other, "a");
    assert_ok(TRY_SUBMIT(other, return_arg, NULL, .start_at = in_an_hour()));
    assert_status(call_in_job(s->queue, call_queue_destroy, other), CREW_DEADLOCK);
    let_workers_look(s);
    assert_notes("");
    crew_queue_resume(other);
    assert_ok(call_in_job(other, note, as_pointer('b')));
    assert_notes("ab");
    ck_assert_uint_eq(stats_of(other).deferred, 1);
    scene_end(s);
}

TEST_EACH(a_wait_on_a_paused_queue_is_refused_once_the_pause_ends, 4)
{
    crew_pool *pool = new_pool(1);
    crew_queue *paused = new_queue(pool, (crew_queue_options){.limit = 1});
    crew_queue_pause(paused);
    submit_notes(paused, "a");
    crew_future *awaited = submit(paused, return_arg, NULL);
    puppet job;
    puppet_start(&job, crew_pool_queue(pool));
    puppet_block(&job, call_join, awaited);
    switch (_i) {
    case 0: crew_queue_resume(paused); break;
    case 1: assert_ok(crew_queue_detach(paused)); break;
    case 2: assert_ok(crew_queue_destroy(paused)); break;
    default: break;
    }
    if (_i < 3)
        assert_ok(crew_join(awaited).status);
    assert_ok(crew_pool_destroy(pool));
    assert_status(puppet_status(&job), CREW_DEADLOCK);
    assert_ok(finish(awaited).status);
}

TEST_EACH(a_wait_on_a_timer_is_refused_once_it_is_due_with_nothing_to_run_it, 2)
{
    scene *s = IDLE_SCENE(.workers = 1 + _i, .limit = 1);
    crew_queue *queue = _i ? s->queue : QUEUE(s, .limit = 1);
    puppet job;
    puppet_start(&job, s->queue);
    crew_deadline due = crew_in_ms(10);
    crew_future *timer = SUBMIT(queue, return_arg, NULL, .start_at = due);
    assert_status(_i ? puppet_call(&job, call_join, timer)
                     : puppet_call(&job, call_queue_wait, queue),
                  CREW_DEADLOCK);
    ck_assert_int_ge(crew_now().ns, due.ns);
    assert_ok(finish(timer).status);
    scene_end(s);
}

TEST_EACH(a_wait_for_idle_is_refused_when_a_job_arrives_that_nobody_can_run, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *other = QUEUE(s, .limit = 1);
    assert_ok(TRY_SUBMIT(other, return_arg, NULL, .start_at = in_an_hour()));
    puppet job;
    puppet_start(&job, s->queue);
    puppet_block(&job, call_queue_wait, other);
    assert_ok(TRY_SUBMIT(other, return_arg, NULL, .start_at = _i ? crew_in_ms(5) : crew_now()));
    assert_status(puppet_status(&job), CREW_DEADLOCK);
    scene_end(s);
}

TEST(a_worker_that_waits_for_the_refused_job_is_no_way_out)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 3);
    puppet parent;
    puppet child;
    puppet_start(&parent, s->queue);
    puppet_start(&child, s->queue);
    submit_notes(s->queue, "a");
    crew_future *grandchild = submit(s->queue, return_arg, NULL);
    puppet_block(&child, call_join, grandchild);
    assert_status(puppet_call(&parent, call_join, child.future), CREW_DEADLOCK);
    assert_ok(puppet_status(&child));
    crew_release(grandchild);
    scene_end(s);
}

static gate after_join;

static crew_result join_then_hold(void *future)
{
    crew_result joined = call_join(future);
    gate_pass(&after_join);
    return joined;
}

/* The bystander is the newest to wait when the resume closes the cycle. */
TEST_EACH(a_bystander_that_only_waits_for_a_cycle_is_not_refused, 3 * 2)
{
    scene *s = IDLE_SCENE(.workers = 2 + _i / 3);
    crew_queue *serial = QUEUE(s, .limit = 1);
    puppet holder;
    puppet bystander;
    puppet_start(&holder, serial);
    puppet_start(&bystander, s->queue);
    crew_queue_pause(serial);
    crew_future *behind = submit(serial, return_arg, NULL);
    const crew_job_fn calls[] = {call_join, call_join, call_queue_wait};
    void *const subjects[] = {holder.future, behind, serial};
    after_join = CLOSED_GATE;
    puppet_block(&holder, join_then_hold, behind);
    puppet_block(&bystander, calls[_i % 3], subjects[_i % 3]);

    crew_queue_resume(serial);
    gate_await_arrivals(&after_join, 1);
    await_thread_blocked(bystander.thread_id);
    gate_open(&after_join);
    assert_ok(puppet_status(&bystander));
    assert_status(puppet_status(&holder), CREW_DEADLOCK);
    assert_ok(finish(behind).status);
    scene_end(s);
}

TEST(every_holder_is_refused_if_the_awaited_job_needs_all_their_permits)
{
    scene *s = IDLE_SCENE(.workers = 3, .limit = 2);
    puppet holders[2];
    for (size_t i = 0; i < LENGTH(holders); i++)
        puppet_start(&holders[i], s->queue);
    crew_queue_pause(s->queue);
    crew_future *heavy = SUBMIT(s->queue, return_arg, NULL, .weight = 2);
    for (size_t i = 0; i < LENGTH(holders); i++)
        puppet_block(&holders[i], call_join, heavy);
    crew_queue_resume(s->queue);
    for (size_t i = 0; i < LENGTH(holders); i++)
        assert_status(puppet_status(&holders[i]), CREW_DEADLOCK);
    assert_ok(finish(heavy).status);
    scene_end(s);
}

TEST(a_bystander_is_not_refused_when_the_cycle_has_two_holders)
{
    scene *s = IDLE_SCENE(.workers = 4);
    crew_queue *queue = QUEUE(s, .limit = 2);
    puppet holders[2];
    puppet bystander;
    for (size_t i = 0; i < LENGTH(holders); i++)
        puppet_start(&holders[i], queue);
    puppet_start(&bystander, s->queue);
    crew_queue_pause(queue);
    crew_future *heavy = SUBMIT(queue, return_arg, NULL, .weight = 2);
    after_join = CLOSED_GATE;
    for (size_t i = 0; i < LENGTH(holders); i++)
        puppet_block(&holders[i], join_then_hold, heavy);
    puppet_block(&bystander, call_join, holders[0].future);

    crew_queue_resume(queue);
    gate_await_arrivals(&after_join, 2);
    gate_open(&after_join);
    assert_ok(puppet_status(&bystander));
    for (size_t i = 0; i < LENGTH(holders); i++)
        assert_status(puppet_status(&holders[i]), CREW_DEADLOCK);
    assert_ok(finish(heavy).status);
    scene_end(s);
}

TEST(a_bystander_is_not_refused_when_each_side_of_the_cycle_has_two_holders)
{
    scene *s = IDLE_SCENE(.workers = 6);
    crew_queue *queues[2] = {QUEUE(s, .limit = 2), QUEUE(s, .limit = 2)};
    puppet holders[4];
    puppet bystander;
    for (size_t i = 0; i < LENGTH(holders); i++)
        puppet_start(&holders[i], queues[i / 2]);
    puppet_start(&bystander, s->queue);
    crew_queue_pause(queues[0]);
    crew_future *heavy[2] = {SUBMIT(queues[0], return_arg, NULL, .weight = 2),
                             SUBMIT(queues[1], return_arg, NULL, .weight = 2)};
    after_join = CLOSED_GATE;
    for (size_t i = 0; i < LENGTH(holders); i++)
        puppet_block(&holders[i], join_then_hold, heavy[1 - i / 2]);
    puppet_block(&bystander, call_join, holders[0].future);

    crew_queue_resume(queues[0]);
    gate_await_arrivals(&after_join, 2);
    gate_open(&after_join);
    assert_ok(puppet_status(&bystander));
    int refused = 0;
    for (size_t i = 0; i < LENGTH(holders); i++)
        refused += puppet_status(&holders[i]) == CREW_DEADLOCK;
    ck_assert_int_eq(refused, 2);
    for (size_t i = 0; i < LENGTH(heavy); i++)
        assert_ok(finish(heavy[i]).status);
    scene_end(s);
}
