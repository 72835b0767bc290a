/* Polling before a sleep.
 *
 * Two threads that hand work back and forth are fast while both poll, but once one sleeps its
 * wake-up outlasts a short poll, so the other sleeps too, and they stay slow. A long poll recovers
 * from that, and wastes a core where work is sparse. So a long poll that fails is tried ever more
 * rarely, until one succeeds. */
#ifndef CREW_SPIN_H
#define CREW_SPIN_H

#include <sync.h>

enum { SHORT_SPIN_NS = 2000, LONG_SPIN_NS = 30000, MOST_SHORT_SPINS = 127 };

/* One thread's own. Zeroed to start. */
typedef struct spin_history {
    unsigned short_spins_left;
    unsigned short_spins_per_failure;
} spin_history;

static inline bool spin_until(spin_history *self, bool (*ready)(const void *), const void *subject)
{
    if (self->short_spins_left > 0) {
        self->short_spins_left--;
        return crew__poll(ready, subject, SHORT_SPIN_NS);
    }
    if (crew__poll(ready, subject, LONG_SPIN_NS)) {
        self->short_spins_per_failure /= 2;
        return true;
    }
    if (self->short_spins_per_failure < MOST_SHORT_SPINS)
        self->short_spins_per_failure = self->short_spins_per_failure * 2 + 1;
    self->short_spins_left = self->short_spins_per_failure;
    return false;
}

#endif
