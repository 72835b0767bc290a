/* Whatever state the pool is in, a library on it gives the bytes that its own threads give. */
#include "library.h"

#include <string.h>

/* OpenBLAS spins while it waits, so a team larger than the machine would take minutes. */
enum { WORKERS = 2, VARIANTS = WORKERS + 2 };

static output expected[VARIANTS];

double *random_numbers(size_t count, unsigned seed)
{
    double *numbers = malloc(count * sizeof *numbers);
    require(numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = 2.0 * rand_r(&seed) / RAND_MAX - 1;
    return numbers;
}

static crew_result compare(void *variant)
{
    output want = expected[as_number(variant)];
    output got = compute((unsigned)as_number(variant));
    require(got.size > 0 && got.size == want.size);
    require(memcmp(got.bytes, want.bytes, got.size) == 0);
    free(got.bytes);
    return crew_ok(NULL);
}

/* Records the output of the library's own threads, and then moves the library to a new queue. */
static crew_queue *set_up_with(crew_pool_options options, unsigned variants)
{
    use_own_threads(options.workers);
    for (unsigned variant = 0; variant < variants; variant++)
        expected[variant] = compute(variant);
    crew_queue *queue = crew_pool_queue(new_pool_with(options));
    use_crew(queue);
    return queue;
}

static crew_queue *set_up(int workers, int limit, unsigned variants)
{
    return set_up_with((crew_pool_options){.workers = workers, .limit = limit}, variants);
}

static void tear_down(crew_queue *queue) { assert_ok(crew_pool_destroy(crew_queue_pool(queue))); }

TEST(an_idle_pool_does_the_work)
{
    crew_queue *queue = set_up(WORKERS, 0, 1);
    /* On a loaded machine the caller may finish before a worker wakes. */
    while (stats_of(queue).succeeded == 0)
        compare(NULL);
    tear_down(queue);
}

TEST(the_only_worker_may_call_it)
{
    crew_queue *queue = set_up(1, 0, 1);
    assert_ok(finish(submit(queue, compare, NULL)).status);
    tear_down(queue);
}

TEST(the_limit_may_be_below_the_workers)
{
    crew_queue *queue = set_up(WORKERS, 1, 1);
    assert_ok(finish(submit(queue, compare, NULL)).status);
    tear_down(queue);
}

TEST(a_job_may_call_it_while_the_other_workers_are_stuck)
{
    crew_queue *queue = set_up(WORKERS, 0, 1);
    gate stuck = CLOSED_GATE;
    occupy(queue, &stuck, WORKERS - 1);
    assert_ok(finish(submit(queue, compare, NULL)).status);
    gate_open(&stuck);
    tear_down(queue);
}

TEST(every_worker_and_an_outside_thread_may_call_it_at_once)
{
    crew_queue *queue = set_up(WORKERS, 0, VARIANTS);
    crew_future *jobs[VARIANTS];
    crew_queue_pause(queue);
    for (int variant = 1; variant < VARIANTS; variant++)
        jobs[variant] = submit(queue, compare, as_pointer(variant));
    crew_queue_resume(queue);
    compare(NULL);
    for (int variant = 1; variant < VARIANTS; variant++)
        assert_ok(finish(jobs[variant]).status);
    tear_down(queue);
}

TEST(a_closed_queue_loses_no_work)
{
    crew_queue *queue = set_up(WORKERS, 0, 1);
    crew_queue_close(queue);
    compare(NULL);
    tear_down(queue);
}

static crew_result compare_then_tell(void *done)
{
    compare(NULL);
    atomic_store((atomic_bool *)done, true);
    return crew_ok(NULL);
}

TEST(cancelling_the_queue_loses_no_work)
{
    crew_queue *queue = set_up(WORKERS, 0, 1);
    atomic_bool done = false;
    caller outside;
    caller_start(&outside, compare_then_tell, &done);
    await_that((crew_queue_cancel_all(queue), atomic_load(&done)));
    assert_ok(caller_join(&outside).status);
    tear_down(queue);
}

TEST(a_full_queue_loses_no_work)
{
    crew_queue *queue = set_up_with((crew_pool_options){.workers = WORKERS, .capacity = 1}, 1);
    compare(NULL);
    assert_ok(finish(submit(queue, compare, NULL)).status);
    tear_down(queue);
}

static crew_result pass_gate_then_compare(void *a_gate)
{
    gate_pass(a_gate);
    require(crew_cancel_requested());
    return compare(NULL);
}

TEST(a_job_that_was_asked_to_stop_loses_no_work)
{
    crew_queue *queue = set_up(WORKERS, 0, 1);
    gate started = CLOSED_GATE;
    crew_future *job = submit(queue, pass_gate_then_compare, &started);
    gate_await_arrivals(&started, 1);
    crew_cancel(job);
    gate_open(&started);
    assert_ok(finish(job).status);
    tear_down(queue);
}

static void compare_in_range(size_t begin, size_t end, int slot, void *queue)
{
    (void)begin;
    (void)end;
    (void)slot;
    require(crew_worker_index(crew_queue_pool(queue)) < 0);
    compare(NULL);
}

TEST(an_outside_thread_that_holds_the_only_permit_may_call_it)
{
    crew_queue *queue = set_up(WORKERS, 1, 1);
    assert_ok(crew_for(queue, 1, 1, compare_in_range, queue));
    tear_down(queue);
}
