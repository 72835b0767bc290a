/* Changing a queue's limit, rate or capacity while it works. */
#include "batches.h"

static void set_limit_to_one(stage *s) { expect_ok(crew_queue_set_limit(s->queue, 1)); }
static void set_limit_to_two(stage *s) { expect_ok(crew_queue_set_limit(s->queue, 2)); }

SCENARIO(a_higher_limit_races_a_start, .workers = 2, .limit = 1, .jobs = 2)
{
    run_with(s, &s->jobs[0], meet_the_other);
    run_with(s, &s->jobs[1], meet_the_other);
    set_limit_to_two(s);
}

SCENARIO(a_lower_limit_races_the_submit_of_a_heavy_job, .workers = 1, .limit = 2, .jobs = 2)
{
    expect_ok(post(s->queue, &s->jobs[0]));
    spawn(s, set_limit_to_one);
    s->jobs[1].options.weight = 2;
    crew_status status = submit(s->queue, &s->jobs[1]);
    expect(status == CREW_OK || status == CREW_INVALID);
}

SCENARIO(a_change_of_limit_races_a_lent_permit, .workers = 2, .jobs = 3)
{
    bool raises = model_choose(2);
    if (raises)
        set_limit_to_one(s);
    run_with(s, &s->jobs[0], submit_and_help_next);
    (raises ? set_limit_to_two : set_limit_to_one)(s);
    expect_ok(post(s->queue, &s->jobs[2]));
    expect_ok(outcome_of(&s->jobs[0]));
}

static void submit_to_main_and_help(size_t begin, size_t end, int slot, void *context)
{
    (void)end;
    (void)slot;
    submit_and_help_next((probe *)context + 2 * begin);
    expect_ok(((probe *)context)[2 * begin].outcome);
}

SCENARIO(a_lower_limit_races_a_batch_that_lends, .workers = 2, .jobs = 4, .random_runs = 4000)
{
    spawn(s, set_limit_to_one);
    expect_ok(crew_for(s->queue, 2, 1, submit_to_main_and_help, s->jobs));
}

SCENARIO(a_lower_limit_makes_a_join_stuck, .workers = 2, .needs_ticks = true, .jobs = 2)
{
    s->jobs[0].body = join_next;
    occupy(s->queue, &s->jobs[0]);
    crew_queue_pause(s->queue);
    expect_ok(submit(s->queue, &s->jobs[1]));
    finish_first_job(s);
    crew_queue_resume(s->queue);
    set_limit_to_one(s);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK || s->jobs[1].runs == 1);
}

static void set_capacity_to_one(stage *s) { expect_ok(crew_queue_set_capacity(s->queue, 1)); }
static void set_capacity_to_three(stage *s) { expect_ok(crew_queue_set_capacity(s->queue, 3)); }

SCENARIO(a_higher_capacity_admits_blocked_submitters, .workers = 1, .capacity = 1, .jobs = 3)
{
    occupy(s->queue, &s->jobs[0]);
    spawn(s, set_capacity_to_three);
    spawn(s, post_second_job);
    expect_ok(post(s->queue, &s->jobs[2]));
    join_actors(s);
    finish_first_job(s);
}

SCENARIO(a_higher_capacity_settles_a_room_notice, .workers = 1, .capacity = 1, .jobs = 1)
{
    occupy(s->queue, &s->jobs[0]);
    spawn(s, set_capacity_to_three);
    expect_ok(crew_queue_when_room(s->queue, &s->future));
    expect_ok(crew_join(s->future).status);
    finish_first_job(s);
}

SCENARIO(a_lower_capacity_races_submits_and_ends, .workers = 1, .capacity = 2, .jobs = 5)
{
    spawn(s, set_capacity_to_one);
    for (int i = 1, end = model_choose(2) ? 4 : 1; i < end; i++)
        expect_ok(post(s->queue, &s->jobs[i]));
    join_actors(s);
    occupy(s->queue, &s->jobs[0]);
    s->jobs[4].options.admit_by = crew_now();
    expect(submit(s->queue, &s->jobs[4]) == CREW_FULL);
    finish_first_job(s);
}

/* One start in a thousand seconds, so the second job waits for longer than any scenario lasts. */
static void submit_two_at_a_crawl(stage *s)
{
    create_side(s, (crew_queue_options){.rate = 0.001});
    expect_ok(submit(s->side, &s->jobs[0]));
    expect_ok(submit(s->side, &s->jobs[1]));
}

SCENARIO(lifting_a_rate_races_a_start, .workers = 1, .jobs = 2)
{
    submit_two_at_a_crawl(s);
    expect_ok(crew_queue_set_rate(s->side, 0, 0));
}

SCENARIO(a_higher_rate_moves_the_alarm, .workers = 1, .jobs = 2)
{
    submit_two_at_a_crawl(s);
    expect_ok(crew_queue_set_rate(s->side, 1000, 1));
    expect_ok(join_as_time_passes(&s->jobs[1]).status);
}

SCENARIO(a_new_rate_races_a_start_and_holds_up_no_other_queue, .workers = 1, .jobs = 4)
{
    create_side(s, (crew_queue_options){0});
    expect_ok(post(s->side, &s->jobs[0]));
    expect_ok(crew_queue_set_rate(s->side, 1000, 1));
    expect_ok(post(s->side, &s->jobs[1]));
    expect_ok(submit(s->side, &s->jobs[2]));
    expect_ok(submit(s->queue, &s->jobs[3]));
    expect_ok(crew_join(s->jobs[3].future).status);
    expect_ok(join_as_time_passes(&s->jobs[2]).status);
}

SCENARIO(queues_with_shares_come_and_go, .workers = 2, .jobs = 3, .random_runs = 2000)
{
    expect_ok(post(s->queue, &s->jobs[0]));
    create_side(s, (crew_queue_options){.share = 3});
    expect_ok(post(s->side, &s->jobs[1]));
    expect_ok(crew_queue_detach(s->side));
    expect_ok(post(s->queue, &s->jobs[2]));
}

static void note_end(probe *self) { self->outcome = CREW_CLOSED; }

static void expect_both_have_ended(probe *self)
{
    expect(self[-2].outcome == CREW_CLOSED && self[-1].outcome == CREW_CLOSED);
}

SCENARIO(a_lower_limit_binds_a_job_behind_two_that_run, .workers = 3, .limit = 2, .jobs = 3)
{
    for (int i = 0; i < 2; i++) {
        s->jobs[i].body = note_end;
        occupy(s->queue, &s->jobs[i]);
    }
    run_with(s, &s->jobs[2], expect_both_have_ended);
    set_limit_to_one(s);
    for (int i = 0; i < 2; i++)
        open_gate(&s->jobs[i].may_finish);
}

static void help_two_on_side(probe *self)
{
    for (probe *child = self + 1; child <= self + 2; child++) {
        expect_ok(submit(self->stage->side, child));
        expect_ok(crew_join_helping(child->future).status);
    }
}

SCENARIO(lifting_a_rate_wakes_a_helper, .workers = 1, .needs_ticks = true, .jobs = 3)
{
    create_side(s, (crew_queue_options){.rate = 0.001});
    run_with(s, &s->jobs[0], help_two_on_side);
    expect_ok(crew_queue_set_rate(s->side, 0, 0));
}

static void await_signal_in_item(stage *s, size_t index)
{
    (void)index;
    await_gate(&s->signal);
}

static void run_batch_on_main(probe *self)
{
    items work = {.stage = self->stage, .count = 3, .each = await_signal_in_item};
    self->outcome = checked_for(self->stage->queue, work);
}

/* Job 0 holds a permit and joins job 1, whose two carriers both step aside for the new limit. */
SCENARIO(a_lower_limit_makes_a_nested_batch_stuck, .workers = 3, .needs_ticks = true, .limit = 3,
         .jobs = 2, .random_runs = 1000)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = join_next;
    s->jobs[1].body = run_batch_on_main;
    occupy(s->queue, &s->jobs[0]);
    expect_ok(submit(s->side, &s->jobs[1]));
    finish_first_job(s);
    model_await_quiet();
    set_limit_to_one(s);
    open_gate(&s->signal);
    crew_status first = outcome_of(&s->jobs[0]);
    expect(first + outcome_of(&s->jobs[1]) == CREW_OK + CREW_DEADLOCK);
}
