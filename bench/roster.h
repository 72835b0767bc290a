/* The pools that were found when the benchmark was configured, and those that were not. */
#ifndef BENCH_ROSTER_H
#define BENCH_ROSTER_H

#include "workload.h"

typedef enum pool_role {
    SUBJECT,   /* crew */
    REFERENCE, /* written for this benchmark: shown, and never the best peer */
    PEER
} pool_role;

typedef struct pool_entry {
    const char *name;
    pool_role role;
    const char *version;
    void (*describe)(adapter *self); /* NULL if it is missing */
    const char *package;             /* what to install if so */
} pool_entry;

extern const pool_entry pools[];
extern const size_t pool_count;

/* With its optional `enter` filled in. */
adapter pool_adapter(const pool_entry *pool);

bool pool_can_run(const pool_entry *pool, const workload *load);

#endif
