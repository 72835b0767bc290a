/* What crew_join_helping may do beyond a plain join. waits_in_job.c has what they share. */
#include "scenes.h"

static crew_result own_thread_id(void *unused)
{
    (void)unused;
    return crew_ok(as_pointer(gettid()));
}

static crew_result help_then_note(void *future)
{
    crew_result helped = call_join_helping(future);
    note_task(as_pointer('.'));
    return helped;
}

TEST_EACH(a_worker_runs_the_awaited_job_out_of_turn_and_no_other, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = _i ? QUEUE(s, .limit = 1) : s->queue;
    puppet helper;
    puppet_start(&helper, s->queue);
    submit_notes(queue, "a");
    crew_future *awaited = submit(queue, note, as_pointer('b'));
    submit_notes(queue, "c");
    assert_ok(puppet_call(&helper, help_then_note, awaited));
    crew_release(awaited);
    scene_end(s);
    assert_notes("b.ac");
}

TEST(a_caller_lends_its_permit_to_the_awaited_job_alone_and_counts_as_deferred)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 1);
    puppet helper;
    puppet_start(&helper, s->queue);
    submit_notes(s->queue, "a");
    crew_future *awaited = submit(s->queue, pass_gate, &s->hold);
    puppet_block(&helper, help_then_note, awaited);
    let_workers_look(s);
    crew_stats stats = stats_of(s->queue);
    ck_assert_uint_eq(stats.deferred, 1);
    ck_assert_uint_eq(stats.running, 1);
    ck_assert_uint_eq(stats.pending, 1);
    ck_assert_uint_eq(stats.accepted, 3);

    scene_drain(s);
    assert_ok(puppet_status(&helper));
    assert_notes(".a");
    stats = stats_of(s->queue);
    ck_assert_uint_eq(stats.deferred, 0);
    ck_assert_uint_eq(stats.peak_running, 1);
    crew_release(awaited);
    scene_end(s);
}

TEST(a_caller_on_another_queue_stays_running_and_takes_a_permit_there)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *other = QUEUE(s, .limit = 1);
    puppet helper;
    puppet spare;
    puppet_start(&helper, s->queue);
    puppet_start(&spare, s->queue);
    crew_future *awaited = submit(other, pass_gate, &s->hold);
    submit_notes(other, "a");
    puppet_block(&helper, call_join_helping, awaited);
    puppet_dismiss(&spare);
    let_workers_look(s);
    ck_assert_uint_eq(crew_queue_running(s->queue), 1);
    ck_assert_uint_eq(crew_queue_pending(other), 1);
    scene_end(s);
    assert_ok(puppet_status(&helper));
    crew_release(awaited);
    assert_notes("a");
}

static const struct {
    int caller, awaited;
} weights[] = {{3, 1}, {3, 3}, {1, 3}, {2, 3}};

TEST_EACH(lent_and_free_permits_add_up_and_all_come_back, LENGTH(weights))
{
    scene *s = IDLE_SCENE(.workers = 1, .limit = 3);
    puppet helper;
    puppet_start_weighing(&helper, s->queue, weights[_i].caller);
    crew_future *awaited = SUBMIT(s->queue, return_arg, NULL, .weight = weights[_i].awaited);
    assert_ok(puppet_call(&helper, call_join_helping, awaited));
    crew_release(awaited);
    assert_ok(finish(SUBMIT(s->queue, return_arg, NULL, .weight = 3)).status);
    scene_end(s);
}

TEST(helping_does_not_pass_another_queues_limit)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *other = QUEUE(s, .limit = 1);
    occupy(other, &s->hold, 1);
    puppet helper;
    puppet_start(&helper, s->queue);
    crew_future *awaited = submit(other, own_thread_id, NULL);
    puppet_block(&helper, call_join_helping, awaited);
    gate_open(&s->hold);
    assert_ok(puppet_status(&helper));
    ck_assert_int_ne(as_number(finish(awaited).value), helper.thread_id);
    scene_end(s);
}

TEST(helping_a_running_job_waits_for_it)
{
    scene *s = IDLE_SCENE(.workers = 2);
    puppet helper;
    puppet running;
    puppet_start(&helper, s->queue);
    puppet_start(&running, s->queue);
    puppet_block(&helper, call_join_helping, running.future);
    puppet_tell(&running, fail_with_arg, NULL);
    assert_status(puppet_status(&helper), CREW_FAILED);
    crew_release(running.future);
    scene_end(s);
}

static crew_result help_then_check(void *future)
{
    crew_join_helping(future);
    return give_up_if_asked(NULL);
}

TEST_EACH(a_cancel_request_is_seen_by_the_innermost_job_only, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet outer;
    puppet_start(&outer, s->queue);
    puppet inner = {.told = CLOSED_GATE};
    inner.future = submit(s->queue, puppet_main, &inner);
    puppet_block(&outer, help_then_check, inner.future);
    ck_assert(!crew_cancel(_i ? inner.future : outer.future));
    puppet_tell(&inner, give_up_if_asked, NULL);
    assert_status(puppet_status(&outer), _i ? CREW_OK : CREW_CANCELLED);
    assert_status(puppet_status(&inner), _i ? CREW_CANCELLED : CREW_OK);
    scene_end(s);
}

typedef struct fibonacci {
    crew_queue *queue;
    intptr_t n;
} fibonacci;

static crew_result fibonacci_job(void *arg)
{
    const fibonacci *self = arg;
    if (self->n < 2)
        return crew_ok(as_pointer(self->n));
    fibonacci parts[] = {{self->queue, self->n - 1}, {self->queue, self->n - 2}};
    crew_future *futures[2];
    for (int i = 0; i < 2; i++)
        crew_submit(self->queue, fibonacci_job, &parts[i], &futures[i]);
    intptr_t sum = 0;
    for (int i = 0; i < 2; i++) {
        crew_result part = crew_join_helping(futures[i]);
        if (part.status != CREW_OK)
            ck_abort_msg("a part gave \"%s\"", crew_status_text(part.status));
        sum += as_number(part.value);
        crew_release(futures[i]);
    }
    return crew_ok(as_pointer(sum));
}

static const struct {
    int workers, limit;
} shapes[] = {{1, 1}, {2, 2}, {4, 4}, {4, 1}, {4, 2}, {2, 8}};

TEST_EACH(fork_join_recursion_finishes_within_the_limit, LENGTH(shapes))
{
    scene *s = IDLE_SCENE(.workers = shapes[_i].workers, .limit = shapes[_i].limit);
    fibonacci top = {s->queue, 17};
    ck_assert_int_eq(as_number(finish(submit(s->queue, fibonacci_job, &top)).value), 1597);
    crew_stats stats = stats_of(s->queue);
    ck_assert_uint_eq(stats.succeeded, 5167); /* the calls that this recursion makes */
    ck_assert_uint_eq(stats.accepted, 5167);
    ck_assert_uint_le(stats.peak_running, (uint64_t)shapes[_i].limit);
    scene_end(s);
}
