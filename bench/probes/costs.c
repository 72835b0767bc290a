/* What one thing adds to the cost of a job. Each `_cost` function measures with it or without it.
 */
#include "probes.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCH = 10000, ACTIVITY_PERIOD_NS = 10 * MS };

static void burn_and_count(void *ns)
{
    burn((intptr_t)ns);
    ledger_add(1);
}

/* Posts batches for the length of a run, and returns the time per job. */
static double post_batches(const trial *self, crew_queue *queue, bool paused_while_posting)
{
    size_t batch = scaled(self, BATCH, 1);
    crew_task_fn job = self->size > 0 ? burn_and_count : count_post;
    size_t jobs = 0;
    int64_t began = wall_ns();
    do {
        if (paused_while_posting)
            crew_queue_pause(queue);
        for (size_t i = 0; i < batch; i++)
            check(crew_post(queue, job, (void *)(intptr_t)self->size));
        crew_queue_resume(queue);
        check(crew_queue_wait_idle(queue));
        jobs += batch;
    } while (wall_ns() - began < run_length(self));
    double cost = (double)(wall_ns() - began) / (double)jobs;
    ledger_check(jobs);
    return cost;
}

static double far_timer_cost(const trial *self, bool with)
{
    crew_pool *pool = make_pool((crew_pool_options){.workers = self->workers});
    crew_queue *other = make_queue(pool, (crew_queue_options){0});
    crew_job_options timer = {.start_at = crew_in_ns(3600LL * SECOND)};
    if (with)
        check(crew_submit_with(other, count_job, NULL, &timer, NULL));
    double cost = post_batches(self, crew_pool_queue(pool), false);
    destroy_and_check(pool, 0);
    return cost;
}

/* CPU for a submit and its join. Destroys the pool. */
static double round_trip_cpu(const trial *self, crew_pool *pool)
{
    size_t jobs = 0;
    timing start = timing_start();
    do {
        crew_future *future = NULL;
        check(crew_submit(crew_pool_queue(pool), count_job, NULL, &future));
        join_and_release(future);
        jobs++;
    } while (wall_ns() - start.wall < run_length(self));
    timing spent = timing_since(start);
    destroy_and_check(pool, jobs);
    return (double)spent.cpu / (double)jobs;
}

static double polling_cost(const trial *self, bool with)
{
    return round_trip_cpu(
        self, make_pool((crew_pool_options){.workers = self->workers, .never_spin = !with}));
}

static int move_to_first_cpu(int worker, void *context)
{
    (void)worker;
    (void)context;
    pin_to_cpu(0);
    return 0;
}

/* The threads move once the pool is made. A pool that is made on one CPU knows not to poll. */
static double polling_cost_on_one_core(const trial *self, bool with)
{
    cpu_set_t allowed;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "sched_getaffinity");
    crew_pool *pool = make_pool((crew_pool_options){
        .workers = self->workers, .never_spin = !with, .on_worker_start = move_to_first_cpu});
    pin_to_cpu(0);
    double cost = round_trip_cpu(self, pool);
    require(sched_setaffinity(0, sizeof allowed, &allowed) == 0, "sched_setaffinity");
    return cost;
}

/* It dies with this process, even if that is ended as a stall. */
static pid_t start_busy_process(int cpu)
{
    pid_t parent = getpid();
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child > 0)
        return child;
    require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent, "prctl");
    pin_to_cpu(cpu);
    for (;;)
        burn(MS);
}

static void beside_busy_processes(const trial *self, sample *out, int cpus, cost_fn cost)
{
    pid_t *busy = allocate_array((size_t)cpus, sizeof *busy);
    for (int i = 0; i < cpus; i++)
        busy[i] = start_busy_process(i);
    compare_costs(self, out, cost);
    for (int i = 0; i < cpus; i++) {
        kill(busy[i], SIGKILL);
        waitpid(busy[i], NULL, 0);
    }
    free(busy);
}

static void shared_core(const trial *self, sample *out)
{
    beside_busy_processes(self, out, 1, polling_cost_on_one_core);
}

static void shared_cores(const trial *self, sample *out)
{
    beside_busy_processes(self, out, crew_cpu_count(), polling_cost);
}

/* Posting and running take turns, so that what is added to either shows in full. */
static double cost_in_turns(const trial *self, crew_pool_options options)
{
    options.workers = self->workers;
    crew_pool *pool = make_pool(options);
    double cost = post_batches(self, crew_pool_queue(pool), true);
    destroy_and_check(pool, 0);
    return cost;
}

static double timing_cost(const trial *self, bool with)
{
    return cost_in_turns(self, (crew_pool_options){.timing = with});
}

#if HAS_CREW_1_2
enum { POSTS_WITH_ARGUMENT = 300000 };

typedef struct argument {
    uint64_t jobs, padding[3];
} argument;

static void use_argument(void *arg) { ledger_add((size_t)((const argument *)arg)->jobs); }

static void use_and_free_argument(void *arg)
{
    use_argument(arg);
    free(arg);
}

static double copied_posts_cost(const trial *self, bool with)
{
    crew_pool *pool = make_pool((crew_pool_options){.workers = self->workers});
    crew_queue *queue = crew_pool_queue(pool);
    size_t count = scaled(self, POSTS_WITH_ARGUMENT, 1);
    int64_t began = wall_ns();
    for (size_t i = 0; i < count; i++) {
        argument local = {1, {i, i, i}};
        if (with) {
            check(crew_post_copy(queue, use_argument, &local, sizeof local));
        } else {
            argument *block = allocate(sizeof *block);
            *block = local;
            check(crew_post(queue, use_and_free_argument, block));
        }
    }
    check(crew_queue_wait_idle(queue));
    int64_t spent = wall_ns() - began;
    destroy_and_check(pool, count);
    return (double)spent / (double)count;
}

static void copied_posts(const trial *self, sample *out)
{
    compare_costs(self, out, copied_posts_cost);
    out->of[GAIN] = 1 / out->of[COST_RATIO];
}
#endif

#define COST_PROBE(name)                                                                           \
    static void name##_probe(const trial *self, sample *out)                                       \
    {                                                                                              \
        compare_costs(self, out, name##_cost);                                                     \
    }

static void check_report(const crew_job_report *report, void *context)
{
    (void)context;
    check(report->status);
}

static double job_end_cost(const trial *self, bool with)
{
    return cost_in_turns(self, (crew_pool_options){.on_job_end = with ? check_report : NULL});
}

static atomic_bool watching;

static void *watch_workers(void *pool)
{
    for (int64_t due = wall_ns(); watching; due += ACTIVITY_PERIOD_NS) {
        sleep_until(due);
        crew_activity activity;
        for (int i = 0; i < crew_pool_workers(pool); i++)
            check(crew_pool_activity(pool, i, &activity));
    }
    return NULL;
}

static double activity_cost(const trial *self, bool with)
{
    crew_pool *pool = make_pool((crew_pool_options){.workers = self->workers});
    pthread_t watchdog;
    watching = with;
    require(pthread_create(&watchdog, NULL, watch_workers, pool) == 0, "pthread_create");
    double cost = post_batches(self, crew_pool_queue(pool), false);
    watching = false;
    pthread_join(watchdog, NULL);
    destroy_and_check(pool, 0);
    return cost;
}

COST_PROBE(job_end)
COST_PROBE(activity)

COST_PROBE(far_timer)
COST_PROBE(timing)

const probe cost_probes[] = {
    {"far-timer", far_timer_probe},
    {"shared-core", shared_core},
    {"shared-cores", shared_cores},
    {"timing", timing_probe},
    {"job-end", job_end_probe},
    {"activity", activity_probe},
#if HAS_CREW_1_2
    {"copied-posts", copied_posts},
#endif
    {0},
};
