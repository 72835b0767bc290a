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
    IDEAL_WALL,
    CHUNKED_WALL,
    METRIC_COUNT
} metric;

/* NaN for what was not measured. */
typedef struct sample {
    double of[METRIC_COUNT];
} sample;

/* One measurement's settings. */
typedef struct trial {
    const adapter *pool;
    int workers;
    int producers;
    int64_t size;
    double scale;
} trial;

/* What a workload's `sizes` are. */
typedef enum size_kind {
    NO_SIZE,
    JOB_NS,
    OUTSTANDING,
    PENDING, /* --scale shrinks these two */
    SLEEP_NS
} size_kind;

typedef enum feature {
    POSTS,
    CANCELS,
    SERIAL_QUEUES,
    FORK_JOIN,
    EVENT_LOOP,
    LOOPS,
    STREAMS,
    MAPS
} feature;

enum { MOST_VALUES = 16 };

/* Ends at the first zero. */
typedef struct values {
    int64_t at[MOST_VALUES + 1];
} values;

typedef struct workload {
    const char *name;
    const char *summary;
    void (*run)(const trial *self, sample *out);
    feature needs;
    const char *per;      /* what times are divided by; default "job" */
    metric ranked_by;     /* default WALL */
    unsigned also_charts; /* a bit for each metric */
    bool in_headline;

    /* It is measured at every combination of these three. */
    values workers;   /* default 2 */
    values producers; /* left empty, it has one whatever the options say */
    values sizes;
    size_kind size_kind;

    bool fixed_workers;
    bool one_core;
    size_t capacity;
} workload;

extern const workload workloads[];
extern const size_t workload_count;

#endif
