/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "sheets.h"

enum { MOST_REPEATS = 101 };

typedef struct bench_options {
    bool pools[MOST_POOLS], workloads[MOST_WORKLOADS]; /* which were chosen */
    values workers, producers;                         /* empty: each workload's own */
    const line *sheet; /* NULL, or it narrows the choice to what its lines need */
    bool compare;      /* only rows that both crew and the earlier commit can run */
    int repeats;
    bool repeats_given;
    double scale;
    double time_limit; /* seconds, for one measurement */
    double budget;     /* seconds, for them all */
    const char *output;
} bench_options;

/* Exits after --help, --list or a mistake. */
bench_options parse_options(int argc, char **argv);

#endif
