/* A request to stop a job reaches the batches, splits and teams that it calls. */
#include "nests.h"

enum { BY_POLLING, BY_SLEEPING, BY_AN_INTERRUPT, WAYS_TO_SEE };

typedef struct watch {
    int way;
    atomic_int entered, left;
} watch;

static void open_gate_task(void *a_gate) { gate_open(a_gate); }

static void block_until_asked(void *a_watch)
{
    watch *self = a_watch;
    gate blocked = CLOSED_GATE;
    self->entered++;
    if (self->way == BY_POLLING)
        await_that(crew_cancel_requested());
    else if (self->way == BY_SLEEPING)
        assert_status(crew_sleep_until(crew_never()), CREW_CANCELLED);
    else
        crew_interruptible(pass_gate, open_gate_task, &blocked);
    self->left++;
}

TEST_EACH(each_part_sees_the_stop_and_none_is_skipped, NEST_KINDS *WAYS_TO_SEE *NEST_PLACES)
{
    scene *s = IDLE_SCENE(.workers = 3);
    scene *other = IDLE_SCENE(.workers = 2);
    watch seen = {.way = _i / NEST_KINDS % WAYS_TO_SEE};
    crew_queue *queue = place_for_nest(_i / NEST_KINDS / WAYS_TO_SEE, s, other);
    nest call = {_i % NEST_KINDS, queue, block_until_asked, &seen};
    crew_future *job = submit(s->queue, run_nest, &call);
    await_that(seen.entered > 0);
    ck_assert(!crew_cancel(job));
    assert_status(reported(finish(job)), is_a_for(call.kind) ? CREW_CANCELLED : CREW_OK);
    ck_assert_int_eq(seen.left, 2);
    scene_end(s);
    scene_end(other);
}

/* The work is on another pool, so that only the calling job is asked. */
TEST_EACH(every_way_to_ask_reaches_the_parts, NEST_KINDS *WAYS_TO_ASK)
{
    scene *s = IDLE_SCENE(.workers = 1);
    scene *other = IDLE_SCENE(.workers = 2);
    watch seen = {.way = BY_SLEEPING};
    nest call = {_i % NEST_KINDS, other->queue, block_until_asked, &seen};
    target job = start_target(s, run_nest, &call);
    await_that(seen.entered > 0);
    ask_to_stop(job, _i / NEST_KINDS);
    assert_ok(finish_target(job).status);
    ck_assert_int_eq(seen.left, 2);
    scene_end(s);
    scene_end(other);
}

TEST_EACH(a_timeout_reaches_the_parts_of_parts, NEST_KINDS *NEST_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 3, .limit = 3);
    scene *other = IDLE_SCENE(.workers = 4);
    watch seen = {.way = BY_SLEEPING};
    nest inner = {_i % NEST_KINDS, other->queue, block_until_asked, &seen};
    nest outer = {_i / NEST_KINDS, s->queue, run_nest_task, &inner};
    crew_status status =
        reported(finish(SUBMIT(s->queue, run_nest, &outer, .run_for_ns = 2000000)));
    assert_status(status, is_a_for(outer.kind) ? CREW_CANCELLED : CREW_OK);
    ck_assert_int_eq(seen.left, 4);
    scene_end(s);
    scene_end(other);
}

TEST_EACH(parts_that_never_look_all_run_in_a_stopped_job, NEST_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    atomic_int parts = 0;
    puppet job;
    puppet_start(&job, s->queue);
    ck_assert(!crew_cancel(job.future));
    assert_ok(puppet_call(&job, run_nest, &(nest){_i, s->queue, count_task, &parts}));
    ck_assert_int_eq(parts, 2);
    scene_end(s);
}

static void look_then_pass(void *a_gate)
{
    ck_assert(!crew_cancel_requested());
    gate_pass(a_gate);
}

TEST(a_for_whose_ranges_looked_only_before_the_stop_succeeds)
{
    scene *s = IDLE_SCENE(.workers = 2);
    nest call = {IN_FOR_WITH_GRAIN, s->queue, look_then_pass, &s->hold};
    crew_future *job = submit(s->queue, run_nest, &call);
    gate_await_arrivals(&s->hold, 2);
    ck_assert(!crew_cancel(job));
    gate_open(&s->hold);
    assert_ok(reported(finish(job)));
    scene_end(s);
}

/* ---- crew_stop_self ---- */

static crew_result stop_self_and_give_up(void *unused)
{
    crew_stop_self();
    return give_up_if_asked(unused);
}

TEST_EACH(a_job_may_ask_itself_to_stop, VENUES * 2)
{
    venue v = venue_begin(_i % VENUES);
    crew_future *job = SUBMIT(v.queue, stop_self_and_give_up, NULL, .repeat_ns = _i / VENUES);
    crew_future *next = submit(v.queue, give_up_if_asked, NULL);
    assert_status(venue_finish(v, job).status, CREW_CANCELLED);
    assert_ok(venue_finish(v, next).status);
    venue_end(v);
}

TEST(stop_self_does_nothing_outside_a_job) { assert_ok(stop_self_and_give_up(NULL).status); }

static void stop_self_task(void *count)
{
    crew_stop_self();
    if (crew_cancel_requested())
        count_task(count);
}

static crew_result run_nest_unasked(void *a_nest)
{
    crew_result result = run_nest(a_nest);
    return crew_cancel_requested() ? crew_fail(1) : result;
}

TEST_EACH(stop_self_cancels_the_innermost_batch_and_not_its_caller, IN_TEAM)
{
    scene *s = IDLE_SCENE(.workers = 1);
    atomic_int asked = 0;
    nest call = {_i, s->queue, stop_self_task, &asked};
    assert_status(call_in_job(s->queue, run_nest_unasked, &call), CREW_CANCELLED);
    if (_i != IN_FOR) /* one range may hold both indexes */
        ck_assert_int_eq(asked, 1);
    scene_end(s);
}

static void stop_the_team_from(int rank, int size, void *stopper)
{
    (void)size;
    if (rank == as_number(stopper))
        crew_stop_self();
    assert_status(crew_sleep_until(crew_never()), CREW_CANCELLED);
}

TEST_EACH(stop_self_reaches_every_member_of_a_team, 2)
{
    scene *s = IDLE_SCENE(.workers = 3);
    assert_ok(crew_together(s->queue, 3, stop_the_team_from, as_pointer(_i)));
    ck_assert(!crew_cancel_requested());
    scene_end(s);
}

static void stop_self_post(void *letter)
{
    note_task(stop_self_and_give_up(NULL).status ? letter : as_pointer('?'));
}
static void note_if_unasked(void *letter)
{
    note_task(crew_cancel_requested() ? as_pointer('?') : letter);
}

TEST_EACH(a_post_that_stops_itself_stops_no_other_post, VENUES)
{
    venue v = venue_begin(_i);
    assert_ok(crew_post(v.queue, note_if_unasked, as_pointer('a')));
    assert_ok(crew_post(v.queue, stop_self_post, as_pointer('b')));
    assert_ok(crew_post(v.queue, note_if_unasked, as_pointer('c')));
    venue_end(v);
    assert_notes("abc");
}
