#ifndef PROPERTY_TRIAL_H
#define PROPERTY_TRIAL_H

#include "model.h"

enum { MOST_THREADS = 256 };

typedef struct totals {
    uint64_t trials;
    uint64_t ran;
    uint64_t dropped; /* accepted, then cancelled or expired */
    uint64_t refused;
} totals;

void venue_open(venue *self, dice *random, int workers, bool counts_memory);
void venue_close(venue *self);
void venue_check_empty(const venue *self); /* once its last future has gone too */

/* On a pool of its own if `lasting` is NULL. */
void run_trial(uint64_t seed, int threads, venue *lasting, totals *sum);

#endif
