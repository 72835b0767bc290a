/* The default burst, extreme rates, and what a share owes for time that nobody else wanted. */
#include "scenes.h"

static const struct default_burst {
    double rate;
    int burst;
} default_bursts[] = {{1e-9, 1}, {1, 1}, {100, 1}, {200, 2}, {10000, 100}, {50000, 500}};

static int burst_of(const crew_queue *queue)
{
    crew_queue_options options;
    assert_ok(crew_queue_get_options(queue, &options));
    return options.burst;
}

TEST_EACH(the_default_burst_is_ten_milliseconds_worth_and_at_least_one, LENGTH(default_bursts))
{
    struct default_burst row = default_bursts[_i];
    scene *s = IDLE_SCENE(.workers = 1);
    ck_assert_int_eq(burst_of(QUEUE(s, .rate = row.rate)), row.burst);
    assert_ok(crew_queue_set_rate(s->queue, 5, 7));
    ck_assert_int_eq(burst_of(s->queue), 7);
    assert_ok(crew_queue_set_rate(s->queue, row.rate, 0));
    ck_assert_int_eq(burst_of(s->queue), row.burst);
    scene_end(s);
}

TEST(an_enormous_rate_holds_nothing_back)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .rate = 1e300);
    ck_assert_int_ge(burst_of(queue), 1);
    submit_notes(queue, "abc");
    scene_end(s);
    assert_notes("abc");
}

TEST_EACH(a_tiny_rate_allows_its_whole_burst_and_no_more, 3)
{
    enum { BURST = 1000 };
    static const double rates[] = {1e-4, 1e-9, 1e-300};
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .rate = rates[_i], .burst = BURST);
    atomic_int runs = 0;
    for (int i = 0; i < BURST + 5; i++)
        assert_ok(crew_submit(queue, count_call, &runs, NULL));
    let_workers_look(s);
    ck_assert_int_eq(runs, BURST);
    ck_assert_uint_eq(crew_queue_cancel_pending(queue), 5);
    scene_end(s);
}

/* One queue works alone, in steps of a millisecond. Its last such step gives a rival a backlog. */
enum { STEPS_ALONE = 100, A_MILLISECOND = 1000 * 1000 };

typedef struct rivalry {
    crew_queue *first, *rival;
    int steps, rivals_steps;
    int64_t contested_from, contested_until;
} rivalry;

static void take_rivals_step(void *a_rivalry)
{
    rivalry *self = a_rivalry;
    if (self->steps > STEPS_ALONE)
        return;
    if (self->rivals_steps++ == 0)
        self->contested_until = crew_now().ns;
    await_deadline(crew_in_ms(1));
}

static crew_result take_step(size_t index, void *a_rivalry)
{
    (void)index;
    rivalry *self = a_rivalry;
    await_deadline(crew_in_ms(1));
    if (++self->steps == STEPS_ALONE) {
        self->contested_from = crew_now().ns;
        for (int i = 0; i < STEPS_ALONE; i++)
            assert_ok(crew_post(self->rival, take_rivals_step, self));
    }
    return crew_ok(NULL);
}

static void take_step_task(void *a_rivalry) { take_step(0, a_rivalry); }

static void take_all_steps_alone(void *a_rivalry)
{
    for (int i = 0; i < STEPS_ALONE; i++)
        take_step(0, a_rivalry);
}

TEST_EACH(time_that_no_other_queue_wanted_leaves_no_debt, 3)
{
    enum { AS_A_BATCH, AS_MANY_JOBS, AS_ONE_JOB };
    scene *s = IDLE_SCENE(.workers = 1);
    rivalry seen = {.first = QUEUE(s, .share = 1), .rival = QUEUE(s, .share = 1)};
    if (_i == AS_A_BATCH)
        assert_ok(crew_map(seen.first, STEPS_ALONE + 1, take_step, &seen, NULL, NULL).status);
    if (_i == AS_ONE_JOB)
        assert_ok(crew_post(seen.first, take_all_steps_alone, &seen));
    for (int left = _i == AS_MANY_JOBS ? STEPS_ALONE + 1 : _i == AS_ONE_JOB; left > 0; left--)
        assert_ok(crew_post(seen.first, take_step_task, &seen));
    scene_end(s);
    /* The first queue does owe the time for which it kept the rival waiting. */
    int64_t owed =
        seen.rivals_steps ? (seen.contested_until - seen.contested_from) / A_MILLISECOND : 0;
    ck_assert_int_le(seen.rivals_steps, owed + STEPS_ALONE / 4);
}
