/* A bounded queue: waiting for room, and giving up. */
#include "scenes.h"

typedef struct applicant {
    caller thread;
    crew_queue *queue;
    char letter;
    crew_deadline admit_by;
    crew_future *future;
} applicant;

/* Takes each way to submit in turn, by letter. */
static crew_result apply(void *arg)
{
    applicant *self = arg;
    void *letter = as_pointer(self->letter);
    if (self->admit_by.ns != 0 || self->letter % 3 == 0)
        return report(crew_submit_with(self->queue, note, letter,
                                       &(crew_job_options){.admit_by = self->admit_by},
                                       &self->future));
    return report(self->letter % 3 == 1 ? crew_post(self->queue, note_task, letter)
                                        : crew_submit(self->queue, note, letter, &self->future));
}

enum { LINE = 4 };

/* Blocks "abcd" in that order. The last has a distant deadline. */
static void line_up(applicant line[LINE], crew_queue *queue)
{
    for (int i = 0; i < LINE; i++) {
        line[i] = (applicant){.queue = queue,
                              .letter = (char)('a' + i),
                              .admit_by = i == LINE - 1 ? in_an_hour() : crew_never()};
        start_blocked(&line[i].thread, apply, &line[i]);
    }
}

static void assert_line_gets(applicant line[LINE], crew_status expected)
{
    for (int i = 0; i < LINE; i++) {
        assert_status(caller_status(&line[i].thread), expected);
        ck_assert(expected == CREW_OK || !line[i].future);
        crew_release(line[i].future);
    }
}

static crew_status try_now(crew_queue *queue)
{
    return TRY_SUBMIT(queue, return_arg, NULL, .admit_by = crew_now());
}

TEST(running_pending_and_deferred_jobs_all_take_room)
{
    scene *s = BUSY_SCENE(.workers = 1, .limit = 2, .capacity = 3);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .start_at = in_an_hour()));
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .weight = 2, .admit_by = crew_now()));
    assert_status(try_now(s->queue), CREW_FULL);
    scene_end(s);
}

TEST(all_the_room_comes_back_however_jobs_end)
{
    enum { CAPACITY = 4 };
    scene *s = IDLE_SCENE(.workers = 1, .capacity = CAPACITY);
    crew_future *held = submit(s->queue, return_arg, NULL);
    assert_ok(crew_submit(s->queue, fail_with_arg, NULL, NULL));
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .start_by = crew_in_ms(-1)));
    assert_ok(crew_post(s->queue, free, NULL));
    scene_drain(s);
    crew_queue_pause(s->queue);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < CAPACITY; i++)
            assert_ok(try_now(s->queue));
        assert_status(try_now(s->queue), CREW_FULL);
        crew_queue_cancel_all(s->queue);
    }
    crew_release(held);
    scene_end(s);
}

TEST(blocked_submitters_are_served_first_come)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 1);
    applicant line[LINE];
    line_up(line, s->queue);
    gate_open(&s->hold);
    submit_notes(s->queue, "z");
    assert_line_gets(line, CREW_OK);
    scene_end(s);
    assert_notes("abcdz");
}

TEST(a_cancel_gives_its_room_to_the_first_in_line_and_not_to_a_newcomer)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 2);
    crew_future *pending = submit(s->queue, return_arg, NULL);
    applicant line[LINE];
    line_up(line, s->queue);
    ck_assert(crew_cancel(pending));
    assert_status(try_now(s->queue), CREW_FULL);
    ck_assert_uint_eq(crew_queue_pending(s->queue), 1);
    crew_release(pending);
    scene_drain(s);
    assert_line_gets(line, CREW_OK);
    scene_end(s);
    assert_notes("abcd");
}

TEST(cancel_all_admits_blocked_submitters_and_spares_their_jobs)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 1 + LINE);
    submit_notes(s->queue, "wxyz");
    applicant line[LINE];
    line_up(line, s->queue);
    ck_assert_uint_eq(crew_queue_cancel_all(s->queue), LINE);
    assert_line_gets(line, CREW_OK);
    scene_end(s);
    assert_notes("abcd");
}

TEST_EACH(close_wakes_blocked_submitters, 2)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 1);
    applicant line[LINE];
    line_up(line, s->queue);
    if (_i)
        crew_pool_close(s->pool);
    else
        crew_queue_close(s->queue);
    assert_line_gets(line, CREW_CLOSED);
    ck_assert_uint_eq(stats_of(s->queue).refused, LINE);
    scene_end(s);
    assert_notes("");
}

TEST(a_submitter_gives_up_at_admit_by_and_leaves_the_line_intact)
{
    scene *s = BUSY_SCENE(.workers = 1, .capacity = 1);
    applicant line[LINE];
    line_up(line, s->queue);
    applicant hasty = {.queue = s->queue, .letter = 'x', .admit_by = crew_in_ms(10)};
    assert_status(reported(apply(&hasty)), CREW_FULL);
    ck_assert_int_ge(crew_now().ns, hasty.admit_by.ns);
    ck_assert_ptr_null(hasty.future);
    gate_open(&s->hold);
    assert_line_gets(line, CREW_OK);
    scene_end(s);
    assert_notes("abcd");
}

TEST(a_past_admit_by_is_no_obstacle_when_there_is_room)
{
    scene *s = IDLE_SCENE(.workers = 1, .capacity = 1);
    for (int i = 0; i < 2; i++)
        assert_ok(finish(SUBMIT(s->queue, return_arg, NULL, .admit_by = crew_in_ms(-1))).status);
    scene_end(s);
}

static crew_queue *full_queue(scene *s)
{
    crew_queue *queue = QUEUE(s, .capacity = 1);
    occupy(queue, &s->hold, 1);
    return queue;
}

TEST_EACH(a_job_of_the_same_pool_does_not_wait_for_room, 3)
{
    scene *s = IDLE_SCENE(.workers = 2, .capacity = 1);
    applicant job = {.queue = full_queue(s), .letter = (char)('a' + _i)};
    assert_status(call_in_job(s->queue, apply, &job), CREW_FULL);
    job.queue = s->queue;
    assert_status(call_in_job(s->queue, apply, &job), CREW_FULL);
    scene_end(s);
    assert_notes("");
}

TEST_EACH(a_job_waits_for_room_with_admit_by_or_in_another_pool, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    scene *other = IDLE_SCENE(.workers = 1);
    applicant job = {
        .queue = full_queue(s), .letter = 'a', .admit_by = _i ? crew_never() : in_an_hour()};
    puppet submitter;
    puppet_start(&submitter, _i ? other->queue : s->queue);
    puppet_block(&submitter, apply, &job);
    gate_open(&s->hold);
    assert_ok(puppet_status(&submitter));
    crew_release(job.future);
    scene_end(other);
    scene_end(s);
    assert_notes("a");
}

TEST(a_full_queue_holds_up_no_other)
{
    scene *s = IDLE_SCENE(.workers = 2);
    applicant line[LINE];
    line_up(line, full_queue(s));
    assert_ok(call_in_job(s->queue, return_arg, NULL));
    gate_open(&s->hold);
    assert_line_gets(line, CREW_OK);
    scene_end(s);
    assert_notes("abcd");
}

/* At this capacity an admitted submitter is not woken at once. */
enum { LARGE = 16 };

static void fill(crew_queue *queue)
{
    while (try_now(queue) == CREW_OK) {
    }
}

TEST(submitters_to_a_large_queue_return_even_if_no_more_room_comes_back)
{
    scene *s = IDLE_SCENE(.workers = 1, .capacity = LARGE);
    crew_queue_pause(s->queue);
    crew_future *oldest = submit(s->queue, return_arg, NULL);
    fill(s->queue);
    for (int round = 0; round < 20; round++) {
        applicant next = {.queue = s->queue, .letter = 'b'};
        start_blocked(&next.thread, apply, &next);
        ck_assert(crew_cancel(oldest));
        assert_ok(caller_status(&next.thread));
        crew_release(oldest);
        oldest = next.future;
    }
    crew_release(oldest);
    scene_end(s);
    assert_notes("b");
}

TEST_EACH(a_large_queue_serves_its_line_in_order_or_turns_it_away, 2)
{
    scene *s = BUSY_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .capacity = LARGE);
    fill(queue);
    applicant line[LINE];
    line_up(line, queue);
    if (_i)
        crew_queue_close(queue);
    gate_open(&s->hold);
    assert_line_gets(line, _i ? CREW_CLOSED : CREW_OK);
    scene_end(s);
    assert_notes(_i ? "" : "abcd");
}
