/* The three ways to end a queue's work, for the tests of timers during a shutdown. */
#ifndef TESTS_ENDINGS_H
#define TESTS_ENDINGS_H

#include "stopping.h"

enum { POOL_DESTROY, QUEUE_DESTROY, QUEUE_DETACH, ENDINGS };

/* Returns once the ending has begun. The queue must have a job that is held. */
static inline void begin_ending(scene *s, crew_queue *queue, int ending, caller *destroyer)
{
    if (ending == POOL_DESTROY)
        start_blocked(destroyer, call_pool_destroy, s->pool);
    else if (ending == QUEUE_DESTROY)
        start_blocked(destroyer, call_queue_destroy, queue);
    else
        assert_ok(crew_queue_detach(queue));
}

/* Also ends the scene. */
static inline void await_ending(scene *s, int ending, caller *destroyer)
{
    if (ending != QUEUE_DETACH)
        assert_ok(caller_status(destroyer));
    if (ending == POOL_DESTROY)
        s->pool = NULL;
    scene_end(s);
}

/* Returns once the queue's work is over. A pool's destroy leaves the scene with no pool. */
static inline void end_work(scene *s, crew_queue *queue, int ending)
{
    if (ending == POOL_DESTROY) {
        assert_ok(crew_pool_destroy(s->pool));
        s->pool = NULL;
        return;
    }
    assert_ok(ending == QUEUE_DESTROY ? crew_queue_destroy(queue) : crew_queue_detach(queue));
    assert_ok(crew_pool_wait_idle(s->pool));
}

#endif
