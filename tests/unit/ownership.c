/* Who frees a job's argument and value, and when. */
#include "scenes.h"

static crew_result next_letter(void *letter)
{
    note_task(as_pointer('!'));
    return crew_ok(as_pointer(as_number(letter) + 1));
}

TEST(the_argument_is_freed_after_the_job_and_the_value_in_the_last_release)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_future *future = SUBMIT(s->queue, next_letter, as_pointer('a'), .free_arg = note_task,
                                 .free_value = note_task);
    ck_assert_int_eq(as_number(crew_join(future).value), 'b');
    assert_notes("!a");
    crew_release(future);
    assert_notes("b");
    scene_end(s);
    assert_notes("");
}

static crew_result return_nothing(void *unused)
{
    (void)unused;
    return crew_ok(NULL);
}

TEST_EACH(a_job_settles_only_once_its_argument_is_freed, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_future *future = SUBMIT(s->queue, return_nothing, &s->hold, .free_arg = pass_gate_task,
                                 .start_by = _i ? crew_in_ms(-1) : crew_never());
    gate_await_arrivals(&s->hold, 1);
    ck_assert(!crew_is_settled(future));
    ck_assert(!crew_cancel(future));
    ck_assert_uint_eq(crew_queue_cancel_all(s->queue), 0);
    assert_status(crew_queue_wait_idle_until(s->queue, crew_now()), CREW_TIMEOUT);
    gate_open(&s->hold);
    assert_status(finish(future).status, _i ? CREW_EXPIRED : CREW_OK);
    scene_end(s);
}

TEST(the_argument_is_freed_once_however_the_job_ends)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_future *cancelled = SUBMIT(s->queue, return_arg, as_pointer('c'), .free_arg = note_task);
    crew_cancel(cancelled);
    crew_release(cancelled);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, as_pointer('a'), .free_arg = note_task));
    crew_queue_cancel_all(s->queue);
    assert_ok(TRY_SUBMIT(s->queue, fail_with_arg, as_pointer('f'), .free_arg = note_task));
    assert_ok(TRY_SUBMIT(s->queue, return_arg, as_pointer('e'), .free_arg = note_task,
                         .start_by = crew_in_ms(-1)));
    assert_ok(TRY_SUBMIT(s->queue, return_arg, as_pointer('d'), .free_arg = note_task,
                         .start_at = in_an_hour()));
    scene_end(s);
    assert_notes("cafed");
}

TEST(an_argument_returned_as_the_value_is_freed_only_as_the_value)
{
    scene *s = IDLE_SCENE(.workers = 1);
    atomic_int freed = 0;
    finish(SUBMIT(s->queue, return_arg, &freed, .free_arg = count_task));
    ck_assert_int_eq(freed, 0);
    finish(SUBMIT(s->queue, return_arg, &freed, .free_arg = count_task, .free_value = count_task));
    scene_end(s);
    ck_assert_int_eq(freed, 1);
}

static void note_null(void *pointer) { note_task(as_pointer(pointer ? '?' : '0')); }

TEST(a_null_argument_is_freed_but_a_null_value_is_not)
{
    scene *s = IDLE_SCENE(.workers = 1);
    finish(SUBMIT(s->queue, return_arg, NULL, .free_arg = note_null, .free_value = note_null));
    scene_end(s);
    assert_notes("0");
}

TEST(a_refused_job_is_neither_run_nor_freed)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 1);
    crew_job_options options = {.admit_by = crew_now(), .free_arg = note_task};
    crew_future *made[] = {as_pointer(1), as_pointer(1)};
    assert_status(crew_submit_with(s->queue, note, as_pointer('f'), &options, &made[0]), CREW_FULL);
    crew_queue_close(s->queue);
    assert_status(crew_submit_with(s->queue, note, as_pointer('c'), &options, &made[1]),
                  CREW_CLOSED);
    ck_assert(!made[0] && !made[1]);
    scene_end(s);
    assert_notes("");
}

static crew_result end_with_a_value(void *status)
{
    return (crew_result){(crew_status)as_number(status), 0, as_pointer('v')};
}

TEST_EACH(the_value_is_freed_whatever_the_status, CREW_EXPIRED + 1)
{
    scene *s = IDLE_SCENE(.workers = 1);
    finish(SUBMIT(s->queue, end_with_a_value, as_pointer(_i), .free_value = note_task));
    assert_ok(TRY_SUBMIT(s->queue, end_with_a_value, as_pointer(_i), .free_value = note_task));
    scene_drain(s);
    assert_notes("vv");
    scene_end(s);
}

TEST(a_value_with_no_handle_is_freed_before_its_queue_is_idle)
{
    scene *s = IDLE_SCENE(.workers = 2);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, &s->hold, .free_value = pass_gate_task));
    gate_await_arrivals(&s->hold, 1);
    assert_status(crew_queue_wait_idle_until(s->queue, crew_now()), CREW_TIMEOUT);
    assert_status(crew_pool_wait_idle_until(s->pool, crew_now()), CREW_TIMEOUT);
    scene_end(s);
}

TEST_EACH(take_hands_over_the_value_and_later_readers_see_null, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_future *future = SUBMIT(s->queue, end_with_a_value, as_pointer(CREW_FAILED),
                                 .free_value = _i ? note_task : NULL);
    ck_assert_int_eq(as_number(crew_join(future).value), 'v');
    ck_assert_int_eq(as_number(crew_take(future).value), 'v');
    ck_assert_ptr_null(crew_take(future).value);
    crew_result later = finish(future);
    assert_status(later.status, CREW_FAILED);
    ck_assert_ptr_null(later.value);
    scene_end(s);
    assert_notes("");
}

static crew_result take(void *future) { return crew_take(future); }

TEST(only_one_of_several_takers_gets_the_value)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_future *future = submit(s->queue, return_arg, as_pointer(1));
    caller takers[4];
    for (size_t i = 0; i < LENGTH(takers); i++)
        start_blocked(&takers[i], take, future);
    scene_end(s);
    intptr_t owners = 0;
    for (size_t i = 0; i < LENGTH(takers); i++)
        owners += as_number(caller_join(&takers[i]).value);
    ck_assert_int_eq(owners, 1);
    crew_release(future);
}
