/* The pools that were found when the benchmark was configured, and those that were not. */
#ifndef BENCH_ROSTER_H
#define BENCH_ROSTER_H

#include "workload.h"

typedef enum pool_role {
    SUBJECT,   /* crew */
    HELPING,   /* crew with callers_help */
    VARIANT,   /* crew, linked or called in another way */
    EARLIER,   /* crew at another commit */
    REFERENCE, /* written for this benchmark */
    PEER       /* only these can be the best peer */
} pool_role;

typedef struct pool_entry {
    const char *name;
    pool_role role;
    const char *version;
    void (*describe)(adapter *self); /* NULL if it is missing */
    const char *package;             /* what to install if so */
} pool_entry;

enum { MOST_POOLS = 64 };

extern const pool_entry pools[];
extern const size_t pool_count;

/* With its optional `enter` filled in. */
adapter pool_adapter(const pool_entry *pool);

bool pool_can_run(const pool_entry *pool, const workload *load);

#endif
