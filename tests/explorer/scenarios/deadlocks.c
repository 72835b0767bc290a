/* Deadlock detection: every cycle is reported, and no live wait is. */
#include "batches.h"

SCENARIO(a_join_that_lacks_a_permit_races_cancel, .workers = 2, .limit = 1, .jobs = 2)
{
    s->jobs[0].body = join_next;
    occupy(s->queue, &s->jobs[0]);
    expect_ok(submit(s->queue, owning(&s->jobs[1])));
    finish_first_job(s);
    bool cancelled = cancel(&s->jobs[1]);
    crew_status status = outcome_of(&s->jobs[0]);
    expect(status == CREW_DEADLOCK || (cancelled && status == CREW_CANCELLED));
}

SCENARIO(one_of_two_joins_that_lack_a_permit_is_told, .workers = 2, .limit = 2, .jobs = 4,
         .random_runs = 2000)
{
    run_with(s, &s->jobs[0], submit_and_join_next);
    run_with(s, &s->jobs[2], submit_and_join_next);
    crew_status first = outcome_of(&s->jobs[0]);
    crew_status second = outcome_of(&s->jobs[2]);
    expect(first == CREW_OK || second == CREW_OK);
}

SCENARIO(a_join_that_lacks_a_permit_is_stuck_once_its_job_is_pending, .workers = 2, .limit = 1,
         .jobs = 2, .needs_ticks = true, .random_runs = 2000)
{
    expect_ok(crew_promise_create(&s->promise, &s->future));
    s->jobs[1].options.start_at = model_choose(2) ? in_ms(1) : crew_never();
    s->jobs[0].body = join_next;
    occupy(s->queue, &s->jobs[0]);
    expect_ok(chain(s->future, s->queue, &s->jobs[1]));
    finish_first_job(s);
    settle_promise(s);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

SCENARIO(a_join_on_a_job_that_will_time_out_is_live, .workers = 1, .limit = 1, .jobs = 2)
{
    s->jobs[1].options.stop_by = in_ms(1);
    s->jobs[1].may_not_run = true;
    run_with(s, &s->jobs[0], submit_and_join_next);
    expect(outcome_of(&s->jobs[0]) == CREW_EXPIRED);
}

typedef enum way_out { RUNS_AT_ONCE, IS_TOLD, IS_CANCELLED, WAYS_OUT } way_out;

/* Has that job join the next, which is on a paused queue of its own. Returns that queue. */
static crew_queue *stall_on_a_pause(stage *s, probe *job, way_out way)
{
    crew_queue *queue = NULL;
    expect_ok(crew_queue_create(s->pool, &(crew_queue_options){.limit = way == IS_TOLD}, &queue));
    job->body = join_next;
    occupy(way == IS_TOLD ? queue : s->queue, job);
    model_focus(false);
    crew_queue_pause(queue);
    expect_ok(submit(queue, &job[1]));
    open_gate(&job->may_finish);
    model_await_quiet();
    model_focus(true);
    return queue;
}

static void end_the_stall(probe *job, crew_queue *queue, way_out way)
{
    const crew_status outcomes[] = {CREW_OK, CREW_DEADLOCK, CREW_CANCELLED};
    if (way == IS_CANCELLED)
        cancel(&job[1]);
    else
        crew_queue_resume(queue);
    expect(outcome_of(job) == outcomes[way]);
}

/* Only the newer of the two ticks. It must wake the older for its way out, or hand over the role.
 */
SCENARIO(the_lookout_serves_an_older_stall_or_hands_over, .workers = 2, .jobs = 4,
         .needs_ticks = true, .random_runs = 2000)
{
    way_out ways[2];
    crew_queue *queues[2];
    for (ptrdiff_t i = 0; i < 2; i++) {
        ways[i] = (way_out)model_choose(WAYS_OUT);
        queues[i] = stall_on_a_pause(s, &s->jobs[2 * i], ways[i]);
    }
    for (ptrdiff_t i = model_choose(2), left = 2; left > 0; left--, i = 1 - i)
        end_the_stall(&s->jobs[2 * i], queues[i], ways[i]);
}

static void join_on_own_paused_queue(stage *s, size_t index)
{
    (void)index;
    crew_queue_pause(s->side);
    expect_ok(submit(s->side, &s->jobs[2]));
    expect(crew_join(s->jobs[2].future).status == CREW_DEADLOCK);
}

static void stall_outside_the_pool(stage *s)
{
    expect_ok(
        checked_for(s->side, (items){.stage = s, .count = 1, .each = join_on_own_paused_queue}));
}

/* The older stall is no worker's, so the newer is stuck by itself. It then stays in job 1. */
SCENARIO(a_lookout_that_goes_to_help_hands_over, .workers = 1, .jobs = 3, .needs_ticks = true,
         .random_runs = 300)
{
    create_side(s, (crew_queue_options){.limit = 1});
    spawn(s, stall_outside_the_pool);
    model_await_quiet();
    s->jobs[1].is_held = true;
    crew_queue *queue = stall_on_a_pause(s, &s->jobs[0], RUNS_AT_ONCE);
    expect_ok(crew_queue_set_limit(queue, 1));
    crew_queue_resume(queue);
    await_gate(&s->jobs[1].started);
    crew_queue_resume(s->side);
    join_actors(s);
    open_gate(&s->jobs[1].may_finish);
}

static void wait_for_side(probe *self) { self->outcome = crew_queue_wait_idle(self->stage->side); }
static void wait_for_main(probe *self) { self->outcome = crew_queue_wait_idle(self->stage->queue); }

SCENARIO(queues_that_wait_for_each_other_are_reported, .workers = 2, .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = wait_for_side;
    s->jobs[1].body = wait_for_main;
    occupy(s->queue, &s->jobs[0]);
    occupy(s->side, &s->jobs[1]);
    open_gate(&s->jobs[0].may_finish);
    open_gate(&s->jobs[1].may_finish);
    crew_status first = outcome_of(&s->jobs[0]);
    crew_status second = outcome_of(&s->jobs[1]);
    expect(first + second == CREW_OK + CREW_DEADLOCK);
}

SCENARIO(a_wait_for_a_paused_queue_is_stuck_once_it_resumes, .needs_ticks = true, .workers = 1,
         .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    crew_queue_pause(s->side);
    expect_ok(post(s->side, &s->jobs[1]));
    run_with(s, &s->jobs[0], wait_for_side);
    crew_queue_resume(s->side);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

SCENARIO(a_wait_for_a_queue_is_stuck_once_its_timer_is_due, .needs_ticks = true, .workers = 1,
         .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = wait_for_side;
    occupy(s->queue, &s->jobs[0]);
    s->jobs[1].options.start_at = in_ms(1);
    expect_ok(submit(s->side, &s->jobs[1]));
    finish_first_job(s);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

static void destroy_side_from_job(probe *self)
{
    self->outcome = crew_queue_destroy(self->stage->side);
}

SCENARIO(a_job_destroys_a_queue_that_has_a_live_worker, .workers = 2, .jobs = 3)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[2].options.start_at = distant();
    s->jobs[2].may_not_run = true;
    expect_ok(submit(s->side, &s->jobs[2]));
    expect_ok(post(s->side, &s->jobs[1]));
    run_with(s, &s->jobs[0], destroy_side_from_job);
    expect_ok(outcome_of(&s->jobs[0]));
}

static void join_and_release(probe *self, crew_future *future)
{
    self->outcome = crew_join(future).status;
    crew_release(future);
}

static void join_both_children(probe *self)
{
    crew_status (*const rules[])(crew_future *const *, size_t, crew_future **) = {
        crew_all, crew_all_settled, crew_race, crew_any};
    crew_future *children[2];
    for (int i = 0; i < 2; i++) {
        expect_ok(submit(self->stage->queue, self + 1 + i));
        children[i] = self[1 + i].future;
    }
    crew_future *combined = NULL;
    expect_ok(rules[model_choose(4)](children, 2, &combined));
    join_and_release(self, combined);
}

SCENARIO(a_join_on_its_combined_children_is_stuck, .workers = 1, .jobs = 3)
{
    run_with(s, &s->jobs[0], join_both_children);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

SCENARIO(a_join_on_its_combined_children_is_live_with_a_spare_worker, .workers = 2, .jobs = 3,
         .random_runs = 1500)
{
    run_with(s, &s->jobs[0], join_both_children);
    expect_ok(outcome_of(&s->jobs[0]));
}

/* Joins whichever of its child and the promise is the first to succeed. */
static void join_child_or_promise(probe *self)
{
    expect_ok(submit(self->stage->queue, &self[1]));
    crew_future *inputs[] = {self[1].future, self->stage->future};
    crew_future *combined = NULL;
    expect_ok(crew_any(inputs, 2, &combined));
    join_and_release(self, combined);
}

SCENARIO(a_join_on_any_is_stuck_only_once_its_live_input_fails, .needs_ticks = true, .workers = 1,
         .jobs = 2)
{
    expect_ok(crew_promise_create(&s->promise, &s->future));
    run_with(s, &s->jobs[0], join_child_or_promise);
    bool fails = model_choose(2);
    crew_promise_settle(s->promise, fails ? crew_fail(PROBE_ERROR) : crew_ok(NULL));
    expect(outcome_of(&s->jobs[0]) == (fails ? CREW_DEADLOCK : CREW_OK));
}

static void join_next_as_freed(void *job)
{
    probe *self = job;
    self->args_freed++;
    join_next(self);
}

/* Job 0 holds the side queue and joins job 1, whose free_arg joins job 2 on that queue. */
SCENARIO(a_cycle_through_free_arg_is_reported, .workers = 2, .jobs = 3, .random_runs = 2000)
{
    create_side(s, (crew_queue_options){.limit = 1});
    s->jobs[0].body = join_next;
    occupy(s->side, &s->jobs[0]);
    model_focus(false);
    expect_ok(submit(s->side, &s->jobs[2]));
    model_await_quiet();
    model_focus(true);
    s->jobs[1].options.free_arg = join_next_as_freed;
    s->jobs[1].options.start_by = model_choose(2) ? (crew_deadline){1} : crew_never();
    s->jobs[1].may_not_run = true;
    expect_ok(submit(s->queue, &s->jobs[1]));
    finish_first_job(s);
    crew_status first = outcome_of(&s->jobs[0]);
    crew_join(s->jobs[1].future);
    expect((first == CREW_DEADLOCK) != (s->jobs[1].outcome == CREW_DEADLOCK));
}

static void join_previous(probe *self) { self->outcome = crew_join(self[-1].future).status; }

SCENARIO(a_line_of_joins_behind_a_running_job_is_live, .workers = 3, .jobs = 4, .random_runs = 3000)
{
    occupy(s->queue, &s->jobs[0]);
    for (int i = 1; i < 4; i++)
        run_with(s, &s->jobs[i], join_previous);
    finish_first_job(s);
    for (int i = 1; i < 4; i++)
        expect_ok(outcome_of(&s->jobs[i]));
}

SCENARIO(a_wait_for_a_queue_is_stuck_once_it_gets_a_post, .needs_ticks = true, .workers = 1,
         .jobs = 3)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = wait_for_side;
    s->jobs[1].options.start_at = distant();
    s->jobs[1].may_not_run = true;
    occupy(s->queue, &s->jobs[0]);
    expect_ok(submit(s->side, &s->jobs[1]));
    finish_first_job(s);
    expect_ok(post(s->side, &s->jobs[2]));
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

static void join_all_of_any(probe *self)
{
    crew_future *inputs[] = {self[1].future, self[2].future};
    crew_future *inner = NULL;
    crew_future *outer = NULL;
    expect_ok(crew_any(inputs, 2, &inner));
    expect_ok(crew_all(&inner, 1, &outer));
    crew_release(inner);
    join_and_release(self, outer);
}

SCENARIO(a_join_through_two_combinations_is_stuck_once_its_live_input_is_cancelled,
         .needs_ticks = true, .workers = 1, .jobs = 3)
{
    s->jobs[0].body = join_all_of_any;
    s->jobs[2].options.start_at = distant();
    occupy(s->queue, &s->jobs[0]);
    expect_ok(submit(s->queue, &s->jobs[1]));
    expect_ok(submit(s->queue, &s->jobs[2]));
    finish_first_job(s);
    expect(cancel(&s->jobs[2]));
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

static void join_all_of_a_race(probe *self)
{
    crew_future *inner = NULL;
    crew_future *outer = NULL;
    expect_ok(crew_race(&self->stage->future, 1, &inner));
    expect_ok(crew_all(&inner, 1, &outer));
    crew_release(inner);
    open_gate(&self->started);
    join_and_release(self, outer);
}

SCENARIO(a_search_through_two_combinations_races_their_end, .workers = 1, .jobs = 1)
{
    expect_ok(crew_promise_create(&s->promise, &s->future));
    run_with(s, &s->jobs[0], join_all_of_a_race);
    await_gate(&s->jobs[0].started);
    settle_promise(s);
    expect_ok(outcome_of(&s->jobs[0]));
}

/* Runs as an item of the side queue, for which job 0's destroy has to wait. */
static void in_an_item_of_side(stage *s, void (*each)(stage *s, size_t index))
{
    expect_ok(checked_for(s->side, (items){.stage = s, .count = 1, .each = each}));
}

static void block_both_workers_and_post(stage *s, size_t index)
{
    (void)index;
    for (int i = 0; i < 2; i++) {
        open_gate(&s->jobs[i].may_finish);
        model_await_quiet();
    }
    model_focus(true);
    expect_ok(post(s->side, &s->jobs[3]));
}

/* Job 1 joins its own continuation, which only the destroy of the side queue could drop. */
SCENARIO(a_join_that_counted_on_a_destroy_is_stuck_once_that_fails, .needs_ticks = true,
         .workers = 2, .jobs = 4, .random_runs = 2000)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = destroy_side_from_job;
    s->jobs[1].body = join_next;
    s->jobs[2].may_not_run = true;
    occupy(s->queue, &s->jobs[0]);
    occupy(s->queue, &s->jobs[1]);
    model_focus(false);
    expect_ok(chain(s->jobs[1].future, s->side, &s->jobs[2]));
    in_an_item_of_side(s, block_both_workers_and_post);
    expect(outcome_of(&s->jobs[1]) == CREW_DEADLOCK);
}

/* A job that has a timeout needs no worker to end. The post behind it does. */
SCENARIO(a_wait_for_a_queue_is_stuck_once_its_doomed_job_goes, .needs_ticks = true, .workers = 1,
         .jobs = 3)
{
    create_side(s, (crew_queue_options){0});
    s->jobs[0].body = wait_for_side;
    s->jobs[1].options.stop_by = distant();
    occupy(s->queue, &s->jobs[0]);
    model_focus(false);
    expect_ok(submit(s->side, &s->jobs[1]));
    model_await_quiet();
    model_focus(true);
    finish_first_job(s);
    expect_ok(post(s->side, &s->jobs[2]));
    cancel(&s->jobs[1]);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

/* The only worker joins job 1. The canceller, in that job's free_arg, joins the next member. */
SCENARIO(a_cycle_through_a_groups_canceller_is_reported, .workers = 1, .jobs = 3)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = join_next;
    occupy(s->queue, &s->jobs[0]);
    grouped(s, &s->jobs[1])->options.free_arg = join_next_as_freed;
    expect_ok(crew_promise_create(&s->promise, &s->future));
    expect_ok(chain(s->future, s->queue, &s->jobs[1]));
    expect_ok(submit(s->queue, grouped(s, &s->jobs[2])));
    finish_first_job(s);
    cancel_group(s);
    settle_promise(s);
    crew_status first = outcome_of(&s->jobs[0]);
    expect((first == CREW_DEADLOCK) != (s->jobs[1].outcome == CREW_DEADLOCK));
}
