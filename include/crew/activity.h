/* Seeing inside a pool: how each job ended, and what each worker is doing. */
#ifndef CREW_ACTIVITY_H
#define CREW_ACTIVITY_H

#include <crew/result.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What on_job_end is told about a job. See crew_pool_options. The library fills this struct and may
 * add fields to it, so read it and never make one. */
typedef struct crew_job_report {
    const char *queue, *label; /* never NULL; `queue` is a name, valid only during the call */
    void *arg;                 /* only to tell jobs apart: it may have been freed */
    crew_status status;
    int error;
    int worker;                               /* -1 if no worker of this pool ran it */
    int64_t pending_at, started_at, ended_at; /* as crew_now().ns; 0 for a stage never reached */
} crew_job_report;

typedef struct crew_activity {
    bool busy;           /* the worker is inside a job */
    bool waiting;        /* that job is inside a blocking call of crew's */
    bool stop_requested; /* that job has been asked to stop */
    char queue[32];      /* the name of the innermost job's queue */
    const char *label;   /* that job's label; never NULL */
    uint64_t runs;       /* rises whenever this worker starts a job: it tells stuck from busy */
    int64_t started_at;  /* as crew_now().ns; 0 unless the queue has `timing` */
} crew_activity;

CREW_API crew_status crew_pool_activity_sized(const crew_pool *pool, int index,
                                              crew_activity *activity, size_t activity_size);

/* Says what one worker is doing now. It answers even when every worker is stuck in a job.
 *   CREW_OK       *activity is filled.
 *   CREW_INVALID  `index` is not from 0 to crew_pool_workers(pool) - 1. */
static inline crew_status crew_pool_activity(const crew_pool *pool, int index,
                                             crew_activity *activity)
{
    return crew_pool_activity_sized(pool, index, activity, sizeof *activity);
}

#ifdef __cplusplus
}
#endif

#endif
