/* Many queues on one pool. */
#include "runs.h"

#include <malloc.h>

enum { IDLE_QUEUES = 10000, BUSY_QUEUES = 64 };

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
