/* The waits that destructors need, which read no result: crew_group_finish and crew_wait_settled.
 */
#include "nests.h"
#include "scripts.h"

static crew_result call_finish(void *group)
{
    crew_group_finish(group);
    return crew_ok(NULL);
}

static void finish_and_note(void *group)
{
    crew_group_finish(group);
    note_task(as_pointer('f'));
}

TEST(finish_waits_for_every_job_and_cancels_none)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_group *group = GROUP(0);
    crew_group_finish(group);
    crew_group_finish(NULL);
    script retrying = SCRIPT("mo"), timer = SCRIPT("o");
    crew_release(PLAY(s->queue, &retrying, .group = group, .attempts = 2));
    crew_release(PLAY(s->queue, &timer, .group = group, .start_at = crew_in_ms(2)));
    crew_group_finish(group);
    ck_assert(retrying.runs == 2 && timer.runs == 1);
    assert_ok(finish_group(group).status);
    scene_end(s);
}

TEST_EACH(neither_wait_reads_a_failure, 2)
{
    atomic_int unread = 0;
    scene *s = IDLE_SCENE(.workers = 1, .on_unread_failure = count_unread, .context = &unread);
    crew_group *group = _i ? GROUP(0) : NULL;
    crew_future *job = SUBMIT(s->queue, fail_with_arg, as_pointer(1), .group = group);
    if (group)
        crew_group_finish(group);
    else
        assert_ok(crew_wait_settled(job, crew_never()));
    ck_assert(crew_is_settled(job));
    crew_release(job);
    crew_group_release(group);
    scene_end(s);
    ck_assert_int_eq(unread, 1);
}

TEST(finish_helps_out_of_turn_on_a_limited_queue)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 1);
    crew_group *group = GROUP(0);
    puppet parent;
    puppet_start(&parent, s->queue);
    submit_notes(s->queue, "a");
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('1'), .group = group));
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('2'), .group = group));
    assert_ok(puppet_call(&parent, call_finish, group));
    assert_ok(finish_group(group).status);
    scene_end(s);
    assert_notes("12a");
}

TEST(finish_returns_at_once_inside_one_of_the_groups_jobs)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_group *group = GROUP(0);
    assert_ok(TRY_SUBMIT(s->queue, call_finish, group, .group = group));
    assert_ok(finish_group(group).status);
    scene_end(s);
}

TEST(finish_cancels_a_job_that_could_never_start)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_group *group = GROUP(0);
    puppet parent;
    puppet_start(&parent, s->queue);
    crew_future *member =
        then_with(parent.future, s->queue, pass_on, NULL, (crew_job_options){.group = group});
    assert_ok(puppet_call(&parent, call_finish, group));
    ck_assert(crew_group_is_cancelled(group));
    assert_status(finish(member).status, CREW_CANCELLED);
    crew_group_release(group);
    scene_end(s);
}

TEST_EACH(in_a_cycle_the_other_wait_gets_the_report_and_finish_waits_on, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_group *group = GROUP(0);
    puppet parent, member = {.told = CLOSED_GATE};
    puppet_start(&parent, s->queue);
    member.future = SUBMIT(s->queue, puppet_main, &member, .group = group);
    gate_await_arrivals(&member.told, 1);
    crew_future *after_parent = then(parent.future, s->queue, pass_on, NULL);
    if (_i) {
        puppet_block(&parent, call_finish, group);
        puppet_tell(&member, call_join, after_parent);
    } else {
        puppet_block(&member, call_join, after_parent);
        puppet_tell(&parent, call_finish, group);
    }
    assert_ok(puppet_status(&parent));
    ck_assert(crew_is_settled(member.future));
    assert_status(puppet_status(&member), CREW_DEADLOCK);
    crew_release(after_parent);
    crew_group_release(group);
    scene_end(s);
}

/* ---- When a group is idle ---- */

static crew_result fail_with_value(void *value) { return (crew_result){CREW_FAILED, 1, value}; }

TEST_EACH(a_group_is_not_idle_while_a_value_with_no_handle_is_being_freed, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_group *group = GROUP(.flags = CREW_KEEP_GOING);
    atomic_int first_freed = 0;
    assert_ok(TRY_SUBMIT(s->queue, fail_with_value, &first_freed, .group = group,
                         .free_value = count_task));
    assert_ok(TRY_SUBMIT(s->queue, _i ? fail_with_value : return_arg, &s->hold, .group = group,
                         .free_value = pass_gate_task));
    gate_await_arrivals(&s->hold, 1);
    crew_future *idle = NULL;
    assert_ok(crew_group_when_idle(group, &idle));
    assert_status(crew_group_wait_until(group, crew_now()).status, CREW_TIMEOUT);
    ck_assert(!crew_is_settled(idle));
    scene_drain(s);
    assert_status(finish(idle).status, CREW_FAILED);
    ck_assert_int_eq(first_freed, 0);
    crew_group_release(group);
    scene_end(s);
    ck_assert_int_eq(first_freed, 1);
}

static void finish_task(void *group) { crew_group_finish(group); }

TEST(a_value_that_finishes_its_own_group_does_not_wait_for_itself)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_group *group = GROUP(0);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, group, .group = group, .free_value = finish_task));
    assert_ok(crew_group_wait(group).status);
    scene_end(s);
    crew_group_release(group);
}

/* ---- crew_wait_settled ---- */

static crew_result call_wait_settled(void *future)
{
    return report(crew_wait_settled(future, crew_never()));
}

TEST(wait_settled_is_ok_for_any_result_and_keeps_to_its_deadline)
{
    pledge open = new_pledge();
    crew_deadline deadline = crew_in_ms(2);
    assert_status(crew_wait_settled(open.future, deadline), CREW_TIMEOUT);
    ck_assert_int_ge(crew_now().ns, deadline.ns);
    ck_assert(crew_cancel(open.future));
    assert_ok(crew_wait_settled(open.future, deadline));
    assert_status(crew_wait_settled(NULL, deadline), CREW_INVALID);
    discard(open);
}

TEST_EACH(wait_settled_helps_and_reports_a_deadlock_as_a_join_does, 2)
{
    scene *s = IDLE_SCENE(.workers = 1, .limit = _i);
    puppet parent;
    puppet_start(&parent, s->queue);
    crew_future *child = submit(s->queue, fail_with_arg, as_pointer(1));
    assert_status(puppet_call(&parent, call_wait_settled, child), _i ? CREW_DEADLOCK : CREW_OK);
    crew_release(child);
    scene_end(s);
}

TEST_EACH(a_free_arg_may_finish_a_group_whose_jobs_were_cancelled_with_its_own, VENUES)
{
    venue v = venue_begin(_i);
    crew_group *group = GROUP(0);
    assert_ok(TRY_SUBMIT(v.queue, return_arg, group, .free_arg = finish_and_note));
    for (const char *letter = "ab"; *letter; letter++)
        assert_ok(TRY_SUBMIT(v.queue, return_arg, as_pointer(*letter), .free_arg = note_task,
                             .group = group));
    ck_assert_uint_eq(crew_queue_cancel_all(v.queue), 3);
    assert_notes("abf");
    crew_group_release(group);
    venue_end(v);
}

enum { DEEPEST_CALLBACKS = 16 };

static crew_future *chain[DEEPEST_CALLBACKS + 2];

/* The deepest callback cancels two jobs, whose ends are put off until it has returned. */
static void cancel_the_rest(void *index)
{
    crew_cancel(chain[as_number(index) + 1]);
    if (as_number(index) + 1 == DEEPEST_CALLBACKS)
        crew_cancel(chain[DEEPEST_CALLBACKS + 1]);
}

TEST(a_free_arg_that_was_put_off_may_finish_the_group_of_the_next_one)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_group *group = GROUP(0);
    for (int i = 0; i < DEEPEST_CALLBACKS; i++)
        chain[i] = SUBMIT(s->queue, return_arg, as_pointer(i), .free_arg = cancel_the_rest);
    chain[DEEPEST_CALLBACKS] = SUBMIT(s->queue, return_arg, group, .free_arg = finish_and_note);
    chain[DEEPEST_CALLBACKS + 1] =
        SUBMIT(s->queue, return_arg, as_pointer('a'), .free_arg = note_task, .group = group);
    ck_assert(crew_cancel(chain[0]));
    assert_notes("af");
    for (size_t i = 0; i < LENGTH(chain); i++)
        assert_status(finish(chain[i]).status, CREW_CANCELLED);
    crew_group_release(group);
    scene_end(s);
}

static atomic_int parts_begun;

/* The two parts meet first, so that one of them is on another worker. */
static void meet_and_finish(void *group)
{
    parts_begun++;
    await_that(parts_begun == 2);
    finish_and_note(group);
}

TEST_EACH(finish_returns_at_once_in_the_parts_of_one_of_the_groups_jobs, NEST_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_group *group = GROUP(0);
    nest call = {_i, s->queue, meet_and_finish, group};
    assert_ok(reported(finish(SUBMIT(s->queue, run_nest, &call, .group = group))));
    assert_notes("ff");
    crew_group_release(group);
    scene_end(s);
}
