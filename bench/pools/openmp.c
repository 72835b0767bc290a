#include "adapter.h"

#include <omp.h>

static bool uses_tasks;

static void start(const pool_settings *settings)
{
    omp_set_num_threads(settings->workers);
    uses_tasks = settings->needs == FAN_OUT || settings->needs == SPLITS;
}

/* Tasks need a team around them, which is made once and not for each of them. */
static void enter(task *body)
{
    if (!uses_tasks) {
        body->run(body);
        return;
    }
#pragma omp parallel
#pragma omp single
    body->run(body);
}

static void fan_out(size_t count, task *job)
{
    for (size_t i = 0; i < count; i++) {
#pragma omp task
        job->run(job);
    }
#pragma omp taskwait
}

/* The first half runs at once, but as a task of its own. Otherwise a taskwait inside it would
 * also wait for the second half. */
static void both(task *first, task *second)
{
#pragma omp task
    second->run(second);
#pragma omp task if (0)
    first->run(first);
#pragma omp taskwait
}

static long fibonacci_by_splits(int n)
{
    if (n < 2)
        return n;
    long larger = 0;
    long smaller = 0;
#pragma omp task shared(smaller)
    smaller = fibonacci_by_splits(n - 2);
#pragma omp task shared(larger) if (0)
    larger = fibonacci_by_splits(n - 1);
#pragma omp taskwait
    return larger + smaller;
}

static void parallel_for(size_t count, size_t grain, range_fn fn)
{
    if (grain == 0) {
#pragma omp parallel for schedule(dynamic)
        for (size_t i = 0; i < count; i++)
            fn(i, i + 1);
        return;
    }
#pragma omp parallel for schedule(static)
    for (size_t begin = 0; begin < count; begin += grain)
        fn(begin, count - begin < grain ? count : begin + grain);
}

/* These are the ranges that schedule(static) gives a loop over the items themselves. */
static void even_loop(size_t count, range_fn fn)
{
    size_t parts = (size_t)omp_get_max_threads();
#pragma omp parallel for schedule(static)
    for (size_t part = 0; part < parts; part++)
        fn(count * part / parts, count * (part + 1) / parts);
}

static void team(task *member)
{
#pragma omp parallel
    member->run(member);
}

/* A thread waits for its item's turn, so it never gets as far ahead as the window allows. */
static void stream(size_t count, size_t window, transform_fn transform, item_fn consume)
{
    (void)window;
#pragma omp parallel for ordered schedule(static, 1)
    for (size_t i = 0; i < count; i++) {
        size_t result = transform(i);
#pragma omp ordered
        consume(result);
    }
}

void describe_openmp(adapter *self)
{
    *self = (adapter){.start = start,
                      .enter = enter,
                      .fan_out = fan_out,
                      .both = both,
                      .fibonacci_by_splits = fibonacci_by_splits,
                      .parallel_for = parallel_for,
                      .even_loop = even_loop,
                      .team = team,
                      .stream = stream};
}
