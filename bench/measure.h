/* Runs the plan, each measurement in a process of its own. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "plan.h"

/* Shows progress on standard error. False if a job was lost or a run crashed. */
bool measure_all(plan *all, const bench_options *chosen);

#endif
