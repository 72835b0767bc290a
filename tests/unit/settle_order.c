/* A future can be joined before its continuations and combined futures have heard of it. These
 * tests hold the settling thread in that gap. */
#include "composition.h"
#include "scenes.h"

/* Holds the thread that settles `source` at a gate, once that reaches this point among the combined
 * futures of `source`: it drops the last handle to a value whose free_value waits. */
static void hold_settler(crew_future *source, gate *at)
{
    crew_pool *pool = new_pool(1);
    crew_future *inputs[] = {
        source, SUBMIT(crew_pool_queue(pool), return_arg, at, .free_value = pass_gate_task)};
    assert_ok(crew_pool_destroy(pool));
    crew_future *combined = NULL;
    assert_ok(crew_all_settled(inputs, LENGTH(inputs), &combined));
    crew_release(combined);
    crew_release(inputs[1]);
}

static crew_result fail_promise(void *promise)
{
    crew_promise_settle(promise, crew_fail(7));
    return crew_ok(NULL);
}

/* A future that another thread will fail with 7, and then be held. */
typedef struct held_source {
    scene *settler;
    crew_future *future;
} held_source;

enum { A_PROMISE, A_JOB, SOURCES };

static held_source new_source(int kind)
{
    held_source made = {.settler = IDLE_SCENE(.workers = 1)};
    crew_queue_pause(made.settler->queue);
    if (kind == A_JOB) {
        made.future = submit(made.settler->queue, fail_with_arg, as_pointer(7));
    } else {
        pledge promised = new_pledge();
        made.future = promised.future;
        assert_ok(crew_submit(made.settler->queue, fail_promise, promised.promise, NULL));
    }
    return made;
}

static void settle_until_held(held_source self)
{
    crew_queue_resume(self.settler->queue);
    gate_await_arrivals(&self.settler->hold, 1);
    assert_outcome(crew_join(self.future), CREW_FAILED, 7, 0);
}

static void end_source(held_source self)
{
    scene_end(self.settler);
    crew_release(self.future);
}

static const struct {
    crew_status (*combine)(crew_future *const *, size_t, crew_future **);
    crew_status status;
    int error, index;
} verdicts[] = {{crew_race, CREW_FAILED, 7, 1},
                {crew_all, CREW_FAILED, 7, 0},
                {crew_any, CREW_CANCELLED, 0, 0}};

TEST_EACH(settle_order_decides_though_a_joiner_of_the_first_cancels_the_second,
          SOURCES *LENGTH(verdicts))
{
    int rule = _i / SOURCES;
    held_source first = new_source(_i % SOURCES);
    hold_settler(first.future, &first.settler->hold);
    pledge second = new_pledge();
    crew_future *combined = NULL;
    assert_ok(verdicts[rule].combine((crew_future *[]){second.future, first.future}, 2, &combined));

    settle_until_held(first);
    ck_assert(crew_cancel(second.future));
    end_source(first);
    assert_outcome(finish(combined), verdicts[rule].status, verdicts[rule].error,
                   verdicts[rule].index);
    discard(second);
}

/* Or else a free_value that a combined future sets off could not wait for the continuation. */
TEST_EACH(continuations_are_queued_before_older_combined_futures_are_decided, SOURCES)
{
    scene *s = IDLE_SCENE(.workers = 1);
    held_source source = new_source(_i);
    hold_settler(source.future, &source.settler->hold);
    crew_future *next = then(source.future, s->queue, add_one, NULL);
    settle_until_held(source);
    ck_assert_uint_eq(stats_of(s->queue).deferred, 0);
    assert_outcome(finish(next), CREW_FAILED, 7, 1);
    end_source(source);
    scene_end(s);
}

TEST(the_continuation_of_a_combined_future_is_queued_before_the_next_is_decided)
{
    scene *s = IDLE_SCENE(.workers = 1);
    held_source root = new_source(A_PROMISE);
    crew_future *race = NULL;
    assert_ok(crew_race(&root.future, 1, &race));
    hold_settler(root.future, &root.settler->hold);
    crew_future *next = then(race, s->queue, add_one, NULL);
    settle_until_held(root);
    ck_assert_uint_eq(stats_of(s->queue).deferred, 0);
    assert_outcome(finish(next), CREW_FAILED, 7, 1);
    crew_release(race);
    end_source(root);
    scene_end(s);
}

/* No callback runs between a settle and its continuations, so no gate fits there. Instead a crowd
 * of earlier continuations keeps the settling thread busy while a joiner makes its next call. */
typedef struct sequel {
    scene *crowd;
    pledge source;
    crew_job_fn call;
    void *arg;
} sequel;

static crew_future *continue_behind_a_crowd(sequel *self, crew_queue *queue,
                                            void (*free_value)(void *))
{
    enum { CROWD = 50000 };
    *self = (sequel){.crowd = IDLE_SCENE(.workers = 1), .source = new_pledge()};
    crew_queue_pause(self->crowd->queue);
    for (int i = 0; i < CROWD; i++)
        crew_then(self->source.future, self->crowd->queue, pass_on, NULL, NULL, NULL);
    return then_with(self->source.future, queue, add_one, NULL,
                     (crew_job_options){.free_value = free_value});
}

static crew_result join_then_call(void *a_sequel)
{
    sequel *self = a_sequel;
    crew_join(self->source.future);
    return self->call(self->arg);
}

static void end_sequel(sequel *self)
{
    crew_release(self->source.future);
    scene_end(self->crowd);
}

static crew_result call_loop_destroy(void *loop) { return report(crew_loop_destroy(loop)); }

enum { QUEUE_DESTROY, QUEUE_DETACH, POOL_DESTROY, LOOP_DESTROY, ENDINGS };

TEST_EACH(destroy_runs_a_continuation_whose_source_was_just_joined, ENDINGS)
{
    crew_pool *pool = new_pool(1);
    crew_loop *loop = new_loop();
    crew_queue *queue =
        _i == LOOP_DESTROY ? crew_loop_queue(loop) : new_queue(pool, (crew_queue_options){0});
    const crew_job_fn endings[] = {call_queue_destroy, call_queue_detach, call_pool_destroy,
                                   call_loop_destroy};
    void *const subjects[] = {queue, queue, pool, loop};
    sequel after;
    crew_future *next = continue_behind_a_crowd(&after, queue, NULL);
    after.call = endings[_i];
    after.arg = subjects[_i];

    caller destroyer;
    start_blocked(&destroyer, join_then_call, &after);
    fulfil(after.source, 1);
    assert_ok(caller_status(&destroyer));
    assert_outcome(finish(next), CREW_OK, 0, 2);
    end_sequel(&after);
    assert_ok(crew_pool_destroy(_i == POOL_DESTROY ? NULL : pool));
    assert_ok(crew_loop_destroy(_i == LOOP_DESTROY ? NULL : loop));
}

TEST(the_only_worker_can_help_a_continuation_whose_source_was_just_joined)
{
    scene *s = IDLE_SCENE(.workers = 1);
    sequel after;
    crew_future *next = continue_behind_a_crowd(&after, s->queue, NULL);
    after.call = call_join_helping;
    after.arg = next;

    puppet helper;
    puppet_start(&helper, s->queue);
    puppet_block(&helper, join_then_call, &after);
    fulfil(after.source, 1);
    assert_ok(puppet_status(&helper));
    assert_outcome(finish(next), CREW_OK, 0, 2);
    end_sequel(&after);
    scene_end(s);
}

static crew_result help_release_and_note(void *future)
{
    crew_result helped = call_join_helping(future);
    crew_release(future);
    note_task(as_pointer('.'));
    return helped;
}

TEST(a_continuation_that_ran_early_frees_its_value_in_the_last_release)
{
    scene *s = IDLE_SCENE(.workers = 1);
    sequel after;
    crew_future *next = continue_behind_a_crowd(&after, s->queue, note_task);
    after.call = help_release_and_note;
    after.arg = next;

    puppet helper;
    puppet_start(&helper, s->queue);
    puppet_block(&helper, join_then_call, &after);
    fulfil(after.source, 'a');
    assert_ok(puppet_status(&helper));
    assert_notes("b.");
    end_sequel(&after);
    scene_end(s);
}
