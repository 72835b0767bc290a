/* How closely timeouts, rates and shares are kept, and how well nested joins use the workers. */
#include "probes.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { TIMEOUTS = 100000, ARMING_NS_PER_TIMEOUT = 2 * US, ARMING_MARGIN_NS = 20 * MS };

/* An expired job's free_arg is the first that its owner hears of it. */
static void turn_deadline_into_lateness(void *deadline)
{
    double *ns = deadline;
    *ns = (double)crew_now().ns - *ns;
}

/* The deadlines are scattered over the row's span, which begins once all should be armed. */
static void timeouts(const trial *self, sample *out)
{
    size_t count = scaled(self, TIMEOUTS, 10);
    double *times = allocate_array(count, sizeof *times);
    crew_pool *pool = make_pool((crew_pool_options){.workers = self->workers});
    crew_queue *queue = make_queue(pool, (crew_queue_options){0});
    block_workers(pool, self->workers);
    int64_t first = crew_in_ns(ARMING_MARGIN_NS + (int64_t)count * ARMING_NS_PER_TIMEOUT).ns;
    for (size_t i = 0; i < count; i++) {
        crew_job_options options = {.stop_by = {first + (int64_t)(scatter(i) * (double)self->size)},
                                    .free_arg = turn_deadline_into_lateness};
        times[i] = (double)options.stop_by.ns;
        check(crew_submit_with(queue, count_job, &times[i], &options, NULL));
    }
    check(crew_queue_wait_idle(queue));
    unblock_workers(self->workers);
    destroy_and_check(pool, 0);
    out->of[MEDIAN_LATENCY] = quantile(times, count, 0.5);
    out->of[P99_LATENCY] = quantile(times, count, 0.99);
    out->of[P999_LATENCY] = quantile(times, count, 0.999);
    free(times);
}

enum { BURSTS_PER_SECOND = 100, RATE_RUN_NS = 400 * MS };

static void stamp(void *time)
{
    *(int64_t *)time = wall_ns();
    ledger_add(1);
}

/* The saved-up burst starts at once, and is not counted. */
static void rate(const trial *self, sample *out)
{
    double per_second = (double)self->size;
    int burst = (int)ceil(per_second / BURSTS_PER_SECOND);
    size_t paced = (size_t)ceil(per_second * RATE_RUN_NS / SECOND * self->scale);
    size_t count = (size_t)burst + paced;
    int64_t *starts = allocate_array(count, sizeof *starts);
    crew_pool *pool = make_pool((crew_pool_options){.workers = self->workers});
    crew_queue *queue = make_queue(pool, (crew_queue_options){.rate = per_second, .burst = burst});
    crew_queue_pause(queue);
    for (size_t i = 0; i < count; i++)
        check(crew_post(queue, stamp, &starts[i]));
    sleep_for(SECOND / BURSTS_PER_SECOND);
    crew_queue_resume(queue);
    check(crew_queue_wait_idle(queue));
    destroy_and_check(pool, count);

    int64_t first = INT64_MAX;
    int64_t last = 0;
    for (size_t i = 0; i < count; i++) {
        first = starts[i] < first ? starts[i] : first;
        last = starts[i] > last ? starts[i] : last;
    }
    out->of[OF_RATE] = 100 * (double)paced * SECOND / (double)(last - first) / per_second;
    free(starts);
}

enum { SHORT_JOB_NS = 10 * US, LONG_JOB_NS = 100 * SHORT_JOB_NS, SHARES_RUN_NS = 400 * MS };

typedef struct tenant {
    _Alignas(APART) crew_queue *queue;
    int64_t job_ns, until;
    _Atomic int64_t worked_ns;
} tenant;

/* Each job posts its successor first, so that its queue always has work. */
static void work_until_the_end(void *arg)
{
    tenant *self = arg;
    int64_t began = wall_ns();
    if (began >= self->until)
        return;
    check(crew_post(self->queue, work_until_the_end, self));
    burn(self->job_ns);
    self->worked_ns += wall_ns() - began;
}

static void divide_time(const trial *self, sample *out, int64_t ns_on_1, int64_t ns_on_3)
{
    crew_pool *pool = make_pool((crew_pool_options){.workers = self->workers});
    int64_t until = wall_ns() + (int64_t)(SHARES_RUN_NS * self->scale);
    tenant one = {make_queue(pool, (crew_queue_options){.share = 1}), ns_on_1, until, 0};
    tenant three = {make_queue(pool, (crew_queue_options){.share = 3}), ns_on_3, until, 0};
    for (int i = 0; i < 2 * self->workers; i++) {
        check(crew_post(one.queue, work_until_the_end, &one));
        check(crew_post(three.queue, work_until_the_end, &three));
    }
    check(crew_pool_wait_idle(pool));
    check(crew_pool_destroy(pool));
    if (one.worked_ns > 0)
        out->of[SHARE_RATIO] = (double)three.worked_ns / (double)one.worked_ns;
}

static void equal_jobs(const trial *self, sample *out)
{
    divide_time(self, out, SHORT_JOB_NS, SHORT_JOB_NS);
}
static void long_jobs_on_1(const trial *self, sample *out)
{
    divide_time(self, out, LONG_JOB_NS, SHORT_JOB_NS);
}
static void long_jobs_on_3(const trial *self, sample *out)
{
    divide_time(self, out, SHORT_JOB_NS, LONG_JOB_NS);
}

/* Release 1.1 refuses most of these joins. */
#if HAS_CREW_1_2
enum { REQUESTS = 200, PARTS = 3, PART_NS = 2 * MS };

static crew_result sleep_and_count(void *unused)
{
    sleep_for(PART_NS);
    return count_job(unused);
}

static void serve_request(void *queue)
{
    crew_future *parts[PARTS];
    for (int i = 0; i < PARTS; i++)
        check(crew_submit(queue, sleep_and_count, NULL, &parts[i]));
    for (int i = 0; i < PARTS; i++)
        join_and_release(parts[i]);
}

/* The ideal takes a sleep at its stated length, so the system's late wake-ups count against crew.
 */
static void nested_joins(const trial *self, sample *out)
{
    size_t requests = scaled(self, REQUESTS, (size_t)self->workers);
    crew_pool *pool = make_pool((crew_pool_options){.workers = self->workers});
    timing start = timing_start();
    for (size_t i = 0; i < requests; i++)
        check(crew_post(crew_pool_queue(pool), serve_request, crew_pool_queue(pool)));
    check(crew_pool_wait_idle(pool));
    record_times(out, timing_since(start), 1);
    destroy_and_check(pool, requests * PARTS);
    out->of[IDEAL_WALL] = ceil((double)requests * PARTS / self->workers) * PART_NS;
    out->of[OVER_IDEAL] = out->of[WALL] / out->of[IDEAL_WALL];
}
#endif

const probe policy_probes[] = {
    {"timeouts", timeouts},
    {"rate", rate},
    {"shares", equal_jobs},
    {"shares-long-1", long_jobs_on_1},
    {"shares-long-3", long_jobs_on_3},
#if HAS_CREW_1_2
    {"nested-joins", nested_joins},
#endif
    {0},
};
