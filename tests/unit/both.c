/* crew_both: who runs the halves, and when it may be refused. */
#include "batches.h"
#include "gauge.h"
#include "stopping.h"

typedef struct split {
    crew_queue *queue;
    crew_task_fn first, second;
    void *arg;
} split;

static crew_result call_both(void *a_split)
{
    const split *self = a_split;
    return report(crew_both(self->queue, self->first, self->arg, self->second, self->arg));
}

static atomic_int halves;

static split counted(crew_queue *queue) { return (split){queue, count_task, count_task, &halves}; }

typedef struct tree {
    crew_queue *queue, *below; /* for this split, and for the deeper ones */
    int depth;
    gauge *leaves;
    long size; /* written by whichever thread runs it, and read by its parent's */
} tree;

static void grow(void *a_tree)
{
    tree *self = a_tree;
    if (self->depth == 0) {
        gauge_visit(self->leaves);
        self->size = 1;
        return;
    }
    tree left = {self->below, self->below, self->depth - 1, self->leaves, 0}, right = left;
    assert_ok(crew_both(self->queue, grow, &left, grow, &right));
    self->size = left.size + right.size;
}

static const crew_pool_options shapes[] = {{.workers = 1, .limit = 1},
                                           {.workers = 4, .limit = 4},
                                           {.workers = 4, .limit = 1},
                                           {.workers = 4, .limit = 2},
                                           {.workers = 2, .limit = 8}};

TEST_EACH(recursion_runs_every_leaf_once_within_the_limit, LENGTH(shapes) * 2 * 2)
{
    scene *s = scene_begin(shapes[_i / 4], false);
    gauge leaves = {0};
    tree root = {s->queue, _i % 2 ? s->queue : NULL, 7, &leaves, 0};
    if (_i / 2 % 2)
        assert_ok(crew_post(s->queue, grow, &root));
    else
        grow(&root);
    scene_end(s);
    ck_assert_int_eq(root.size, 128);
    ck_assert_int_eq(leaves.visits, 128);
    ck_assert_int_le(leaves.peak, shapes[_i / 4].limit);
}

static void count_if_on_main_thread(void *unused)
{
    (void)unused;
    halves += gettid() == getpid();
}

TEST(with_no_queue_of_a_pool_both_run_on_the_caller)
{
    split here = {NULL, count_if_on_main_thread, count_if_on_main_thread, NULL};
    assert_ok(reported(call_both(&here)));
    venue v = venue_begin(ON_A_LOOP);
    assert_ok(reported(venue_finish(v, submit(v.queue, call_both, &here))));
    ck_assert_int_eq(halves, 4);
    venue_end(v);
}

static void call_both_in_item(size_t index, void *a_split)
{
    (void)index;
    assert_ok(reported(call_both(a_split)));
}

enum { FROM_OUTSIDE, FROM_A_JOB, FROM_ANOTHER_QUEUE, FROM_A_BATCH, CALLERS };

TEST_EACH(the_halves_run_in_parallel_if_a_worker_and_a_permit_are_free, CALLERS)
{
    scene *s = IDLE_SCENE(.workers = 2);
    bool names_queue = _i == FROM_OUTSIDE || _i == FROM_ANOTHER_QUEUE;
    split held = {names_queue ? s->queue : NULL, pass_gate_task, pass_gate_task, &s->hold};
    batch_call batch = {MAP, s->queue, 1, call_both_in_item, &held};
    caller outsider;
    if (_i == FROM_OUTSIDE)
        caller_start(&outsider, call_both, &held);
    else if (_i == FROM_A_BATCH)
        caller_start(&outsider, run_batch, &batch);
    else
        caller_start(&outsider, join_arg,
                     submit(_i == FROM_A_JOB ? s->queue : QUEUE(s, 0), call_both, &held));
    gate_await_arrivals(&s->hold, 2);
    assert_status(crew_queue_wait_idle_until(s->queue, crew_now()), CREW_TIMEOUT);
    gate_open(&s->hold);
    assert_ok(caller_status(&outsider));
    if (_i == FROM_A_JOB || _i == FROM_ANOTHER_QUEUE)
        crew_release(outsider.arg);
    scene_end(s);
}

static void note_thread(void *id) { *(int *)id = gettid(); }

static crew_result count_first_halves_elsewhere(void *queue)
{
    intptr_t elsewhere = 0;
    for (int i = 0; i < 20000; i++) {
        int first = 0, second = 0;
        elsewhere += crew_both(queue, note_thread, &first, note_thread, &second) != CREW_OK ||
                     first != gettid();
    }
    return crew_ok(as_pointer(elsewhere));
}

/* If the idle worker took the whole split, the caller would sleep, and nobody could take a half. */
TEST(a_job_of_another_queue_splits_on_its_own_thread_if_a_permit_is_free)
{
    scene *s = IDLE_SCENE(.workers = 2);
    assert_outcome(finish(submit(QUEUE(s, 0), count_first_halves_elsewhere, s->queue)), CREW_OK, 0,
                   0);
    scene_end(s);
}

TEST(a_worker_that_comes_free_later_takes_the_second_half)
{
    scene *s = IDLE_SCENE(.workers = 2);
    puppet other;
    puppet_start(&other, s->queue);
    split held = {NULL, pass_gate_task, pass_gate_task, &s->hold};
    crew_future *owner = submit(s->queue, call_both, &held);
    gate_await_arrivals(&s->hold, 1);
    puppet_dismiss(&other);
    gate_await_arrivals(&s->hold, 2);
    scene_end(s);
    assert_ok(reported(finish(owner)));
}

/* The first half lasts until another thread has taken the second, which then makes a call. */
typedef struct theft {
    gate stolen;
    crew_job_fn call;
    void *arg;
    crew_result result;
    atomic_int owner_id; /* set as the first half ends */
} theft;

static void await_thief(void *a_theft)
{
    theft *self = a_theft;
    gate_await_arrivals(&self->stolen, 1);
    self->owner_id = gettid();
}

static void run_stolen_half(void *a_theft)
{
    theft *self = a_theft;
    gate_pass(&self->stolen);
    self->result = self->call(self->arg);
}

static crew_result split_and_be_robbed(void *a_theft)
{
    assert_ok(crew_both(NULL, await_thief, a_theft, run_stolen_half, a_theft));
    return ((theft *)a_theft)->result;
}

/* Returns once the owner is asleep, waiting for a half that is held at `stolen`. */
static target start_theft(scene *s, theft *self)
{
    *self = (theft){.stolen = CLOSED_GATE, .call = return_arg};
    target owner = start_target(s, split_and_be_robbed, self);
    await_that(self->owner_id != 0);
    await_thread_blocked(self->owner_id);
    return owner;
}

static crew_result end_theft(target owner, theft *self, crew_job_fn call, void *arg)
{
    self->call = call;
    self->arg = arg;
    gate_open(&self->stolen);
    return finish_target(owner);
}

TEST(a_caller_that_waits_for_its_half_runs_no_job)
{
    scene *s = IDLE_SCENE(.workers = 2);
    theft work;
    target owner = start_theft(s, &work);
    crew_future *unrelated = submit(QUEUE(s, .priority = 1), return_arg, NULL);
    assert_status(crew_join_until(unrelated, crew_in_ms(5)).status, CREW_TIMEOUT);
    assert_ok(end_theft(owner, &work, return_arg, NULL).status);
    assert_ok(finish(unrelated).status);
    scene_end(s);
}

TEST(a_caller_that_waits_for_its_half_takes_no_half_of_another_split)
{
    scene *s = IDLE_SCENE(.workers = 3);
    theft work;
    target owner = start_theft(s, &work);
    split other = {NULL, pass_gate_task, note_task, &s->hold};
    crew_future *unrelated = submit(owner.queue, call_both, &other);
    gate_await_arrivals(&s->hold, 1);
    assert_status(crew_join_until(unrelated, crew_in_ms(5)).status, CREW_TIMEOUT);
    ck_assert_int_eq(note_count, 0);
    assert_ok(end_theft(owner, &work, return_arg, NULL).status);
    scene_end(s);
    assert_ok(reported(finish(unrelated)));
}

TEST(a_caller_that_waits_for_its_half_helps_with_what_that_half_splits_off)
{
    scene *s = IDLE_SCENE(.workers = 2);
    theft outer, inner = {.stolen = CLOSED_GATE, .call = return_arg, .arg = as_pointer(7)};
    gate_open(&inner.stolen);
    target owner = start_theft(s, &outer);
    assert_outcome(end_theft(owner, &outer, split_and_be_robbed, &inner), CREW_OK, 0, 7);
    scene_end(s);
}

TEST(a_stolen_half_is_not_counted_as_a_job)
{
    scene *s = IDLE_SCENE(.workers = 2);
    theft work;
    target owner = start_theft(s, &work);
    ck_assert_uint_eq(crew_queue_running(owner.queue), 1);
    assert_ok(end_theft(owner, &work, return_arg, NULL).status);
    scene_drain(s);
    ck_assert_uint_eq(stats_of(owner.queue).accepted, 1);
    scene_end(s);
}

TEST(a_thief_holds_a_permit)
{
    scene *s = IDLE_SCENE(.workers = 3);
    theft work;
    target owner = start_theft(s, &work);
    assert_ok(crew_queue_set_limit(owner.queue, 2));
    submit_notes(owner.queue, "a");
    let_workers_look(s);
    assert_notes("");
    assert_ok(end_theft(owner, &work, return_arg, NULL).status);
    scene_end(s);
    assert_notes("a");
}

TEST_EACH(a_stolen_half_sees_that_its_caller_was_asked_to_stop, WAYS_TO_ASK * 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    theft work;
    target owner = start_theft(s, &work);
    if (_i / WAYS_TO_ASK) {
        work.call = sleep_until_asked;
        gate_open(&work.stolen);
        ask_to_stop(owner, _i % WAYS_TO_ASK);
        assert_status(finish_target(owner).status, CREW_CANCELLED);
    } else {
        ask_to_stop(owner, _i % WAYS_TO_ASK);
        assert_status(end_theft(owner, &work, give_up_if_asked, NULL).status, CREW_CANCELLED);
    }
    scene_end(s);
}

TEST_EACH(a_stolen_half_cannot_wait_for_its_caller, 4)
{
    scene *s = IDLE_SCENE(.workers = 2);
    theft work;
    target owner = start_theft(s, &work);
    const crew_job_fn calls[] = {call_join, call_queue_wait, call_group_wait, call_pool_wait};
    void *args[] = {owner.future, owner.queue, owner.group, s->pool};
    assert_status(reported(end_theft(owner, &work, calls[_i], args[_i])), CREW_DEADLOCK);
    scene_end(s);
}

TEST(a_stolen_half_cannot_join_a_job_that_only_its_waiting_caller_could_run)
{
    scene *s = IDLE_SCENE(.workers = 2);
    theft work;
    target owner = start_theft(s, &work);
    crew_queue *serial = QUEUE(s, .limit = 1);
    submit_notes(serial, "a");
    crew_future *pending = submit(serial, return_arg, NULL);
    assert_status(reported(end_theft(owner, &work, call_join, pending)), CREW_DEADLOCK);
    assert_ok(finish(pending).status);
    scene_end(s);
}

static crew_result split_until_noted(void *unused)
{
    split empty = {NULL, free, free, unused};
    while (note_count == 0) {
        call_both(&empty);
        halves++;
    }
    return crew_ok(NULL);
}

TEST(a_worker_that_steals_goes_back_to_waiting_jobs)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_future *splitter = submit(s->queue, split_until_noted, NULL);
    await_that(halves > 1000);
    submit_notes(s->queue, "a");
    assert_ok(finish(splitter).status);
    scene_end(s);
}

TEST(splits_allocate_nothing)
{
    counting_allocator memory;
    scene *s = IDLE_SCENE(.workers = 3, .allocator = counting_allocator_init(&memory));
    long before = memory.allocations;
    gauge leaves = {0};
    grow(&(tree){s->queue, s->queue, 7, &leaves, 0});
    ck_assert_int_eq(memory.allocations, before);
    scene_end(s);
}

static void cancel_all(crew_queue *queue) { crew_queue_cancel_all(queue); }
static void allow_one_an_hour(crew_queue *queue) { crew_queue_set_rate(queue, 1.0 / 3600, 1); }

static void (*const obstacles[])(crew_queue *) = {crew_queue_close, crew_queue_pause, cancel_all,
                                                  allow_one_an_hour};

TEST_EACH(it_cannot_fail_inside_a_job_of_its_queue, LENGTH(obstacles))
{
    scene *s = IDLE_SCENE(.workers = 2, .capacity = 1);
    puppet job;
    puppet_start(&job, s->queue);
    obstacles[_i](s->queue);
    split work = counted(s->queue);
    assert_ok(puppet_call(&job, call_both, &work));
    ck_assert_int_eq(halves, 2);
    scene_end(s);
}

TEST(the_queues_rate_does_not_apply)
{
    scene *s = IDLE_SCENE(.workers = 2);
    split work = counted(QUEUE(s, .rate = 1.0 / 3600));
    for (int i = 0; i < 3; i++)
        assert_ok(reported(call_both(&work)));
    assert_ok(call_in_job(work.queue, return_arg, NULL));
    for (int i = 0; i < 3; i++) {
        crew_queue_pause(work.queue);
        caller outsider;
        start_blocked(&outsider, call_both, &work);
        crew_queue_resume(work.queue);
        assert_ok(caller_status(&outsider));
    }
    ck_assert_int_eq(halves, 12);
    scene_end(s);
}

TEST(from_outside_it_waits_for_its_turn)
{
    scene *s = BUSY_SCENE(.workers = 1);
    submit_notes(s->queue, "a");
    caller outsider;
    start_blocked(&outsider, call_both, &(split){s->queue, note_task, note_task, as_pointer('b')});
    submit_notes(s->queue, "c");
    gate_open(&s->hold);
    assert_ok(caller_status(&outsider));
    scene_end(s);
    assert_notes("abbc");
}

TEST(a_refused_split_runs_neither_half)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_loop *loop = new_loop();
    split work = counted(crew_loop_queue(loop));
    assert_status(reported(call_both(&work)), CREW_INVALID);
    assert_status(crew_both(s->queue, NULL, NULL, count_task, &halves), CREW_INVALID);
    assert_status(crew_both(NULL, count_task, &halves, NULL, NULL), CREW_INVALID);

    work = counted(s->queue);
    crew_queue_pause(s->queue);
    caller outsider;
    start_blocked(&outsider, call_both, &work);
    crew_queue_cancel_all(s->queue);
    assert_status(caller_status(&outsider), CREW_CANCELLED);
    crew_queue_close(s->queue);
    assert_status(reported(call_both(&work)), CREW_CLOSED);
    assert_ok(crew_loop_destroy(loop));
    scene_end(s);
    ck_assert_int_eq(halves, 0);
}

TEST(a_split_whose_permit_waits_for_its_caller_is_refused)
{
    scene *s = IDLE_SCENE(.workers = 2);
    split work = counted(QUEUE(s, .limit = 1));
    puppet holder, splitter;
    puppet_start(&holder, work.queue);
    puppet_start(&splitter, s->queue);
    crew_future *awaited = crew_retain(splitter.future);
    puppet_block(&holder, call_join, awaited);
    assert_status(puppet_call(&splitter, call_both, &work), CREW_DEADLOCK);
    assert_ok(puppet_status(&holder));
    crew_release(awaited);
    scene_end(s);
    ck_assert_int_eq(halves, 0);
}
