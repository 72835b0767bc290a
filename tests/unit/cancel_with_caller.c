/* The flags of batches and groups. */
#include "batches.h"
#include "stopping.h"

enum { ITEMS = 1000, WORKERS = 2 };

typedef struct errand {
    batch_call call;
    size_t flags;
    atomic_int items;
    gate *started;
} errand;

static crew_result run_errand(void *an_errand)
{
    errand *self = an_errand;
    batch_call *call = &self->call;
    crew_map_options of_map = {.flags = self->flags};
    crew_for_options of_for = {.flags = self->flags, .grain = 1};
    if (call->kind == MAP)
        return crew_map(call->queue, call->count, item_of_map, call, &of_map, NULL);
    return status_only(crew_for_with(call->queue, call->count, item_of_for, call, &of_for));
}

static void sleep_in_item(size_t index, void *an_errand)
{
    (void)index;
    errand *self = an_errand;
    self->items++;
    assert_status(sleep_until_asked(self->started).status, CREW_CANCELLED);
}

static void init_errand(errand *self, batch_kind kind, crew_queue *queue, gate *started)
{
    *self =
        (errand){{kind, queue, ITEMS, sleep_in_item, self}, CREW_CANCEL_WITH_CALLER, 0, started};
}

TEST_EACH(a_batch_stops_with_its_caller_on_this_pool_or_another, BATCH_KINDS *WAYS_TO_ASK * 2)
{
    scene *s = IDLE_SCENE(.workers = WORKERS), *other = IDLE_SCENE(.workers = WORKERS);
    errand work;
    init_errand(&work, _i % BATCH_KINDS, _i / BATCH_KINDS % 2 ? other->queue : s->queue, &s->hold);
    gate_open(&s->hold);
    target job = start_target(s, run_errand, &work);
    gate_await_arrivals(&s->hold, WORKERS);
    ask_to_stop(job, _i / BATCH_KINDS / 2);
    assert_status(finish_target(job).status, CREW_CANCELLED);
    ck_assert_int_eq(work.items, WORKERS);
    scene_end(other);
    scene_end(s);
}

TEST_EACH(a_batch_stops_at_its_callers_timeout, BATCH_KINDS)
{
    venue v = venue_begin(ON_A_POOL);
    errand work;
    init_errand(&work, _i, v.queue, NULL);
    assert_outcome(run_into_timeout(v, run_errand, &work), CREW_FAILED, CREW_TIMEOUT, 0);
    ck_assert_int_le(work.items, 1);
    venue_end(v);
}

TEST_EACH(a_batch_that_waits_for_its_turn_stops_with_its_caller, BATCH_KINDS * 2)
{
    scene *s = IDLE_SCENE(.workers = 1), *other = IDLE_SCENE(.workers = 1);
    errand work;
    init_errand(&work, _i % BATCH_KINDS, _i / BATCH_KINDS ? other->queue : QUEUE(s, 0), NULL);
    crew_queue_pause(work.call.queue);
    puppet job;
    puppet_start(&job, s->queue);
    puppet_block(&job, run_errand, &work);
    crew_cancel(job.future);
    assert_status(puppet_status(&job), CREW_CANCELLED);
    ck_assert_int_eq(work.items, 0);
    scene_end(other);
    scene_end(s);
}

TEST_EACH(a_caller_that_was_asked_earlier_runs_every_item_or_with_the_flag_none, BATCH_KINDS * 2)
{
    scene *s = IDLE_SCENE(.workers = WORKERS);
    bool flagged = _i / BATCH_KINDS;
    errand work = {.flags = flagged ? CREW_CANCEL_WITH_CALLER : 0};
    work.call = (batch_call){_i % BATCH_KINDS, s->queue, ITEMS, count_item, &work.items};
    puppet job;
    puppet_start(&job, s->queue);
    crew_cancel(job.future);
    assert_status(puppet_call(&job, run_errand, &work), flagged ? CREW_CANCELLED : CREW_OK);
    ck_assert_int_eq(work.items, flagged ? 0 : ITEMS);
    scene_end(s);
}

static void count_unasked_item(size_t index, void *an_errand)
{
    (void)index;
    ((errand *)an_errand)->items++;
    if (crew_cancel_requested())
        ck_abort_msg("an item started though its batch was asked to stop");
}

TEST_EACH(the_flag_does_nothing_outside_a_job, BATCH_KINDS)
{
    scene *s = IDLE_SCENE(.workers = WORKERS);
    errand work = {{_i, s->queue, ITEMS, count_unasked_item, &work}, CREW_CANCEL_WITH_CALLER, 0, 0};
    assert_ok(run_errand(&work).status);
    ck_assert_int_eq(work.items, ITEMS);
    assert_ok(finish_group(GROUP(.flags = CREW_CANCEL_WITH_CALLER)).status);
    scene_end(s);
}

static void run_errand_in_item(size_t index, void *an_errand)
{
    (void)index;
    assert_status(run_errand(an_errand).status, CREW_CANCELLED);
}

TEST_EACH(a_request_passes_through_nested_batches, BATCH_KINDS *BATCH_KINDS)
{
    scene *s = IDLE_SCENE(.workers = WORKERS);
    errand inner;
    init_errand(&inner, _i % BATCH_KINDS, s->queue, &s->hold);
    errand outer = {.call = {_i / BATCH_KINDS, s->queue, ITEMS, run_errand_in_item, &inner},
                    .flags = CREW_CANCEL_WITH_CALLER};
    gate_open(&s->hold);
    crew_future *job = submit(s->queue, run_errand, &outer);
    gate_await_arrivals(&s->hold, WORKERS);
    crew_cancel(job);
    assert_status(finish(job).status, CREW_CANCELLED);
    ck_assert_int_eq(inner.items, WORKERS);
    scene_end(s);
}

static crew_group *made;
static size_t group_flags = CREW_CANCEL_WITH_CALLER;

static crew_result make_group_and_pass(void *a_gate)
{
    made = GROUP(.flags = group_flags);
    return a_gate ? pass_gate(a_gate) : crew_ok(NULL);
}

TEST_EACH(a_group_is_cancelled_with_the_job_that_made_it_only_with_the_flag, WAYS_TO_ASK * 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    venue elsewhere = venue_begin(ON_A_LOOP);
    bool flagged = _i / WAYS_TO_ASK;
    group_flags = CREW_KEEP_GOING | (flagged ? CREW_CANCEL_WITH_CALLER : 0);
    target maker = start_target(s, make_group_and_pass, &s->hold);
    gate_await_arrivals(&s->hold, 1);
    assert_ok(TRY_SUBMIT(elsewhere.queue, return_arg, NULL, .group = made));
    ask_to_stop(maker, _i % WAYS_TO_ASK);
    ck_assert(crew_group_is_cancelled(made) == flagged);
    venue_end(elsewhere);
    assert_status(finish_group(made).status, flagged ? CREW_CANCELLED : CREW_OK);
    scene_end(s);
    assert_ok(finish_target(maker).status);
}

TEST_EACH(the_tie_of_a_group_ends_when_its_maker_returns, VENUES)
{
    venue v = venue_begin(_i);
    crew_future *maker = submit(v.queue, make_group_and_pass, NULL);
    venue_drain(v);
    crew_cancel(maker);
    crew_queue_cancel_all(v.queue);
    crew_release(maker);
    venue_end(v);
    ck_assert(!crew_group_is_cancelled(made));
    crew_group_release(made);
}

TEST(a_group_whose_maker_was_asked_earlier_starts_cancelled)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet maker;
    puppet_start(&maker, s->queue);
    crew_cancel(maker.future);
    assert_ok(puppet_call(&maker, make_group_and_pass, NULL));
    ck_assert(crew_group_is_cancelled(made));
    crew_group_release(made);
    scene_end(s);
}

static crew_result cancel_own_group(void *unused)
{
    make_group_and_pass(NULL);
    crew_group_cancel(made);
    crew_group_release(made);
    return give_up_if_asked(unused);
}

TEST(cancelling_a_group_does_not_ask_its_maker_to_stop)
{
    scene *s = IDLE_SCENE(.workers = 1);
    assert_ok(call_in_job(s->queue, cancel_own_group, NULL));
    scene_end(s);
}

static void make_group_in_item(size_t index, void *a_gate)
{
    (void)index;
    make_group_and_pass(a_gate);
}

TEST_EACH(a_group_that_an_item_made_is_cancelled_with_the_batch, BATCH_KINDS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    caller batcher;
    caller_start(&batcher, run_batch, &(batch_call){_i, s->queue, 1, make_group_in_item, &s->hold});
    gate_await_arrivals(&s->hold, 1);
    crew_queue_cancel_all(s->queue);
    ck_assert(crew_group_is_cancelled(made));
    gate_open(&s->hold);
    assert_status(caller_join(&batcher).status, CREW_CANCELLED);
    crew_group_release(made);
    scene_end(s);
}

static crew_result count_and_fail(size_t index, void *an_atomic_int)
{
    count_task(an_atomic_int);
    return crew_fail((int)index + 1);
}

TEST(a_map_takes_keep_going_as_a_flag_and_refuses_unknown_flags)
{
    scene *s = IDLE_SCENE(.workers = 1);
    atomic_int items = 0;
    crew_map_options options = {.flags = CREW_KEEP_GOING};
    assert_outcome(crew_map(s->queue, 9, count_and_fail, &items, &options, NULL), CREW_FAILED, 1,
                   0);
    options.flags = 4;
    assert_status(crew_map(s->queue, 9, count_and_fail, &items, &options, NULL).status,
                  CREW_INVALID);
    ck_assert_int_eq(items, 9);
    scene_end(s);
}

typedef struct slow_interrupt {
    gate running, interrupting;
} slow_interrupt;

static crew_result pass_running_gate(void *a_slow_interrupt)
{
    return pass_gate(&((slow_interrupt *)a_slow_interrupt)->running);
}

static void pass_interrupting_gate(void *a_slow_interrupt)
{
    gate_pass(&((slow_interrupt *)a_slow_interrupt)->interrupting);
}

static crew_result run_with_slow_interrupt(void *a_slow_interrupt)
{
    return crew_interruptible(pass_running_gate, pass_interrupting_gate, a_slow_interrupt);
}

static crew_result cancel_pool(void *pool)
{
    crew_pool_cancel_all(pool);
    return crew_ok(NULL);
}

/* Another job's interrupt holds the canceller, with the request for the batch still in its hands.
 */
TEST(the_batchs_pool_may_be_destroyed_while_a_request_is_on_its_way_to_the_batch)
{
    scene *home = IDLE_SCENE(.workers = 2), *away = IDLE_SCENE(.workers = 1);
    errand mapper = {
        {MAP, away->queue, 1, hold_item, &away->hold}, CREW_CANCEL_WITH_CALLER, 0, NULL};
    crew_future *mapping = submit(home->queue, run_errand, &mapper);
    gate_await_arrivals(&away->hold, 1);
    slow_interrupt slow = {CLOSED_GATE, CLOSED_GATE};
    assert_ok(crew_submit(home->queue, run_with_slow_interrupt, &slow, NULL));
    gate_await_arrivals(&slow.running, 1);
    caller canceller;
    caller_start(&canceller, cancel_pool, home->pool);
    gate_await_arrivals(&slow.interrupting, 1);
    scene_end(away);
    gate_open(&slow.interrupting);
    gate_open(&slow.running);
    caller_join(&canceller);
    assert_ok(finish(mapping).status); /* the request came too late */
    scene_end(home);
}
