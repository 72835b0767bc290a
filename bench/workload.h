/* A workload: what is run, over which settings, and which figures come of it. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "adapter.h"

#include <stdint.h>

typedef enum metric {
    WALL,
    CPU,
    OF_IDEAL,
    MEDIAN_LATENCY,
    P99_LATENCY,
    P999_LATENCY,
    WORKER_CPU,
    MEMORY,
    GIVEN_BACK,
    SLOWDOWN,
    QUEUE_MEMORY,
    KEY_MEMORY,
    USED_KEY_MEMORY,
    BACKLOG_FIRST,
    IDEAL_WALL,
    OVER_IDEAL,
    CHUNKED_WALL,
    ROUNDS,
    IDEAL_ROUNDS,
    WALL_AT_N,
    WALL_AT_10_N,
    GROWTH_RATIO,
    SLEEPS,
    COST_WITH,
    COST_WITHOUT,
    COST_ADDED,
    COST_RATIO,
    GAIN,
    OF_RATE,
    SHARE_RATIO,
    METRIC_COUNT
} metric;

_Static_assert(METRIC_COUNT <= 32, "also_charts has a bit for each metric");

/* NaN for what was not measured. */
typedef struct sample {
    double of[METRIC_COUNT];
} sample;

typedef struct timing {
    int64_t wall, cpu;
} timing;

/* One measurement's settings. */
typedef struct trial {
    const adapter *pool;
    int workers;
    int producers;
    int64_t size;
    double scale;
    timing before_start; /* the clocks just before the pool was made */
} trial;

/* What a workload's `sizes` are. */
typedef enum size_kind {
    NO_SIZE,
    JOB_NS,
    OUTSTANDING,
    LEAVES,
    PER_SECOND,
    DATA_BYTES,
    PENDING, /* --scale shrinks these four */
    SLEEP_NS,
    SPAN_NS,
    AXIS_N
} size_kind;

/* Each is also a name that --workloads accepts. */
typedef enum suite { COMPARISONS, GROWTH, FEATURES, SUITE_COUNT } suite;

enum { MOST_VALUES = 16 };

/* Ends at the first zero. */
typedef struct values {
    int64_t at[MOST_VALUES + 1];
} values;

typedef struct workload {
    const char *name;
    const char *summary;
    run_fn *run; /* NULL for a probe, which the adapter finds */
    feature needs;
    suite suite;
    const char *per;      /* what times are divided by; default "job" */
    metric ranked_by;     /* default WALL */
    unsigned also_charts; /* a bit for each metric */
    bool in_top_chart;    /* headline.svg shows it */
    bool with_variants;   /* crew's shared library and C++ interface run it too */

    /* It is measured at every combination of these three. */
    values workers;   /* default 2 */
    values producers; /* left empty, it has one whatever the options say */
    values sizes;
    size_kind size_kind;

    bool fixed_workers;
    bool one_core;
    size_t capacity;
} workload;

enum { MOST_WORKLOADS = 128 };

extern const workload workloads[];
extern const size_t workload_count;

#endif
