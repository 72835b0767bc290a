/* Batches inside jobs and inside batches: those that can end do, and the others say so. */
#include "batches.h"

#include <unistd.h>

enum { DEPTH = 4, FAN_OUT = 3, LEAVES = FAN_OUT * FAN_OUT * FAN_OUT * FAN_OUT, ITEMS = 5 };

/* Each item of a level runs the batch of the next. */
typedef struct tree {
    batch_call levels[DEPTH];
    atomic_int leaves;
} tree;

static void run_next_level(size_t index, void *a_call)
{
    (void)index;
    assert_ok(run_batch(a_call).status);
}

/* Bit n of `kinds` is the kind of level n. */
static void plant(tree *self, int kinds, crew_queue *const queues[DEPTH])
{
    self->leaves = 0;
    for (int level = 0; level < DEPTH; level++)
        self->levels[level] = (batch_call){kinds >> level & 1, queues[level], FAN_OUT,
                                           run_next_level, self->levels + level + 1};
    self->levels[DEPTH - 1].item = count_item;
    self->levels[DEPTH - 1].context = &self->leaves;
}

static void assert_every_tree_completes(crew_queue *const queues[DEPTH])
{
    for (int kinds = 0; kinds < 1 << DEPTH; kinds++) {
        tree nested;
        plant(&nested, kinds, queues);
        assert_ok(run_batch(nested.levels).status);
        ck_assert_int_eq(nested.leaves, LEAVES);
        assert_ok(finish(submit(queues[0], run_batch, nested.levels)).status);
        ck_assert_int_eq(nested.leaves - LEAVES, LEAVES);
    }
}

TEST_EACH(batches_nest_on_one_queue_within_its_limit, 3 * 3)
{
    int limit = 1 + _i / 3;
    crew_pool *pool = new_pool_with((crew_pool_options){.workers = 1 + _i % 3, .limit = limit});
    crew_queue *queue = crew_pool_queue(pool);
    assert_every_tree_completes((crew_queue *[]){queue, queue, queue, queue});
    ck_assert_uint_le(stats_of(queue).peak_running, (uint64_t)limit);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(batches_nest_across_queues, 3 * 2)
{
    crew_pool *pool = new_pool(1 + _i % 3);
    crew_queue *queues[DEPTH];
    for (int i = 0; i < DEPTH; i++)
        queues[i] = new_queue(pool, (crew_queue_options){.limit = 1 + _i / 3, .priority = -i});
    assert_every_tree_completes(queues);
    assert_ok(crew_pool_destroy(pool));
}

TEST(on_one_worker_batches_nest_back_into_a_queue_that_they_came_from)
{
    crew_pool *pool = new_pool(1);
    crew_queue *outer = crew_pool_queue(pool);
    crew_queue *inner = new_queue(pool, (crew_queue_options){0});
    for (int kinds = 0; kinds < 1 << DEPTH; kinds++) {
        tree nested;
        plant(&nested, kinds, (crew_queue *[]){outer, inner, outer, inner});
        assert_ok(finish(submit(outer, run_batch, nested.levels)).status);
        ck_assert_int_eq(nested.leaves, LEAVES);
    }
    assert_ok(crew_pool_destroy(pool));
}

TEST(batches_nest_across_pools)
{
    crew_pool *outer = new_pool(1);
    crew_pool *inner = new_pool(1);
    assert_every_tree_completes((crew_queue *[]){crew_pool_queue(outer), crew_pool_queue(outer),
                                                 crew_pool_queue(inner), crew_pool_queue(inner)});
    assert_ok(crew_pool_destroy(inner));
    assert_ok(crew_pool_destroy(outer));
}

TEST_EACH(a_nested_batch_runs_no_unrelated_job, BATCH_KINDS)
{
    crew_pool *pool = new_pool(1);
    crew_queue *queue = crew_pool_queue(pool);
    crew_queue_pause(queue);
    gate items = CLOSED_GATE;
    batch_call call = {_i, queue, ITEMS, hold_item, &items};
    crew_future *job = submit(queue, run_batch, &call);
    crew_future *unrelated = submit(queue, join_arg, job);
    gate_open(&items);
    crew_queue_resume(queue);
    assert_ok(finish(unrelated).status); /* inside `job` it would have got CREW_DEADLOCK */
    crew_release(job);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(idle_workers_help_with_a_nested_batch, BATCH_KINDS)
{
    crew_pool *pool = new_pool(3);
    gate items = CLOSED_GATE;
    batch_call call = {_i, crew_pool_queue(pool), ITEMS, hold_item, &items};
    crew_future *job = submit(call.queue, run_batch, &call);
    gate_await_arrivals(&items, 3);
    gate_open(&items);
    assert_ok(finish(job).status);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(a_loops_callback_may_run_a_batch, BATCH_KINDS)
{
    crew_pool *pool = new_pool(1);
    crew_loop *loop = new_loop();
    atomic_int items = 0;
    batch_call call = {_i, crew_pool_queue(pool), ITEMS, count_item, &items};
    crew_future *job = submit(crew_loop_queue(loop), run_batch, &call);
    assert_ok(crew_loop_destroy(loop));
    assert_ok(finish(job).status);
    ck_assert_int_eq(items, ITEMS);
    assert_ok(crew_pool_destroy(pool));
}

/* A job that waits at a gate, and then makes a call in which it can be seen to block. */
typedef struct actor {
    gate cue;
    caller blocked;
    crew_future *future;
} actor;

static crew_result act(void *an_actor)
{
    actor *self = an_actor;
    gate_pass(&self->cue);
    atomic_store(&self->blocked.id, gettid());
    return self->blocked.fn(self->blocked.arg);
}

static void cast(actor *self, crew_queue *queue, crew_job_fn fn, void *arg)
{
    *self = (actor){.cue = CLOSED_GATE, .blocked = {.fn = fn, .arg = arg}};
    self->future = submit(queue, act, self);
    gate_await_arrivals(&self->cue, 1);
}

static void act_until_blocked(actor *self)
{
    gate_open(&self->cue);
    caller_await_blocked(&self->blocked);
}

/* A job on one queue that wants a batch on another, whose only permit may be held. */
typedef struct standoff {
    crew_pool *pool;
    atomic_int items;
    batch_call call;
    actor batcher;
} standoff;

static void set_stage(standoff *self, batch_kind kind, int workers)
{
    *self = (standoff){.pool = new_pool(workers)};
    crew_queue *narrow = new_queue(self->pool, (crew_queue_options){.limit = 1});
    self->call = (batch_call){kind, narrow, ITEMS, count_item, &self->items};
    cast(&self->batcher, crew_pool_queue(self->pool), run_batch, &self->call);
}

static void assert_batch_completes(standoff *self)
{
    assert_ok(finish(self->batcher.future).status);
    ck_assert_int_eq(self->items, ITEMS);
    assert_ok(crew_pool_destroy(self->pool));
}

TEST_EACH(a_batch_whose_permits_wait_for_its_caller_reports_deadlock, BATCH_KINDS)
{
    standoff s;
    set_stage(&s, _i, 3);
    actor holder;
    cast(&holder, s.call.queue, join_arg, s.batcher.future);
    act_until_blocked(&holder);
    gate_open(&s.batcher.cue);
    assert_outcome(finish(holder.future), CREW_FAILED, CREW_DEADLOCK, 0);
    assert_outcome(finish(s.batcher.future), CREW_FAILED, CREW_DEADLOCK, 0);
    assert_ok(crew_pool_wait_idle(s.pool));
    ck_assert_int_eq(s.items, 0);
    assert_ok(run_batch(&s.call).status);
    assert_ok(crew_pool_destroy(s.pool));
}

TEST_EACH(a_join_that_closes_a_cycle_through_a_batch_reports_it_and_the_batch_goes_on, BATCH_KINDS)
{
    standoff s;
    set_stage(&s, _i, 2);
    actor holder;
    cast(&holder, s.call.queue, join_arg, s.batcher.future);
    act_until_blocked(&s.batcher);
    gate_open(&holder.cue);
    assert_outcome(finish(holder.future), CREW_FAILED, CREW_DEADLOCK, 0);
    assert_batch_completes(&s);
}

static crew_result join_for_an_hour(void *future)
{
    return crew_join_until(future, crew_in_ms(AN_HOUR_IN_MS));
}

enum { ON_A_PROMISE, ON_A_TIMER, ON_A_PAUSED_QUEUE, WITH_A_DEADLINE, LIVE_WAITS };

TEST_EACH(a_batch_waits_for_a_permit_whose_holder_can_still_move, BATCH_KINDS *LIVE_WAITS)
{
    standoff s;
    set_stage(&s, _i % BATCH_KINDS, 2);
    int how = _i / BATCH_KINDS;
    crew_queue *third = new_queue(s.pool, (crew_queue_options){0});
    pledge promised = new_pledge();
    if (how == ON_A_PAUSED_QUEUE)
        crew_queue_pause(third);
    actor holder;
    cast(&holder, s.call.queue, how == WITH_A_DEADLINE ? join_for_an_hour : join_arg, NULL);
    crew_job_options options = {.start_at =
                                    how == ON_A_TIMER ? crew_in_ms(AN_HOUR_IN_MS) : crew_never()};
    crew_future *awaited = how == ON_A_PROMISE ? crew_retain(promised.future)
                                               : submit_with(third, return_arg, NULL, options);
    holder.blocked.arg = awaited;
    act_until_blocked(&holder);
    act_until_blocked(&s.batcher);
    ck_assert(crew_cancel(awaited));
    assert_status(finish(holder.future).status, CREW_CANCELLED);
    assert_batch_completes(&s);
    crew_release(awaited);
    discard(promised);
}

TEST_EACH(the_only_worker_waits_for_a_paused_queue_and_then_works, BATCH_KINDS)
{
    standoff s;
    set_stage(&s, _i, 1);
    crew_queue_pause(s.call.queue);
    act_until_blocked(&s.batcher);
    ck_assert_int_eq(s.items, 0);
    crew_queue_resume(s.call.queue);
    assert_batch_completes(&s);
}

TEST_EACH(the_only_worker_takes_the_permit_that_an_outside_caller_gives_back, BATCH_KINDS)
{
    standoff s;
    set_stage(&s, _i, 1);
    gate hold = CLOSED_GATE;
    caller outsider;
    caller_start(&outsider, run_batch, &(batch_call){FOR, s.call.queue, 1, hold_item, &hold});
    gate_await_arrivals(&hold, 1);
    act_until_blocked(&s.batcher);
    gate_open(&hold);
    assert_ok(caller_join(&outsider).status);
    assert_batch_completes(&s);
}

TEST_EACH(cancel_all_wakes_a_job_that_waits_for_a_permit, BATCH_KINDS)
{
    standoff s;
    set_stage(&s, _i, 2);
    gate hold = CLOSED_GATE;
    occupy(s.call.queue, &hold, 1);
    act_until_blocked(&s.batcher);
    crew_queue_cancel_all(s.call.queue);
    assert_status(finish(s.batcher.future).status, CREW_CANCELLED);
    gate_open(&hold);
    assert_ok(crew_pool_destroy(s.pool));
    ck_assert_int_eq(s.items, 0);
}

/* An item that makes one call. */
typedef struct probe {
    crew_job_fn fn;
    void *arg;
    crew_status status;
} probe;

static void run_probe(size_t index, void *a_probe)
{
    (void)index;
    probe *self = a_probe;
    self->status = self->fn(self->arg).status;
}

static crew_result wait_for_queue(void *queue) { return status_only(crew_queue_wait_idle(queue)); }

static crew_result destroy_queue(void *queue) { return status_only(crew_queue_destroy(queue)); }

static crew_result wait_for_pool(void *pool) { return status_only(crew_pool_wait_idle(pool)); }

static crew_result destroy_pool(void *pool) { return status_only(crew_pool_destroy(pool)); }

static crew_result submit_and_join(void *queue)
{
    crew_future *job = NULL;
    crew_status status = crew_submit(queue, return_arg, NULL, &job);
    return status == CREW_OK ? finish(job) : status_only(status);
}

TEST_EACH(an_item_is_a_job_of_its_queue_when_it_waits, BATCH_KINDS)
{
    crew_pool *pool = new_pool(2);
    crew_queue *queue = new_queue(pool, (crew_queue_options){.limit = 1});
    probe probes[] = {{submit_and_join, crew_pool_queue(pool), CREW_INVALID},
                      {submit_and_join, queue, CREW_INVALID},
                      {wait_for_queue, queue, CREW_INVALID},
                      {destroy_queue, queue, CREW_INVALID},
                      {wait_for_pool, pool, CREW_INVALID},
                      {destroy_pool, pool, CREW_INVALID}};
    for (size_t i = 0; i < LENGTH(probes); i++) {
        assert_ok(run_batch(&(batch_call){_i, queue, 1, run_probe, &probes[i]}).status);
        assert_status(probes[i].status, i == 0 ? CREW_OK : CREW_DEADLOCK);
    }
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_range_on_an_outside_caller_cannot_map_once_the_only_worker_waits_for_it)
{
    crew_pool *pool = new_pool(1);
    crew_queue *outer = new_queue(pool, (crew_queue_options){0});
    actor worker;
    cast(&worker, crew_pool_queue(pool), wait_for_queue, outer);
    atomic_int items = 0;
    batch_call inner = {MAP, new_queue(pool, (crew_queue_options){0}), ITEMS, count_item, &items};
    actor range = {.cue = CLOSED_GATE, .blocked = {.fn = run_batch, .arg = &inner}};
    probe call = {act, &range, CREW_INVALID};
    caller outsider;
    caller_start(&outsider, run_batch, &(batch_call){FOR, outer, 1, run_probe, &call});
    gate_await_arrivals(&range.cue, 1);
    act_until_blocked(&worker);
    gate_open(&range.cue);
    assert_ok(caller_join(&outsider).status);
    assert_status(call.status, CREW_DEADLOCK);
    assert_ok(finish(worker.future).status);
    assert_ok(crew_pool_destroy(pool));
    ck_assert_int_eq(items, 0);
}

/* Two items: the one on the batch's caller ends at its cue, and the other joins that caller. */
typedef struct betrayal {
    actor job;
    actor helper;
    gate callers_item;
    crew_status status;
} betrayal;

static void betray(size_t index, void *a_betrayal)
{
    (void)index;
    betrayal *self = a_betrayal;
    if (gettid() == self->job.blocked.id)
        gate_pass(&self->callers_item);
    else
        self->status = act(&self->helper).status;
}

TEST_EACH(an_item_that_joins_the_batchs_caller_is_told_whichever_waits_first, BATCH_KINDS * 2)
{
    crew_pool *pool = new_pool(2);
    betrayal s = {.callers_item = CLOSED_GATE};
    batch_call call = {_i % BATCH_KINDS, crew_pool_queue(pool), 2, betray, &s};
    cast(&s.job, call.queue, run_batch, &call);
    s.helper = (actor){.cue = CLOSED_GATE, .blocked = {.fn = join_arg, .arg = s.job.future}};
    gate_open(&s.job.cue);
    gate_await_arrivals(&s.callers_item, 1);
    gate_await_arrivals(&s.helper.cue, 1);
    if (_i < BATCH_KINDS) {
        act_until_blocked(&s.helper);
        gate_open(&s.callers_item);
    } else {
        gate_open(&s.callers_item);
        await_that(stats_of(call.queue).succeeded == 1);
        caller_await_blocked(&s.job.blocked);
        gate_open(&s.helper.cue);
    }
    assert_ok(finish(s.job.future).status);
    assert_status(s.status, CREW_DEADLOCK);
    assert_ok(crew_pool_destroy(pool));
}
