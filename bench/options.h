/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "workload.h"

enum { MOST_REPEATS = 101 };

typedef struct bench_options {
    uint64_t pools, workloads; /* a bit for each that was chosen */
    values workers, producers; /* empty: each workload's own */
    int repeats;
    bool repeats_given;
    double scale;
    double time_limit; /* seconds */
    const char *output;
} bench_options;

/* Exits after --help, --list or a mistake. */
bench_options parse_options(int argc, char **argv);

static inline bool is_chosen(uint64_t set, size_t index) { return set >> index & 1; }

#endif
