#ifndef PROPERTY_SOAK_H
#define PROPERTY_SOAK_H

#include "trial.h"

/* Runs trials from that seed on, every other one on the same pool, and requires flat memory. */
void soak(uint64_t seed, int threads, int seconds, totals *sum);

#endif
