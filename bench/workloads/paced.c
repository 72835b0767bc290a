/* Jobs that arrive on a schedule, with the pool idle between them. */
#include "runs.h"

#include <stdlib.h>

enum { TRICKLE_JOBS = 200, TRICKLE_GAP_NS = MS };
enum { LATENCY_JOBS = 8000, LATENCY_GAP_NS = 50 * US };
enum { BURSTS = 40, BURST_JOBS = 200, BURST_JOB_NS = US, BURST_GAP_NS = 3 * MS };
enum { SETTLE_NS = 10 * MS };

/* Gets the threads started, and asleep again. */
static void warm_up(const trial *self)
{
    for (int i = 0; i < self->workers; i++)
        self->pool->post(&empty_job);
    await_jobs(self, (size_t)self->workers);
    sleep_for(SETTLE_NS);
}

void run_trickle(const trial *self, sample *out)
{
    size_t count = scaled(self, TRICKLE_JOBS, 5);
    warm_up(self);
    timing start = timing_start();
    for (size_t i = 0; i < count; i++) {
        self->pool->post(&empty_job);
        sleep_for(TRICKLE_GAP_NS);
    }
    await_jobs(self, count);
    record_times(out, timing_since(start), count);
}

typedef struct stamped_job {
    _Alignas(APART) task task;
    int64_t stamp;
} stamped_job;

static stamped_job *make_jobs(size_t count, void (*run)(void *))
{
    stamped_job *jobs = aligned_alloc(APART, count * sizeof *jobs);
    require(jobs, "aligned_alloc");
    for (size_t i = 0; i < count; i++)
        jobs[i] = (stamped_job){{run}, 0};
    return jobs;
}

static void stamp(void *self)
{
    ((stamped_job *)self)->stamp = wall_ns();
    ledger_add(1);
}

/* Timed from when each job was due, so a slow post counts against the jobs behind it. The producer
 * spins, because its own wake-up would take longer than what is measured. */
void run_latency(const trial *self, sample *out)
{
    size_t count = scaled(self, LATENCY_JOBS, 10);
    stamped_job *jobs = make_jobs(count, stamp);
    warm_up(self);
    int64_t others_cpu = process_cpu_ns() - thread_cpu_ns();
    int64_t first_due = wall_ns() + LATENCY_GAP_NS;
    for (size_t i = 0; i < count; i++) {
        while (wall_ns() < first_due + (int64_t)i * LATENCY_GAP_NS) {
        }
        self->pool->post(&jobs[i].task);
    }
    await_jobs(self, count);
    out->of[WORKER_CPU] = (double)(process_cpu_ns() - thread_cpu_ns() - others_cpu) / (double)count;

    double *delays = allocate_array(count, sizeof *delays);
    for (size_t i = 0; i < count; i++)
        delays[i] = (double)(jobs[i].stamp - first_due - (int64_t)i * LATENCY_GAP_NS);
    out->of[MEDIAN_LATENCY] = quantile(delays, count, 0.5);
    out->of[P99_LATENCY] = quantile(delays, count, 0.99);
    out->of[P999_LATENCY] = quantile(delays, count, 0.999);
    free(delays);
    free(jobs);
}

static void work_and_stamp(void *self)
{
    burn(BURST_JOB_NS);
    stamp(self);
}

/* From the first post to the end of the last job. */
static double time_burst(const trial *self, stamped_job *jobs)
{
    int64_t began = wall_ns();
    for (size_t i = 0; i < BURST_JOBS; i++)
        self->pool->post(&jobs[i].task);
    sleep_for(BURST_GAP_NS);
    await_jobs(self, BURST_JOBS);
    int64_t ended = began;
    for (size_t i = 0; i < BURST_JOBS; i++)
        ended = jobs[i].stamp > ended ? jobs[i].stamp : ended;
    return (double)(ended - began);
}

/* The CPU time includes the gaps. */
void run_bursts(const trial *self, sample *out)
{
    size_t count = scaled(self, BURSTS, 3);
    stamped_job *jobs = make_jobs(BURST_JOBS, work_and_stamp);
    double *times = allocate_array(count, sizeof *times);
    warm_up(self);
    timing start = timing_start();
    for (size_t i = 0; i < count; i++)
        times[i] = time_burst(self, jobs);
    record_times(out, timing_since(start), count);
    out->of[WALL] = quantile(times, count, 0.5);
    free(times);
    free(jobs);
}
