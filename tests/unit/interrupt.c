/* Stopping a job that blocks: crew_sleep_until and crew_interruptible. */
#include "stopping.h"

#include <unistd.h>

static crew_result sleep_briefly(void *unused)
{
    (void)unused;
    crew_deadline deadline = crew_in_ms(2);
    crew_status status = crew_sleep_until(deadline);
    return crew_now().ns < deadline.ns ? crew_fail(0) : report(status);
}

TEST_EACH(a_sleep_lasts_until_its_deadline_in_a_job_and_outside_one, VENUES)
{
    venue v = venue_begin(_i);
    assert_ok(reported(venue_finish(v, submit(v.queue, sleep_briefly, NULL))));
    assert_ok(reported(sleep_briefly(NULL)));
    assert_ok(crew_sleep_until(crew_in_ms(INT64_MIN)));
    venue_end(v);
}

static atomic_int sleeper_id;

static crew_result sleep_an_hour(void *unused)
{
    (void)unused;
    sleeper_id = gettid();
    return status_only(crew_sleep_until(in_an_hour()));
}

static void await_sleeper(void)
{
    await_that(sleeper_id != 0);
    await_thread_blocked(sleeper_id);
}

TEST_EACH(a_sleep_ends_when_its_job_is_asked_to_stop, WAYS_TO_ASK)
{
    scene *s = IDLE_SCENE(.workers = 1);
    target job = start_target(s, sleep_an_hour, NULL);
    await_sleeper();
    ck_assert_uint_eq(crew_queue_running(job.queue), 1);
    ask_to_stop(job, _i);
    assert_status(finish_target(job).status, CREW_CANCELLED);
    scene_end(s);
}

static void post_sleeper(void *status) { *(crew_status *)status = sleep_an_hour(NULL).status; }

static crew_result call_loop_run(void *loop) { return report(crew_loop_run(loop)); }

TEST_EACH(cancel_all_wakes_a_posted_job_on_a_pool_or_a_loop, VENUES)
{
    venue v = venue_begin(_i);
    crew_status status = CREW_OK;
    assert_ok(crew_post(v.queue, post_sleeper, &status));
    caller driver;
    if (v.loop)
        caller_start(&driver, call_loop_run, v.loop);
    else
        gate_open(&v.scene->hold);
    await_sleeper();
    crew_queue_cancel_all(v.queue);
    if (v.loop)
        assert_ok(caller_status(&driver));
    venue_end(v);
    assert_status(status, CREW_CANCELLED);
}

static crew_result call_interruptible_note(void *letter)
{
    return crew_interruptible(note, note_task, letter);
}

TEST_EACH(a_job_that_was_asked_earlier_neither_sleeps_nor_starts_its_call, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet job;
    puppet_start(&job, s->queue);
    crew_cancel(job.future);
    assert_status(puppet_call(&job, _i ? call_interruptible_note : sleep_an_hour, as_pointer('x')),
                  CREW_CANCELLED);
    assert_notes("");
    scene_end(s);
}

/* A read that only the interrupt can end. */
typedef struct reader {
    int ends[2];
    int depth; /* how many calls of crew_interruptible are still to be entered */
    atomic_int reading, interrupts, interrupter_id;
} reader;

static void end_read(void *a_reader)
{
    reader *self = a_reader;
    self->interrupter_id = gettid();
    self->interrupts++;
    ck_assert_int_eq(write(self->ends[1], "", 1), 1);
}

static crew_result read_interruptibly(void *a_reader)
{
    reader *self = a_reader;
    if (self->depth-- > 0)
        return crew_interruptible(read_interruptibly, end_read, self);
    self->reading = true;
    char byte;
    return read(self->ends[0], &byte, 1) == 1 ? crew_ok(as_pointer(7)) : crew_fail(0);
}

static void open_reader(reader *self, int depth)
{
    *self = (reader){.depth = depth};
    ck_assert_int_eq(pipe(self->ends), 0);
}

static void close_reader(reader *self)
{
    close(self->ends[0]);
    close(self->ends[1]);
}

TEST_EACH(interrupt_runs_inside_the_call_that_asks_and_the_result_is_kept, WAYS_TO_ASK)
{
    scene *s = IDLE_SCENE(.workers = 1);
    reader work;
    open_reader(&work, 1);
    target job = start_target(s, read_interruptibly, &work);
    await_that(work.reading);
    ask_to_stop(job, _i);
    ck_assert_int_eq(work.interrupts, 1);
    ck_assert_int_eq(work.interrupter_id, gettid());
    assert_outcome(finish_target(job), CREW_OK, 0, 7);
    close_reader(&work);
    scene_end(s);
}

TEST(each_of_several_nested_calls_is_interrupted_at_most_once)
{
    scene *s = IDLE_SCENE(.workers = 1);
    reader work;
    open_reader(&work, 3);
    target job = start_target(s, read_interruptibly, &work);
    await_that(work.reading);
    ask_to_stop(job, BY_CANCEL);
    assert_outcome(finish_target(job), CREW_OK, 0, 7);
    ck_assert(work.interrupts >= 1 && work.interrupts <= 3);
    close_reader(&work);
    scene_end(s);
}

TEST(a_timeout_interrupts_from_the_timeout_thread)
{
    venue v = venue_begin(ON_A_POOL);
    reader work;
    for (open_reader(&work, 1); !work.reading; work.depth = 1)
        run_into_timeout(v, read_interruptibly, &work);
    ck_assert_int_eq(work.interrupts, 1);
    ck_assert_int_ne(work.interrupter_id, gettid());
    close_reader(&work);
    venue_end(v);
}

static void note_interrupt(void *unused)
{
    (void)unused;
    note(as_pointer('i'));
}

static crew_result hold_inner(void *a_gate)
{
    return crew_interruptible(pass_gate, note_interrupt, a_gate);
}

static crew_result hold_twice_nested(void *a_gate)
{
    assert_ok(crew_interruptible(return_arg, note_interrupt, NULL).status);
    return crew_interruptible(hold_inner, note_interrupt, a_gate);
}

TEST(only_the_calls_in_progress_are_interrupted_and_once_however_often_it_is_asked)
{
    scene *s = IDLE_SCENE(.workers = 1);
    target job = start_target(s, hold_twice_nested, &s->hold);
    gate_await_arrivals(&s->hold, 1);
    for (int way = BY_CANCEL; way <= BY_GROUP; way++)
        ask_to_stop(job, way);
    scene_end(s);
    assert_ok(finish_target(job).status);
    assert_notes("ii");
}

static gate in_call, in_interrupt;

static crew_result wait_for_interrupt(void *unused)
{
    (void)unused;
    gate_pass(&in_call);
    sleeper_id = gettid();
    return crew_ok(NULL);
}

static crew_result be_interrupted_slowly(void *unused)
{
    (void)unused;
    crew_interruptible(wait_for_interrupt, pass_gate_task, &in_interrupt);
    return note(as_pointer('r'));
}

TEST(the_call_does_not_return_while_its_interrupt_is_running)
{
    scene *s = IDLE_SCENE(.workers = 1);
    in_call = CLOSED_GATE;
    in_interrupt = CLOSED_GATE;
    crew_future *job = submit(s->queue, be_interrupted_slowly, NULL);
    gate_await_arrivals(&in_call, 1);
    caller canceller;
    caller_start(&canceller, call_cancel, job);
    gate_await_arrivals(&in_interrupt, 1);
    gate_open(&in_call);
    await_sleeper();
    assert_notes("");
    gate_open(&in_interrupt);
    caller_join(&canceller);
    assert_ok(finish(job).status);
    assert_notes("r");
    scene_end(s);
}

static crew_future *own_future;

static crew_result cancel_self(void *unused)
{
    (void)unused;
    return call_cancel(own_future);
}

static void post_note(void *queue) { assert_ok(crew_post(queue, note_task, as_pointer('i'))); }

static crew_result interrupt_self(void *queue)
{
    return crew_interruptible(cancel_self, post_note, queue);
}

TEST_EACH(a_job_may_interrupt_itself_and_interrupt_may_call_crew, VENUES)
{
    venue v = venue_begin(_i);
    own_future = submit(v.queue, interrupt_self, v.queue);
    assert_outcome(venue_finish(v, own_future), CREW_OK, 0, false);
    venue_end(v);
    assert_notes("i");
}

TEST(outside_a_job_the_call_just_runs_and_null_functions_are_refused)
{
    assert_outcome(crew_interruptible(fail_with_arg, note_task, as_pointer(5)), CREW_FAILED, 5, 0);
    assert_status(crew_interruptible(NULL, note_task, NULL).status, CREW_INVALID);
    assert_status(crew_interruptible(note, NULL, NULL).status, CREW_INVALID);
    ck_assert_int_eq(note_count, 0);
}
