/* crew_together: how a team gathers. */
#include "batches.h"

#include <limits.h>

enum { MOST_MEMBERS = 3 };

typedef struct team {
    int runs[MOST_MEMBERS];
    sync_word arrived[MOST_MEMBERS];
} team;

static void meet_the_team(int rank, int size, void *context)
{
    team *self = context;
    expect(model_locks_held() == 0);
    open_gate(&self->arrived[rank]);
    await_gate(&self->arrived[(rank + 1) % size]);
    expect(++self->runs[rank] == 1); /* last, so that a caller who returns early sees none */
}

static crew_status gather_until(crew_queue *queue, int size, crew_deadline gather_by)
{
    team members = {0};
    crew_status status = crew_together_until(queue, size, meet_the_team, &members, gather_by);
    for (int rank = 0; rank < size; rank++)
        expect(members.runs[rank] == (status == CREW_OK));
    return status;
}

static crew_status gather(crew_queue *queue, int size)
{
    return gather_until(queue, size, crew_never());
}

static void gather_two(probe *self) { self->outcome = gather(self->stage->queue, 2); }

SCENARIO(an_outside_team_waits_behind_a_job, .workers = 1, .limit = 2, .jobs = 1)
{
    expect_ok(post(s->queue, &s->jobs[0]));
    expect_ok(gather(s->queue, 2));
    expect(s->jobs[0].runs == 1);
    destroy_pool(s);
}

SCENARIO(a_jobs_team_races_a_post, .workers = 2, .jobs = 2)
{
    run_with(s, &s->jobs[0], gather_two);
    expect_ok(post(s->queue, &s->jobs[1]));
    expect_ok(outcome_of(&s->jobs[0]));
}

SCENARIO(a_team_holds_one_worker_until_the_other_is_free, .workers = 2, .limit = 3, .jobs = 1,
         .random_runs = 2000)
{
    create_side(s, (crew_queue_options){0});
    occupy(s->side, &s->jobs[0]);
    spawn(s, finish_first_job);
    expect_ok(gather(s->queue, 3));
    expect(s->jobs[0].runs == 1);
}

static void gather_three_on_side(stage *s) { expect_ok(gather(s->side, 3)); }

SCENARIO(two_teams_gather_one_at_a_time, .workers = 2, .limit = 3, .random_runs = 4000)
{
    create_side(s, (crew_queue_options){.limit = 3});
    spawn(s, gather_three_on_side);
    expect_ok(gather(s->queue, 3));
}

static void join_first_job(probe *self)
{
    self->outcome = crew_join(self->stage->jobs[0].future).status;
}

static void expect_one_of_two_to_be_stuck(stage *s)
{
    for (int i = 0; i < 2; i++)
        occupy(s->queue, &s->jobs[i]);
    for (int i = 0; i < 2; i++)
        open_gate(&s->jobs[i].may_finish);
    crew_status first = outcome_of(&s->jobs[0]);
    expect(first + outcome_of(&s->jobs[1]) == CREW_OK + CREW_DEADLOCK);
}

SCENARIO(one_of_two_jobs_that_each_need_both_workers_is_told, .workers = 2, .jobs = 2,
         .random_runs = 2000)
{
    s->jobs[0].body = s->jobs[1].body = gather_two;
    expect_one_of_two_to_be_stuck(s);
}

SCENARIO(a_team_that_needs_the_worker_which_joins_it_is_stuck, .workers = 2, .jobs = 2,
         .random_runs = 2000)
{
    s->jobs[0].body = gather_two;
    s->jobs[1].body = join_first_job;
    expect_one_of_two_to_be_stuck(s);
}

static void gather_three(probe *self) { self->outcome = gather(self->stage->queue, 3); }

SCENARIO(a_gathering_that_lacks_the_worker_which_joins_it_is_stuck, .workers = 3, .limit = 4,
         .jobs = 2, .random_runs = 2000)
{
    s->jobs[0].body = gather_three;
    s->jobs[1].body = join_first_job;
    expect_one_of_two_to_be_stuck(s);
}

static void lower_limit(stage *s) { expect_ok(crew_queue_set_limit(s->queue, 1)); }

SCENARIO(a_gathering_races_cancel_all_close_and_a_lower_limit, .workers = 2, .limit = 3,
         .random_runs = 8000)
{
    void (*const rivals[])(stage * s) = {cancel_all_jobs, close_queue, lower_limit};
    const crew_status refusals[] = {CREW_CANCELLED, CREW_CLOSED, CREW_INVALID};
    int rival = model_choose(3);
    spawn(s, rivals[rival]);
    crew_status status = gather(s->queue, 3);
    expect(status == CREW_OK || status == refusals[rival]);
    expect_ok(crew_queue_wait_idle(s->queue));
}

static void cancel_all_once_it_gathers(stage *s)
{
    model_await_quiet();
    cancel_all_jobs(s);
}

SCENARIO(a_team_that_cannot_gather_frees_its_worker_and_permits, .workers = 2, .limit = 3,
         .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    occupy(s->side, &s->jobs[0]);
    bool is_timed = model_choose(2);
    if (!is_timed)
        spawn(s, cancel_all_once_it_gathers);
    crew_status status = gather_until(s->queue, 3, is_timed ? in_ms(1) : crew_never());
    expect(status == (is_timed ? CREW_TIMEOUT : CREW_CANCELLED));
    expect_ok(submit(s->queue, &s->jobs[1]));
    expect_ok(crew_join(s->jobs[1].future).status);
    finish_first_job(s);
}

SCENARIO(a_timed_gathering_races_its_last_worker, .workers = 1, .limit = 2)
{
    crew_deadline deadline = in_ms(1);
    crew_status status = gather_until(s->queue, 2, deadline);
    expect(status == CREW_OK || (status == CREW_TIMEOUT && crew_now().ns >= deadline.ns));
}

static void gather_one_on_side(probe *self) { self->outcome = gather(self->stage->side, 1); }

/* No worker is left to give the team its turn, so the caller itself has to hear of it. */
SCENARIO(a_team_of_one_with_no_free_worker_races_resume, .workers = 2, .jobs = 2)
{
    occupy(s->queue, &s->jobs[1]);
    create_side(s, (crew_queue_options){0});
    crew_queue_pause(s->side);
    run_with(s, &s->jobs[0], gather_one_on_side);
    crew_queue_resume(s->side);
    expect_ok(outcome_of(&s->jobs[0]));
    open_gate(&s->jobs[1].may_finish);
}

static void free_the_worker_for_another_job(stage *s)
{
    model_await_quiet();
    s->jobs[1].body = await_signal;
    expect_ok(post(s->side, &s->jobs[1]));
    finish_first_job(s);
}

SCENARIO(a_free_worker_joins_a_gathering_before_any_job, .workers = 2, .limit = 3, .jobs = 2,
         .random_runs = 1000)
{
    create_side(s, (crew_queue_options){.priority = INT_MAX});
    occupy(s->side, &s->jobs[0]);
    spawn(s, free_the_worker_for_another_job);
    expect_ok(gather(s->queue, 3));
    open_gate(&s->signal);
}

static void gather_two_on_side(probe *self) { self->outcome = gather(self->stage->side, 2); }

static void map_on_side(probe *self)
{
    self->outcome = checked_map(self->stage->side, (items){.count = 1, .failing = NO_ITEM});
}

/* The team needs the map's worker, and the map may need the permits that the team has reserved. */
SCENARIO(a_wait_for_the_permits_of_a_gathering_team_is_no_way_out, .workers = 2, .jobs = 2,
         .needs_ticks = true, .random_runs = 2000)
{
    create_side(s, (crew_queue_options){.limit = 2});
    s->jobs[0].body = gather_two_on_side;
    s->jobs[1].body = map_on_side;
    for (int i = 0; i < 2; i++)
        occupy(s->queue, &s->jobs[i]);
    for (int i = 0; i < 2; i++)
        open_gate(&s->jobs[i].may_finish);
    crew_status first = outcome_of(&s->jobs[0]);
    expect(outcome_of(&s->jobs[1]) == CREW_OK || first == CREW_OK);
}

static void signal_from_member(int rank, int size, void *a_stage)
{
    if (rank == size - 1)
        open_gate(&((stage *)a_stage)->signal);
}

static void run_a_team_of_two(stage *s)
{
    expect_ok(crew_together(s->queue, 2, signal_from_member, s));
}

SCENARIO(destroy_races_the_return_of_a_team, .workers = 1, .limit = 2)
{
    spawn(s, run_a_team_of_two);
    await_gate(&s->signal);
    destroy_pool(s);
}
