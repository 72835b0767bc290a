/* all, all_settled, race and any. */
#include "composition.h"

typedef crew_status (*combiner)(crew_future *const *, size_t, crew_future **);

enum { ALL, ALL_SETTLED, RACE, ANY, RULES, INPUTS = 3 };

static const combiner combiners[RULES] = {crew_all, crew_all_settled, crew_race, crew_any};

static crew_future *combine(int rule, crew_future *const *inputs, size_t count)
{
    crew_future *combined = NULL;
    assert_ok(combiners[rule](inputs, count, &combined));
    return combined;
}

static crew_result result_for(int input, crew_status status)
{
    return (crew_result){status, status == CREW_FAILED ? 10 + input : 0, as_pointer(20 + input)};
}

/* Inputs settle in `order`, with the status at their own index. */
typedef struct story {
    int order[INPUTS];
    crew_status statuses[INPUTS];
} story;

/* How many inputs have settled when the header says that the combined future does. */
static int steps_to_decide(int rule, const story *told)
{
    for (int step = 0; step < INPUTS; step++) {
        bool ok = told->statuses[told->order[step]] == CREW_OK;
        if (rule == RACE || (rule == ALL && !ok) || (rule == ANY && ok))
            return step + 1;
    }
    return INPUTS;
}

/* The first `early` inputs of the order settle before they are combined. */
static void act_out(int rule, const story *told, int early)
{
    pledge pledges[INPUTS];
    crew_future *inputs[INPUTS];
    for (int i = 0; i < INPUTS; i++) {
        pledges[i] = new_pledge();
        inputs[i] = pledges[i].future;
    }
    int steps = steps_to_decide(rule, told);
    crew_future *combined = NULL;
    for (int step = 0; step <= INPUTS; step++) {
        if (step == early)
            combined = combine(rule, inputs, INPUTS);
        if (step >= early)
            ck_assert_int_eq(crew_is_settled(combined), step >= steps);
        if (step < INPUTS) {
            int next = told->order[step];
            crew_promise_settle(pledges[next].promise, result_for(next, told->statuses[next]));
        }
    }
    int decider = told->order[steps - 1];
    crew_result wanted =
        result_for(decider, rule == ALL_SETTLED ? CREW_OK : told->statuses[decider]);
    assert_outcome(finish(combined), wanted.status, wanted.error,
                   rule == RACE || rule == ANY ? decider : 0);
    for (int i = 0; i < INPUTS; i++)
        ck_assert_int_eq(as_number(finish(inputs[i]).value), 20 + i);
}

TEST_EACH(every_order_and_mix_of_statuses_gives_the_result_of_the_rule, RULES)
{
    static const int orders[][INPUTS] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                         {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    for (size_t i = 0; i < LENGTH(orders); i++)
        for (int mix = 0; mix < 4 * 4 * 4; mix++) {
            story told = {
                {orders[i][0], orders[i][1], orders[i][2]},
                {(crew_status)(mix % 4), (crew_status)(mix / 4 % 4), (crew_status)(mix / 16)}};
            act_out(_i, &told, 0);
            /* Inputs that came settled count in index order, so only such orders can be told. */
            for (int early = 1; early <= INPUTS; early++) {
                act_out(_i, &told, early);
                if (early < INPUTS && told.order[early] < told.order[early - 1])
                    break;
            }
        }
}

TEST(among_settled_inputs_the_lowest_index_is_first_whichever_settled_earlier)
{
    pledge open = new_pledge();
    crew_future *inputs[5] = {open.future};
    inputs[4] = settled_as(crew_ok(NULL));
    inputs[3] = settled_as(crew_ok(NULL));
    inputs[2] = settled_as(crew_fail(2));
    inputs[1] = settled_as(crew_fail(1));
    assert_outcome(finish(combine(ALL, inputs, 5)), CREW_FAILED, 1, 0);
    assert_outcome(finish(combine(RACE, inputs, 5)), CREW_FAILED, 1, 1);
    assert_outcome(finish(combine(ANY, inputs, 5)), CREW_OK, 0, 3);
    assert_outcome(finish(combine(ANY, inputs + 1, 2)), CREW_FAILED, 2, 1);
    discard(open);
    for (int i = 1; i < 5; i++)
        crew_release(inputs[i]);
}

TEST_EACH(no_inputs_are_ok_for_all_and_invalid_for_a_race, RULES)
{
    crew_future *combined = as_pointer(1);
    bool valid = _i == ALL || _i == ALL_SETTLED;
    assert_status(combiners[_i](NULL, 0, &combined), valid ? CREW_OK : CREW_INVALID);
    if (valid)
        assert_outcome(finish(combined), CREW_OK, 0, 0);
    else
        ck_assert_ptr_null(combined);
}

TEST_EACH(combining_refuses_bad_arguments, RULES)
{
    pledge open = new_pledge();
    crew_future *inputs[] = {open.future, NULL};
    assert_status(combiners[_i](inputs, 1, NULL), CREW_INVALID);
    const size_t counts[] = {1, 2, 100 * 1000 * 1000 + 1, SIZE_MAX};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        crew_future *combined = open.future;
        assert_status(combiners[_i](i == 0 ? NULL : inputs, counts[i], &combined), CREW_INVALID);
        ck_assert_ptr_null(combined);
    }
    discard(open);
}

TEST_EACH(an_input_may_be_given_twice, RULES)
{
    pledge open = new_pledge();
    crew_future *combined = combine(_i, (crew_future *[]){open.future, open.future}, 2);
    discard(open);
    assert_outcome(finish(combined), CREW_OK, 0, 0);
}

TEST_EACH(cancelling_a_combined_future_wakes_its_joiner_and_leaves_the_inputs_alone, RULES)
{
    crew_pool *pool = new_pool(1);
    crew_queue_pause(crew_pool_queue(pool));
    pledge open = new_pledge();
    crew_future *inputs[] = {open.future, submit(crew_pool_queue(pool), return_arg, as_pointer(2))};
    crew_future *combined = combine(_i, inputs, 2);
    caller joiner;
    caller_start(&joiner, join_arg, combined);
    caller_await_blocked(&joiner);
    ck_assert(crew_cancel(combined));
    assert_status(caller_join(&joiner).status, CREW_CANCELLED);
    fulfil(open, 1);
    assert_ok(crew_pool_destroy(pool));
    assert_outcome(finish(inputs[0]), CREW_OK, 0, 1);
    assert_outcome(finish(inputs[1]), CREW_OK, 0, 2);
    assert_outcome(finish(combined), CREW_CANCELLED, 0, 0);
}

TEST_EACH(a_combined_future_works_on_when_every_handle_is_released, RULES)
{
    crew_loop *loop = new_loop();
    pledge open = new_pledge();
    crew_future *combined = combine(_i, &open.future, 1);
    atomic_int calls = 0;
    crew_release(then(combined, crew_loop_queue(loop), count_and_pass_on, &calls));
    crew_release(combined);
    crew_release(open.future);
    fulfil(open, 0);
    assert_ok(crew_loop_destroy(loop));
    ck_assert_int_eq(calls, 1);
}

TEST_EACH(values_stay_with_the_inputs_and_go_with_their_handles, RULES)
{
    crew_pool *pool = new_pool(1);
    crew_queue_pause(crew_pool_queue(pool));
    atomic_int frees = 0;
    crew_future *input = submit_with(crew_pool_queue(pool), return_arg, &frees,
                                     (crew_job_options){.free_value = count_task});
    crew_future *combined = combine(_i, &input, 1);
    assert_ok(crew_pool_destroy(pool));
    assert_outcome(crew_take(combined), CREW_OK, 0, 0);
    ck_assert_int_eq(frees, 0);
    ck_assert_ptr_eq(finish(input).value, &frees);
    ck_assert_int_eq(frees, 1);
    crew_release(combined);
}

TEST_EACH(combining_does_not_count_as_reading_a_failure, RULES)
{
    atomic_int unread = 0;
    crew_pool *pool = new_pool_with(
        (crew_pool_options){.workers = 1, .on_unread_failure = count_unread, .context = &unread});
    crew_future *input = submit(crew_pool_queue(pool), fail_with_arg, as_pointer(4));
    crew_future *combined = combine(_i, &input, 1);
    crew_release(input);
    ck_assert_int_eq(finish(combined).error, _i == ALL_SETTLED ? 0 : 4);
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(unread, 1);
}

static crew_result write_one(void *an_int)
{
    *(int *)an_int = 1;
    return crew_ok(NULL);
}

TEST_EACH(all_sees_what_the_jobs_of_two_pools_wrote, 2)
{
    enum { JOBS = 2000 };
    crew_pool *pools[] = {new_pool(2), new_pool(2)};
    static int written[JOBS];
    static crew_future *inputs[JOBS];
    for (int i = 0; i < JOBS; i++)
        inputs[i] = submit(crew_pool_queue(pools[i % 2]), write_one, &written[i]);
    assert_ok(finish(combine(_i ? ALL : ALL_SETTLED, inputs, JOBS)).status);
    int sum = 0;
    for (int i = 0; i < JOBS; i++) {
        sum += written[i];
        crew_release(inputs[i]);
    }
    ck_assert_int_eq(sum, JOBS);
    assert_ok(crew_pool_destroy(pools[0]));
    assert_ok(crew_pool_destroy(pools[1]));
}

TEST_EACH(inputs_may_settle_while_they_are_combined_and_the_result_is_cancelled, RULES)
{
    enum { JOBS = 16 };
    crew_pool *pool = new_pool(2);
    int wrong = 0;
    for (int round = 0; round < 1000; round++) {
        crew_future *inputs[JOBS];
        for (int i = 0; i < JOBS; i++)
            crew_submit(crew_pool_queue(pool), return_arg, NULL, &inputs[i]);
        crew_future *combined = NULL;
        wrong += combiners[_i](inputs, JOBS, &combined) != CREW_OK;
        bool cancelled = round % 2 && crew_cancel(combined);
        crew_result result = finish(combined);
        wrong += result.status != (cancelled ? CREW_CANCELLED : CREW_OK);
        wrong += !cancelled && !crew_is_settled(inputs[as_number(result.value)]);
        for (int i = 0; i < JOBS; i++)
            crew_release(inputs[i]);
    }
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(wrong, 0);
}
