/* Groups: what cancels one, and what a cancel does to its jobs. */
#include "stopping.h"

static crew_future *join_group(crew_group *group, crew_queue *queue, crew_job_fn fn, intptr_t arg)
{
    return SUBMIT(queue, fn, as_pointer(arg), .group = group);
}

static void add_to_group(crew_group *group, crew_queue *queue, crew_job_fn fn, intptr_t arg)
{
    assert_ok(TRY_SUBMIT(queue, fn, as_pointer(arg), .group = group));
}

static crew_result give_up(void *unused)
{
    (void)unused;
    return status_only(CREW_CANCELLED);
}

TEST_EACH(the_first_failure_cancels_the_group_and_no_other_job, VENUES * 2)
{
    venue v = venue_begin(_i % VENUES);
    bool expires = _i / VENUES;
    crew_group *group = GROUP(0);
    add_to_group(group, v.queue, note, 'a');
    assert_ok(TRY_SUBMIT(v.queue, fail_with_arg, as_pointer(5), .group = group,
                         .start_by = expires ? crew_in_ms(-1) : crew_never()));
    crew_future *dropped = join_group(group, v.queue, fail_with_arg, 6);
    submit_notes(v.queue, "b");
    ck_assert(!crew_group_is_cancelled(group));
    venue_drain(v);
    ck_assert(crew_group_is_cancelled(group));
    assert_status(finish(dropped).status, CREW_CANCELLED);
    for (int i = 0; i < 2; i++)
        assert_outcome(crew_group_wait(group), expires ? CREW_EXPIRED : CREW_FAILED,
                       expires ? 0 : 5, 0);
    assert_notes("ab");
    crew_group_release(group);
    venue_end(v);
}

TEST_EACH(with_keep_going_a_failure_cancels_nothing, VENUES)
{
    venue v = venue_begin(_i);
    crew_group *group = GROUP(.flags = CREW_KEEP_GOING);
    add_to_group(group, v.queue, fail_with_arg, 5);
    add_to_group(group, v.queue, fail_with_arg, 6);
    add_to_group(group, v.queue, note, 'a');
    venue_drain(v);
    ck_assert(!crew_group_is_cancelled(group));
    add_to_group(group, v.queue, note, 'b');
    venue_drain(v);
    assert_notes("ab");
    crew_group_cancel(group);
    assert_outcome(finish_group(group), CREW_FAILED, 5, 0);
    venue_end(v);
}

TEST_EACH(a_cancelled_job_does_not_cancel_its_group_but_the_wait_tells_of_it, VENUES * 2)
{
    venue v = venue_begin(_i % VENUES);
    crew_group *group = GROUP(0);
    crew_future *job = join_group(group, v.queue, give_up, 0);
    add_to_group(group, v.queue, note, 'a');
    if (_i / VENUES)
        ck_assert(crew_cancel(job));
    venue_drain(v);
    crew_release(job);
    ck_assert(!crew_group_is_cancelled(group));
    assert_status(finish_group(group).status, CREW_CANCELLED);
    assert_notes("a");
    venue_end(v);
}

TEST_EACH(a_cancel_ends_jobs_timers_and_continuations_on_every_pool_and_loop, 2)
{
    venue venues[] = {venue_begin(ON_A_POOL), venue_begin(ON_A_POOL), venue_begin(ON_A_LOOP)};
    crew_group *group = GROUP(0);
    pledge source = new_pledge();
    atomic_int runs_and_frees = 0;
    crew_job_options options = {.group = group, .free_arg = count_task};
    crew_future *members[LENGTH(venues)][4];
    for (size_t i = 0; i < LENGTH(venues); i++) {
        crew_queue *queue = venues[i].queue;
        crew_job_options timed = options, repeating = options;
        timed.start_at = in_an_hour();
        repeating.repeat_ns = 1;
        members[i][0] = submit_with(queue, count_call, &runs_and_frees, options);
        members[i][1] = submit_with(queue, count_call, &runs_and_frees, timed);
        members[i][2] = submit_with(queue, count_call, &runs_and_frees, repeating);
        members[i][3] =
            then_with(source.future, queue, count_and_pass_on, &runs_and_frees, options);
        submit_notes(queue, "a");
    }
    if (_i)
        fail_a_job_of(group, 5);
    else
        crew_group_cancel(group);
    assert_outcome(finish_group(group), _i ? CREW_FAILED : CREW_CANCELLED, _i ? 5 : 0, 0);
    ck_assert(!crew_is_settled(source.future));
    discard(source);
    for (size_t i = 0; i < LENGTH(venues); i++) {
        ck_assert_uint_eq(stats_of(venues[i].queue).cancelled, 4);
        for (size_t kind = 0; kind < 4; kind++)
            assert_status(finish(members[i][kind]).status, CREW_CANCELLED);
        venue_end(venues[i]);
    }
    ck_assert_int_eq(runs_and_frees, 12);
    assert_notes("aaa");
}

TEST(a_cancel_asks_running_jobs_to_stop_and_does_not_wait_for_them)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_group *group = GROUP(0);
    crew_future *inside = SUBMIT(s->queue, sleep_until_asked, &s->hold, .group = group);
    puppet outside;
    puppet_start(&outside, s->queue);
    gate_await_arrivals(&s->hold, 1);
    crew_group_cancel(group);
    assert_status(crew_group_wait_until(group, crew_now()).status, CREW_TIMEOUT);
    assert_ok(puppet_call(&outside, give_up_if_asked, NULL));
    gate_open(&s->hold);
    assert_status(finish_group(group).status, CREW_CANCELLED);
    ck_assert(crew_is_settled(inside));
    crew_release(inside);
    scene_end(s);
}

TEST_EACH(a_cancelled_group_refuses_new_jobs_for_good, VENUES)
{
    venue v = venue_begin(_i);
    crew_group *group = GROUP(0);
    crew_future *source = settled_as(crew_ok(NULL));
    crew_job_options options = {.group = group, .free_arg = note_task};
    for (int i = 0; i < 2; i++) {
        crew_group_cancel(group);
        crew_future *made[] = {source, source};
        assert_status(crew_submit_with(v.queue, note, NULL, &options, &made[0]), CREW_CANCELLED);
        assert_status(crew_then(source, v.queue, pass_on, NULL, &options, &made[1]),
                      CREW_CANCELLED);
        ck_assert(!made[0] && !made[1]);
        assert_status(crew_group_wait(group).status, CREW_CANCELLED);
    }
    crew_release(source);
    crew_group_release(group);
    venue_end(v);
    ck_assert_int_eq(note_count, 0);
}

typedef struct entry {
    crew_queue *queue;
    crew_stream *stream; /* pushed to, if set */
    crew_group *group;
    char letter;
} entry;

static crew_result enter(void *an_entry)
{
    const entry *self = an_entry;
    crew_job_options options = {.group = self->group};
    void *letter = as_pointer(self->letter);
    return report(self->stream ? crew_stream_push(self->stream, note, letter, &options)
                               : crew_submit_with(self->queue, note, letter, &options, NULL));
}

TEST(a_cancel_turns_away_its_blocked_submitters_and_gives_its_room_to_others)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 2);
    crew_group *group = GROUP(0);
    add_to_group(group, s->queue, note, 'x');
    caller member, stranger;
    start_blocked(&member, enter, &(entry){s->queue, NULL, group, 'y'});
    start_blocked(&stranger, enter, &(entry){s->queue, NULL, NULL, 'a'});
    crew_group_cancel(group);
    assert_status(caller_status(&member), CREW_CANCELLED);
    assert_ok(caller_status(&stranger));
    assert_status(finish_group(group).status, CREW_CANCELLED);
    scene_end(s);
    assert_notes("a");
}

TEST(a_cancel_reaches_jobs_in_a_stream_and_pushers_that_wait_for_its_window)
{
    scene *s = BUSY_SCENE(.workers = 1);
    entry push = {.group = GROUP(0), .letter = 'x'};
    assert_ok(crew_stream_create(s->queue, 1, &push.stream));
    assert_ok(reported(enter(&push)));
    caller pusher;
    start_blocked(&pusher, enter, &push);
    crew_group_cancel(push.group);
    assert_status(caller_status(&pusher), CREW_CANCELLED);
    assert_status(crew_stream_next(push.stream).status, CREW_CANCELLED);
    assert_status(reported(enter(&push)), CREW_CANCELLED);
    assert_status(crew_stream_next_until(push.stream, crew_now()).status, CREW_TIMEOUT);
    crew_group_release(push.group);
    assert_ok(crew_stream_destroy(push.stream));
    scene_end(s);
    assert_notes("");
}

TEST(a_refused_job_does_not_belong_to_the_group)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 1);
    crew_group *group = GROUP(0);
    assert_status(TRY_SUBMIT(s->queue, note, NULL, .group = group, .admit_by = crew_in_ms(1)),
                  CREW_FULL);
    assert_status(TRY_SUBMIT(s->queue, note, NULL, .group = group, .weight = 2), CREW_INVALID);
    crew_queue_close(s->queue);
    assert_status(TRY_SUBMIT(s->queue, note, NULL, .group = group), CREW_CLOSED);
    assert_ok(finish_group(group).status);
    scene_end(s);
}

TEST(no_job_starts_once_a_failure_can_be_seen)
{
    scene *here = IDLE_SCENE(.workers = 1), *there = IDLE_SCENE(.workers = 1);
    for (int round = 0; round < 200; round++) {
        crew_group *group = GROUP(0);
        crew_queue_pause(there->queue);
        crew_future *late = join_group(group, there->queue, return_arg, 0);
        assert_status(finish(join_group(group, here->queue, fail_with_arg, 1)).status, CREW_FAILED);
        crew_queue_resume(there->queue);
        assert_status(finish(late).status, CREW_CANCELLED);
        crew_group_release(group);
    }
    scene_end(here);
    scene_end(there);
}

TEST_EACH(a_continuation_in_the_group_never_sees_its_sources_failure, VENUES)
{
    venue v = venue_begin(_i);
    crew_group *group = GROUP(0);
    atomic_int runs = 0;
    crew_future *source = join_group(group, v.queue, fail_with_arg, 5);
    crew_future *inside =
        then_with(source, v.queue, count_and_pass_on, &runs, (crew_job_options){.group = group});
    crew_future *outside = then(source, v.queue, pass_on, NULL);
    crew_release(source);
    crew_group_release(group);
    assert_outcome(venue_finish(v, outside), CREW_FAILED, 5, 0);
    assert_status(finish(inside).status, CREW_CANCELLED);
    ck_assert_int_eq(runs, 0);
    venue_end(v);
}

static crew_result enter_and_cancel(void *an_entry)
{
    crew_result entered = enter(an_entry);
    crew_group_cancel(((entry *)an_entry)->group);
    return crew_cancel_requested() ? entered : crew_fail(0);
}

TEST_EACH(release_neither_waits_nor_cancels_and_jobs_go_on_using_the_group, VENUES)
{
    venue v = venue_begin(_i);
    entry more = {v.queue, NULL, GROUP(0), 'x'};
    add_to_group(more.group, v.queue, note, 'a');
    crew_future *last = SUBMIT(v.queue, enter_and_cancel, &more, .group = more.group);
    crew_group_release(more.group);
    assert_ok(reported(venue_finish(v, last)));
    venue_end(v);
    assert_notes("a");
}

TEST_EACH(a_group_outlives_the_pool_or_loop_of_its_jobs, VENUES)
{
    venue v = venue_begin(_i);
    crew_group *group = GROUP(0);
    assert_ok(TRY_SUBMIT(v.queue, note, NULL, .group = group, .start_at = in_an_hour()));
    venue_end(v);
    ck_assert(!crew_group_is_cancelled(group));
    crew_group_cancel(group);
    assert_status(finish_group(group).status, CREW_CANCELLED);
}

TEST(groups_refuse_bad_arguments)
{
    crew_group *group = as_pointer(1);
    crew_future *future = as_pointer(1);
    assert_status(crew_group_create(&(crew_group_options){.flags = 4}, &group), CREW_INVALID);
    ck_assert_ptr_null(group);
    assert_status(crew_group_create(NULL, NULL), CREW_INVALID);
    assert_status(crew_group_wait(NULL).status, CREW_INVALID);
    assert_status(crew_group_wait_until(NULL, crew_now()).status, CREW_INVALID);
    assert_status(crew_group_wait_helping(NULL).status, CREW_INVALID);
    assert_status(crew_group_when_idle(NULL, &future), CREW_INVALID);
    ck_assert_ptr_null(future);
    ck_assert(!crew_group_is_cancelled(NULL));
    crew_group_cancel(NULL);
    crew_group_release(NULL);
    assert_ok(crew_group_create(NULL, &group));
    assert_status(crew_group_when_idle(group, NULL), CREW_INVALID);
    assert_outcome(finish_group(group), CREW_OK, 0, 0);
}

static crew_status of_sibling;

static void join_sibling(void *sibling) { of_sibling = crew_join(*(crew_future **)sibling).status; }

TEST_EACH(a_failed_jobs_free_arg_may_join_a_sibling_that_the_failure_cancels, 2)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 1 + _i);
    crew_group *group = GROUP(0);
    crew_future *sibling = NULL;
    crew_queue_pause(s->queue);
    assert_ok(
        TRY_SUBMIT(s->queue, fail_with_arg, &sibling, .group = group, .free_arg = join_sibling));
    sibling = SUBMIT(s->queue, sleep_until_asked, NULL, .group = group);
    crew_queue_resume(s->queue);
    assert_status(finish_group(group).status, CREW_FAILED);
    assert_status(of_sibling, CREW_CANCELLED);
    crew_release(sibling);
    scene_end(s);
}
