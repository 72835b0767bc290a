/* Waiting for a group. */
#include "stopping.h"

static crew_group *group;
static crew_queue *queues[2];
static atomic_int nodes;

static crew_result add_children(void *depth)
{
    for (int i = 0; i < 2 && as_number(depth) > 0; i++)
        assert_ok(
            TRY_SUBMIT(queues[i], add_children, as_pointer(as_number(depth) - 1), .group = group));
    return count_call(&nodes);
}

TEST(a_wait_covers_the_jobs_that_its_jobs_add_and_the_group_stays_usable)
{
    scene *scenes[] = {IDLE_SCENE(.workers = 2), IDLE_SCENE(.workers = 1)};
    queues[0] = scenes[0]->queue;
    queues[1] = scenes[1]->queue;
    occupy(queues[0], &scenes[0]->hold, 1);
    group = GROUP(0);
    for (int round = 0; round < 20; round++) {
        nodes = 0;
        add_children(as_pointer(6));
        assert_outcome(crew_group_wait(group), CREW_OK, 0, 0);
        ck_assert_int_eq(nodes, 127);
    }
    crew_group_release(group);
    scene_end(scenes[0]);
    scene_end(scenes[1]);
}

TEST(after_a_wait_the_job_has_settled_and_its_room_is_back)
{
    scene *s = IDLE_SCENE(.workers = 1, .capacity = 1);
    group = GROUP(0);
    int early = 0;
    for (int round = 1; round <= 500; round++) {
        crew_future *job = SUBMIT(s->queue, return_arg, NULL, .group = group,
                                  .admit_by = crew_now(), .free_arg = note_task);
        assert_ok(crew_group_wait(group).status);
        early += !crew_is_settled(job) || atomic_exchange(&note_count, 0) != 1;
        crew_release(job);
    }
    ck_assert_int_eq(early, 0);
    crew_group_release(group);
    scene_end(s);
}

TEST(a_timed_wait_stops_no_job_and_every_waiter_wakes)
{
    scene *s = BUSY_SCENE(.workers = 1);
    group = GROUP(0);
    assert_ok(crew_group_wait_until(group, crew_in_ms(-1)).status);
    assert_ok(TRY_SUBMIT(s->queue, give_up_if_asked, NULL, .group = group));
    caller waiters[3];
    for (size_t i = 0; i < LENGTH(waiters); i++)
        start_blocked(&waiters[i], i ? call_group_wait : call_group_wait_helping, group);
    crew_deadline deadline = crew_in_ms(2);
    assert_status(crew_group_wait_until(group, deadline).status, CREW_TIMEOUT);
    ck_assert_int_ge(crew_now().ns, deadline.ns);
    gate_open(&s->hold);
    for (size_t i = 0; i < LENGTH(waiters); i++)
        assert_ok(caller_status(&waiters[i]));
    crew_group_release(group);
    scene_end(s);
}

static crew_result fail_with_value(void *value) { return (crew_result){CREW_FAILED, 5, value}; }

TEST_EACH(the_first_failure_is_read_by_a_wait_and_lends_its_value_until_release, 2)
{
    atomic_int unread = 0, freed[2] = {0};
    scene *s = IDLE_SCENE(.workers = 1, .on_unread_failure = count_unread, .context = &unread);
    group = GROUP(.flags = CREW_KEEP_GOING);
    for (int i = 0; i < 2; i++)
        assert_ok(TRY_SUBMIT(s->queue, fail_with_value, &freed[i], .group = group,
                             .free_value = count_task));
    scene_drain(s);
    if (_i)
        assert_outcome(crew_group_wait(group), CREW_FAILED, 5, as_number(&freed[0]));
    ck_assert_int_eq(freed[0], 0);
    crew_group_release(group);
    scene_end(s);
    ck_assert_int_eq(freed[0], 1);
    ck_assert_int_eq(freed[1], 1);
    ck_assert_int_eq(unread, _i ? 1 : 2);
}

static const crew_job_fn waits[] = {call_group_wait, call_group_wait_helping};

TEST_EACH(a_job_cannot_wait_for_its_own_group, VENUES *LENGTH(waits))
{
    venue v = venue_begin(_i % VENUES);
    group = GROUP(0);
    crew_future *job = SUBMIT(v.queue, waits[_i / VENUES], group, .group = group);
    assert_status(reported(venue_finish(v, job)), CREW_DEADLOCK);
    assert_ok(finish_group(group).status);
    venue_end(v);
}

TEST_EACH(the_only_thread_cannot_wait_for_a_group_with_a_pending_job, VENUES * 2)
{
    venue v = venue_begin(_i % VENUES);
    venue_limit(v);
    group = GROUP(0);
    pledge live = new_pledge();
    crew_future *waiter = submit(v.queue, call_group_wait, group);
    if (_i / VENUES) /* an older job that could still end does not hide the one that cannot */
        crew_release(
            then_with(live.future, v.queue, pass_on, NULL, (crew_job_options){.group = group}));
    assert_ok(TRY_SUBMIT(v.queue, note, as_pointer('a'), .group = group));
    assert_status(reported(venue_finish(v, waiter)), CREW_DEADLOCK);
    discard(live);
    venue_drain(v);
    assert_ok(finish_group(group).status);
    assert_notes("a");
    venue_end(v);
}

static crew_result wait_for_group_in_a_loop(void *unused)
{
    venue v = venue_begin(ON_A_LOOP);
    crew_future *waiter = submit(v.queue, call_group_wait, group);
    assert_ok(TRY_SUBMIT(v.queue, return_arg, unused, .group = group));
    crew_result result = venue_finish(v, waiter);
    venue_end(v);
    return result;
}

TEST(a_loop_inside_a_job_cannot_wait_for_a_group_with_its_own_job_behind_the_pools)
{
    scene *s = IDLE_SCENE(.workers = 2);
    group = GROUP(0);
    assert_ok(TRY_SUBMIT(s->queue, pass_gate, &s->hold, .group = group));
    assert_status(call_in_job(s->queue, wait_for_group_in_a_loop, NULL), CREW_DEADLOCK);
    scene_end(s);
    assert_ok(finish_group(group).status);
}

TEST(a_wait_is_refused_when_a_job_arrives_that_nobody_can_run)
{
    scene *s = IDLE_SCENE(.workers = 1, .limit = 1), *other = IDLE_SCENE(.workers = 1);
    group = GROUP(0);
    assert_ok(TRY_SUBMIT(other->queue, pass_gate, &other->hold, .group = group));
    puppet waiter;
    puppet_start(&waiter, s->queue);
    puppet_block(&waiter, call_group_wait, group);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .group = group));
    scene_end(other);
    assert_status(puppet_status(&waiter), CREW_DEADLOCK);
    assert_ok(finish_group(group).status);
    scene_end(s);
}

static crew_result wait_briefly(void *a_group)
{
    return report(crew_group_wait_until(a_group, crew_in_ms(1)).status);
}

TEST(a_timed_wait_for_ones_own_group_just_times_out)
{
    scene *s = IDLE_SCENE(.workers = 1);
    group = GROUP(0);
    assert_status(reported(finish(SUBMIT(s->queue, wait_briefly, group, .group = group))),
                  CREW_TIMEOUT);
    crew_group_release(group);
    scene_end(s);
}

TEST_EACH(a_job_may_wait_for_a_group_that_runs_elsewhere, LENGTH(waits) * 2)
{
    scene *s = IDLE_SCENE(.workers = 2), *other = IDLE_SCENE(.workers = 1);
    group = GROUP(0);
    assert_ok(TRY_SUBMIT(_i % 2 ? other->queue : s->queue, pass_gate, &s->hold, .group = group));
    gate_await_arrivals(&s->hold, 1);
    puppet waiter;
    puppet_start(&waiter, s->queue);
    puppet_block(&waiter, waits[_i / 2], group);
    gate_open(&s->hold);
    assert_ok(puppet_status(&waiter));
    crew_group_release(group);
    scene_end(other);
    scene_end(s);
}

static crew_result note_and_add_d(void *letter)
{
    note(letter);
    return status_only(TRY_SUBMIT(queues[0], note, as_pointer('d'), .group = group));
}

TEST(helping_runs_the_groups_jobs_oldest_first_and_no_other)
{
    scene *s = IDLE_SCENE(.workers = 1);
    queues[0] = s->queue;
    queues[1] = QUEUE(s, .priority = 1);
    group = GROUP(0);
    puppet helper;
    puppet_start(&helper, s->queue);
    submit_notes(s->queue, "e");
    assert_ok(TRY_SUBMIT(queues[0], note_and_add_d, as_pointer('a'), .group = group));
    assert_ok(TRY_SUBMIT(queues[1], note, as_pointer('b'), .group = group));
    assert_ok(TRY_SUBMIT(queues[0], note, as_pointer('c'), .group = group));
    assert_ok(puppet_call(&helper, call_group_wait_helping, group));
    crew_group_release(group);
    scene_end(s);
    assert_notes("abcde");
}

TEST(helping_stops_at_a_failure)
{
    scene *s = IDLE_SCENE(.workers = 1);
    group = GROUP(0);
    puppet helper;
    puppet_start(&helper, s->queue);
    assert_ok(TRY_SUBMIT(s->queue, fail_with_arg, NULL, .group = group));
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('x'), .group = group));
    assert_status(puppet_call(&helper, call_group_wait_helping, group), CREW_FAILED);
    crew_group_release(group);
    scene_end(s);
    assert_notes("");
}

static crew_future *when_idle(void)
{
    crew_future *idle = NULL;
    assert_ok(crew_group_when_idle(group, &idle));
    return idle;
}

static const crew_result endings[] = {
    {CREW_OK, 0, NULL}, {CREW_FAILED, 5, NULL}, {CREW_CANCELLED, 0, NULL}};

static crew_result end_as(void *index) { return endings[as_number(index)]; }

TEST_EACH(when_idle_has_the_status_and_error_of_a_wait, VENUES *LENGTH(endings))
{
    venue v = venue_begin(_i % VENUES);
    crew_result wanted = endings[_i / VENUES];
    group = GROUP(0);
    assert_ok(finish(when_idle()).status);
    assert_ok(TRY_SUBMIT(v.queue, end_as, as_pointer(_i / VENUES), .group = group));
    crew_future *idle = when_idle();
    crew_future *reply = then(idle, v.queue, pass_on, NULL);
    ck_assert(!crew_is_settled(idle));
    crew_release(idle);
    assert_outcome(venue_finish(v, reply), wanted.status, wanted.error, 0);
    crew_future *again = when_idle();
    crew_group_release(group);
    assert_outcome(finish(again), wanted.status, wanted.error, 0);
    venue_end(v);
}

TEST(when_idle_is_not_in_the_group_and_outlasts_its_release)
{
    scene *s = IDLE_SCENE(.workers = 1);
    group = GROUP(0);
    assert_ok(TRY_SUBMIT(s->queue, pass_gate, &s->hold, .group = group));
    gate_await_arrivals(&s->hold, 1);
    crew_future *dropped = when_idle(), *kept = when_idle();
    crew_release(when_idle());
    ck_assert(crew_cancel(dropped));
    ck_assert(!crew_group_is_cancelled(group));
    crew_group_cancel(group);
    crew_group_release(group);
    ck_assert(!crew_is_settled(kept));
    scene_end(s);
    assert_status(finish(kept).status, CREW_CANCELLED);
    crew_release(dropped);
}

TEST(a_continuation_of_when_idle_cannot_be_in_the_same_group)
{
    scene *s = BUSY_SCENE(.workers = 1);
    group = GROUP(0);
    crew_group *other = GROUP(0);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .group = group));
    crew_future *idle = when_idle(), *next = idle;
    assert_status(
        crew_then(idle, s->queue, pass_on, NULL, &(crew_job_options){.group = group}, &next),
        CREW_DEADLOCK);
    ck_assert_ptr_null(next);
    crew_release(then_with(idle, s->queue, pass_on, NULL, (crew_job_options){.group = other}));
    gate_open(&s->hold);
    assert_ok(finish_group(other).status);
    crew_release(idle);
    crew_group_release(group);
    scene_end(s);
}

/* Returns once a job that holds the queue's only permit is asleep in a wait for the group, which a
 * job of another queue keeps from being empty. */
static void block_in_group_wait(scene *s, crew_queue *narrow, puppet *waiter, crew_job_fn wait)
{
    group = GROUP(0);
    assert_ok(TRY_SUBMIT(s->queue, pass_gate, &s->hold, .group = group));
    gate_await_arrivals(&s->hold, 1);
    puppet_start(waiter, narrow);
    submit_notes(narrow, "b");
    puppet_block(waiter, wait, group);
}

TEST_EACH(a_wait_notices_a_job_that_arrives_behind_an_unrelated_one, LENGTH(waits))
{
    bool helps = waits[_i] == call_group_wait_helping;
    scene *s = IDLE_SCENE(.workers = 3);
    crew_queue *narrow = QUEUE(s, .limit = 1);
    puppet waiter;
    block_in_group_wait(s, narrow, &waiter, waits[_i]);
    assert_ok(TRY_SUBMIT(narrow, note, as_pointer('a'), .group = group));
    gate_open(&s->hold);
    assert_status(puppet_status(&waiter), helps ? CREW_OK : CREW_DEADLOCK);
    assert_ok(finish_group(group).status);
    scene_end(s);
    assert_notes(helps ? "ab" : "ba");
}

/* The outer waiter is the newest stall, but has nothing that it could run. */
TEST(of_two_helping_waits_the_one_that_can_run_a_new_job_does)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_group *outer = GROUP(0);
    group = GROUP(0);
    pledge source = new_pledge();
    crew_release(
        then_with(source.future, s->queue, pass_on, NULL, (crew_job_options){.group = group}));
    puppet waiters[2];
    puppet_start(&waiters[0], s->queue);
    puppet_start(&waiters[1], s->queue);
    crew_release(
        then_with(waiters[0].future, s->queue, pass_on, NULL, (crew_job_options){.group = outer}));
    puppet_block(&waiters[0], call_group_wait_helping, group);
    puppet_block(&waiters[1], call_group_wait_helping, outer);
    discard(source);
    assert_ok(puppet_status(&waiters[0]));
    assert_ok(puppet_status(&waiters[1]));
    crew_group_release(outer);
    crew_group_release(group);
    scene_end(s);
}

TEST(a_wait_is_refused_when_a_continuation_of_the_waiter_arrives)
{
    scene *s = IDLE_SCENE(.workers = 3);
    puppet waiter;
    block_in_group_wait(s, QUEUE(s, .limit = 1), &waiter, call_group_wait);
    crew_release(
        then_with(waiter.future, s->queue, pass_on, NULL, (crew_job_options){.group = group}));
    gate_open(&s->hold);
    assert_status(puppet_status(&waiter), CREW_DEADLOCK);
    assert_ok(finish_group(group).status);
    scene_end(s);
}

/* The canceller is held in the first job's free_arg, and so has not reached the second. */
TEST_EACH(a_wait_for_jobs_that_a_cancel_has_yet_to_reach_is_not_refused, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    group = GROUP(0);
    puppet waiter;
    puppet_start(&waiter, s->queue);
    assert_ok(
        TRY_SUBMIT(s->queue, return_arg, &s->hold, .group = group, .free_arg = pass_gate_task));
    crew_future *second = SUBMIT(s->queue, return_arg, NULL, .group = group);
    caller canceller;
    caller_start(&canceller, call_group_cancel, group);
    gate_await_arrivals(&s->hold, 1);
    puppet_tell(&waiter, _i ? call_join : call_group_wait, _i ? (void *)second : group);
    await_that(waiter.thread_id != 0);
    await_thread_blocked(waiter.thread_id);
    gate_open(&s->hold);
    assert_status(puppet_status(&waiter), CREW_CANCELLED);
    caller_join(&canceller);
    crew_release(second);
    crew_group_release(group);
    scene_end(s);
}

static crew_future *failing_member;
static crew_result seen_by_sibling;

static void join_failing_member(void *unused)
{
    (void)unused;
    seen_by_sibling = crew_join(failing_member);
}

TEST(a_failure_settles_before_the_jobs_that_it_cancels)
{
    scene *s = IDLE_SCENE(.workers = 1);
    group = GROUP(0);
    crew_queue_pause(s->queue);
    failing_member = SUBMIT(s->queue, fail_with_arg, as_pointer(42), .group = group);
    crew_future *members[] = {failing_member, SUBMIT(s->queue, return_arg, NULL, .group = group,
                                                     .free_arg = join_failing_member)};
    crew_future *all = NULL;
    assert_ok(crew_all(members, LENGTH(members), &all));
    crew_queue_resume(s->queue);
    assert_outcome(finish(all), CREW_FAILED, 42, 0);
    assert_status(finish(members[1]).status, CREW_CANCELLED);
    assert_outcome(seen_by_sibling, CREW_FAILED, 42, 0);
    crew_release(failing_member);
    crew_group_release(group);
    scene_end(s);
}

static crew_result wait_for_a_group_on(void *queue)
{
    crew_result result = {.status = crew_group_create(NULL, &group)};
    if (result.status == CREW_OK)
        result.status = TRY_SUBMIT(queue, return_arg, NULL, .group = group);
    if (result.status == CREW_OK)
        result = crew_group_wait(group);
    crew_group_release(group);
    return result;
}

static crew_result wait_for_a_group_inside_a_loop(void *queue)
{
    crew_loop *loop = NULL;
    crew_future *callback = NULL;
    crew_result result = {.status = crew_loop_create(&loop)};
    if (result.status == CREW_OK)
        result.status = crew_submit(crew_loop_queue(loop), wait_for_a_group_on, queue, &callback);
    if (result.status == CREW_OK)
        result = crew_loop_await(loop, callback);
    crew_release(callback);
    crew_loop_destroy(loop);
    return result;
}

TEST(the_only_worker_runs_a_groups_job_from_inside_a_loop_that_it_drives)
{
    scene *s = IDLE_SCENE(.workers = 1);
    assert_ok(
        finish(submit(s->queue, wait_for_a_group_inside_a_loop, QUEUE(s, .limit = 1))).status);
    scene_end(s);
}
