/* Generated mutants. A mutant drops every wake-up at one site of the library, or makes every atomic
 * operation there relaxed. A site is an operation and the innermost few functions that led to it.
 */
#ifndef EXPLORER_MUTANTS_H
#define EXPLORER_MUTANTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOST_SITES = 2048, MOST_SITE_FRAMES = 4, SITE_BYTES = 448 };

typedef enum site_kind {
    SITE_WAKE_UP,
    SITE_BROADCAST,
    SITE_NOTIFIER,
    SITE_LOAD,
    SITE_STORE,
    SITE_UPDATE, /* a read-modify-write */
} site_kind;

typedef struct site {
    char name[SITE_BYTES];  /* "load in f < g", which outlasts most edits */
    char exact[SITE_BYTES]; /* "load in f:12 < g:34", which no other site has */
    int lines[MOST_SITE_FRAMES];
} site;

/* Call it before any fork, so that all processes share the sites and their numbers. */
void sites_init(void);
int site_count(void);
const site *site_at(int number);

/* From now on, adds one to `visits[number]` for each schedule that reaches a site. NULL ends it. */
void sites_count_visits(uint32_t visits[MOST_SITES]);

/* Switches on the mutant whose site has that exact name, or none for NULL. */
void mutant_choose(const char *exact);
bool mutant_was_reached(void);

void mutants_reset(void);

/* Whether the running thread's operation at `place` is to be dropped or weakened. */
bool is_mutated(site_kind kind, uint32_t place);

/* Zeroed memory that forked children share. */
void *shared_memory(size_t size);

#endif
