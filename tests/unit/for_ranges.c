/* crew_for: its ranges, its slots, and when the caller works. */
#include "batches.h"

#include <stdlib.h>

enum { WORKERS = 3, MOST_RANGES = 1100 };

typedef struct range {
    size_t begin, end;
} range;

typedef struct coverage {
    atomic_size_t count;
    range ranges[MOST_RANGES];
} coverage;

static void note_range(size_t begin, size_t end, int slot, void *a_coverage)
{
    (void)slot;
    coverage *self = a_coverage;
    size_t at = atomic_fetch_add(&self->count, 1);
    if (at >= MOST_RANGES)
        ck_abort_msg("too many ranges");
    self->ranges[at] = (range){begin, end};
}

static int compare_begins(const void *left, const void *right)
{
    size_t a = ((const range *)left)->begin;
    size_t b = ((const range *)right)->begin;
    return (a > b) - (a < b);
}

static void assert_covers(crew_queue *queue, size_t count, size_t grain)
{
    coverage seen = {0};
    assert_ok(crew_for(queue, count, grain, note_range, &seen));
    qsort(seen.ranges, seen.count, sizeof(range), compare_begins);
    size_t covered = 0;
    for (size_t i = 0; i < seen.count; i++) {
        range next = seen.ranges[i];
        if (next.begin != covered || next.end <= covered || (grain && next.end - covered > grain))
            ck_abort_msg("[%zu, %zu) of %zu at grain %zu", next.begin, next.end, count, grain);
        covered = next.end;
    }
    ck_assert_uint_eq(covered, count);
}

TEST_EACH(ranges_cover_the_count_once_and_keep_to_the_grain, WORKERS)
{
    static const size_t counts[] = {0, 1, 2, 7, 63, 64, 65, 1000};
    static const size_t grains[] = {0, 1, 2, 7, 64, 1000, 1001, SIZE_MAX};
    crew_pool *pool = new_pool(_i + 1);
    for (size_t c = 0; c < LENGTH(counts); c++)
        for (size_t g = 0; g < LENGTH(grains); g++)
            assert_covers(crew_pool_queue(pool), counts[c], grains[g]);
    assert_ok(crew_pool_destroy(pool));
}

TEST(ranges_near_size_max_do_not_overflow)
{
    static const size_t grains[] = {
        0, SIZE_MAX / 1000, SIZE_MAX / 3, SIZE_MAX / 2, SIZE_MAX - 1, SIZE_MAX / 2 + 1, SIZE_MAX};
    crew_pool *pool = new_pool(WORKERS);
    for (size_t short_by = 0; short_by < 3; short_by++)
        for (size_t g = 0; g < LENGTH(grains); g++)
            assert_covers(crew_pool_queue(pool), SIZE_MAX - short_by, grains[g]);
    assert_ok(crew_pool_destroy(pool));
}

/* Every range waits until `parties` of them are running. */
typedef struct meeting {
    crew_queue *queue;
    int parties;
    atomic_int arrived;
    atomic_int slots; /* a bit for each */
} meeting;

static void meet(size_t begin, size_t end, int slot, void *a_meeting)
{
    (void)begin;
    (void)end;
    meeting *self = a_meeting;
    atomic_fetch_or(&self->slots, 1 << slot);
    count_task(&self->arrived);
    await_that(self->arrived >= self->parties);
}

static crew_result hold_meeting(void *a_meeting)
{
    meeting *self = a_meeting;
    return status_only(crew_for(self->queue, (size_t)self->parties, 1, meet, self));
}

TEST(ranges_that_run_at_once_have_slots_of_their_own_below_the_number_of_workers)
{
    crew_pool *pool = new_pool(WORKERS);
    crew_pool *other = new_pool(1);
    crew_queue *wide = new_queue(pool, (crew_queue_options){.limit = WORKERS + 5});
    crew_queue *callers[] = {NULL, crew_pool_queue(other), wide};
    for (size_t i = 0; i < LENGTH(callers); i++) {
        meeting all = {.queue = wide, .parties = WORKERS};
        assert_ok((i ? finish(submit(callers[i], hold_meeting, &all)) : hold_meeting(&all)).status);
        ck_assert_int_eq(all.slots, (1 << WORKERS) - 1);
    }
    assert_ok(crew_pool_destroy(other));
    assert_ok(crew_pool_destroy(pool));
}

static void add_indices(size_t begin, size_t end, int slot, void *sums)
{
    for (size_t i = begin; i < end; i++)
        ((size_t *)sums)[slot] += i;
}

static crew_result count_wrong_sums(void *queue)
{
    enum { COUNT = 2000 };
    intptr_t wrong = 0;
    for (int round = 0; round < 300; round++) {
        size_t sums[WORKERS] = {0};
        wrong += crew_for(queue, COUNT, 16, add_indices, sums) != CREW_OK;
        wrong += sums[0] + sums[1] + sums[2] != COUNT * (COUNT - 1) / 2;
    }
    return crew_ok(as_pointer(wrong));
}

TEST(sums_by_slot_need_no_lock_with_many_callers_at_once)
{
    crew_pool *pool = new_pool(WORKERS);
    crew_queue *queue = crew_pool_queue(pool);
    caller outsiders[2];
    for (size_t i = 0; i < LENGTH(outsiders); i++)
        caller_start(&outsiders[i], count_wrong_sums, queue);
    crew_future *of_this_queue = submit(queue, count_wrong_sums, queue);
    crew_future *of_another =
        submit(new_queue(pool, (crew_queue_options){0}), count_wrong_sums, queue);
    for (size_t i = 0; i < LENGTH(outsiders); i++)
        assert_outcome(caller_join(&outsiders[i]), CREW_OK, 0, 0);
    assert_outcome(finish(of_this_queue), CREW_OK, 0, 0);
    assert_outcome(finish(of_another), CREW_OK, 0, 0);
    ck_assert_uint_le(stats_of(queue).peak_running, WORKERS);
    assert_ok(crew_pool_destroy(pool));
}

TEST(the_caller_does_it_all_when_every_worker_is_busy)
{
    crew_pool *pool = new_pool(2);
    gate hold = CLOSED_GATE;
    occupy(crew_pool_queue(pool), &hold, 2);
    crew_queue *queue = new_queue(pool, (crew_queue_options){0});
    assert_covers(queue, 100, 1);
    assert_ok(crew_queue_wait_idle_until(queue, crew_now()));
    gate_open(&hold);
    assert_ok(crew_pool_destroy(pool));
}

enum { NO_PERMIT, JOB_PENDING, PAUSED, OBSTACLES };

TEST_EACH(the_caller_does_not_work_out_of_turn, OBSTACLES)
{
    crew_pool *pool = new_pool(1);
    crew_queue *queue = new_queue(pool, (crew_queue_options){0});
    gate hold = CLOSED_GATE;
    occupy(_i == NO_PERMIT ? queue : crew_pool_queue(pool), &hold, 1);
    if (_i == JOB_PENDING)
        crew_release(submit(queue, return_arg, NULL));
    if (_i == PAUSED)
        crew_queue_pause(queue);
    atomic_int items = 0;
    caller outsider;
    caller_start(&outsider, run_batch, &(batch_call){FOR, queue, 5, count_item, &items});
    caller_await_blocked(&outsider);
    ck_assert_int_eq(items, 0);
    gate_open(&hold);
    crew_queue_resume(queue);
    assert_ok(caller_join(&outsider).status);
    ck_assert_int_eq(items, 5);
    assert_ok(crew_pool_destroy(pool));
}
