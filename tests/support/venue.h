/* Running one test against both a pool and a loop. */
#ifndef TEST_VENUE_H
#define TEST_VENUE_H

#include "composition.h"
#include "scenes.h"

enum { ON_A_POOL, ON_A_LOOP, VENUES };

/* A queue that runs one job at a time, and none until the test drains it, awaits or ends it. */
typedef struct venue {
    crew_queue *queue;
    scene *scene;    /* NULL on a loop */
    crew_loop *loop; /* NULL on a pool */
} venue;

static inline venue venue_begin(int kind)
{
    if (kind == ON_A_POOL) {
        scene *s = BUSY_SCENE(.workers = 1);
        return (venue){.queue = s->queue, .scene = s};
    }
    crew_loop *loop = new_loop();
    return (venue){.queue = crew_loop_queue(loop), .loop = loop};
}

/* On a pool, a plain wait then cannot run the job that it waits for. On a loop it never can. */
static inline void venue_limit(venue self)
{
    if (self.scene)
        assert_ok(crew_queue_set_limit(self.queue, 1));
}

static inline void venue_drain(venue self)
{
    if (self.scene)
        scene_drain(self.scene);
    else
        assert_ok(crew_loop_run(self.loop));
}

/* Lets jobs run until that future settles, and releases it. */
static inline crew_result venue_finish(venue self, crew_future *future)
{
    if (self.scene)
        gate_open(&self.scene->hold);
    else
        crew_loop_await(self.loop, future);
    return finish(future);
}

static inline void venue_end(venue self)
{
    if (self.scene)
        scene_end(self.scene);
    else
        assert_ok(crew_loop_destroy(self.loop));
}

#endif
