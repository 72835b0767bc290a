/* What will be measured, and what came of it. A row is a workload at one setting, and has a cell
 * for each pool that can run it. */
#ifndef BENCH_PLAN_H
#define BENCH_PLAN_H

#include "options.h"
#include "roster.h"

typedef enum outcome { FINISHED, STALLED, NOT_RUN, LOST_JOB, CRASHED } outcome;

typedef struct cell {
    const pool_entry *pool;
    bool stand_in;   /* the benchmark supplies what the pool lacks */
    outcome outcome; /* anything but FINISHED ends its repeats, and voids its samples */
    size_t runs;
    int64_t spent_ns;
    sample *samples;
} cell;

typedef struct row {
    const workload *load;
    int workers, producers;
    int64_t size;
    cell *cells; /* the same pools, in the same order, in every row of a workload */
    size_t cell_count;
} row;

typedef struct plan {
    row *rows; /* a workload's rows are together */
    size_t row_count;
} plan;

plan plan_make(const bench_options *chosen);
void plan_free(plan *self);

enum { RUNS_TO_JUDGE = 3 }; /* fewer say nothing about the spread */

typedef struct summary {
    double median, least, most;
    double low, high; /* the middle half of the runs lies between these */
} summary;

/* NaN where there is no figure. */
summary summarise(const cell *self, metric which);

/* The first pool in that role, or NULL. */
const cell *cell_in_role(const row *self, pool_role role);

/* The outside pool with the best median, or NULL. */
const cell *best_peer(const row *self, metric which);

/* How many times better than the other that cell is. NaN if the other is NULL or has no figure. */
double lead_over(const cell *other, const cell *subject, metric which);
double lead_over_peers(const row *self, const cell *subject, metric which);

/* A line of a sheet, as one row measured it. */
typedef struct reading {
    metric shown;
    const cell *subject; /* NULL if the line is not about that row, or its pool was left out */
    const cell *rival;   /* the best one, or NULL */
} reading;

reading read_line(const line *self, const row *in);

#endif
