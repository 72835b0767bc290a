/* Running one test against each wait that may run the job that it waits for. */
#ifndef TEST_ERRANDS_H
#define TEST_ERRANDS_H

#include "stopping.h"

enum { JOIN, TAKE, GROUP_WAIT, STREAM_NEXT, PLAIN_WAITS };
enum { JOIN_HELPING = PLAIN_WAITS, GROUP_WAIT_HELPING, ALL_WAITS };

/* A job, and one way to wait for it. */
typedef struct errand {
    int wait;
    crew_job_fn fn; /* if NULL, the job notes an 'e' */
    void *arg;
    crew_job_options options;
    crew_deadline deadline; /* of the wait */

    crew_future *future;
    crew_group *group;
    crew_stream *stream;
    pthread_t awaited_on, ran_on;
    atomic_int runs;
} errand;

static inline crew_result run_errand(void *an_errand)
{
    errand *self = an_errand;
    self->ran_on = pthread_self();
    self->runs++;
    return self->fn ? self->fn(self->arg) : note(as_pointer('e'));
}

static inline void send_errand(errand *self, crew_queue *queue)
{
    if (self->wait == STREAM_NEXT) {
        assert_ok(crew_stream_create(queue, 1, &self->stream));
        assert_ok(crew_stream_push(self->stream, run_errand, self, &self->options));
        return;
    }
    if (self->wait == GROUP_WAIT || self->wait == GROUP_WAIT_HELPING)
        self->options.group = self->group = GROUP(0);
    self->future = submit_with(queue, run_errand, self, self->options);
}

/* Also a job. It reports the status of the wait. */
static inline crew_result await_errand(void *an_errand)
{
    errand *self = an_errand;
    crew_deadline by = self->deadline;
    self->awaited_on = pthread_self();
    if (by.ns && self->stream)
        return report(crew_stream_next_until(self->stream, by).status);
    if (by.ns && self->group)
        return report(crew_group_wait_until(self->group, by).status);
    if (by.ns)
        return report(crew_join_until(self->future, by).status);
    switch (self->wait) {
    case JOIN: return call_join(self->future);
    case TAKE: return report(crew_take(self->future).status);
    case GROUP_WAIT: return call_group_wait(self->group);
    case STREAM_NEXT: return report(crew_stream_next(self->stream).status);
    case JOIN_HELPING: return call_join_helping(self->future);
    default: return call_group_wait_helping(self->group);
    }
}

static inline bool ran_in_the_wait(const errand *self)
{
    return self->runs > 0 && pthread_equal(self->ran_on, self->awaited_on);
}

/* The job must have settled. */
static inline void end_errand(errand *self)
{
    assert_ok(crew_stream_destroy(self->stream));
    crew_group_release(self->group);
    crew_release(self->future);
}

static inline void end_scene_and_errand(scene *s, errand *self)
{
    scene_drain(s);
    end_errand(self);
    scene_end(s);
}

#endif
