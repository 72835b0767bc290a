/* crew_for_with, and the ranges that a grain fixes. */
#include "venue.h"

enum { WORKERS = 4, COUNT = 1003 };

typedef struct survey {
    size_t grain;
    int slots;
    atomic_int in_slot[WORKERS], covered[COUNT], faults;
} survey;

static void check_range(size_t begin, size_t end, int slot, void *a_survey)
{
    survey *self = a_survey;
    if (slot < 0 || slot >= self->slots)
        ck_abort_msg("slot %d is not below %d", slot, self->slots);
    self->faults += self->in_slot[slot]++ != 0;
    if (self->grain)
        self->faults += begin % self->grain != 0 ||
                        end != (COUNT - begin > self->grain ? begin + self->grain : COUNT);
    for (size_t i = begin; i < end; i++)
        self->covered[i]++;
    sched_yield();
    self->in_slot[slot]--;
}

static void assert_covered_once(survey *self)
{
    for (size_t i = 0; i < COUNT; i++)
        self->faults += self->covered[i] != 1;
    ck_assert_int_eq(self->faults, 0);
}

typedef struct for_call {
    crew_queue *queue;
    size_t count;
    crew_range_fn fn;
    void *context;
    crew_for_options options;
} for_call;

static crew_result call_for(void *a_call)
{
    const for_call *self = a_call;
    return report(crew_for_with(self->queue, self->count, self->fn, self->context, &self->options));
}

static const size_t grains[] = {0, 7, 500, COUNT - 1, COUNT, SIZE_MAX};

TEST_EACH(a_grain_fixes_the_ranges_on_any_number_of_workers, LENGTH(grains) * 2)
{
    for (int workers = 1; workers <= WORKERS; workers += 3) {
        scene *s = IDLE_SCENE(.workers = workers);
        survey seen = {.slots = workers, .grain = grains[_i / 2]};
        crew_for_options options = {.grain = seen.grain};
        assert_ok(_i % 2 ? crew_for(s->queue, COUNT, seen.grain, check_range, &seen)
                         : crew_for_with(s->queue, COUNT, check_range, &seen, &options));
        assert_covered_once(&seen);
        scene_end(s);
    }
}

static void hold_range(size_t begin, size_t end, int slot, void *a_gate)
{
    (void)begin, (void)end, (void)slot;
    gate_pass(a_gate);
}

TEST(as_many_ranges_run_at_once_as_the_limit_allows)
{
    scene *s = IDLE_SCENE(.workers = WORKERS);
    caller batcher;
    caller_start(&batcher, call_for,
                 &(for_call){s->queue, 10, hold_range, &s->hold, {.limit = 3, .grain = 1}});
    gate_await_arrivals(&s->hold, 3);
    let_workers_look(s);
    ck_assert_uint_eq(crew_queue_running(s->queue), 3);
    gate_open(&s->hold);
    assert_ok(caller_status(&batcher));
    scene_end(s);
}

static void follow_previous_range(size_t begin, size_t end, int slot, void *done_up_to)
{
    (void)slot;
    await_that(atomic_load((atomic_size_t *)done_up_to) == begin);
    atomic_store((atomic_size_t *)done_up_to, end);
}

TEST_EACH(with_a_grain_a_range_may_wait_for_an_earlier_one, 4)
{
    scene *s = IDLE_SCENE(.workers = WORKERS);
    atomic_size_t done_up_to = 0;
    crew_for_options options = {.limit = _i % 2 * 2, .grain = 1 + (size_t)_i / 2};
    assert_ok(crew_for_with(s->queue, 50, follow_previous_range, &done_up_to, &options));
    ck_assert_uint_eq(done_up_to, 50);
    scene_end(s);
}

TEST(for_with_takes_null_options_and_refuses_bad_arguments)
{
    scene *s = IDLE_SCENE(.workers = 1);
    venue v = venue_begin(ON_A_LOOP);
    survey seen = {.slots = 1};
    for_call calls[] = {
        {NULL, COUNT, check_range, &seen, {0}},
        {v.queue, COUNT, check_range, &seen, {0}},
        {s->queue, COUNT, NULL, &seen, {0}},
        {s->queue, COUNT, check_range, &seen, {.limit = -1}},
        {s->queue, COUNT, check_range, &seen, {.flags = CREW_KEEP_GOING}},
        {s->queue, COUNT, check_range, &seen, {.flags = 4}},
        {s->queue, COUNT, check_range, &seen, {.flags = ~(SIZE_MAX >> 1)}},
    };
    for (size_t i = 0; i < LENGTH(calls); i++)
        assert_status(reported(call_for(&calls[i])), CREW_INVALID);
    assert_ok(crew_for_with(s->queue, 0, check_range, &seen, NULL));
    assert_ok(crew_for_with(s->queue, COUNT, check_range, &seen, NULL));
    assert_covered_once(&seen);
    venue_end(v);
    scene_end(s);
}
