/* crew_both: offering a half, stealing it, and the owner's wait. */
#include "stage.h"

static void run_half(void *arg)
{
    probe *half = arg;
    expect(model_locks_held() == 0 && ++half->runs == 1);
    open_gate(&half->started);
    if (half->body)
        half->body(half);
}

/* Both halves are on this stack, so a thief that is late touches a frame that has returned. */
static crew_status split_on(crew_queue *queue, stage *s, void (*first)(probe *self),
                            void (*second)(probe *self))
{
    probe halves[] = {{.stage = s, .body = first}, {.stage = s, .body = second}};
    crew_status status = crew_both(queue, run_half, &halves[0], run_half, &halves[1]);
    expect(halves[0].runs == (status == CREW_OK) && halves[1].runs == halves[0].runs);
    return status;
}

static void split(probe *self, void (*first)(probe *self), void (*second)(probe *self))
{
    expect_ok(split_on(NULL, self->stage, first, second));
}

/* A first half with this body forces the second to be stolen. */
static void await_thief(probe *self) { await_gate(&self[1].started); }

static void split_once(probe *self) { split(self, NULL, NULL); }
static void split_for_a_thief(probe *self) { split(self, await_thief, NULL); }

static void split_twice(probe *self)
{
    split_once(self);
    split_once(self);
}

SCENARIO(a_thief_races_the_owner_for_a_half, .workers = 2, .jobs = 1)
{
    run_with(s, &s->jobs[0], split_twice);
}

SCENARIO(an_offer_races_a_worker_going_to_sleep, .workers = 2, .jobs = 2)
{
    expect_ok(post(s->queue, &s->jobs[1]));
    run_with(s, &s->jobs[0], split_for_a_thief);
}

static void split_for_a_thief_twice(probe *self)
{
    split_for_a_thief(self);
    split_for_a_thief(self);
}

SCENARIO(a_second_offer_races_the_thief_leaving, .workers = 2, .jobs = 1)
{
    run_with(s, &s->jobs[0], split_for_a_thief_twice);
}

SCENARIO(a_free_permit_brings_a_thief, .workers = 3, .limit = 2, .jobs = 2)
{
    occupy(s->queue, &s->jobs[0]);
    run_with(s, &s->jobs[1], split_for_a_thief);
    finish_first_job(s);
}

static void split_and_help(probe *self) { split(self, await_thief, split_for_a_thief); }

SCENARIO(a_waiting_owner_takes_work_from_its_thief, .workers = 2, .jobs = 1)
{
    run_with(s, &s->jobs[0], split_and_help);
}

/* The owner waits for this half for as long as the unrelated job has offers. */
static void post_unrelated_job(probe *self)
{
    expect_ok(post(self->stage->queue, &self->stage->jobs[1]));
    await_gate(&self->stage->jobs[1].may_finish);
}

static void split_while_busy(probe *self)
{
    sync_store(&self->stage->signal, (uint32_t)crew_worker_index(self->stage->pool) + 1);
    split(self, await_thief, post_unrelated_job);
    sync_store(&self->stage->signal, 0);
}

static void split_away_from_the_owner(probe *self)
{
    uint32_t here = (uint32_t)crew_worker_index(self->stage->pool) + 1;
    expect(sync_load(&self->stage->signal) != here);
}

static void split_unrelated(probe *self)
{
    split(self, split_away_from_the_owner, split_away_from_the_owner);
    open_gate(&self->may_finish);
}

SCENARIO(a_waiting_owner_runs_nothing_unrelated, .workers = 3, .jobs = 2, .random_runs = 4000)
{
    s->jobs[1].body = split_unrelated;
    run_with(s, &s->jobs[0], split_while_busy);
}

/* The two steps leave room for a switch, so another leaf can be seen inside. */
static void stay_within_limit(probe *self)
{
    crew_queue_options options;
    expect_ok(crew_queue_get_options(self->stage->queue, &options));
    expect(sync_add(&self->stage->signal, 1) < (uint32_t)options.limit);
    sync_sub(&self->stage->signal, 1);
}

static void tree_of_two(probe *self) { split(self, stay_within_limit, stay_within_limit); }
static void tree_of_four(probe *self) { split(self, tree_of_two, tree_of_two); }
static void tree_of_eight(probe *self) { split(self, tree_of_four, tree_of_four); }

SCENARIO(a_split_on_a_serial_queue_is_not_stolen, .workers = 2, .limit = 1, .jobs = 1)
{
    run_with(s, &s->jobs[0], tree_of_two);
}

SCENARIO(two_trees_stay_within_the_limit, .workers = 3, .limit = 2, .jobs = 2, .random_runs = 2000)
{
    run_with(s, &s->jobs[0], tree_of_eight);
    run_with(s, &s->jobs[1], tree_of_four);
}

SCENARIO(three_workers_share_a_tree_during_destroy, .workers = 3, .jobs = 1, .random_runs = 2000)
{
    run_with(s, &s->jobs[0], tree_of_eight);
    destroy_pool(s);
}

/* Deeper than the halves that a thread offers unasked. */
enum { CHAIN = 7 };

static void lean_left(probe *self)
{
    if (++self->stage->count < CHAIN)
        split(self, lean_left, NULL);
}

SCENARIO(thieves_ask_for_the_private_halves_of_a_chain, .workers = 3, .jobs = 1,
         .random_runs = 3000)
{
    run_with(s, &s->jobs[0], lean_left);
}

SCENARIO(an_outside_split_races_close, .workers = 1, .limit = 2)
{
    spawn(s, close_queue);
    crew_status status = split_on(s->queue, s, NULL, NULL);
    expect(status == CREW_OK || status == CREW_CLOSED);
}

static void split_from_outside(stage *s) { expect_ok(split_on(s->queue, s, NULL, split_once)); }

SCENARIO(an_outside_owner_ends_while_a_thief_looks, .workers = 1, .limit = 2)
{
    spawn(s, split_from_outside);
    join_actors(s);
    destroy_pool(s);
}

static void split_on_side(probe *self)
{
    expect_ok(split_on(self->stage->side, self->stage, NULL, NULL));
}

static void split_across_queues(probe *self) { split(self, split_on_side, NULL); }

SCENARIO(one_thread_holds_halves_of_two_queues, .workers = 2, .jobs = 1)
{
    create_side(s, (crew_queue_options){0});
    run_with(s, &s->jobs[0], split_across_queues);
    expect_ok(outcome_of(&s->jobs[0]));
    expect_ok(crew_queue_destroy(s->side));
}

static void split_and_sleep(probe *self)
{
    open_gate(&self->started);
    split(self, await_thief, sleep_until_stopped);
}

SCENARIO(a_cancel_reaches_a_stolen_half, .workers = 2, .jobs = 1)
{
    run_with(s, &s->jobs[0], split_and_sleep);
    await_gate(&s->jobs[0].started);
    (model_choose(2) ? cancel_first_job : cancel_all_jobs)(s);
}

static void join_a_job_that_cannot_start(probe *self)
{
    stage *s = self->stage;
    probe *awaited = &s->jobs[model_choose(2)];
    if (awaited == &s->jobs[1])
        expect_ok(submit(s->queue, awaited));
    expect(crew_join(awaited->future).status == CREW_DEADLOCK);
}

static void split_into_deadlock(probe *self)
{
    split(self, await_thief, join_a_job_that_cannot_start);
}

SCENARIO(a_thief_that_joins_its_owner_or_a_stuck_job_is_told, .workers = 2, .limit = 2, .jobs = 2)
{
    run_with(s, &s->jobs[0], split_into_deadlock);
}

static void split_deeply_and_then_for_a_thief(probe *self)
{
    lean_left(self);
    split_for_a_thief(self);
}

static void split_within_one_scope(probe *self)
{
    split(self, split_deeply_and_then_for_a_thief, NULL);
}

SCENARIO(an_owner_offers_again_after_a_deep_chain, .workers = 2, .jobs = 1, .random_runs = 500)
{
    run_with(s, &s->jobs[0], split_within_one_scope);
}
