/* Running one test against each kind of parallel call. */
#ifndef TEST_NESTS_H
#define TEST_NESTS_H

#include "stopping.h"

enum { IN_MAP, IN_FOR, IN_FOR_WITH_GRAIN, IN_TEAM, IN_SPLIT, NEST_KINDS };

/* A call of two parts, which both do part(arg). */
typedef struct nest {
    int kind;
    crew_queue *queue;
    crew_task_fn part;
    void *arg;
} nest;

static inline void part_of_split(void *a_nest) { ((nest *)a_nest)->part(((nest *)a_nest)->arg); }

static inline crew_result part_of_map(size_t index, void *a_nest)
{
    (void)index;
    part_of_split(a_nest);
    return crew_ok(NULL);
}

static inline void part_of_for(size_t begin, size_t end, int slot, void *a_nest)
{
    (void)slot;
    for (; begin < end; begin++)
        part_of_split(a_nest);
}

static inline void part_of_team(int rank, int size, void *a_nest)
{
    (void)rank, (void)size;
    part_of_split(a_nest);
}

/* Also a job. It reports the status of the call. */
static inline crew_result run_nest(void *a_nest)
{
    nest *self = a_nest;
    switch (self->kind) {
    case IN_MAP: return report(crew_map(self->queue, 2, part_of_map, self, NULL, NULL).status);
    case IN_FOR: return report(crew_for(self->queue, 2, 0, part_of_for, self));
    case IN_FOR_WITH_GRAIN: return report(crew_for(self->queue, 2, 1, part_of_for, self));
    case IN_TEAM: return report(crew_together(self->queue, 2, part_of_team, self));
    default: return report(crew_both(self->queue, part_of_split, self, part_of_split, self));
    }
}

static inline void run_nest_task(void *a_nest) { run_nest(a_nest); }

static inline bool is_a_for(int kind) { return kind == IN_FOR || kind == IN_FOR_WITH_GRAIN; }

/* Where a job of `s->queue` makes the call. */
enum { ON_OWN_QUEUE, ON_OTHER_QUEUE, ON_OTHER_POOL, NEST_PLACES };

static inline crew_queue *place_for_nest(int place, scene *s, scene *other)
{
    return place == ON_OWN_QUEUE ? s->queue : place == ON_OTHER_QUEUE ? QUEUE(s, 0) : other->queue;
}

#endif
