/* For every k, the k-th request for a resource is refused in a tour of the whole interface. */
#include "faults.h"
#include "support.h"

#include <errno.h>
#include <string.h>

/* Records come in slabs, and slabs past the first few are mapped. With these counts each call that
 * needs a record gets to allocate, which `refusable` below confirms. */
enum { PLAIN_CALLS = 1030, EXTENDED_CALLS = 350, BURST_CALLS = 9 * PLAIN_CALLS, ITEMS = 8 };
enum { MOST_FUTURES = PLAIN_CALLS + 5 * EXTENDED_CALLS + 16, MOST_CALL_SITES = 64 };

typedef struct sweep {
    resource kind;
    bool lasting; /* the tour then gives up and cleans up, instead of trying again */
    const char *refused_calls[MOST_CALL_SITES];
} sweep;

typedef struct tour {
    sweep *sweep;
    long k;
    int refusals;
    bool gave_up;

    crew_pool *pool;
    crew_queue *paused;
    crew_queue *narrow;
    crew_loop *loop;
    crew_stream *stream;
    crew_promise *promise;
    crew_future *promised;
    crew_future *futures[MOST_FUTURES];
    int future_count;

    int jobs; /* accepted, and so to be run */
    atomic_int runs;
    int owned_args; /* of accepted jobs with a free_arg, which may be cancelled */
    atomic_int freed_args;
    atomic_int live_workers;
} tour;

static bool is_memory(resource kind) { return kind <= FORK_HANDLER; }

static void note_refused_call(sweep *self, const char *call)
{
    const char **place = self->refused_calls;
    while (*place && *place != call)
        place++;
    *place = call;
}

static bool was_ever_refused(const sweep *self, const char *function)
{
    size_t length = strlen(function);
    for (const char *const *call = self->refused_calls; *call; call++)
        if (strncmp(*call, function, length) == 0 && (*call)[length] == '(')
            return true;
    return false;
}

/* A call whose slab is refused may still succeed, with a record that a worker just gave back. */
static bool was_refused(tour *self, crew_status actual, crew_status usual, const char *call)
{
    int error = errno;
    int cause = take_refusal();
    bool memory = is_memory(self->sweep->kind);
    self->refusals += cause != 0;
    bool refused = cause != 0 && !(memory && actual == usual);
    crew_status expected = !refused ? usual : memory ? CREW_NO_MEMORY : CREW_SYSTEM;
    if (actual != expected)
        ck_abort_msg("k = %ld: %s gave \"%s\", not \"%s\"", self->k, call, crew_status_text(actual),
                     crew_status_text(expected));
    if (!refused)
        return false;
    if (!memory && error != cause)
        ck_abort_msg("k = %ld: %s left errno %d, not %d", self->k, call, error, cause);
    note_refused_call(self->sweep, call);
    return true;
}

/* Makes the call, again if it is refused, or else returns from a tour that gives up. */
#define STEP_GIVES(usual, call)                                                                    \
    while (was_refused(self, call, usual, #call))                                                  \
        if ((self->gave_up = self->sweep->lasting))                                                \
    return
#define STEP(call) STEP_GIVES(CREW_OK, call)

/* The place starts as junk, which a refusal must turn into NULL. */
static crew_future **new_future(tour *self)
{
    crew_future **place = &self->futures[self->future_count++];
    *place = as_pointer(1);
    return place;
}

static int count_start(int index, void *a_tour)
{
    (void)index;
    ((tour *)a_tour)->live_workers++;
    return 0;
}

static void count_stop(int index, void *a_tour)
{
    (void)index;
    ((tour *)a_tour)->live_workers--;
}

static crew_result pass_on(crew_result source, void *arg)
{
    (void)arg;
    return source;
}

static crew_result count_item(size_t index, void *an_atomic_int)
{
    (void)index;
    return count_call(an_atomic_int);
}

static void count_range(size_t begin, size_t end, int slot, void *an_atomic_int)
{
    (void)slot;
    atomic_fetch_add((atomic_int *)an_atomic_int, (int)(end - begin));
}

static void create_everything(tour *self)
{
    crew_pool_options options = {.workers = 3,
                                 .on_worker_start = count_start,
                                 .on_worker_stop = count_stop,
                                 .context = self};
    if (self->sweep->kind != HEAP && self->sweep->kind != PAGES)
        options.allocator = &faulty_allocator;
    STEP(crew_pool_create(&options, &self->pool));
    STEP(crew_queue_create(self->pool, NULL, &self->paused));
    STEP(crew_queue_create(self->pool, &(crew_queue_options){.capacity = 1}, &self->narrow));
    crew_queue_pause(self->paused);
    crew_queue_pause(self->narrow);
    STEP(crew_post(self->narrow, count_task, &self->runs));
    self->jobs++;
    STEP(crew_loop_create(&self->loop));
    STEP(crew_stream_create(self->paused, PLAIN_CALLS, &self->stream));
    STEP(crew_promise_create(&self->promise, &self->promised));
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

static crew_deadline shortly(void) { return crew_in_ns(500000); }

static void wait_in_vain(tour *self)
{
    STEP_GIVES(CREW_TIMEOUT, crew_join_until(self->promised, shortly()).status);
    STEP_GIVES(CREW_TIMEOUT, crew_stream_next_until(self->stream, shortly()).status);
    STEP_GIVES(CREW_FULL, crew_submit_with(self->narrow, count_call, &self->runs,
                                           &(crew_job_options){.admit_by = shortly()}, NULL));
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

static void settle_promise(tour *self)
{
    crew_promise_settle(self->promise, crew_ok(NULL));
    self->promise = NULL;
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

/* Nothing here may need a resource, since the shortage may still be on. */
static void destroy_everything(tour *self)
{
    settle_promise(self);
    crew_release(self->promised);
    assert_ok(crew_stream_destroy(self->stream));
    assert_ok(crew_queue_detach(self->narrow));
    assert_ok(crew_queue_destroy(self->paused));
    assert_ok(crew_loop_destroy(self->loop));
    assert_ok(crew_pool_destroy(self->pool));
    ck_assert_int_eq(take_refusal(), 0);
}

static void check_nothing_is_lost(tour *self)
{
    for (int i = 0; i < self->future_count; i++) {
        crew_future *future = self->futures[i];
        if (future && !crew_is_settled(future))
            ck_abort_msg("k = %ld: future %d never settled", self->k, i);
        crew_release(future);
    }
    ck_assert_int_eq(self->runs, self->jobs);
    ck_assert_int_eq(self->freed_args, self->owned_args);
    ck_assert_int_eq(self->live_workers, 0);
    for (int kind = 0; kind < RESOURCES; kind++)
        if (held((resource)kind) != 0)
            ck_abort_msg("k = %ld: %ld of resource %d leaked", self->k, held((resource)kind), kind);
}

/* False once k is past the tour's last request. */
static bool take_tour(sweep *plan, long k)
{
    static void (*const stages[])(tour *) = {create_everything, add_plain_jobs, add_deferred_jobs,
                                             add_notices,       combine,        wait_in_vain,
                                             run_batches,       collect_results};
    tour self = {.sweep = plan, .k = k};
    refuse_request(plan->kind, k, plan->lasting);
    for (size_t i = 0; i < LENGTH(stages) && !self.gave_up; i++)
        stages[i](&self);
    destroy_everything(&self);
    refuse_nothing();
    check_nothing_is_lost(&self);
    return self.refusals > 0;
}

#define NEED_RECORDS                                                                               \
    "crew_post", "crew_submit", "crew_submit_with", "crew_stream_push", "crew_then",               \
        "crew_queue_when_idle", "crew_queue_when_room"
#define STANDALONE "crew_promise_create", "crew_all", "crew_all_settled", "crew_race", "crew_any"
#define NEED_A_CONDITION                                                                           \
    "crew_pool_create", "crew_queue_create", "crew_loop_create", "crew_stream_create", "crew_map", \
        "crew_for"

/* The calls that a sweep must reach. A timed wait is reached only if its deadline is still ahead.
 */
static const char *const refusable[RESOURCES][20] = {
    [HEAP] = {"crew_pool_create", "crew_queue_create", "crew_loop_create", "crew_stream_create",
              "crew_loop_microtask", NEED_RECORDS, STANDALONE},
    [PAGES] = {"crew_post"},
    [USER_MEMORY] = {"crew_pool_create", "crew_queue_create", "crew_stream_create", NEED_RECORDS},
    [FORK_HANDLER] = {"crew_pool_create"},
    [THREAD] = {"crew_pool_create"},
    [DESCRIPTOR] = {"crew_loop_create"},
    [MUTEX] = {"crew_pool_create", "crew_loop_create", "crew_stream_create", "crew_map", "crew_for",
               STANDALONE},
    [CONDITION] = {NEED_A_CONDITION},
    [ATTRIBUTES] = {NEED_A_CONDITION},
};

static void refuse_each_request(resource kind, bool lasting)
{
    sweep plan = {.kind = kind, .lasting = lasting};
    for (long k = 1; take_tour(&plan, k); k++) {
    }
    for (const char *const *function = refusable[kind]; *function; function++)
        ck_assert_msg(was_ever_refused(&plan, *function), "%s was never refused", *function);
}

TEST_EACH(a_call_refused_once_gives_its_status_and_works_the_next_time, RESOURCES)
{
    refuse_each_request((resource)_i, false);
}

TEST_EACH(a_lasting_shortage_loses_no_job_and_leaks_nothing, RESOURCES)
{
    refuse_each_request((resource)_i, true);
}
