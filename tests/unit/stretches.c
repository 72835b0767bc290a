/* What parallel work may count on: its ranges, its slots and its caller's floating-point modes. */
#include "nests.h"

#include <fenv.h>
#include <float.h>
#ifdef __SSE2_MATH__
#include <xmmintrin.h>
#endif

enum { MOST_WORKERS = 5, MOST_INDEXES = 10007 };

typedef struct cover {
    int slots;
    size_t count;
    atomic_bool slot_in_use[MOST_WORKERS];
    atomic_bool went_wrong;
    atomic_size_t done;
    unsigned char visits[MOST_INDEXES];
} cover;

static void visit_range(size_t begin, size_t end, int slot, void *a_cover)
{
    cover *self = a_cover;
    if (begin >= end || end > self->count || slot < 0 || slot >= self->slots ||
        atomic_exchange(&self->slot_in_use[slot], true)) {
        self->went_wrong = true;
        return;
    }
    for (size_t i = begin; i < end; i++)
        self->visits[i]++;
    self->done += end - begin;
    if (begin % 8 == 0)
        sched_yield();
    self->slot_in_use[slot] = false;
}

static crew_result cover_all_counts(void *queue)
{
    static const size_t counts[] = {0, 1, 2, 3, 5, 16, 17, 63, 255, 1000, MOST_INDEXES};
    for (size_t i = 0; i < LENGTH(counts) * 3; i++) {
        crew_for_options options = {.limit = i % 3 == 1 ? 2 : 0, .grain = i % 3 == 2 ? 50 : 0};
        cover seen = {.slots = crew_pool_workers(crew_queue_pool(queue)), .count = counts[i / 3]};
        seen.slots = options.limit && options.limit < seen.slots ? options.limit : seen.slots;
        assert_ok(crew_for_with(queue, seen.count, visit_range, &seen, &options));
        if (seen.went_wrong || seen.done != seen.count || memchr(seen.visits, 0, seen.count))
            return crew_fail((int)i);
    }
    return crew_ok(NULL);
}

/* A limit above the number of workers leaves the caller a permit of its own. */
TEST_EACH(each_index_is_visited_once_with_a_slot_below_the_number_of_workers, MOST_WORKERS * 4)
{
    scene *s = IDLE_SCENE(.workers = 1 + _i / 4, .limit = _i % 2 * 2 * MOST_WORKERS);
    crew_result result = _i / 2 % 2 ? finish(submit(s->queue, cover_all_counts, s->queue))
                                    : cover_all_counts(s->queue);
    assert_outcome(result, CREW_OK, 0, 0);
    scene_end(s);
}

TEST(the_stretches_of_busy_workers_are_shared_out)
{
    scene *s = IDLE_SCENE(.workers = 4);
    occupy(QUEUE(s, 0), &s->hold, 4);
    assert_ok(cover_all_counts(s->queue).status);
    scene_end(s);
}

/* The first range of each slot waits at the gate, and so does no other. */
typedef struct starts {
    crew_queue *queue;
    gate hold;
    int slots_to_hold;
    size_t first_begin[2], first_length[2];
    atomic_size_t done;
} starts;

enum { INDEXES = 1 << 16 };

static void hold_first_range(size_t begin, size_t end, int slot, void *a_starts)
{
    starts *self = a_starts;
    if (self->first_length[slot] == 0) {
        self->first_begin[slot] = begin;
        self->first_length[slot] = end - begin;
        if (slot < self->slots_to_hold)
            gate_pass(&self->hold);
    }
    self->done += end - begin;
}

static crew_result run_held_for(void *a_starts)
{
    return report(crew_for(((starts *)a_starts)->queue, INDEXES, 0, hold_first_range, a_starts));
}

TEST(two_threads_start_in_different_halves)
{
    scene *s = IDLE_SCENE(.workers = 2);
    starts seen = {.queue = s->queue, .hold = CLOSED_GATE, .slots_to_hold = 2};
    crew_future *job = submit(s->queue, run_held_for, &seen);
    gate_await_arrivals(&seen.hold, 2);
    ck_assert((seen.first_begin[0] < INDEXES / 2) != (seen.first_begin[1] < INDEXES / 2));
    gate_open(&seen.hold);
    assert_ok(reported(finish(job)));
    scene_end(s);
}

static void wait_for_the_rest(size_t begin, size_t end, int slot, void *done)
{
    (void)slot;
    if (begin == 0)
        await_that(*(atomic_size_t *)done == INDEXES - end);
    *(atomic_size_t *)done += end - begin;
    ck_assert(end - begin <= INDEXES / 4);
}

TEST(a_slow_range_does_not_keep_the_rest_of_its_stretch_from_the_others)
{
    scene *s = IDLE_SCENE(.workers = 2);
    atomic_size_t done = 0;
    assert_ok(crew_for(s->queue, INDEXES, 0, wait_for_the_rest, &done));
    ck_assert_uint_eq(done, INDEXES);
    scene_end(s);
}

TEST(a_cancel_ends_every_stretch)
{
    scene *s = IDLE_SCENE(.workers = 2);
    starts seen = {.queue = s->queue, .hold = CLOSED_GATE, .slots_to_hold = 2};
    crew_future *job = submit(s->queue, run_held_for, &seen);
    gate_await_arrivals(&seen.hold, 2);
    crew_queue_cancel_all(s->queue);
    gate_open(&seen.hold);
    assert_status(reported(finish(job)), CREW_CANCELLED);
    ck_assert_uint_eq(seen.done, seen.first_length[0] + seen.first_length[1]);
    scene_end(s);
}

/* ---- Floating-point modes ---- */
#if defined(__x86_64__) || defined(__i386__) || defined(__aarch64__) || defined(__arm__)

enum { DEFAULT_MODES, UPWARD, DOWNWARD, FLUSH_TO_ZERO, MODES };

static void set_modes(int modes)
{
    fesetround(modes == UPWARD ? FE_UPWARD : modes == DOWNWARD ? FE_DOWNWARD : FE_TONEAREST);
#ifdef __SSE2_MATH__
    _MM_SET_FLUSH_ZERO_MODE(modes == FLUSH_TO_ZERO ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
#endif
}

/* Tells the modes by their effects, on x86 in both of its units. */
static intptr_t modes_in_force(void)
{
    volatile double one = 1, tiny = DBL_MIN;
    volatile double above = one + tiny, below = one - tiny, halved = tiny / 2;
    volatile long double wide = (long double)one + tiny;
    return (above > 1) | (below < 1) << 1 | (halved == 0) << 2 | (wide > 1) << 3;
}

static crew_result report_modes(void *a_gate)
{
    gate_pass(a_gate);
    return crew_ok(as_pointer(modes_in_force()));
}

typedef struct witness {
    intptr_t modes;
    pthread_t caller;
    atomic_int strangers, mismatches;
} witness;

/* The caller lingers in its own part, so that another thread is likely to get the other. */
static void compare_modes(void *a_witness)
{
    witness *self = a_witness;
    self->mismatches += modes_in_force() != self->modes;
    if (pthread_equal(pthread_self(), self->caller))
        await_deadline(crew_in_ns(100000));
    else
        self->strangers++;
}

TEST_EACH(parts_have_their_callers_modes_and_the_workers_get_their_own_back,
          NEST_KINDS *(MODES - 1) * 2)
{
    enum { WORKERS = 4 };
    intptr_t usual = modes_in_force();
    scene *s = IDLE_SCENE(.workers = WORKERS);
    set_modes(UPWARD + _i / NEST_KINDS / 2);
    witness seen = {.modes = modes_in_force(), .caller = pthread_self()};
    nest inner = {IN_SPLIT, s->queue, compare_modes, &seen};
    nest outer = {_i % NEST_KINDS, s->queue, compare_modes, &seen};
    if (_i / NEST_KINDS % 2) {
        outer.part = run_nest_task;
        outer.arg = &inner;
    }
    while (seen.strangers < 3)
        assert_ok(reported(run_nest(&outer)));
    intptr_t afterwards = modes_in_force();
    set_modes(DEFAULT_MODES);
    ck_assert_int_eq(seen.mismatches, 0);
    ck_assert_int_eq(afterwards, seen.modes);

    crew_future *on_each_worker[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        on_each_worker[i] = submit(s->queue, report_modes, &s->hold);
    gate_await_arrivals(&s->hold, WORKERS);
    scene_end(s);
    for (int i = 0; i < WORKERS; i++)
        assert_outcome(finish(on_each_worker[i]), CREW_OK, 0, usual);
}

#endif
