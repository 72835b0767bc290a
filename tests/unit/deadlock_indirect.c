/* Waits that reach a stuck job through combined futures, long chains and callbacks. */
#include "stopping.h"

typedef crew_status (*combiner)(crew_future *const *, size_t, crew_future **);
static const combiner combiners[] = {crew_all, crew_all_settled, crew_race, crew_any};

static crew_future *combine(combiner how, crew_future *first, crew_future *second)
{
    crew_future *combined = NULL;
    assert_ok(how((crew_future *[]){first, second}, 2, &combined));
    crew_release(first);
    crew_release(second);
    return combined;
}

/* The awaited future is made after the job that will wait for it, so that its jobs are behind. */
static crew_future *awaited;

static crew_result join_awaited(void *unused)
{
    (void)unused;
    return call_join(awaited);
}

static void assert_join_is_refused_and_harmless(venue v, crew_future *joiner)
{
    assert_status(reported(venue_finish(v, joiner)), CREW_DEADLOCK);
    assert_ok(venue_finish(v, awaited).status);
    venue_end(v);
}

TEST_EACH(the_only_thread_cannot_join_a_combination_of_pending_jobs, VENUES *LENGTH(combiners) * 2)
{
    venue v = venue_begin(_i % VENUES);
    combiner how = combiners[(size_t)_i / VENUES % LENGTH(combiners)];
    int depth = (size_t)_i / VENUES / LENGTH(combiners) ? 200 : 1;
    crew_future *joiner = submit(v.queue, join_awaited, NULL);
    awaited = submit(v.queue, return_arg, NULL);
    for (int i = 0; i < depth; i++)
        awaited = combine(how, awaited, submit(v.queue, return_arg, NULL));
    assert_join_is_refused_and_harmless(v, joiner);
}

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

static const int lengths[] = {1, 5000};

TEST_EACH(the_only_thread_cannot_join_a_chain_on_a_pending_job, VENUES *LENGTH(lengths))
{
    venue v = venue_begin(_i % VENUES);
    venue_limit(v);
    crew_future *joiner = submit(v.queue, join_awaited, NULL);
    crew_future *source = submit(v.queue, return_arg, NULL);
    awaited = chain_from(source, v.queue, lengths[_i / VENUES]);
    crew_release(source);
    assert_join_is_refused_and_harmless(v, joiner);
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

TEST_EACH(the_only_thread_cannot_join_a_continuation_of_a_combination, VENUES)
{
    venue v = venue_begin(_i);
    crew_future *joiner = submit(v.queue, join_awaited, NULL);
    crew_future *both =
        combine(crew_all, settled_as(crew_ok(NULL)), submit(v.queue, return_arg, NULL));
    awaited = then(both, v.queue, pass_on, NULL);
    crew_release(both);
    assert_join_is_refused_and_harmless(v, joiner);
}

TEST_EACH(a_job_cannot_join_a_combination_that_needs_the_job_itself, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    puppet job;
    puppet_start(&job, s->queue);
    crew_future *both =
        combine(combiners[_i], crew_retain(job.future), submit(s->queue, return_arg, NULL));
    assert_status(puppet_call(&job, call_join, both), CREW_DEADLOCK);
    assert_ok(finish(both).status);
    scene_end(s);
}

/* A promise that fails ends crew_all, and one that succeeds ends crew_race and crew_any. */
TEST_EACH(a_combination_is_live_while_one_input_could_end_it, 3)
{
    static const combiner ended_by_one[] = {crew_all, crew_race, crew_any};
    scene *s = IDLE_SCENE(.workers = 1);
    pledge way_out = new_pledge();
    puppet job;
    puppet_start(&job, s->queue);
    crew_future *both =
        combine(ended_by_one[_i], submit(s->queue, return_arg, NULL), way_out.future);
    puppet_block(&job, call_join, both);
    crew_promise_settle(way_out.promise, _i ? crew_ok(NULL) : crew_fail(1));
    assert_status(puppet_status(&job), _i ? CREW_OK : CREW_FAILED);
    crew_release(both);
    scene_end(s);
}

TEST(a_join_on_a_race_is_refused_once_its_last_live_input_has_failed)
{
    scene *s = IDLE_SCENE(.workers = 1);
    pledge way_out = new_pledge();
    puppet job;
    puppet_start(&job, s->queue);
    crew_future *either = combine(crew_any, submit(s->queue, return_arg, NULL), way_out.future);
    puppet_block(&job, call_join, either);
    crew_promise_settle(way_out.promise, crew_fail(1));
    assert_status(puppet_status(&job), CREW_DEADLOCK);
    assert_ok(finish(either).status);
    scene_end(s);
}

static atomic_int refusals;

static void join_and_count_refusal(void *future)
{
    refusals += crew_join(future).status == CREW_DEADLOCK;
}

enum { RUNS, EXPIRES, IS_CANCELLED, FATES };

/* The holder of a serial queue joins a job, whose free_arg joins a job behind the holder. */
TEST_EACH(a_cycle_through_free_arg_is_broken_however_its_job_ended, FATES)
{
    scene *s = IDLE_SCENE(.workers = 3);
    crew_queue *serial = QUEUE(s, .limit = 1);
    puppet holder;
    puppet_start(&holder, serial);
    crew_future *behind = submit(serial, return_arg, NULL);
    crew_queue_pause(s->queue);
    crew_future *job = SUBMIT(s->queue, fail_with_arg, behind, .free_arg = join_and_count_refusal,
                              .start_by = _i == EXPIRES ? crew_in_ms(-1) : crew_never());
    puppet_block(&holder, call_join, job);
    if (_i == IS_CANCELLED)
        ck_assert(crew_cancel(job));
    crew_queue_resume(s->queue);
    refusals += puppet_status(&holder) == CREW_DEADLOCK;
    scene_end(s);
    ck_assert_int_eq(refusals, 1);
    crew_release(job);
    assert_ok(finish(behind).status);
}

enum { CANCELS_IN_A_ROW = 40 };

/* So deep in callbacks, a job that is cancelled is left to the cleanup that encloses the cancel. */
static struct {
    crew_future *chain[CANCELS_IN_A_ROW];
    crew_future *failing;
    crew_status of_wait;
} deep;

static void cancel_next_or_help(void *index)
{
    if (as_number(index) + 1 < CANCELS_IN_A_ROW)
        crew_cancel(deep.chain[as_number(index) + 1]);
    else
        crew_join_helping(deep.failing);
}

static void wait_for_queue_in_free_arg(void *queue) { deep.of_wait = crew_queue_wait_idle(queue); }

TEST(a_free_arg_deep_in_callbacks_cannot_wait_for_the_queue_whose_failed_job_set_it_off)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, 0);
    puppet canceller;
    puppet_start(&canceller, s->queue);
    for (int i = 0; i < CANCELS_IN_A_ROW; i++)
        deep.chain[i] =
            SUBMIT(s->queue, return_arg, as_pointer(i), .free_arg = cancel_next_or_help);
    crew_group *group = GROUP(0);
    deep.of_wait = CREW_INVALID;
    deep.failing = SUBMIT(queue, fail_with_arg, as_pointer(1), .group = group);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, queue, .group = group,
                         .free_arg = wait_for_queue_in_free_arg));
    puppet_call(&canceller, call_cancel, deep.chain[0]);
    assert_status(finish_group(group).status, CREW_FAILED);
    assert_status(deep.of_wait, CREW_DEADLOCK);
    for (int i = 0; i < CANCELS_IN_A_ROW; i++)
        assert_status(finish(deep.chain[i]).status, CREW_CANCELLED);
    crew_release(deep.failing);
    scene_end(s);
}

static void join_awaited_and_count_refusal(void *unused)
{
    (void)unused;
    join_and_count_refusal(awaited);
}

/* Without a limit, the join reaches the job and finds it cancelled. */
TEST_EACH(a_free_arg_that_joins_a_job_which_its_thread_has_yet_to_cancel_does_not_hang, 2)
{
    scene *s = IDLE_SCENE(.workers = 1, .limit = _i);
    crew_group *group = GROUP(0);
    puppet canceller;
    puppet_start(&canceller, s->queue);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .group = group,
                         .free_arg = join_awaited_and_count_refusal));
    awaited = SUBMIT(s->queue, return_arg, NULL, .group = group);
    assert_ok(puppet_call(&canceller, call_group_cancel, group));
    ck_assert_int_eq(refusals, _i);
    assert_status(finish(awaited).status, CREW_CANCELLED);
    crew_group_release(group);
    scene_end(s);
}

TEST(a_wait_for_a_queue_is_refused_once_the_job_that_would_expire_leaves_another_behind)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, 0);
    puppet waiter;
    puppet_start(&waiter, s->queue);
    crew_future *expiring = SUBMIT(queue, return_arg, NULL, .stop_by = in_an_hour());
    puppet_block(&waiter, call_queue_wait, queue);
    submit_notes(queue, "a");
    await_thread_blocked(waiter.thread_id);
    crew_cancel(expiring);
    assert_status(puppet_status(&waiter), CREW_DEADLOCK);
    crew_release(expiring);
    scene_end(s);
    assert_notes("a");
}
