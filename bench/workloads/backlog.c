/* Jobs that pile up while every worker is blocked. */
#include "runs.h"

#include <math.h>
#include <semaphore.h>
#include <stdlib.h>

enum { POSTS_PER_CLOCK_READ = 1000 };

static sem_t arrived, opened;

static void wait_at_gate(void *unused)
{
    (void)unused;
    sem_post(&arrived);
    wait_for(&opened);
    ledger_add(1);
}

void hold_workers(const trial *self)
{
    static task blocker = {wait_at_gate};
    sem_init(&arrived, 0, 0);
    sem_init(&opened, 0, 0);
    for (int i = 0; i < self->workers; i++)
        self->pool->post(&blocker);
    for (int i = 0; i < self->workers; i++)
        wait_for(&arrived);
}

void drain(const trial *self, size_t pending)
{
    for (int i = 0; i < self->workers; i++)
        sem_post(&opened);
    await_jobs(self, pending + (size_t)self->workers);
}

/* Stops early for a pool whose posts get slower as its queue grows. */
void run_memory(const trial *self, sample *out)
{
    hold_workers(self);
    double before = resident_bytes();
    timing start = timing_start();
    size_t count = 0;
    while (count < (size_t)self->size) {
        self->pool->post(&empty_job);
        if (++count % POSTS_PER_CLOCK_READ == 0 && wall_ns() - start.wall > run_length(self))
            break;
    }
    record_times(out, timing_since(start), count);
    out->of[MEMORY] = (resident_bytes() - before) / (double)count;
    drain(self, count);
}

static timing sum(timing a, timing b) { return (timing){a.wall + b.wall, a.cpu + b.cpu}; }

void run_pending(const trial *self, sample *out)
{
    size_t count = (size_t)self->size;
    hold_workers(self);
    double before = resident_bytes();
    timing start = timing_start();
    for (size_t i = 0; i < count; i++)
        self->pool->post(&empty_job);
    timing filling = timing_since(start);
    double grown = resident_bytes() - before;

    start = timing_start();
    drain(self, count);
    record_times(out, sum(filling, timing_since(start)), count);

    sleep_for(IDLE_NS);
    double kept = resident_bytes() - before;
    out->of[MEMORY] = grown / (double)count;
    if (grown > 0)
        out->of[GIVEN_BACK] = 100 * fmax(0, 1 - kept / grown);
}

/* Every second job goes first, so that a search from either end of the queue would show. */
static timing cancel_round(const trial *self, void **futures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        futures[i] = self->pool->submit(&empty_job);
    timing start = timing_start();
    for (size_t first = 0; first < 2; first++)
        for (size_t i = first; i < count; i += 2)
            if (!self->pool->cancel(futures[i]))
                quit(EXIT_LOST, "a pending job could not be cancelled");
    return timing_since(start);
}

void run_cancel(const trial *self, sample *out)
{
    size_t count = (size_t)self->size;
    void **futures = allocate_array(count, sizeof *futures);
    hold_workers(self);
    timing spent = {0, 0};
    size_t cancelled = 0;
    do {
        spent = sum(spent, cancel_round(self, futures, count));
        cancelled += count;
    } while (spent.wall < run_length(self));
    record_times(out, spent, cancelled);
    drain(self, 0);
    free(futures);
}
