/* The hunt for generated mutants. */
#ifndef EXPLORER_HUNT_H
#define EXPLORER_HUNT_H

#include "scenarios/stage.h"

typedef struct hunt_plan {
    const char *program;       /* for the commands that it prints */
    const char *harmless_path; /* the list of mutants that no scenario can catch */
    const char *only;          /* a pattern of the names to hunt, or NULL for all */
    const performance *shows;
    int show_count;
    int effort;
    int seed;
} hunt_plan;

/* Prints what became of each mutant. True if the uncaught ones are just those on the list. */
bool hunt_mutants(const hunt_plan *plan);

#endif
