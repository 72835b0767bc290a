/* Shortages while using keys, retries, run timeouts, copied arguments and a shutdown. */
#include "tour.h"

/* With this many, each call that needs a record gets to allocate, as `refusable` below confirms. */
enum { CALLS = 350, LARGE_CALLS = 3 };

typedef struct parcel {
    tour *tour;
    char filling[200];
} parcel;

enum { SMALL = sizeof(tour *), LARGE = sizeof(parcel) };

static tour *tour_in(const void *copy) { return *(tour *const *)copy; }

static void count_run(void *copy) { tour_in(copy)->runs++; }
static void count_free(void *copy) { tour_in(copy)->freed_args++; }

static crew_result count_second_attempt(void *copy)
{
    if (crew_attempt() == 1)
        return crew_retry(1, crew_never());
    count_run(copy);
    return crew_ok(copy);
}

static crew_result continue_with_copy(crew_result source, void *copy)
{
    count_run(copy);
    return source;
}

/* A refused call frees the copy too, if it built one. */
static void build_copy(void *copy, void *a_tour)
{
    *(tour **)copy = a_tour;
    ((tour *)a_tour)->owned_args++;
}

static void use_and_free(void *copy)
{
    count_run(copy);
    count_free(copy);
}

static crew_job_options retried_copy(size_t size)
{
    return (crew_job_options){.arg_size = size, .attempts = 2, .free_arg = count_free};
}

static void create_more(tour *self)
{
    crew_pool_options options = pool_options(self, 1);
    options.callers_help = true;
    STEP(crew_pool_create(&options, &self->spare_pools[0]));
    STEP(crew_group_create(NULL, &self->groups[0]));
}

static crew_status submit_keyed(tour *self, crew_queue *queue, int key)
{
    crew_job_options options = retried_copy(SMALL);
    options.key = &key;
    options.key_size = sizeof key;
    options.group = queue == self->paused ? self->groups[0] : NULL;
    return crew_submit_with(queue, count_second_attempt, &self, &options, new_future(self));
}

static void add_keyed_jobs(tour *self)
{
    for (int i = 0; i < CALLS; i++, self->jobs++, self->owned_args++)
        STEP(submit_keyed(self, i % 4 ? self->paused : crew_loop_queue(self->loop), i / 3));
}

static void add_copies_of(tour *self, size_t size, int calls)
{
    parcel given = {.tour = self};
    crew_job_options options = retried_copy(size);
    crew_arg_type type = {size, build_copy, count_free, NULL, false};
    for (int i = 0; i < calls; i++, self->jobs++)
        STEP(crew_post_copy(self->paused, count_run, &given, size));
    for (int i = 0; i < calls; i++, self->jobs++, self->owned_args++)
        STEP(crew_submit_with(self->paused, count_second_attempt, &given, &options,
                              new_future(self)));
    for (int i = 0; i < calls; i++, self->jobs++)
        STEP(crew_post_typed(self->paused, use_and_free, self, &type));
    options = (crew_job_options){.attempts = 2};
    for (int i = 0; i < calls; i++, self->jobs++)
        STEP(crew_submit_typed(self->paused, count_second_attempt, self, &type, &options,
                               sizeof options, new_future(self)));
    crew_future *source = self->futures[self->future_count - 1];
    for (int i = 0; i < calls; i++, self->jobs++)
        STEP(crew_then_typed(source, self->paused, continue_with_copy, self, &type, NULL, 0,
                             new_future(self)));
}

static void add_small_copies(tour *self) { add_copies_of(self, SMALL, CALLS); }
static void add_large_copies(tour *self) { add_copies_of(self, LARGE, LARGE_CALLS); }

static crew_result give_up_when_asked(void *unused)
{
    (void)unused;
    await_that(crew_cancel_requested());
    return (crew_result){.status = CREW_CANCELLED};
}

/* The first of these is the first timeout that its pool sees. */
static crew_status submit_with_run_for(tour *self, crew_job_options options)
{
    options.run_for_ns = 100000;
    options.free_arg = count_task;
    crew_status status = crew_submit_with(crew_pool_queue(self->spare_pools[0]), give_up_when_asked,
                                          &self->freed_args, &options, new_future(self));
    self->owned_args += status == CREW_OK;
    return status;
}

static void time_runs_out(tour *self)
{
    STEP(submit_with_run_for(self, (crew_job_options){0}));
    STEP(crew_wait_settled(self->futures[self->future_count - 1], crew_never()));
    STEP(
        submit_with_run_for(self, (crew_job_options){.repeat_ns = 1000, .flags = CREW_KEEP_GOING}));
    STEP(crew_pool_shutdown(self->spare_pools[0], crew_never(), crew_never()));
}

/* crew_group_finish has no status, so it must work in any shortage. */
static void end_the_work(tour *self)
{
    ck_assert_uint_eq(crew_queue_cancel_pending(self->narrow), 0);
    crew_queue_resume(self->paused);
    crew_group_finish(self->groups[0]);
    take_refusal();
    assert_ok(crew_group_wait_until(self->groups[0], crew_now()).status);
    STEP(crew_pool_shutdown(self->pool, crew_never(), crew_never()));
}

static const stage stages[] = {
    create_more, add_keyed_jobs, add_small_copies, add_large_copies, time_runs_out, end_the_work,
    NULL};

#define NEED_MEMORY                                                                                \
    "submit_keyed", "crew_post_copy", "crew_submit_with", "crew_post_typed", "crew_submit_typed",  \
        "crew_then_typed"

/* The calls that a sweep must reach. */
static const char *const refusable[RESOURCES][8] = {
    [HEAP] = {NEED_MEMORY},
    [USER_MEMORY] = {NEED_MEMORY},
    [THREAD] = {"submit_with_run_for"},
    [ATTRIBUTES] = {"submit_with_run_for"},
};

TEST_EACH(a_call_refused_once_gives_its_status_and_works_the_next_time, RESOURCES)
{
    refuse_each_request((resource)_i, false, stages, refusable[_i]);
}

TEST_EACH(a_lasting_shortage_loses_no_job_and_leaks_nothing, RESOURCES)
{
    refuse_each_request((resource)_i, true, stages, refusable[_i]);
}
