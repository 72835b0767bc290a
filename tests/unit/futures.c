/* Joining, retaining and releasing a future. */
#include "scenes.h"

TEST(a_result_can_be_read_any_number_of_times)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_future *good = submit(s->queue, return_arg, s);
    crew_future *bad = submit(s->queue, fail_with_arg, as_pointer(42));
    for (int i = 0; i < 3; i++) {
        ck_assert_ptr_eq(crew_join(good).value, s);
        assert_status(crew_join(bad).status, CREW_FAILED);
        ck_assert_int_eq(crew_join(bad).error, 42);
    }
    crew_release(good);
    crew_release(bad);
    scene_end(s);
}

static crew_result call_join_until_never(void *future)
{
    return report(crew_join_until(future, crew_never()).status);
}

static crew_result call_join_until_saturated(void *future)
{
    return report(crew_join_until(future, crew_in_ms(INT64_MAX)).status);
}

static crew_result call_take(void *future) { return report(crew_take(future).status); }

TEST(every_kind_of_joiner_is_woken)
{
    const crew_job_fn joins[] = {
        call_join,         call_join_patiently,       call_join_until_never,
        call_join_helping, call_join_until_saturated, call_take};
    scene *s = BUSY_SCENE(.workers = 1);
    crew_future *future = submit(s->queue, fail_with_arg, NULL);
    caller joiners[LENGTH(joins)];
    for (size_t i = 0; i < LENGTH(joins); i++)
        start_blocked(&joiners[i], joins[i], future);
    gate_open(&s->hold);
    for (size_t i = 0; i < LENGTH(joins); i++)
        assert_status(caller_status(&joiners[i]), CREW_FAILED);
    crew_release(future);
    scene_end(s);
}

TEST(a_timed_join_gives_up_no_sooner_than_its_deadline_and_the_job_goes_on)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_future *future = submit(s->queue, return_arg, s);
    const crew_deadline deadlines[] = {crew_now(), crew_in_ms(INT64_MIN), {-1}, crew_in_ms(10)};
    for (size_t i = 0; i < LENGTH(deadlines); i++) {
        crew_result result = crew_join_until(future, deadlines[i]);
        ck_assert_int_ge(crew_now().ns, deadlines[i].ns);
        assert_status(result.status, CREW_TIMEOUT);
        ck_assert_ptr_null(result.value);
        ck_assert(!crew_is_settled(future));
    }
    gate_open(&s->hold);
    ck_assert_ptr_eq(finish(future).value, s);
    scene_end(s);
}

TEST(a_settled_future_is_read_however_late_the_deadline)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_future *future = submit(s->queue, return_arg, s);
    scene_drain(s);
    ck_assert_ptr_eq(crew_join_until(future, crew_in_ms(-1)).value, s);
    crew_release(future);
    scene_end(s);
}

static crew_result call_join_briefly(void *future)
{
    return report(crew_join_until(future, crew_in_ms(5)).status);
}

TEST(joiners_that_time_out_leave_the_others_waiting)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_future *future = submit(s->queue, return_arg, NULL);
    caller patient[3];
    caller hasty[LENGTH(patient)];
    for (size_t i = 0; i < LENGTH(patient); i++) {
        caller_start(&hasty[i], call_join_briefly, future);
        start_blocked(&patient[i], call_join, future);
    }
    for (size_t i = 0; i < LENGTH(hasty); i++)
        assert_status(caller_status(&hasty[i]), CREW_TIMEOUT);
    gate_open(&s->hold);
    for (size_t i = 0; i < LENGTH(patient); i++)
        assert_ok(caller_status(&patient[i]));
    crew_release(future);
    scene_end(s);
}

TEST(after_a_join_the_permit_and_room_are_back_and_the_job_is_counted)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 1, .capacity = 1);
    int wrong = 0;
    for (uint64_t done = 1; done <= 500; done++) {
        crew_future *future = NULL;
        crew_stats stats;
        crew_submit_with(s->queue, return_arg, NULL, &(crew_job_options){.admit_by = crew_now()},
                         &future);
        wrong += finish(future).status != CREW_OK;
        crew_queue_stats(s->queue, &stats);
        wrong += stats.succeeded != done || stats.running != 0;
    }
    ck_assert_int_eq(wrong, 0);
    scene_end(s);
}

TEST(releasing_never_cancels)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet running;
    puppet_start(&running, s->queue);
    crew_release(running.future);
    crew_release(submit(s->queue, give_up_if_asked, NULL));
    crew_release(SUBMIT(s->queue, give_up_if_asked, NULL, .start_at = crew_in_ms(2)));
    puppet_tell(&running, give_up_if_asked, NULL);
    scene_drain(s);
    ck_assert_uint_eq(stats_of(s->queue).succeeded, 3);
    scene_end(s);
}

TEST(a_future_lives_until_its_last_handle_goes)
{
    enum { HANDLES = 100000 };
    scene *s = BUSY_SCENE(.workers = 1);
    atomic_int freed = 0;
    crew_future *future = SUBMIT(s->queue, return_arg, &freed, .free_value = count_task);
    ck_assert_ptr_eq(crew_retain(future), future);
    for (int i = 1; i < HANDLES; i++)
        crew_retain(future);
    ck_assert(!crew_is_settled(future));
    scene_drain(s);
    for (int i = 0; i < HANDLES; i++)
        crew_release(future);
    ck_assert_int_eq(freed, 0);
    ck_assert_ptr_eq(finish(future).value, &freed);
    ck_assert_int_eq(freed, 1);
    scene_end(s);
}

TEST(a_held_future_keeps_its_result_while_records_are_reused)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_future *held[50];
    for (size_t i = 0; i < LENGTH(held); i++) {
        held[i] = submit(s->queue, return_arg, &held[i]);
        for (int filler = 0; filler < 100; filler++)
            crew_submit(s->queue, fail_with_arg, NULL, NULL);
    }
    for (size_t i = 0; i < LENGTH(held); i++)
        ck_assert_ptr_eq(finish(held[i]).value, &held[i]);
    scene_end(s);
}
