/* Many queues, or many keys, on one pool. */
#include "runs.h"

#include <malloc.h>
#include <math.h>
#include <stdatomic.h>

enum { IDLE_QUEUES = 10000, BUSY_QUEUES = 64 };
enum { KEYS_IN_USE = 100000, JOBS_PER_KEY = 10, BACKLOG = 100000, OTHER_KEYS = 1000 };

static void *queues[IDLE_QUEUES];

static void make_queues(const trial *self, size_t count)
{
    for (size_t i = 0; i < count; i++)
        queues[i] = self->pool->serial_queue();
}

/* Resident memory would miss queues that reuse what earlier jobs left free. */
static double heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

/* Each idle queue has run one job. */
void run_idle_queues(const trial *self, sample *out)
{
    run_flood(self, out);
    double alone = out->of[WALL];

    double before = heap_bytes();
    make_queues(self, IDLE_QUEUES);
    out->of[QUEUE_MEMORY] = (heap_bytes() - before) / IDLE_QUEUES;
    for (size_t i = 0; i < IDLE_QUEUES; i++)
        self->pool->post_to(queues[i], &empty_job);
    await_jobs(self, IDLE_QUEUES);

    run_flood(self, out);
    out->of[SLOWDOWN] = 100 * (out->of[WALL] / alone - 1);
}

static timing serial_round(const trial *self, size_t count)
{
    timing start = timing_start();
    for (size_t i = 0; i < count; i++)
        self->pool->post_to(queues[i % BUSY_QUEUES], &empty_job);
    await_jobs(self, count);
    return timing_since(start);
}

void run_serial_queues(const trial *self, sample *out)
{
    make_queues(self, BUSY_QUEUES);
    time_rounds(self, out, BUSY_QUEUES, serial_round);
}

/* Each job's key is drawn at random, as those of a service's requests are. */
void run_keys(const trial *self, sample *out)
{
    size_t keys = scaled(self, KEYS_IN_USE, 1);
    size_t count = keys * JOBS_PER_KEY;
    timing start = timing_start();
    for (size_t i = 0; i < count; i++)
        self->pool->post_with_key((uint64_t)(scatter(i) * (double)keys), &empty_job);
    await_jobs(self, count);
    record_times(out, timing_since(start), count);
}

typedef struct burst_bytes {
    double at_peak, afterwards;
} burst_bytes;

/* All the keys are in use at once. What malloc keeps after a free is not counted as the pool's. */
static burst_bytes run_burst(const trial *self, size_t jobs, size_t keys)
{
    hold_workers(self);
    for (size_t i = 0; i < jobs; i++)
        self->pool->post_with_key(i % keys, &empty_job);
    malloc_trim(0);
    double at_peak = resident_bytes();
    drain(self, jobs);
    sleep_for(IDLE_NS);
    malloc_trim(0);
    return (burst_bytes){at_peak, resident_bytes()};
}

/* The two bursts differ only in their keys. So what a pool keeps after any burst cancels out. A key
 * in use is counted with its one job, since a pool may keep the key inside the job. */
void run_idle_keys(const trial *self, sample *out)
{
    size_t keys = scaled(self, KEYS_IN_USE, 1);
    double at_first = resident_bytes();
    burst_bytes one_key = run_burst(self, keys, 1);
    burst_bytes many = run_burst(self, keys, keys);
    out->of[USED_KEY_MEMORY] = fmax(0, many.at_peak - at_first) / (double)keys;
    out->of[KEY_MEMORY] = fmax(0, many.afterwards - one_key.afterwards) / (double)keys;
}

static struct {
    _Alignas(APART) atomic_size_t backlog_run;
    _Alignas(APART) atomic_size_t others_run;
    size_t backlog_run_first; /* written by the last of the others, as is others_ended */
    int64_t others_ended;
} busy;

static void work_on_backlog(void *unused)
{
    (void)unused;
    burn(US);
    busy.backlog_run++;
    ledger_add(1);
}

static void work_on_other_key(void *unused)
{
    (void)unused;
    burn(US);
    if (++busy.others_run == OTHER_KEYS) {
        busy.backlog_run_first = busy.backlog_run;
        busy.others_ended = wall_ns();
    }
    ledger_add(1);
}

/* The other keys' jobs are queued last. It times how long they take once the workers are free. */
void run_busy_key(const trial *self, sample *out)
{
    static task backlog_job = {work_on_backlog};
    static task other_job = {work_on_other_key};
    size_t backlog = scaled(self, BACKLOG, 1);
    hold_workers(self);
    for (size_t i = 0; i < backlog; i++)
        self->pool->post_with_key(0, &backlog_job);
    for (uint64_t key = 1; key <= OTHER_KEYS; key++)
        self->pool->post_with_key(key, &other_job);
    int64_t began = wall_ns();
    drain(self, backlog + OTHER_KEYS);
    out->of[WALL] = (double)(busy.others_ended - began);
    out->of[BACKLOG_FIRST] = 100 * (double)busy.backlog_run_first / (double)backlog;
}
