/* Shortages while using groups, timeouts, repeating jobs, splits, teams and a live queue's
 * settings.
 */
#include "tour.h"

/* With this many, each call that needs a record gets to allocate, as `refusable` below confirms. */
enum { CALLS = 350, ITEMS = 8 };
enum { LASTING_GROUP, DOOMED_GROUP, TIMED_GROUP };

static const crew_deadline end_of_time = {INT64_MAX - 1}; /* the last that needs a thread */

static crew_queue *spare_queue(const tour *self, int index)
{
    return crew_pool_queue(self->spare_pools[index]);
}

static void check_report(const crew_job_report *report, void *a_tour)
{
    if (report->status > CREW_EXPIRED || report->ended_at == 0)
        ck_abort_msg("k = %ld: a job's report is not filled in", ((tour *)a_tour)->k);
}

static void create_more(tour *self)
{
    crew_pool_options options = pool_options(self, 1);
    options.timing = true;
    options.on_job_end = check_report;
    for (int i = 0; i < SPARE_POOLS; i++)
        STEP(crew_pool_create(&options, &self->spare_pools[i]));
    crew_queue_pause(spare_queue(self, 0)); /* a wait for a running job would need a waiter */
    STEP(crew_stream_create(spare_queue(self, 0), 1, &self->spare_stream));
    for (int i = 0; i < GROUPS; i++) {
        crew_group_options timed = {.stop_by = i == TIMED_GROUP ? end_of_time : crew_never()};
        STEP(crew_group_create(&timed, &self->groups[i]));
    }
}

static crew_status submit_counted(tour *self, crew_queue *queue, crew_job_options options)
{
    options.free_arg = count_task;
    crew_status status =
        crew_submit_with(queue, fail_with_arg, &self->freed_args, &options, new_future(self));
    self->owned_args += status == CREW_OK;
    return status;
}

/* Each of these is the first stop_by that its pool sees. */
static void start_timeout_threads(tour *self)
{
    crew_job_options timed = {.stop_by = end_of_time, .free_arg = count_task};
    void *arg = &self->freed_args;
    STEP(crew_stream_push(self->spare_stream, fail_with_arg, arg, &timed));
    self->owned_args++;
    STEP(crew_then(self->promised, spare_queue(self, 1), pass_on, arg, &timed, new_future(self)));
    self->owned_args++;
    STEP(crew_submit_with(spare_queue(self, 2), fail_with_arg, arg, &timed, new_future(self)));
    self->owned_args++;
    STEP(submit_counted(self, spare_queue(self, 3),
                        (crew_job_options){.group = self->groups[TIMED_GROUP]}));
}

static void fill_groups(tour *self)
{
    crew_job_options lasting = {.group = self->groups[LASTING_GROUP], .label = "member"};
    crew_job_options doomed = {.group = self->groups[DOOMED_GROUP], .stop_by = end_of_time};
    for (int i = 0; i < CALLS; i++, self->jobs++)
        STEP(crew_submit_with(self->paused, count_call, &self->runs, &lasting, new_future(self)));
    for (int i = 0; i < CALLS; i++) {
        doomed.repeat_ns = i % 3 ? 0 : 1000;
        STEP(submit_counted(self, i % 2 ? self->paused : crew_loop_queue(self->loop), doomed));
    }
    for (int i = 0; i < GROUPS; i++) /* each allocates, and so adds a whole tour to the sweep */
        STEP(crew_group_when_idle(self->groups[i], new_future(self)));
}

/* A submit between two posts, or a cancel_all, ends a block of posts early. */
static void post_in_short_runs(tour *self)
{
    crew_queue *queue = NULL;
    crew_queue_options options = {.timing = true, .name = "short", .rate = 1e6, .share = 2};
    STEP(crew_queue_create(self->pool, &options, &queue));
    crew_queue_pause(queue);
    for (int run = 1; run <= 40; run++) {
        for (int i = 0; i < run; i++, self->jobs++)
            STEP(crew_post(queue, count_task, &self->runs));
        if (run % 2 == 0)
            crew_queue_cancel_all(queue);
        else
            STEP(submit_counted(self, queue, (crew_job_options){0}));
    }
    crew_queue_resume(queue);
}

/* These work in any shortage. */
static void change_settings(tour *self)
{
    crew_activity activity;
    crew_queue_options options;
    assert_ok(crew_queue_set_limit(self->paused, 2));
    assert_ok(crew_queue_set_rate(self->paused, 2e6, 100));
    assert_ok(crew_queue_set_capacity(self->narrow, 2));
    assert_ok(crew_queue_get_options(self->narrow, &options));
    assert_ok(crew_pool_activity(self->pool, 0, &activity));
    ck_assert_uint_eq(options.capacity, 2);
    ck_assert_int_eq(take_refusal(), 0);
}

static void wait_in_vain(tour *self)
{
    STEP_GIVES(CREW_TIMEOUT, crew_group_wait_until(self->groups[LASTING_GROUP], shortly()).status);
    STEP(crew_sleep_until(shortly()));
    STEP(crew_interruptible(count_call, count_task, &self->runs).status);
    self->jobs++;
}

static void take_part(int rank, int size, void *an_atomic_int)
{
    (void)rank;
    (void)size;
    count_task(an_atomic_int);
}

/* Inside a split, a split cannot fail. If one did, the count of runs would show it. */
static void split_again(void *an_atomic_int)
{
    crew_both(NULL, count_task, an_atomic_int, count_task, an_atomic_int);
}

static void split_work(tour *self)
{
    crew_queue *queue = crew_pool_queue(self->pool);
    crew_for_options options = {.limit = 2, .flags = CREW_CANCEL_WITH_CALLER, .grain = 1};
    STEP(crew_for_with(queue, ITEMS, count_range, &self->runs, &options));
    self->jobs += ITEMS;
    STEP(crew_both(queue, split_again, &self->runs, split_again, &self->runs));
    self->jobs += 4;
    STEP(crew_together(queue, 3, take_part, &self->runs));
    self->jobs += 3;
}

static void stop_and_collect(tour *self)
{
    STEP(submit_counted(self, self->paused, (crew_job_options){.stop_by = shortly()}));
    STEP_GIVES(CREW_EXPIRED, crew_join(self->futures[self->future_count - 1]).status);
    crew_group_cancel(self->groups[DOOMED_GROUP]);
    crew_pool_cancel_all(self->spare_pools[1]);
    ck_assert(crew_promise_settle_owned(self->promise, crew_ok(&self->freed_args), count_task));
    self->promise = NULL;
    self->owned_args++;
    ck_assert_int_eq(take_refusal(), 0);

    crew_queue_resume(self->paused);
    STEP_GIVES(CREW_CANCELLED, crew_group_wait_helping(self->groups[DOOMED_GROUP]).status);
    STEP(crew_group_wait(self->groups[LASTING_GROUP]).status);
}

static const stage stages[] = {create_more,        start_timeout_threads, fill_groups,
                               post_in_short_runs, change_settings,       wait_in_vain,
                               split_work,         stop_and_collect,      NULL};

#define NEED_RECORDS "crew_post", "crew_submit_with", "submit_counted"
#define START_A_THREAD "crew_stream_push", "crew_then", "crew_submit_with", "submit_counted"

/* The calls that a sweep must reach. */
static const char *const refusable[RESOURCES][12] = {
    [HEAP] = {"crew_group_create", "crew_group_when_idle", "crew_queue_create", NEED_RECORDS},
    [USER_MEMORY] = {"crew_queue_create", NEED_RECORDS},
    [FORK_HANDLER] = {"crew_pool_create"},
    [THREAD] = {START_A_THREAD},
    [DESCRIPTOR] = {"crew_loop_create"},
    [MUTEX] = {"crew_group_create"},
    [CONDITION] = {"crew_pool_create"},
    [ATTRIBUTES] = {START_A_THREAD},
};

TEST_EACH(a_call_refused_once_gives_its_status_and_works_the_next_time, RESOURCES)
{
    refuse_each_request((resource)_i, false, stages, refusable[_i]);
}

TEST_EACH(a_lasting_shortage_loses_no_job_and_leaks_nothing, RESOURCES)
{
    refuse_each_request((resource)_i, true, stages, refusable[_i]);
}
