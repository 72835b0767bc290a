/* The workloads' bodies, and what they share. */
#ifndef BENCH_RUNS_H
#define BENCH_RUNS_H

#include "ledger.h"
#include "support.h"
#include "workload.h"

enum { BOUNDED_CAPACITY = 1024, MAP_LIMIT = 10 };

typedef void run_fn(const trial *self, sample *out);
run_fn run_flood, run_bounded, run_futures, run_event_loop, run_fibonacci;        /* throughput.c */
run_fn run_trickle, run_latency, run_bursts;                                      /* paced.c */
run_fn run_memory, run_pending, run_cancel;                                       /* backlog.c */
run_fn run_idle_queues, run_serial_queues;                                        /* queues.c */
run_fn run_short_loop, run_uneven_loop, run_stream, run_even_map, run_uneven_map; /* batches.c */

/* Counts itself in the ledger, and does nothing else. */
extern task empty_job;

typedef struct timing {
    int64_t wall, cpu;
} timing;

timing timing_start(void);
timing timing_since(timing start);

/* Sets WALL and CPU. */
void record_times(sample *out, timing spent, size_t count);

/* Sets OF_IDEAL, from WALL and the work that each unit of it covers. */
void record_share_of_ideal(const trial *self, sample *out, double work_ns);

/* How long a timed run should last. */
int64_t run_length(const trial *self);

/* `count` times the scale, and at least `least`. */
size_t scaled(const trial *self, size_t count, size_t least);

/* Runs ever larger rounds, from `least` jobs, and records the first that lasts long enough. So fast
 * and slow pools take about the same time, and the earlier rounds warm the pool up. */
typedef timing (*round_fn)(const trial *self, size_t count);
void time_rounds(const trial *self, sample *out, size_t least, round_fn round);

/* Sleeps until that many posted jobs have run. */
void await_jobs(const trial *self, size_t count);

#endif
