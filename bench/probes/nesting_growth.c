/* Growth in the depth to which calls nest. Each level's argument is the number of levels left. */
#include "probes.h"

enum { STACK_PER_LEVEL = 8192, STACK_TO_SPARE = 1 << 20 };

static crew_queue *queue;

/* With one worker, so that every level is on the same stack. */
static crew_pool *deep_pool(size_t depth)
{
    crew_pool *pool = make_pool(
        (crew_pool_options){.workers = 1, .stack_size = STACK_TO_SPARE + depth * STACK_PER_LEVEL});
    queue = crew_pool_queue(pool);
    return pool;
}

static void *one_less(void *levels) { return (void *)((size_t)levels - 1); }

static int64_t time_descent(size_t n, crew_job_fn top)
{
    crew_pool *pool = deep_pool(n);
    int64_t began = wall_ns();
    crew_future *future = NULL;
    check(crew_submit(queue, top, (void *)n, &future));
    join_and_release(future);
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, n + 1);
    return spent;
}

static crew_result nest_joins(void *levels)
{
    if (levels) {
        crew_future *child = NULL;
        check(crew_submit(queue, nest_joins, one_less(levels), &child));
        check(crew_join_helping(child).status);
        crew_release(child);
    }
    return count_job(NULL);
}

static crew_result nest_loops(void *levels);

static void nest_in_range(size_t begin, size_t end, int slot, void *levels)
{
    (void)slot;
    for (size_t i = begin; i < end; i++) {
        if (i == 0)
            nest_loops(levels);
    }
}

/* Of two ranges, because a loop of one needs no help and could skip what is measured. */
static crew_result nest_loops(void *levels)
{
    if (levels)
        check(crew_for(queue, 2, 1, nest_in_range, one_less(levels)));
    return count_job(NULL);
}

static int64_t time_joins(size_t n) { return time_descent(n, nest_joins); }
static int64_t time_loops(size_t n) { return time_descent(n, nest_loops); }

static void do_nothing(void *unused) { (void)unused; }

static void split_again(void *levels)
{
    if (levels)
        check(crew_both(queue, split_again, one_less(levels), do_nothing, NULL));
    ledger_add(1);
}

static crew_result nest_splits(void *levels)
{
    split_again(levels);
    return crew_ok(NULL);
}

static int64_t time_splits(size_t n) { return time_descent(n, nest_splits); }

static sem_t reached_bottom;

/* Each level waits for a group that is cancelled with it. The last sleeps until it is stopped. */
static crew_result nest_groups(void *levels)
{
    ledger_add(1);
    if (!levels) {
        sem_post(&reached_bottom);
        return (crew_result){.status = crew_sleep_until(crew_never())};
    }
    crew_job_options options = {0};
    check(
        crew_group_create(&(crew_group_options){.flags = CREW_CANCEL_WITH_CALLER}, &options.group));
    check(crew_submit_with(queue, nest_groups, one_less(levels), &options, NULL));
    crew_result result = crew_group_wait_helping(options.group);
    crew_group_release(options.group);
    return result;
}

static int64_t time_groups(size_t n)
{
    crew_pool *pool = deep_pool(n);
    sem_init(&reached_bottom, 0, 0);
    int64_t began = wall_ns();
    crew_future *top = NULL;
    check(crew_submit(queue, nest_groups, (void *)n, &top));
    wait_for(&reached_bottom);
    crew_cancel(top);
    require(crew_join(top).status == CREW_CANCELLED, "cancelling nested groups");
    int64_t spent = wall_ns() - began;
    crew_release(top);
    destroy_and_check(pool, n + 1);
    return spent;
}

GROWTH_PROBE(splits)
GROWTH_PROBE(groups)

GROWTH_PROBE(joins)
GROWTH_PROBE(loops)

const probe nesting_growth_probes[] = {
    {"n-nesting", joins},
    {"n-loop-nesting", loops},
    {"n-split-nesting", splits},
    {"n-group-nesting", groups},
    {0},
};
