#include "tour.h"

#include <errno.h>
#include <string.h>

enum { MOST_CALL_SITES = 64 };

struct sweep {
    resource kind;
    bool lasting;
    const char *refused_calls[MOST_CALL_SITES];
};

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

/* A call that meets a refusal may still succeed: with a smaller record, with one that a worker just
 * gave back, or by trying again because it must not return before its work has ended. */
bool was_refused(tour *self, crew_status actual, crew_status usual, const char *call)
{
    int error = errno;
    int cause = take_refusal();
    bool memory = is_memory(self->sweep->kind);
    bool refused = cause != 0 && actual != usual;
    crew_status expected = !refused ? usual : memory ? CREW_NO_MEMORY : CREW_SYSTEM;
    if (actual != expected)
        ck_abort_msg("k = %ld: %s gave \"%s\", not \"%s\"", self->k, call, crew_status_text(actual),
                     crew_status_text(expected));
    if (cause != 0)
        note_refused_call(self->sweep, call);
    if (!refused)
        return false;
    if (!memory && error != cause)
        ck_abort_msg("k = %ld: %s left errno %d, not %d", self->k, call, error, cause);
    self->gave_up = self->sweep->lasting;
    return true;
}

crew_future **new_future(tour *self)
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

crew_pool_options pool_options(tour *self, int workers)
{
    bool is_users = self->sweep->kind != HEAP && self->sweep->kind != PAGES;
    return (crew_pool_options){.workers = workers,
                               .on_worker_start = count_start,
                               .on_worker_stop = count_stop,
                               .context = self,
                               .allocator = is_users ? &faulty_allocator : NULL};
}

crew_result pass_on(crew_result source, void *arg)
{
    (void)arg;
    return source;
}

void count_range(size_t begin, size_t end, int slot, void *an_atomic_int)
{
    (void)slot;
    atomic_fetch_add((atomic_int *)an_atomic_int, (int)(end - begin));
}

static void create_everything(tour *self)
{
    crew_pool_options options = pool_options(self, 3);
    STEP(crew_pool_create(&options, &self->pool));
    STEP(crew_queue_create(self->pool, NULL, &self->paused));
    STEP(crew_queue_create(self->pool, &(crew_queue_options){.capacity = 1}, &self->narrow));
    crew_queue_pause(self->paused);
    crew_queue_pause(self->narrow);
    STEP(crew_post(self->narrow, count_task, &self->runs));
    self->jobs++;
    STEP(crew_loop_create(&self->loop));
    STEP(crew_stream_create(self->paused, MOST_FUTURES, &self->stream));
    STEP(crew_promise_create(&self->promise, &self->promised));
}

void settle_promise(tour *self)
{
    crew_promise_settle(self->promise, crew_ok(NULL));
    self->promise = NULL;
}

/* Nothing here may fail for want of a resource, though the shortage may still be on. */
static void destroy_everything(tour *self)
{
    settle_promise(self);
    crew_release(self->promised);
    assert_ok(crew_stream_destroy(self->stream));
    assert_ok(crew_stream_destroy(self->spare_stream));
    for (int i = 0; i < GROUPS; i++)
        crew_group_release(self->groups[i]);
    for (int i = 0; i < SPARE_POOLS; i++)
        assert_ok(crew_pool_destroy(self->spare_pools[i]));
    assert_ok(crew_queue_detach(self->narrow));
    assert_ok(crew_queue_destroy(self->paused));
    assert_ok(crew_loop_destroy(self->loop));
    assert_ok(crew_pool_destroy(self->pool));
    take_refusal();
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

/* False once k is past the tour's last request, from any thread. */
static bool take_tour(sweep *plan, const stage *stages, long k)
{
    tour self = {.sweep = plan, .k = k};
    refuse_request(plan->kind, k, plan->lasting);
    create_everything(&self);
    for (; *stages && !self.gave_up; stages++)
        (*stages)(&self);
    destroy_everything(&self);
    bool was_reached = stop_refusing();
    check_nothing_is_lost(&self);
    return was_reached;
}

/* A wait asks for a lock only if it gets as far as sleeping, which shifts the later requests. So a
 * sweep can step over a call, and another is then made. Every tour of every sweep must pass. */
void refuse_each_request(resource kind, bool lasting, const stage *stages,
                         const char *const *must_reach)
{
    enum { MOST_SWEEPS = 8 };
    sweep plan = {.kind = kind, .lasting = lasting};
    for (int sweeps = 0; sweeps == 0 || *must_reach; sweeps++) {
        ck_assert_msg(sweeps < MOST_SWEEPS, "%s was never refused", *must_reach);
        for (long k = 1; take_tour(&plan, stages, k); k++) {
        }
        while (*must_reach && was_ever_refused(&plan, *must_reach))
            must_reach++;
    }
}
