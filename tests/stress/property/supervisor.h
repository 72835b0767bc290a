/* The trials run in a child process, so that the seed is printed however they end: a broken
 * property, a crash, a sanitizer's report or a hang. */
#ifndef PROPERTY_SUPERVISOR_H
#define PROPERTY_SUPERVISOR_H

#include <stdbool.h>
#include <stdint.h>

/* True if `work` returned. Otherwise says why not, and leaves the last seed that it announced. */
bool supervise(void (*work)(const void *), const void *arg, int patience_seconds, uint64_t *seed);

/* For `work` to call before each trial. */
void announce_seed(uint64_t seed);

#endif
