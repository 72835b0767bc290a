/* The workloads' bodies, and what they share. */
#ifndef BENCH_RUNS_H
#define BENCH_RUNS_H

#include "ledger.h"
#include "support.h"
#include "workload.h"

enum { BOUNDED_CAPACITY = 1024, MAP_LIMIT = 10 };
enum { IDLE_NS = 200 * MS }; /* how long a pool has to give its memory back */

/* throughput.c */
run_fn run_flood, run_cold_posts, run_bounded, run_futures, run_fan_out, run_group, run_event_loop;
/* paced.c */
run_fn run_trickle, run_latency, run_bursts;
/* backlog.c */
run_fn run_memory, run_pending, run_cancel;
/* queues.c */
run_fn run_idle_queues, run_serial_queues, run_keys, run_idle_keys, run_busy_key;
/* lambdas.c */
run_fn run_lambda_posts, run_lambda_results;
/* batches.c */
run_fn run_short_loop, run_even_loop, run_uneven_loop, run_team, run_stream, run_uneven_map;
/* recursion.c */
run_fn run_fibonacci, run_splits, run_merge_sort, run_queens, run_unbalanced_tree;
/* leaves.c */
run_fn run_balanced_leaves, run_left_leaves, run_right_leaves;

/* Counts itself in the ledger, and does nothing else. */
extern task empty_job;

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

/* time_rounds, after a run of the same length that is not timed. A new thread may start on its
 * creator's CPU, and a pool that spins is very slow until the system has moved it. */
void time_warm_rounds(const trial *self, sample *out, round_fn round);

/* Takes turns between the cost of a job with something and without it, and records the medians. */
typedef double (*cost_fn)(const trial *self, bool with);
void compare_costs(const trial *self, sample *out, cost_fn cost);

/* Keeps every worker inside a job, until `drain` lets them go and waits for the pending jobs. */
void hold_workers(const trial *self);
void drain(const trial *self, size_t pending);

/* Sleeps until that many posted jobs have run. */
void await_jobs(const trial *self, size_t count);

#endif
