/* Counts the jobs that ran. Each thread counts on a cache line of its own, with no locked
 * instruction, so counting costs about a nanosecond and hides no difference between pools. */
#ifndef BENCH_LEDGER_H
#define BENCH_LEDGER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { EXIT_LOST = 3 }; /* a job never ran, ran twice, or gave a wrong result */

void ledger_add(size_t jobs);

/* Both quit with EXIT_LOST unless exactly `jobs` have run since the last call of either. await
 * sleeps for as long as the count keeps rising. */
void ledger_check(size_t jobs);
void ledger_await(size_t jobs);

#ifdef __cplusplus
}
#endif

#endif
