/* crew_queue_when_idle and crew_queue_when_room. */
#include "composition.h"

#include <unistd.h>

typedef crew_status (*notice_fn)(crew_queue *, crew_future **);

enum { IDLE, ROOM, KINDS };

static const notice_fn notices[KINDS] = {crew_queue_when_idle, crew_queue_when_room};

static crew_future *when(int kind, crew_queue *queue)
{
    crew_future *future = NULL;
    assert_ok(notices[kind](queue, &future));
    return future;
}

/* A queue of capacity 1 that is full, paused, and so not idle. */
typedef struct scene {
    crew_pool *pool;
    crew_queue *queue;
    crew_future *job;
} scene;

static scene new_scene(void)
{
    scene made = {.pool = new_pool(1)};
    made.queue = new_queue(made.pool, (crew_queue_options){.capacity = 1});
    crew_queue_pause(made.queue);
    made.job = submit(made.queue, return_arg, NULL);
    return made;
}

static void end_scene(scene self)
{
    crew_release(self.job);
    assert_ok(crew_pool_destroy(self.pool));
}

TEST_EACH(an_empty_queue_is_idle_and_has_room_at_once, KINDS)
{
    crew_pool *pool = new_pool(1);
    for (size_t capacity = 0; capacity < 2; capacity++) {
        crew_queue *queue = new_queue(pool, (crew_queue_options){.capacity = capacity});
        crew_future *notice = when(_i, queue);
        ck_assert(crew_is_settled(notice));
        assert_outcome(finish(notice), CREW_OK, 0, 0);
    }
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(every_notice_settles_once_the_job_has_and_none_counts_as_a_job, KINDS)
{
    scene s = new_scene();
    crew_future *first = when(_i, s.queue);
    crew_future *second = when(_i, s.queue);
    crew_release(when(_i, s.queue));
    caller joiner;
    caller_start(&joiner, join_arg, first);
    caller_await_blocked(&joiner);
    crew_queue_resume(s.queue);
    assert_ok(caller_join(&joiner).status);
    assert_ok(finish(second).status);
    ck_assert_uint_eq(stats_of(s.queue).accepted, 1);
    ck_assert_uint_eq(stats_of(s.queue).succeeded, 1);
    ck_assert(crew_is_settled(s.job));
    crew_release(first);
    end_scene(s);
}

enum { BY_CANCEL, BY_CANCEL_ALL, BY_DESTROY, BY_DETACH, WAYS_TO_EMPTY };

TEST_EACH(a_notice_settles_however_the_queue_empties, KINDS *WAYS_TO_EMPTY)
{
    scene s = new_scene();
    crew_future *notice = when(_i % KINDS, s.queue);
    switch (_i / KINDS) {
    case BY_CANCEL: ck_assert(crew_cancel(s.job)); break;
    case BY_CANCEL_ALL: ck_assert_uint_eq(crew_queue_cancel_all(s.queue), 1); break;
    case BY_DESTROY: assert_ok(crew_queue_destroy(s.queue)); break;
    default: assert_ok(crew_queue_detach(s.queue));
    }
    assert_ok(finish(notice).status);
    end_scene(s);
}

TEST_EACH(a_notice_settles_when_its_pool_is_destroyed_and_outlives_it, KINDS)
{
    scene s = new_scene();
    crew_future *notice = when(_i, s.queue);
    end_scene(s);
    ck_assert(crew_is_settled(notice));
    assert_ok(finish(notice).status);
}

TEST_EACH(cancelling_a_notice_leaves_the_others, KINDS)
{
    scene s = new_scene();
    crew_future *cancelled = when(_i, s.queue);
    crew_future *kept = when(_i, s.queue);
    ck_assert(crew_cancel(cancelled));
    assert_status(finish(cancelled).status, CREW_CANCELLED);
    ck_assert(!crew_is_settled(kept));
    crew_queue_resume(s.queue);
    assert_ok(finish(kept).status);
    end_scene(s);
}

TEST_EACH(a_notice_wakes_a_loop, KINDS)
{
    scene s = new_scene();
    crew_loop *loop = new_loop();
    crew_future *notice = when(_i, s.queue);
    crew_future *next = then(notice, crew_loop_queue(loop), add_one, NULL);
    ck_assert(!has_fired(loop));
    crew_queue_resume(s.queue);
    await_that(has_fired(loop));
    assert_outcome(crew_loop_await(loop, next), CREW_OK, 0, 1);
    crew_release(notice);
    crew_release(next);
    assert_ok(crew_loop_destroy(loop));
    end_scene(s);
}

TEST(idle_waits_for_running_jobs_timers_and_continuations)
{
    crew_pool *pool = new_pool(1);
    crew_queue *queue = crew_pool_queue(pool);
    gate hold = CLOSED_GATE;
    occupy(queue, &hold, 1);
    crew_future *idle = when(IDLE, queue);
    pledge source = new_pledge();
    crew_future *next = then(source.future, queue, pass_on, NULL);
    crew_future *timer = submit_with(queue, return_arg, NULL,
                                     (crew_job_options){.start_at = crew_in_ms(AN_HOUR_IN_MS)});
    gate_open(&hold);
    assert_ok(finish(submit(queue, return_arg, NULL)).status);
    ck_assert(!crew_is_settled(idle));
    discard(source);
    assert_ok(finish(next).status);
    ck_assert(!crew_is_settled(idle));
    ck_assert(crew_cancel(timer));
    assert_ok(finish(idle).status);
    crew_release(timer);
    assert_ok(crew_pool_destroy(pool));
}

TEST(idle_asked_right_after_a_submit_never_settles_early)
{
    crew_pool *pool = new_pool(2);
    atomic_int calls = 0;
    int early = 0;
    for (int i = 1; i <= 3000; i++) {
        crew_future *idle = NULL;
        crew_post(crew_pool_queue(pool), count_task, &calls);
        crew_queue_when_idle(crew_pool_queue(pool), &idle);
        early += finish(idle).status != CREW_OK || calls != i;
    }
    ck_assert_int_eq(early, 0);
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_loops_queue_tells_when_it_is_idle)
{
    crew_loop *loop = new_loop();
    atomic_int calls = 0;
    assert_ok(crew_post(crew_loop_queue(loop), count_task, &calls));
    crew_future *idle = when(IDLE, crew_loop_queue(loop));
    assert_ok(crew_loop_await(loop, idle).status);
    ck_assert_int_eq(calls, 1);
    crew_release(idle);
    assert_ok(crew_loop_destroy(loop));
}

TEST(a_continuation_of_idle_may_go_anywhere_but_on_the_same_queue)
{
    scene s = new_scene();
    scene twin = new_scene();
    crew_future *idle = when(IDLE, s.queue);
    crew_future *next = idle;
    assert_status(crew_then(idle, s.queue, pass_on, NULL, NULL, &next), CREW_DEADLOCK);
    ck_assert_ptr_null(next);
    crew_future *same_pool = then(idle, crew_pool_queue(s.pool), pass_on, NULL);
    crew_future *other_pool = then(idle, twin.queue, pass_on, NULL);
    assert_ok(crew_queue_destroy(s.queue));
    crew_queue *maybe_same_address = new_queue(s.pool, (crew_queue_options){0});
    assert_ok(finish(then(idle, maybe_same_address, pass_on, NULL)).status);
    assert_ok(finish(same_pool).status);
    crew_queue_resume(twin.queue);
    assert_ok(finish(other_pool).status);
    crew_release(idle);
    end_scene(twin);
    end_scene(s);
}

static crew_result join_idle_of(void *queue)
{
    crew_future *idle = NULL;
    crew_status status = crew_queue_when_idle(queue, &idle);
    return status == CREW_OK ? finish(idle) : status_only(status);
}

TEST(a_job_cannot_wait_for_its_own_queue_to_be_idle)
{
    crew_pool *pool = new_pool(2);
    crew_queue *queue = crew_pool_queue(pool);
    assert_outcome(finish(submit(queue, join_idle_of, queue)), CREW_FAILED, CREW_DEADLOCK, 0);
    assert_ok(crew_pool_destroy(pool));
}

static crew_result announce_and_join_idle(void *a_caller)
{
    caller *self = a_caller;
    atomic_store(&self->id, gettid());
    return join_idle_of(self->arg);
}

TEST(the_only_worker_cannot_wait_for_another_queue_once_that_is_resumed)
{
    scene s = new_scene();
    caller worker = {.arg = s.queue};
    crew_future *waiter = submit(crew_pool_queue(s.pool), announce_and_join_idle, &worker);
    caller_await_blocked(&worker);
    ck_assert(!crew_is_settled(waiter));
    crew_queue_resume(s.queue);
    assert_outcome(finish(waiter), CREW_FAILED, CREW_DEADLOCK, 0);
    end_scene(s);
}

TEST(a_close_cancels_room_notices_and_not_idle_ones)
{
    scene s = new_scene();
    crew_future *room = when(ROOM, s.queue);
    crew_future *idle = when(IDLE, s.queue);
    caller joiner;
    caller_start(&joiner, join_arg, room);
    caller_await_blocked(&joiner);
    crew_queue_close(s.queue);
    assert_status(caller_join(&joiner).status, CREW_CANCELLED);
    ck_assert(!crew_is_settled(idle));
    crew_queue_resume(s.queue);
    assert_ok(finish(idle).status);
    assert_status(finish(when(ROOM, s.queue)).status, CREW_CANCELLED);
    assert_ok(finish(when(IDLE, s.queue)).status);
    crew_release(room);
    end_scene(s);
}

TEST(room_is_a_hint_and_reserves_nothing)
{
    scene s = new_scene();
    crew_future *room = when(ROOM, s.queue);
    crew_future *next = then(room, s.queue, pass_on, NULL);
    ck_assert(crew_cancel(s.job));
    assert_ok(crew_join(room).status);
    crew_job_options at_once = {.admit_by = crew_now()};
    assert_ok(crew_submit_with(s.queue, return_arg, NULL, &at_once, NULL));
    assert_status(crew_submit_with(s.queue, return_arg, NULL, &at_once, NULL), CREW_FULL);
    crew_release(room);
    end_scene(s);
    assert_ok(finish(next).status);
}

static crew_result submit_one(void *queue)
{
    return status_only(crew_submit(queue, return_arg, NULL, NULL));
}

TEST(room_that_a_blocked_submitter_gets_is_not_announced)
{
    scene s = new_scene();
    crew_future *room = when(ROOM, s.queue);
    caller submitter;
    caller_start(&submitter, submit_one, s.queue);
    caller_await_blocked(&submitter);
    ck_assert(crew_cancel(s.job));
    assert_ok(caller_join(&submitter).status);
    ck_assert(!crew_is_settled(room));
    crew_queue_resume(s.queue);
    assert_ok(finish(room).status);
    end_scene(s);
}

TEST(a_lone_submitter_that_waits_for_room_is_never_refused)
{
    crew_pool *pool = new_pool_with((crew_pool_options){.workers = 2, .capacity = 3});
    crew_job_options at_once = {.admit_by = crew_now()};
    int wrong = 0;
    for (int i = 0; i < 5000; i++) {
        crew_future *room = NULL;
        crew_queue_when_room(crew_pool_queue(pool), &room);
        wrong += finish(room).status != CREW_OK;
        wrong +=
            crew_submit_with(crew_pool_queue(pool), return_arg, NULL, &at_once, NULL) != CREW_OK;
    }
    ck_assert_int_eq(wrong, 0);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(a_notice_needs_a_queue_an_out_pointer_and_memory, KINDS)
{
    counting_allocator memory;
    crew_pool *pool = new_pool_with(
        (crew_pool_options){.workers = 1, .allocator = counting_allocator_init(&memory)});
    crew_future *future = as_pointer(1);
    assert_status(notices[_i](NULL, &future), CREW_INVALID);
    ck_assert_ptr_null(future);
    assert_status(notices[_i](crew_pool_queue(pool), NULL), CREW_INVALID);
    memory.failing = true;
    future = as_pointer(1);
    assert_status(notices[_i](crew_pool_queue(pool), &future), CREW_NO_MEMORY);
    ck_assert_ptr_null(future);
    memory.failing = false;
    assert_ok(finish(when(_i, crew_pool_queue(pool))).status);
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(memory.live_blocks, 0);
}
