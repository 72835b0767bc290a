/* A job that waits for a continuation waits for its source too. */
#include "composition.h"
#include "scenes.h"

/* Returns the last of that many continuations. */
static crew_future *chain_from(crew_future *source, crew_queue *queue, int links)
{
    crew_future *tail = crew_retain(source);
    for (int i = 0; i < links; i++) {
        crew_future *next = then(tail, queue, pass_on, NULL);
        crew_release(tail);
        tail = next;
    }
    return tail;
}

TEST_EACH(a_job_cannot_join_its_own_continuation, 3)
{
    scene *s = IDLE_SCENE(.workers = 2);
    puppet job;
    puppet_start(&job, s->queue);
    crew_future *tail = chain_from(job.future, QUEUE(s, .limit = 1), 1 + _i);
    assert_status(puppet_call(&job, call_join, tail), CREW_DEADLOCK);
    assert_ok(finish(tail).status);
    scene_end(s);
}

TEST_EACH(a_job_may_join_a_chain_of_any_length_whose_source_is_running, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    puppet job;
    puppet source;
    puppet_start(&job, s->queue);
    puppet_start(&source, s->queue);
    crew_future *tail = chain_from(source.future, s->queue, _i ? 1000 : 1);
    puppet_block(&job, call_join, tail);
    puppet_dismiss(&source);
    assert_ok(puppet_status(&job));
    crew_release(tail);
    scene_end(s);
}

TEST(a_job_may_join_its_own_continuation_if_a_detached_queue_will_drop_it)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *detached = QUEUE(s, .limit = 1);
    occupy(detached, &s->hold, 1);
    puppet job;
    puppet_start(&job, s->queue);
    crew_future *next = then(job.future, detached, pass_on, NULL);
    assert_ok(crew_queue_detach(detached));
    puppet_block(&job, call_join, next);
    gate_open(&s->hold);
    assert_status(puppet_status(&job), CREW_CANCELLED);
    crew_release(next);
    scene_end(s);
}

TEST(a_detached_queue_cannot_drop_a_continuation_that_its_own_job_joins)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *detached = QUEUE(s, .limit = 2);
    puppet job;
    puppet_start(&job, detached);
    crew_future *next = then(job.future, detached, pass_on, NULL);
    assert_ok(crew_queue_detach(detached));
    assert_status(puppet_call(&job, call_join, next), CREW_DEADLOCK);
    assert_ok(finish(next).status);
    scene_end(s);
}
