/* Growth in the number of jobs, queues, timers, keys, retries and cancels, on two workers. */
#include "probes.h"

#include <stdlib.h>

static const int64_t hour_ns = 3600LL * SECOND;

static crew_pool *paused_pool(void)
{
    crew_pool *pool = make_pool((crew_pool_options){.workers = 2});
    crew_queue_pause(crew_pool_queue(pool));
    return pool;
}

static crew_queue **make_queues(crew_pool *pool, size_t count, int priority)
{
    crew_queue **queues = allocate_array(count, sizeof *queues);
    for (size_t i = 0; i < count; i++)
        queues[i] = make_queue(pool, (crew_queue_options){.priority = priority});
    return queues;
}

static int64_t time_jobs(size_t n)
{
    crew_pool *pool = paused_pool();
    int64_t began = wall_ns();
    for (size_t i = 0; i < n; i++)
        check(crew_post(crew_pool_queue(pool), count_post, NULL));
    crew_queue_resume(crew_pool_queue(pool));
    check(crew_pool_wait_idle(pool));
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, n);
    return spent;
}

static int64_t time_futures(size_t n)
{
    crew_pool *pool = paused_pool();
    crew_future **futures = allocate_array(n, sizeof *futures);
    int64_t began = wall_ns();
    for (size_t i = 0; i < n; i++)
        check(crew_submit(crew_pool_queue(pool), count_job, NULL, &futures[i]));
    crew_queue_resume(crew_pool_queue(pool));
    for (size_t i = 0; i < n; i++)
        join_and_release(futures[i]);
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, n);
    free(futures);
    return spent;
}

static int64_t time_queues(size_t n)
{
    crew_pool *pool = paused_pool();
    int64_t began = wall_ns();
    crew_queue **queues = make_queues(pool, n, 0);
    for (size_t i = 0; i < n; i++)
        check(crew_post(queues[i], count_post, NULL));
    for (size_t i = 0; i < n; i++)
        check(crew_queue_destroy(queues[i]));
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, n);
    free(queues);
    return spent;
}

/* They come due in a scattered order, within a few microseconds. The wait for that is left out. */
static int64_t time_timers(size_t n)
{
    crew_pool *pool = make_pool((crew_pool_options){.workers = 2});
    int64_t began = wall_ns();
    int64_t due = crew_in_ns((int64_t)n * US).ns;
    for (size_t i = 0; i < n; i++) {
        crew_job_options timer = {.start_at = {due + (int64_t)(scatter(i) * 10 * US)}};
        check(crew_submit_with(crew_pool_queue(pool), count_job, NULL, &timer, NULL));
    }
    int64_t until_due = due - crew_now().ns;
    check(crew_pool_wait_idle(pool));
    int64_t spent = wall_ns() - began - (until_due > 0 ? until_due : 0);
    destroy_and_check(pool, n);
    return spent;
}

static int64_t time_chain(size_t n)
{
    crew_pool *pool = make_pool((crew_pool_options){.workers = 2});
    crew_promise *head = NULL;
    crew_future *last = NULL;
    check(crew_promise_create(&head, &last));
    int64_t began = wall_ns();
    for (size_t i = 0; i < n; i++) {
        crew_future *source = last;
        check(crew_then(source, crew_pool_queue(pool), count_continuation, NULL, NULL, &last));
        crew_release(source);
    }
    crew_promise_settle(head, crew_ok(NULL));
    join_and_release(last);
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, n);
    return spent;
}

/* Every second job is a timer. Every third goes first, so that a search from either end shows. */
static int64_t time_cancels(size_t n)
{
    crew_pool *pool = paused_pool();
    crew_future **futures = allocate_array(n, sizeof *futures);
    for (size_t i = 0; i < n; i++) {
        crew_job_options timer = {.start_at = crew_in_ns(hour_ns + (int64_t)(scatter(i) * SECOND))};
        check(crew_submit_with(crew_pool_queue(pool), count_job, NULL, i % 2 ? &timer : NULL,
                               &futures[i]));
    }
    int64_t began = wall_ns();
    for (size_t first = 0; first < 3; first++) {
        for (size_t i = first; i < n; i += 3) {
            require(crew_cancel(futures[i]), "crew_cancel");
            crew_release(futures[i]);
        }
    }
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, 0);
    free(futures);
    return spent;
}

static crew_result post_to_own_queue(size_t index, void *queues)
{
    check(crew_post(((crew_queue **)queues)[index], count_post, NULL));
    return crew_ok(NULL);
}

/* One worker is blocked. So the map's queue stays ready, ahead of all that it posts to. */
static int64_t time_low_queues(size_t n)
{
    crew_pool *pool = make_pool((crew_pool_options){.workers = 2});
    block_workers(pool, 1);
    crew_queue *urgent = make_queue(pool, (crew_queue_options){.priority = 1});
    crew_queue **queues = make_queues(pool, n, -1);
    int64_t began = wall_ns();
    check(crew_map(urgent, n, post_to_own_queue, queues, NULL, NULL).status);
    unblock_workers(1);
    check(crew_pool_wait_idle(pool));
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, n);
    free(queues);
    return spent;
}

static void destroy_queue(void *queue)
{
    check(crew_queue_destroy(queue));
    ledger_add(1);
}

static int64_t time_cancel_all(size_t n)
{
    crew_pool *pool = paused_pool();
    crew_queue **queues = make_queues(pool, n, 0);
    crew_job_options options = {.free_arg = destroy_queue};
    for (size_t i = 0; i < n; i++)
        check(crew_submit_with(crew_pool_queue(pool), count_job, queues[i], &options, NULL));
    int64_t began = wall_ns();
    require(crew_queue_cancel_all(crew_pool_queue(pool)) == n, "crew_queue_cancel_all");
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, n);
    free(queues);
    return spent;
}

static int64_t time_group_cancel(size_t n)
{
    crew_pool *pool = paused_pool();
    crew_job_options options = {0};
    check(crew_group_create(NULL, &options.group));
    for (size_t i = 0; i < n; i++)
        check(crew_submit_with(crew_pool_queue(pool), count_job, NULL, &options, NULL));
    int64_t began = wall_ns();
    crew_group_cancel(options.group);
    require(crew_group_wait(options.group).status == CREW_CANCELLED, "crew_group_cancel");
    int64_t spent = wall_ns() - began;
    crew_group_release(options.group);
    destroy_and_check(pool, 0);
    return spent;
}

#if HAS_CREW_1_2
static int64_t time_keys(size_t n)
{
    crew_pool *pool = paused_pool();
    int64_t began = wall_ns();
    for (size_t i = 0; i < 2 * n; i++) {
        size_t key = i % n;
        crew_job_options options = {.key = &key, .key_size = sizeof key};
        check(crew_submit_with(crew_pool_queue(pool), count_job, NULL, &options, NULL));
    }
    crew_queue_resume(crew_pool_queue(pool));
    check(crew_pool_wait_idle(pool));
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, 2 * n);
    return spent;
}

static int64_t retries_due;

static crew_result fail_once(void *index)
{
    ledger_add(1);
    if (crew_attempt() > 1)
        return crew_ok(NULL);
    return crew_retry(1,
                      (crew_deadline){retries_due + (int64_t)(scatter((size_t)index) * 10 * US)});
}

static void note_time(void *time) { *(int64_t *)time = crew_now().ns; }

/* All N wait at once, and come due in a scattered order, as with jitter. The post behind them notes
 * when the first attempts are over, so that the idle time after that can be left out. */
static int64_t time_retries(size_t n)
{
    crew_pool *pool = make_pool((crew_pool_options){.workers = 2});
    crew_queue *queue = crew_pool_queue(pool);
    int64_t began = wall_ns();
    retries_due = crew_in_ns((int64_t)n * 2 * US).ns;
    for (size_t i = 0; i < n; i++)
        check(crew_submit_with(queue, fail_once, (void *)i, &(crew_job_options){.attempts = 2},
                               NULL));
    int64_t all_waiting = 0;
    check(crew_post(queue, note_time, &all_waiting));
    check(crew_pool_wait_idle(pool));
    int64_t spent = wall_ns() - began - (retries_due > all_waiting ? retries_due - all_waiting : 0);
    destroy_and_check(pool, 2 * n);
    return spent;
}

GROWTH_PROBE(keys)
GROWTH_PROBE(retries)
#endif

GROWTH_PROBE(group_cancel)
GROWTH_PROBE(jobs)
GROWTH_PROBE(futures)
GROWTH_PROBE(queues)
GROWTH_PROBE(timers)
GROWTH_PROBE(chain)
GROWTH_PROBE(cancels)
GROWTH_PROBE(low_queues)
GROWTH_PROBE(cancel_all)

const probe job_growth_probes[] = {
    {"n-jobs", jobs},
    {"n-futures", futures},
    {"n-queues", queues},
    {"n-timers", timers},
    {"n-chain", chain},
    {"n-cancels", cancels},
    {"n-low-queues", low_queues},
    {"n-cancel-all", cancel_all},
    {"n-group-cancel", group_cancel},
#if HAS_CREW_1_2
    {"n-keys", keys},
    {"n-retries", retries},
#endif
    {0},
};
