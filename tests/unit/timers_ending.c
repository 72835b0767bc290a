/* Timers during a destroy or a detach. destroy_rules.c has the rest. */
#include "endings.h"

/* In each of these, some timer is always running or due. */
static const struct rhythm {
    int workers, timers;
    int64_t work_ms, rest_ms;
} rhythms[] = {{4, 4, 12, 2}, {1, 2, 3, 2}};

typedef struct heart {
    crew_queue *queue;
    struct rhythm rhythm;
    crew_future *source; /* if set, each beat is a continuation of it */
    atomic_int armed, beats, freed;
} heart;

static void arm(heart *self, int64_t in_ms);

static crew_result beat(void *a_heart)
{
    heart *self = a_heart;
    await_deadline(crew_in_ms(self->rhythm.work_ms));
    arm(self, self->rhythm.rest_ms);
    self->beats++;
    return crew_ok(NULL);
}

static crew_result beat_after(crew_result source, void *a_heart)
{
    (void)source;
    return beat(a_heart);
}

static void count_freed(void *a_heart) { ((heart *)a_heart)->freed++; }

static void arm(heart *self, int64_t in_ms)
{
    crew_job_options options = {.start_at = crew_in_ms(in_ms), .free_arg = count_freed};
    crew_status status =
        self->source ? crew_then(self->source, self->queue, beat_after, self, &options, NULL)
                     : crew_submit_with(self->queue, beat, self, &options, NULL);
    self->armed += status == CREW_OK;
}

static void start_staggered(heart *self)
{
    struct rhythm rhythm = self->rhythm;
    for (int i = 0; i < rhythm.timers; i++)
        arm(self, 1 + i * (rhythm.work_ms + rhythm.rest_ms) / rhythm.timers);
}

static void assert_every_timer_ended(heart *self)
{
    ck_assert_int_eq(self->freed, self->armed);
    ck_assert_int_ge(self->armed, self->beats);
    ck_assert_int_le(self->armed, self->beats + self->rhythm.timers);
    crew_release(self->source);
}

TEST_EACH(heartbeats_that_overlap_do_not_hold_up_a_destroy_or_a_detach, ENDINGS * 2 * 2)
{
    heart h = {.rhythm = rhythms[_i / ENDINGS % 2]};
    scene *s = IDLE_SCENE(.workers = h.rhythm.workers);
    h.queue = QUEUE(s, 0);
    h.source = _i / ENDINGS / 2 ? settled_as(crew_ok(NULL)) : NULL;
    start_staggered(&h);
    await_that(h.beats >= h.rhythm.timers);
    end_work(s, h.queue, _i % ENDINGS);
    assert_every_timer_ended(&h);
    scene_end(s);
}

TEST_EACH(heartbeats_that_overlap_do_not_hold_up_a_loops_destroy, 2)
{
    crew_loop *loop = new_loop();
    heart h = {.queue = crew_loop_queue(loop), .rhythm = rhythms[1]};
    h.source = _i ? settled_as(crew_ok(NULL)) : NULL;
    start_staggered(&h);
    while (h.beats < h.rhythm.timers)
        assert_status(crew_loop_run_until(loop, crew_in_ms(1)), CREW_TIMEOUT);
    assert_ok(crew_loop_destroy(loop));
    assert_every_timer_ended(&h);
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
