/* The paths whose instructions bench/instructions counts. */
#ifndef BENCH_PATHS_H
#define BENCH_PATHS_H

#include <crew/crew.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { JOBS_PER_ROUND = 1000 };

/* Each job adds 1. The one worker writes it, and the main thread reads it after the last round. */
extern size_t jobs_run;

/* A round queues its jobs while the worker is held. This lets the worker go, and returns once it
 * has run them all. So the two threads never overlap, and the count is steady. */
void run_queued_jobs(crew_queue *queue);

/* The rounds of lambdas.cpp. */
void post_lambdas(crew_queue *queue);
void get_lambdas(crew_queue *queue);

#ifdef __cplusplus
}
#endif

#endif
