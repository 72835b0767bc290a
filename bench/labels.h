/* Figures and settings as text. */
#ifndef BENCH_LABELS_H
#define BENCH_LABELS_H

#include "plan.h"

#include <stdio.h>

typedef enum unit { NANOSECONDS, BYTES, PERCENT, TIMES, NUMBER } unit;

typedef struct metric_info {
    const char *key; /* in the CSV */
    const char *heading;
    unit unit;
    bool higher_is_better;
} metric_info;

extern const metric_info metrics[METRIC_COUNT];

/* Returned by value: use `.text` within the same expression, or keep the struct. */
typedef struct label {
    char text[256];
} label;

__attribute__((format(printf, 1, 2))) label format_label(const char *format, ...);

/* "1.25 µs"; "-" for NaN. */
label figure_label(double value, unit in);

/* "1 µs jobs", "1000 pending"; empty if the workload has no size. */
label size_label(const row *self);

/* "2 workers, 4 producers" */
label settings_label(const row *self);

/* The pool's name, with a star if it needed a stand-in. */
label pool_label(const cell *self);

/* The median, or why there is none. */
label median_label(const cell *self, metric which);

/* "45.8 ns ±6%": the median, and half the width of the middle half of the runs. */
label spread_label(const cell *self, metric which);

/* "4.81x"; "-" for NaN. */
label ratio_label(double ratio);

const char *outcome_text(outcome which);

/* What the row's times are divided by: "job". */
const char *divisor_text(const row *self);

/* Writes the text in a column of that many characters. A negative width aligns left. */
void put(FILE *out, int width, const char *text);

#endif
