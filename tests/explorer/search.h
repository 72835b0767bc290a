/* The ways to pick schedules. Each stops at the first failure, and then returns false. */
#ifndef EXPLORER_SEARCH_H
#define EXPLORER_SEARCH_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct search {
    void *(*main)(void *);
    void *arg;
    long finished; /* schedules that ran to their end */
    long merged;   /* schedules that were left at a state which had been searched already */
    long steps;    /* of them all */
} search;

enum { MOST_DISTURBANCES = 15 };

/* Every schedule within both bounds. An injection is a spurious wake-up, a tick, a stale load or a
 * jump of the clock. */
bool search_exhaustively(search *self, int preemptions, int injections);

/* Random priorities with a few random demotions (PCT). */
bool search_randomly(search *self, long runs, uint64_t seed);

/* False if the text is not a schedule. */
bool schedule_parse(const char *text);

/* Runs the schedule that was parsed. */
bool search_replay(search *self);

/* Runs the last schedule again, as far as it fits. True if it ends in a failure. */
bool search_fails_again(search *self);

/* Prints the last schedule that a search ran, in the form that schedule_parse reads. */
void schedule_print(FILE *to);

#endif
