/* What a destroy or a detach does with timers, rates and repeating jobs. */
#include "endings.h"
#include "scripts.h"

static crew_result open_gate(void *a_gate)
{
    gate_open(a_gate);
    return crew_ok(NULL);
}

/* crew cannot see this wait. */
static crew_result block_until_a_timer_fires(void *queue)
{
    gate fired = CLOSED_GATE;
    crew_status status = TRY_SUBMIT(queue, open_gate, &fired, .start_at = crew_in_ms(1));
    if (status == CREW_OK)
        gate_pass(&fired);
    return report(status);
}

TEST_EACH(a_job_that_was_running_or_pending_may_still_use_timers, ENDINGS * 2)
{
    int ending = _i / 2;
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = QUEUE(s, .limit = 2);
    puppet running;
    puppet_start_weighing(&running, queue, 1 + _i % 2);
    crew_future *pending = _i % 2 ? submit(queue, block_until_a_timer_fires, queue) : NULL;
    caller destroyer;
    begin_ending(s, queue, ending, &destroyer);
    assert_ok(pending ? puppet_call(&running, return_arg, NULL)
                      : puppet_call(&running, block_until_a_timer_fires, queue));
    if (pending)
        assert_ok(reported(finish(pending)));
    await_ending(s, ending, &destroyer);
}

TEST_EACH(a_timer_runs_while_other_work_is_left_and_is_cancelled_after_that, ENDINGS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = QUEUE(s, 0);
    pledge never = new_pledge();
    occupy(queue, &s->hold, 1);
    crew_future *near = SUBMIT(queue, open_gate, &s->hold, .start_at = crew_in_ms(5));
    crew_future *left[3] = {SUBMIT(queue, return_arg, NULL, .start_at = in_an_hour())};
    left[1] = then(left[0], queue, add_one, NULL);
    left[2] = then(never.future, queue, add_one, NULL);
    end_work(s, queue, _i);
    assert_ok(finish(near).status);
    for (size_t i = 0; i < LENGTH(left); i++)
        assert_outcome(finish(left[i]), CREW_CANCELLED, 0, 0);
    discard(never);
    scene_end(s);
}

static crew_result join_timers_in_turn(void *queue)
{
    crew_status status = CREW_OK;
    for (int i = 0; i < 30 && status == CREW_OK; i++) {
        crew_future *timer = NULL;
        crew_job_options options = {.start_at = crew_in_ns(200000)};
        status = crew_submit_with(queue, return_arg, NULL, &options, &timer);
        if (status == CREW_OK)
            status = finish(timer).status;
    }
    return report(status);
}

static crew_result add_late_work(void *queue)
{
    return crew_ok(submit(queue, join_timers_in_turn, queue));
}

TEST_EACH(work_that_starts_later_gets_its_timers_or_a_refusal, ENDINGS * 2)
{
    int ending = _i / 2;
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = QUEUE(s, .limit = _i % 2 * 2);
    puppet running;
    puppet_start(&running, queue);
    caller destroyer;
    begin_ending(s, queue, ending, &destroyer);
    puppet_tell(&running, add_late_work, queue);
    crew_status status = reported(finish(finish(running.future).value));
    ck_assert_msg(status == CREW_OK || status == CREW_CLOSED, "%s", crew_status_text(status));
    await_ending(s, ending, &destroyer);
}

/* It outlasts its period, so one poller or another is always running. */
static crew_result poll_for_ever(void *queue)
{
    crew_deadline next = crew_in_ns(300000);
    if (TRY_SUBMIT(queue, poll_for_ever, queue, .start_at = next) == CREW_OK)
        await_deadline((crew_deadline){next.ns + 300000});
    return crew_ok(NULL);
}

TEST_EACH(pollers_that_overlap_do_not_hold_up_the_end, ENDINGS + 1)
{
    venue v = venue_begin(_i == ENDINGS ? ON_A_LOOP : ON_A_POOL);
    crew_queue *queue = v.scene ? QUEUE(v.scene, 0) : v.queue;
    crew_future *first = submit(queue, poll_for_ever, queue);
    assert_ok(crew_submit(queue, poll_for_ever, queue, NULL));
    assert_ok(venue_finish(v, first).status);
    if (v.scene)
        end_work(v.scene, queue, _i);
    venue_end(v);
}

TEST_EACH(a_timer_that_came_due_unnoticed_before_destroy_still_runs, VENUES)
{
    venue v = venue_begin(_i);
    crew_deadline due = crew_in_ms(1);
    crew_future *timer = SUBMIT(v.queue, return_arg, NULL, .start_at = due);
    await_deadline(due);
    venue_end(v);
    assert_ok(finish(timer).status);
}

TEST(timers_of_other_queues_go_on_firing_during_a_detach)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *ending = QUEUE(s, 0);
    occupy(ending, &s->hold, 1);
    assert_ok(TRY_SUBMIT(ending, note, as_pointer('x'), .start_at = in_an_hour()));
    assert_ok(crew_queue_detach(ending));
    assert_ok(finish(SUBMIT(s->queue, note, as_pointer('a'), .start_at = crew_in_ms(1))).status);
    scene_end(s);
    assert_notes("a");
}

TEST(timers_fire_again_after_a_destroy_that_was_refused)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, 0);
    puppet job;
    puppet_start(&job, s->queue);
    submit_notes(queue, "a");
    crew_future *timer = SUBMIT(queue, note, as_pointer('b'), .start_at = crew_in_ms(5));
    assert_status(puppet_call(&job, call_queue_destroy, queue), CREW_DEADLOCK);
    assert_ok(finish(timer).status);
    assert_notes("ab");
    scene_end(s);
}

static crew_result rearm_at_once(void *queue)
{
    return report(TRY_SUBMIT(queue, rearm_at_once, queue, .start_at = crew_now()));
}

TEST(timers_that_rearm_do_not_hold_up_a_queues_destroy_inside_its_pools)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = QUEUE(s, 0);
    puppet job;
    puppet_start(&job, s->queue);
    assert_ok(reported(rearm_at_once(queue)));
    caller destroyer;
    begin_ending(s, queue, POOL_DESTROY, &destroyer);
    assert_ok(puppet_call(&job, call_queue_destroy, queue));
    await_ending(s, POOL_DESTROY, &destroyer);
}

typedef struct detacher {
    crew_queue *queue;
    bool waits_for_the_group;
} detacher;

static crew_result detach_and_wait_for_a_timer(void *a_detacher)
{
    detacher *self = a_detacher;
    crew_group *group = GROUP(0);
    crew_future *timer =
        SUBMIT(self->queue, return_arg, NULL, .start_at = crew_in_ms(3), .group = group);
    crew_future *next = then(timer, self->queue, pass_on, NULL);
    assert_ok(crew_submit(self->queue, return_arg, NULL, NULL));
    assert_ok(crew_queue_detach(self->queue));
    crew_result result =
        self->waits_for_the_group ? crew_group_wait_helping(group) : crew_join(next);
    crew_release(timer);
    crew_release(next);
    crew_group_release(group);
    return report(result.status);
}

/* On a limited queue the plain join may not pass the job in front, and the only worker is its own.
 */
TEST_EACH(a_wait_for_a_timer_of_a_detached_queue_ends, 4)
{
    scene *s = IDLE_SCENE(.workers = 1);
    detacher job = {QUEUE(s, .limit = _i / 2), _i % 2};
    crew_status status = call_in_job(s->queue, detach_and_wait_for_a_timer, &job);
    assert_status(status, _i == 2 ? CREW_DEADLOCK : CREW_OK);
    scene_end(s);
}

TEST_EACH(the_end_of_a_queue_keeps_to_its_rate_and_ignores_its_pause, ENDINGS)
{
    enum { POSTS = 21, RATE = 1000 };
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = QUEUE(s, .rate = RATE, .burst = 1);
    atomic_int runs = 0;
    crew_queue_pause(queue);
    for (int i = 0; i < POSTS; i++)
        assert_ok(crew_post(queue, count_task, &runs));
    crew_deadline earliest_end = crew_in_ms((POSTS - 1) * 1000 / RATE);
    end_work(s, queue, _i);
    ck_assert_int_ge(crew_now().ns, earliest_end.ns);
    ck_assert_int_eq(runs, POSTS);
    scene_end(s);
}

TEST_EACH(a_repeating_job_is_asked_to_stop_in_its_run, (ENDINGS + 3) * 2)
{
    enum { QUEUE_CLOSE = ENDINGS, POOL_CLOSE, SHUTDOWN };
    int way = _i / 2;
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, 0);
    script job = SCRIPT(_i % 2 ? "os" : "ow");
    crew_future *future = PLAY(queue, &job, .repeat_ns = 1000);
    await_that(job.runs == 2);
    if (way == QUEUE_CLOSE)
        crew_queue_close(queue);
    else if (way == POOL_CLOSE)
        crew_pool_close(s->pool);
    else if (way == SHUTDOWN)
        assert_ok(crew_pool_shutdown(s->pool, crew_never(), crew_never()));
    else
        end_work(s, queue, way);
    assert_status(finish(future).status, CREW_CANCELLED);
    scene_end(s);
    assert_played(job, 2);
}
