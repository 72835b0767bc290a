/* A sheet is a short list of figures. Choosing one measures only what its lines need. */
#ifndef BENCH_SHEETS_H
#define BENCH_SHEETS_H

#include "roster.h"

typedef struct line {
    const char *table; /* on the page: the block that shows it. NULL if only a chart needs it */
    const char *title;

    /* The rows that it is about. A size or a number of producers of 0 matches any. */
    const char *workload;
    int64_t size;
    int producers;

    const char *subject; /* a pool; default "crew" */
    const char *rivals;  /* pools, with spaces between them; default every peer */
    metric shows;        /* default: what the workload is ranked by */

    /* Among the targets: the least ratio to the best rival. Where `rivals` is empty, it is the
     * worst that the figure itself may be. */
    double goal;
} line;

/* Each ends with a NULL workload. */
extern const line target_lines[], page_lines[];

bool is_subject(const line *self, const pool_entry *pool);
bool stands_alone(const line *self);
bool is_rival(const line *self, const pool_entry *pool);

#endif
