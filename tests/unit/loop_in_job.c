/* A pool's job that waits for a loop, or drives one. */
#include "composition.h"
#include "scenes.h"

/* A running job with a loop to drive, and a pending job behind it. */
typedef struct driver {
    scene *scene;
    puppet job;
    crew_loop *loop;
    crew_future *awaited;
} driver;

static void begin_driver(driver *self, int workers)
{
    *self = (driver){.scene = IDLE_SCENE(.workers = workers), .loop = new_loop()};
    puppet_start(&self->job, self->scene->queue);
    occupy(self->scene->queue, &self->scene->hold, workers - 1);
    self->awaited = submit(self->scene->queue, return_arg, NULL);
}

static void end_driver(driver *self)
{
    crew_release(self->awaited);
    assert_ok(crew_loop_destroy(self->loop));
    scene_end(self->scene);
}

static crew_result call_await(void *a_driver)
{
    driver *self = a_driver;
    return report(crew_loop_await(self->loop, self->awaited).status);
}

TEST(the_only_worker_cannot_await_a_pending_job_and_the_loop_stays_usable)
{
    driver d;
    begin_driver(&d, 1);
    submit_notes(crew_loop_queue(d.loop), "a");
    assert_status(puppet_call(&d.job, call_await, &d), CREW_DEADLOCK);
    assert_notes("a");
    submit_notes(crew_loop_queue(d.loop), "b");
    assert_ok(crew_loop_run(d.loop));
    assert_notes("b");
    assert_ok(crew_join(d.awaited).status);
    end_driver(&d);
}

TEST(a_job_cannot_await_itself)
{
    driver d;
    begin_driver(&d, 2);
    crew_release(d.awaited);
    d.awaited = crew_retain(d.job.future);
    assert_status(puppet_call(&d.job, call_await, &d), CREW_DEADLOCK);
    end_driver(&d);
}

TEST(a_job_may_await_a_pending_job_if_a_worker_is_left_and_serves_the_loop_meanwhile)
{
    driver d;
    begin_driver(&d, 2);
    puppet_block(&d.job, call_await, &d);
    assert_ok(call_in_job(crew_loop_queue(d.loop), return_arg, NULL));
    gate_open(&d.scene->hold);
    assert_ok(puppet_status(&d.job));
    end_driver(&d);
}

static crew_result call_cancel(void *future)
{
    return crew_cancel(future) ? crew_ok(NULL) : crew_fail(0);
}

TEST(an_await_is_live_while_the_loop_has_a_timer_that_could_end_it)
{
    driver d;
    begin_driver(&d, 1);
    crew_queue *queue = crew_loop_queue(d.loop);
    assert_ok(TRY_SUBMIT(queue, return_arg, NULL, .start_at = in_an_hour()));
    puppet_block(&d.job, call_await, &d);
    assert_ok(call_in_job(queue, call_cancel, d.awaited));
    assert_status(puppet_status(&d.job), CREW_CANCELLED);
    end_driver(&d);
}

TEST(the_only_worker_may_wait_for_a_loop_that_is_driven_elsewhere)
{
    driver d;
    begin_driver(&d, 1);
    crew_future *on_loop = submit(crew_loop_queue(d.loop), return_arg, as_pointer(4));
    puppet_block(&d.job, join_arg, on_loop);
    assert_outcome(crew_loop_await(d.loop, d.job.future), CREW_OK, 0, 4);
    crew_release(d.job.future);
    crew_release(on_loop);
    end_driver(&d);
}
