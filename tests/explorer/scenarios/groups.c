/* A group's cancel, its first failure, its waits and its release. */
#include "stage.h"

static void submit_to_group(stage *s, crew_queue *queue, probe *job)
{
    expect_ok(submit(queue, grouped(s, job)));
}

static void expect_wait_gives(stage *s, crew_status status)
{
    expect(crew_group_wait(s->group).status == status);
    for (int i = 0; i < s->jobs_used; i++) {
        const probe *job = &s->jobs[i];
        if (job->options.group == s->group && job->future)
            expect(crew_is_settled(job->future) && job->args_freed == 1);
    }
}

/* The job ends only if the cancel refuses it, drops it or asks it to stop. */
SCENARIO(group_cancel_races_a_submit_and_a_start, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    spawn(s, cancel_group);
    s->jobs[0].body = sleep_until_stopped;
    crew_status status = submit(s->queue, grouped(s, &s->jobs[0]));
    expect(status == CREW_OK || status == CREW_CANCELLED);
    expect_wait_gives(s, CREW_CANCELLED);
}

SCENARIO(group_cancel_races_the_end_of_a_job_and_destroy, .workers = 1, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    submit_to_group(s, s->queue, &s->jobs[0]);
    submit_to_group(s, s->queue, &s->jobs[1]);
    let_go(&s->jobs[0]);
    spawn(s, cancel_group);
    destroy_pool(s);
}

static void cancel_own_group(probe *self) { crew_group_cancel(self->options.group); }

SCENARIO(group_cancel_by_its_job_races_the_release, .workers = 1, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = cancel_own_group;
    submit_to_group(s, s->queue, &s->jobs[0]);
    crew_status status = submit(s->queue, grouped(s, &s->jobs[1]));
    release_group(s);
    expect(status == CREW_CANCELLED || crew_join(s->jobs[1].future).status == CREW_CANCELLED);
}

SCENARIO(group_cancel_races_another_and_a_plain_cancel, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].options.start_at = distant();
    model_focus(false);
    submit_to_group(s, s->queue, &s->jobs[0]);
    model_await_quiet();
    model_focus(true);
    spawn(s, cancel_group);
    spawn(s, cancel_first_job);
    cancel_group(s);
    expect_wait_gives(s, CREW_CANCELLED);
}

SCENARIO(group_cancel_races_a_continuation_and_its_source, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    expect_ok(crew_promise_create(&s->promise, &s->future));
    s->jobs[0].body = sleep_until_stopped;
    spawn(s, cancel_group);
    crew_status status = chain(s->future, s->queue, grouped(s, &s->jobs[0]));
    expect(status == CREW_OK || status == CREW_CANCELLED);
    settle_promise(s);
    expect_wait_gives(s, CREW_CANCELLED);
}

SCENARIO(group_cancel_refuses_a_blocked_submitter, .workers = 1, .capacity = 1, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    occupy(s->queue, &s->jobs[0]);
    spawn(s, cancel_group);
    bool room_comes = model_choose(2);
    if (room_comes)
        finish_first_job(s);
    crew_status status = submit(s->queue, grouped(s, &s->jobs[1]));
    expect(status == CREW_CANCELLED || (room_comes && status == CREW_OK));
    finish_first_job(s);
    expect_ok(crew_queue_wait_idle(s->queue));
}

SCENARIO(group_cancel_reaches_a_loop, .loop = true, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].options.start_at = distant();
    submit_to_group(s, crew_loop_queue(s->loop), &s->jobs[0]);
    spawn(s, cancel_group);
    if (model_choose(2))
        expect_ok(crew_loop_run(s->loop));
    destroy_loop(s);
}

SCENARIO(no_job_starts_once_a_failure_is_seen, .workers = 1, .loop = true, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    submit_to_group(s, crew_loop_queue(s->loop), &s->jobs[1]);
    s->jobs[0].fails = true;
    submit_to_group(s, s->queue, &s->jobs[0]);
    if (!crew_group_is_cancelled(s->group))
        expect(crew_join(s->jobs[0].future).status == CREW_FAILED);
    expect_ok(crew_loop_run(s->loop));
    expect(s->jobs[1].runs == 0 && crew_group_is_cancelled(s->group));
    expect_wait_gives(s, CREW_FAILED);
}

SCENARIO(a_failure_stops_a_running_sibling, .workers = 2, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = sleep_until_stopped;
    s->jobs[1].fails = true;
    submit_to_group(s, s->queue, &s->jobs[0]);
    submit_to_group(s, s->queue, &s->jobs[1]);
    expect_wait_gives(s, CREW_FAILED);
}

static void join_next_as_freed(void *job)
{
    ((probe *)job)->args_freed++;
    join_next(job);
}

/* The sibling ends only through the cancel that this same thread has yet to carry out. */
SCENARIO(a_failed_members_free_arg_can_wait_for_a_sibling, .workers = 2, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].fails = true;
    grouped(s, &s->jobs[0])->options.free_arg = join_next_as_freed;
    occupy(s->queue, &s->jobs[0]);
    run_with(s, grouped(s, &s->jobs[1]), sleep_until_stopped);
    finish_first_job(s);
    expect_wait_gives(s, CREW_FAILED);
    expect(s->jobs[0].outcome == CREW_CANCELLED);
}

SCENARIO(a_group_keeps_the_value_of_one_of_two_failures, .workers = 2, .jobs = 2)
{
    create_group(s, (crew_group_options){.flags = CREW_KEEP_GOING});
    for (int i = 0; i < 2; i++) {
        s->jobs[i].fails = true;
        submit_to_group(s, s->queue, owning(&s->jobs[i]));
        let_go(&s->jobs[i]);
    }
    crew_result first = crew_group_wait(s->group);
    expect(first.error == PROBE_ERROR && *(int *)first.value == 0);
    expect(s->jobs[0].runs == 1 && s->jobs[1].runs == 1);
    expect_ok(crew_pool_wait_idle(s->pool));
    expect(sync_load(&s->unread_failures) == 1);
}

static void add_next_job(probe *self)
{
    submit_to_group(self->stage, self->stage->queue, self + 1);
}

static void wait_for_group(stage *s)
{
    expect_ok(crew_group_wait(s->group).status);
    expect(s->jobs[1].runs == 1);
}

SCENARIO(group_waiters_see_the_job_that_a_job_adds, .workers = 1, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = add_next_job;
    submit_to_group(s, s->queue, &s->jobs[0]);
    spawn(s, wait_for_group);
    expect_wait_gives(s, CREW_OK);
}

SCENARIO(a_timed_wait_a_notice_and_the_release_race_the_last_job, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    submit_to_group(s, s->queue, &s->jobs[0]);
    expect_ok(crew_group_when_idle(s->group, &s->future));
    crew_status status = crew_group_wait_until(s->group, in_ms(1)).status;
    expect(status == CREW_TIMEOUT || s->jobs[0].runs == 1);
    release_group(s);
    expect(crew_join(s->future).status == CREW_OK && crew_is_settled(s->jobs[0].future));
}

static void help_own_timer(probe *self)
{
    crew_group *inner = NULL;
    expect_ok(crew_group_create(NULL, &inner));
    probe *timer = self + 1;
    timer->options = (crew_job_options){.group = inner, .start_at = in_ms(1)};
    expect_ok(submit(self->stage->queue, timer));
    expect_ok(crew_group_wait_helping(inner).status);
    crew_group_release(inner);
}

static void add_helper_and_help(probe *self)
{
    self[1].body = help_own_timer;
    add_next_job(self);
    self->outcome = crew_group_wait_helping(self->stage->group).status;
}

SCENARIO(nested_helping_waits_run_a_job_that_comes_during_their_sleep, .needs_ticks = true,
         .workers = 2, .jobs = 3, .random_runs = 2000)
{
    create_group(s, (crew_group_options){0});
    run_with(s, &s->jobs[0], add_helper_and_help);
    expect_ok(outcome_of(&s->jobs[0]));
}

/* Leaves a timer in a group of its own, and may return before that has been cancelled. */
static void open_inner_group(probe *self)
{
    crew_group *inner = NULL;
    expect_ok(crew_group_create(&(crew_group_options){.flags = CREW_CANCEL_WITH_CALLER}, &inner));
    probe *timer = self + 1;
    timer->options = (crew_job_options){.group = inner, .start_at = distant()};
    timer->may_not_run = true;
    submit(self->stage->queue, timer);
    if (model_choose(2))
        expect(crew_group_wait(inner).status == CREW_CANCELLED);
    crew_group_release(inner);
}

SCENARIO(group_cancel_reaches_an_inner_group_as_it_opens_and_ends, .workers = 1, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = open_inner_group;
    submit_to_group(s, s->queue, &s->jobs[0]);
    cancel_group(s);
    expect_wait_gives(s, CREW_CANCELLED);
}

static void cancel_group_and_signal(stage *s)
{
    cancel_group(s);
    open_gate(&s->signal);
}

SCENARIO(a_cancelled_group_refuses_a_submit, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    spawn(s, cancel_group_and_signal);
    bool was_cancelled = sync_load(&s->signal);
    crew_status status = submit(s->queue, grouped(s, &s->jobs[0]));
    expect(status == CREW_CANCELLED || (status == CREW_OK && !was_cancelled));
}

static void open_and_release_inner_group(probe *self)
{
    crew_group *inner = NULL;
    expect_ok(crew_group_create(&(crew_group_options){.flags = CREW_CANCEL_WITH_CALLER}, &inner));
    open_gate(&self->started);
    crew_group_release(inner);
}

SCENARIO(group_cancel_races_the_release_of_an_inner_group, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    run_with(s, grouped(s, &s->jobs[0]), open_and_release_inner_group);
    await_gate(&s->jobs[0].started);
    cancel_group(s);
}

SCENARIO(a_timeout_stops_a_running_sibling, .workers = 1, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = sleep_until_stopped;
    s->jobs[1].options.stop_by = in_ms(1);
    submit_to_group(s, s->queue, &s->jobs[0]);
    submit_to_group(s, s->queue, &s->jobs[1]);
    expect_wait_gives(s, CREW_EXPIRED);
}

static void note_group_wait(probe *self)
{
    self->outcome = crew_group_wait(self->stage->group).status;
}

/* Job 0 holds the only permit, and job 1 is pending already, so the queue was not empty. */
SCENARIO(a_wait_for_a_group_is_stuck_once_it_gets_a_stuck_member, .needs_ticks = true, .workers = 2,
         .limit = 1, .jobs = 4)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = note_group_wait;
    occupy(s->queue, &s->jobs[0]);
    model_focus(false);
    expect_ok(submit(s->queue, &s->jobs[1]));
    s->jobs[2].options.start_at = distant();
    submit_to_group(s, s->queue, &s->jobs[2]);
    model_await_quiet();
    model_focus(true);
    finish_first_job(s);
    probe *late = grouped(s, &s->jobs[3]);
    expect_ok(model_choose(2) ? submit(s->queue, late) : chain(s->jobs[1].future, s->queue, late));
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

static void wait_if_cancelled(probe *self)
{
    if (crew_group_is_cancelled(self->stage->group))
        expect(crew_group_wait(self->stage->group).status == CREW_CANCELLED);
}

/* The member has no worker, and the canceller may not have come to it yet. */
SCENARIO(a_wait_for_a_cancelled_group_is_live, .workers = 1, .limit = 1, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = wait_if_cancelled;
    occupy(s->queue, &s->jobs[0]);
    submit_to_group(s, s->queue, &s->jobs[1]);
    finish_first_job(s);
    cancel_group(s);
}

SCENARIO(the_release_of_a_notice_races_the_last_job, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    occupy(s->queue, grouped(s, &s->jobs[0]));
    crew_future *notice = NULL;
    expect_ok(crew_group_when_idle(s->group, &notice));
    finish_first_job(s);
    crew_release(notice);
}

static void create_a_tied_group(probe *self)
{
    create_group(self->stage, (crew_group_options){.flags = CREW_CANCEL_WITH_CALLER});
}

SCENARIO(a_tied_group_and_a_future_race_to_free_what_is_left_of_a_pool, .workers = 1, .jobs = 1)
{
    model_focus(false);
    run_with(s, &s->jobs[0], create_a_tied_group);
    destroy_pool(s);
    model_focus(true);
    spawn(s, release_group);
    let_go(&s->jobs[0]);
}

static void write_the_reason(probe *self) { self->stage->count = 1; }

SCENARIO(whoever_sees_a_group_cancelled_by_a_failure_sees_what_came_before, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].fails = true;
    run_with(s, grouped(s, &s->jobs[0]), write_the_reason);
    if (crew_group_is_cancelled(s->group))
        expect(s->count == 1);
}

/* ---- Values that nobody holds ---- */

SCENARIO(a_group_is_idle_only_once_an_unclaimed_value_is_freed, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    occupy(s->queue, owning(grouped(s, &s->jobs[0])));
    let_go(&s->jobs[0]);
    finish_first_job(s);
    switch (model_choose(4)) {
    case 0: expect_ok(crew_group_wait(s->group).status); break;
    case 1: crew_group_finish(s->group); break;
    case 2:
        cancel_group(s);
        expect(crew_group_wait(s->group).status == CREW_CANCELLED);
        break;
    default:
        expect_ok(crew_group_when_idle(s->group, &s->future));
        expect_ok(crew_join(s->future).status);
        break;
    }
    expect(s->jobs[0].values_freed == 1);
}

static void join_next_as_value_is_freed(void *value)
{
    probe *self = (probe *)(void *)((char *)value - offsetof(probe, values_freed));
    free_probe_value(value);
    join_next(self);
}

SCENARIO(a_cycle_through_a_members_free_value_is_reported, .workers = 2, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    grouped(s, &s->jobs[0])->options.free_value = join_next_as_value_is_freed;
    s->jobs[1].body = note_group_wait;
    for (int i = 0; i < 2; i++)
        occupy(s->queue, &s->jobs[i]);
    let_go(&s->jobs[0]);
    for (int i = 0; i < 2; i++)
        open_gate(&s->jobs[i].may_finish);
    expect_ok(crew_pool_wait_idle(s->pool));
    expect(s->jobs[0].outcome + s->jobs[1].outcome == CREW_OK + CREW_DEADLOCK);
}

/* ---- crew_group_finish ---- */

static void finish_group(probe *self)
{
    crew_group_finish(self->stage->group);
    expect(crew_is_settled(self[1].future));
}

/* The member continues the job that finishes its group, so only a cancel can end it. */
SCENARIO(finish_cancels_a_group_that_could_never_empty, .workers = 1, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = finish_group;
    occupy(s->queue, &s->jobs[0]);
    expect_ok(chain(s->jobs[0].future, s->queue, grouped(s, &s->jobs[1])));
    finish_first_job(s);
    expect_ok(outcome_of(&s->jobs[0]));
    expect(s->jobs[1].runs == 0);
}

static void join_previous(probe *self) { self->outcome = crew_join(self[-1].future).status; }

SCENARIO(the_other_wait_of_a_cycle_through_finish_gets_the_report, .workers = 2, .jobs = 2)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = finish_group;
    grouped(s, &s->jobs[1])->body = join_previous;
    for (int i = 0; i < 2; i++)
        occupy(s->queue, &s->jobs[i]);
    for (int i = 0; i < 2; i++)
        open_gate(&s->jobs[i].may_finish);
    expect(outcome_of(&s->jobs[1]) == CREW_DEADLOCK);
}

SCENARIO(finish_races_a_failure_and_leaves_it_unread, .workers = 1, .jobs = 1)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].fails = true;
    submit_to_group(s, s->queue, &s->jobs[0]);
    let_go(&s->jobs[0]);
    crew_group_finish(s->group);
    expect(s->jobs[0].args_freed == 1);
    release_group(s);
    destroy_pool(s);
    expect(sync_load(&s->unread_failures) == 1);
}
