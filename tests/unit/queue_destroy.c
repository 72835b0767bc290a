/* Destroying and detaching a queue. */
#include "scenes.h"

static const crew_job_fn endings[] = {call_queue_destroy, call_queue_detach};

TEST_EACH(ending_a_queue_runs_what_is_pending_then_cancels_what_is_deferred, LENGTH(endings))
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = QUEUE(s, .limit = 1);
    crew_queue_pause(queue);
    crew_future *timer =
        SUBMIT(queue, return_arg, as_pointer('.'), .start_at = in_an_hour(), .free_arg = note_task);
    submit_notes(queue, "abc");
    assert_ok(reported(endings[_i](queue)));
    ck_assert(_i || crew_is_settled(timer));
    assert_status(finish(timer).status, CREW_CANCELLED);
    assert_notes("abc.");
    scene_end(s);
}

TEST_EACH(a_queue_with_only_deferred_jobs_ends_with_no_worker_free, LENGTH(endings))
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = 1);
    crew_future *timer = SUBMIT(queue, return_arg, NULL, .start_at = in_an_hour());
    crew_future *elsewhere = SUBMIT(s->queue, return_arg, NULL, .start_at = in_an_hour());
    assert_ok(reported(endings[_i](queue)));
    assert_status(finish(timer).status, CREW_CANCELLED);
    ck_assert(!crew_is_settled(elsewhere));
    crew_release(elsewhere);
    scene_end(s);
}

static crew_result submit_a_note(void *queue)
{
    return report(crew_submit(queue, note, as_pointer('a'), NULL));
}

TEST_EACH(destroy_waits_for_running_jobs_and_what_they_submit_unless_closed, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = 1);
    puppet job;
    puppet_start(&job, queue);
    if (_i)
        crew_queue_close(queue);
    caller destroyer;
    start_blocked(&destroyer, call_queue_destroy, queue);
    assert_status(puppet_call(&job, submit_a_note, queue), _i ? CREW_CLOSED : CREW_OK);
    assert_ok(caller_status(&destroyer));
    assert_notes(_i ? "" : "a");
    scene_end(s);
}

TEST(detach_never_blocks_and_frees_the_queue_after_its_last_job)
{
    counting_allocator memory;
    scene *s = IDLE_SCENE(.workers = 1, .allocator = counting_allocator_init(&memory));
    crew_queue *queue = QUEUE(s, .limit = 1);
    puppet job;
    puppet_start(&job, queue);
    long blocks = memory.live_blocks;
    assert_ok(crew_queue_detach(queue));
    ck_assert_int_eq(memory.live_blocks, blocks);
    assert_ok(puppet_call(&job, submit_a_note, queue));
    scene_drain(s);
    assert_notes("a");
    ck_assert_int_eq(memory.live_blocks, blocks - 1);
    scene_end(s);
}

TEST(a_job_may_detach_its_own_queue)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = 1);
    crew_future *detacher = submit(queue, call_queue_detach, queue);
    submit_notes(queue, "ab");
    scene_end(s);
    assert_ok(reported(finish(detacher)));
    assert_notes("ab");
}

TEST(a_waiter_outlasts_a_queue_that_its_own_job_detaches)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = 1);
    puppet job;
    puppet_start(&job, queue);
    caller waiters[2];
    for (size_t i = 0; i < LENGTH(waiters); i++)
        start_blocked(&waiters[i], call_queue_wait, queue);
    assert_ok(puppet_call(&job, call_queue_detach, queue));
    for (size_t i = 0; i < LENGTH(waiters); i++)
        assert_ok(caller_status(&waiters[i]));
    scene_end(s);
}

TEST(cancelling_the_last_job_of_a_detached_queue_frees_it)
{
    counting_allocator memory;
    scene *s = BUSY_SCENE(.workers = 1, .allocator = counting_allocator_init(&memory));
    long blocks = memory.live_blocks;
    crew_queue *queue = QUEUE(s, .capacity = 1);
    crew_future *future = submit(queue, return_arg, NULL);
    assert_ok(crew_queue_detach(queue));
    ck_assert(crew_cancel(future));
    ck_assert_int_eq(memory.live_blocks, blocks);
    assert_status(finish(future).status, CREW_CANCELLED);
    scene_end(s);
}

static crew_result use_settled_future(void *future)
{
    return crew_cancel(future) ? crew_fail(0) : crew_join_helping(future);
}

TEST(a_future_stays_usable_after_its_queue)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = 1);
    crew_future *future = submit(queue, return_arg, s);
    assert_ok(crew_queue_destroy(queue));
    ck_assert_ptr_eq(finish(submit(s->queue, use_settled_future, future)).value, s);
    crew_release(future);
    scene_end(s);
}

static int timers_armed, timers_dropped;

static void arm_another_timer(void *queue)
{
    timers_dropped++;
    timers_armed += TRY_SUBMIT(queue, return_arg, queue, .start_at = in_an_hour(),
                               .free_arg = arm_another_timer) == CREW_OK;
}

TEST(timers_that_rearm_as_they_are_dropped_do_not_hold_up_a_destroy)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = 1);
    assert_ok(TRY_SUBMIT(queue, return_arg, queue, .start_at = in_an_hour(),
                         .free_arg = arm_another_timer));
    assert_ok(call_in_job(s->queue, call_queue_destroy, queue));
    ck_assert_int_eq(timers_dropped, 1 + timers_armed);
    scene_end(s);
}
