/* Shortages while using jobs, futures, batches, streams and a loop. */
#include "tour.h"

/* Records come in slabs, and slabs past the first few are mapped. With these counts each call that
 * needs a record gets to allocate, which `refusable` below confirms. */
enum { PLAIN_CALLS = 1030, EXTENDED_CALLS = 350, BURST_CALLS = 9 * PLAIN_CALLS, ITEMS = 8 };

static crew_result count_item(size_t index, void *an_atomic_int)
{
    (void)index;
    return count_call(an_atomic_int);
}

static void add_plain_jobs(tour *self)
{
    for (int i = 0; i < PLAIN_CALLS; i++, self->jobs++)
        STEP(crew_submit(self->paused, count_call, &self->runs, new_future(self)));
    for (int i = 0; i < PLAIN_CALLS; i++)
        STEP(crew_stream_push(self->stream, return_arg, as_pointer(i), NULL));
    for (int i = 0; i < BURST_CALLS; i++, self->jobs++)
        STEP(crew_post(self->paused, count_task, &self->runs));
    for (int i = 0; i < PLAIN_CALLS; i++, self->jobs++)
        STEP(crew_loop_microtask(self->loop, count_task, &self->runs));
}

static void add_deferred_jobs(tour *self)
{
    crew_job_options owning = {.free_arg = count_task};
    crew_job_options timer = {.free_arg = count_task, .start_at = crew_in_ms(1)};
    void *arg = &self->freed_args;
    for (int i = 0; i < EXTENDED_CALLS; i++, self->owned_args++)
        STEP(crew_submit_with(self->paused, fail_with_arg, arg, &timer, new_future(self)));
    for (int i = 0; i < 2 * EXTENDED_CALLS; i++, self->owned_args++) {
        crew_queue *target = i % 2 ? self->paused : crew_loop_queue(self->loop);
        STEP(crew_then(self->promised, target, pass_on, arg, &owning, new_future(self)));
    }
}

static void add_notices(tour *self)
{
    for (int i = 0; i < EXTENDED_CALLS; i++)
        STEP(crew_queue_when_idle(self->paused, new_future(self)));
    for (int i = 0; i < EXTENDED_CALLS; i++)
        STEP(crew_queue_when_room(self->narrow, new_future(self)));
}

static void combine(tour *self)
{
    crew_future *inputs[] = {self->promised, self->promised};
    STEP(crew_all(inputs, LENGTH(inputs), new_future(self)));
    STEP(crew_all_settled(inputs, LENGTH(inputs), new_future(self)));
    STEP(crew_race(inputs, LENGTH(inputs), new_future(self)));
    STEP(crew_any(inputs, LENGTH(inputs), new_future(self)));
}

static void wait_in_vain(tour *self)
{
    STEP_GIVES(CREW_TIMEOUT, crew_join_until(self->promised, shortly()).status);
    STEP_GIVES(CREW_TIMEOUT, crew_stream_next_until(self->stream, shortly()).status);
    STEP_GIVES(CREW_FULL, crew_submit_with(self->narrow, count_call, &self->runs,
                                           &(crew_job_options){.admit_by = shortly()}, NULL));
    STEP(crew_stream_create(self->paused, 1, &self->spare_stream));
    STEP(crew_stream_push(self->spare_stream, return_arg, NULL, NULL));
    STEP_GIVES(CREW_FULL, crew_stream_push(self->spare_stream, return_arg, NULL,
                                           &(crew_job_options){.admit_by = shortly()}));
    STEP_GIVES(CREW_TIMEOUT, crew_queue_wait_idle_until(self->paused, shortly()));
    STEP_GIVES(CREW_TIMEOUT, crew_loop_await_until(self->loop, self->promised, shortly()).status);
}

static void run_batches(tour *self)
{
    crew_queue *queue = crew_pool_queue(self->pool);
    STEP(crew_map(queue, ITEMS, count_item, &self->runs, NULL, NULL).status);
    self->jobs += ITEMS;
    STEP(crew_for(queue, ITEMS, 1, count_range, &self->runs));
    self->jobs += ITEMS;
}

static void collect_results(tour *self)
{
    crew_queue_cancel_all(self->narrow);
    crew_queue_resume(self->narrow);
    crew_queue_resume(self->paused);
    settle_promise(self);
    STEP(crew_loop_poll(self->loop));
    STEP(crew_loop_run(self->loop));
    STEP(crew_pool_wait_idle(self->pool));
    for (int i = 0; i < PLAIN_CALLS; i++)
        if (crew_stream_next(self->stream).value != as_pointer(i))
            ck_abort_msg("k = %ld: result %d of the stream is out of order", self->k, i);
}

static const stage stages[] = {add_plain_jobs, add_deferred_jobs, add_notices,     combine,
                               wait_in_vain,   run_batches,       collect_results, NULL};

#define NEED_RECORDS                                                                               \
    "crew_post", "crew_submit", "crew_submit_with", "crew_stream_push", "crew_then",               \
        "crew_queue_when_idle", "crew_queue_when_room"
#define STANDALONE "crew_promise_create", "crew_all", "crew_all_settled", "crew_race", "crew_any"
#define NEED_A_CONDITION "crew_pool_create", "crew_loop_create"

/* The calls that a sweep must reach. A wait is reached only if it gets as far as sleeping. */
static const char *const refusable[RESOURCES][20] = {
    [HEAP] = {"crew_pool_create", "crew_queue_create", "crew_loop_create", "crew_stream_create",
              "crew_loop_microtask", NEED_RECORDS, STANDALONE},
    [PAGES] = {"crew_post"},
    [USER_MEMORY] = {"crew_pool_create", "crew_queue_create", "crew_stream_create", NEED_RECORDS},
    [FORK_HANDLER] = {"crew_pool_create"},
    [THREAD] = {"crew_pool_create"},
    [DESCRIPTOR] = {"crew_loop_create"},
    [MUTEX] = {"crew_pool_create", "crew_loop_create", "crew_stream_create", STANDALONE},
    [CONDITION] = {NEED_A_CONDITION},
    [ATTRIBUTES] = {NEED_A_CONDITION},
};

TEST_EACH(a_call_refused_once_gives_its_status_and_works_the_next_time, RESOURCES)
{
    refuse_each_request((resource)_i, false, stages, refusable[_i]);
}

TEST_EACH(a_lasting_shortage_loses_no_job_and_leaks_nothing, RESOURCES)
{
    refuse_each_request((resource)_i, true, stages, refusable[_i]);
}
