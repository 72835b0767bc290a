/* Many queues on one pool: limits, weights, priorities, turns and pausing. */
#include "scenes.h"

TEST(a_queue_knows_its_pool)
{
    scene *s = IDLE_SCENE(.workers = 1);
    ck_assert_ptr_eq(crew_queue_pool(s->queue), s->pool);
    ck_assert_ptr_eq(crew_queue_pool(QUEUE(s, .limit = 1)), s->pool);
    ck_assert_ptr_eq(crew_pool_queue(s->pool), s->queue);
    scene_end(s);
}

TEST(the_default_limit_is_the_number_of_workers)
{
    scene *s = IDLE_SCENE(.workers = 3);
    crew_queue *queue = QUEUE(s, .limit = 0);
    assert_status(TRY_SUBMIT(queue, return_arg, NULL, .weight = 4), CREW_INVALID);
    occupy(queue, &s->hold, 3);
    scene_end(s);
}

TEST_EACH(a_queue_out_of_permits_holds_up_no_worker, 3)
{
    int limit = _i + 1;
    scene *s = IDLE_SCENE(.workers = limit + 1);
    crew_queue *queue = QUEUE(s, .limit = limit, .priority = 1);
    occupy(queue, &s->hold, limit);
    submit_notes(queue, "aa");
    let_workers_look(s);
    ck_assert_uint_eq(crew_queue_pending(queue), 2);
    scene_drain(s);
    ck_assert_uint_eq(stats_of(queue).peak_running, (uint64_t)limit);
    assert_notes("aa");
    scene_end(s);
}

TEST(a_heavy_job_holds_its_weight_in_permits)
{
    scene *s = IDLE_SCENE(.workers = 4, .limit = 3);
    puppet heavy;
    puppet_start_weighing(&heavy, s->queue, 2);
    occupy(s->queue, &s->hold, 1);
    for (int i = 0; i < 3; i++)
        assert_ok(crew_submit(s->queue, pass_gate, &s->hold, NULL));
    let_workers_look(s);
    ck_assert_uint_eq(crew_queue_running(s->queue), 2);

    puppet_dismiss(&heavy);
    gate_await_arrivals(&s->hold, 3);
    let_workers_look(s);
    ck_assert_uint_eq(crew_queue_pending(s->queue), 1);
    scene_end(s);
}

/* Leaves a job that needs both permits at the head of the queue, and 'b' behind it. */
static crew_future *block_with_a_heavy_job(scene *s)
{
    occupy(s->queue, &s->hold, 1);
    crew_future *heavy = SUBMIT(s->queue, note, as_pointer('a'), .weight = 2);
    submit_notes(s->queue, "b");
    let_workers_look(s);
    ck_assert_uint_eq(crew_queue_pending(s->queue), 2);
    return heavy;
}

TEST(a_heavy_job_is_never_overtaken)
{
    scene *s = IDLE_SCENE(.workers = 3, .limit = 2);
    crew_release(block_with_a_heavy_job(s));
    scene_end(s);
    assert_notes("ab");
}

TEST(cancelling_a_heavy_job_lets_the_next_start)
{
    scene *s = IDLE_SCENE(.workers = 3, .limit = 2);
    crew_future *heavy = block_with_a_heavy_job(s);
    crew_future *last = submit(s->queue, return_arg, NULL);
    ck_assert(crew_cancel(heavy));
    assert_ok(finish(last).status);
    assert_notes("b");
    crew_release(heavy);
    scene_end(s);
}

TEST(jobs_with_and_without_options_keep_their_order)
{
    scene *s = BUSY_SCENE(.workers = 1, .limit = 2);
    submit_notes(s->queue, "ab");
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('c'), .weight = 2));
    submit_notes(s->queue, "de");
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('f'), .start_at = crew_now()));
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('g'), .start_by = in_an_hour()));
    assert_ok(crew_post(s->queue, note_task, as_pointer('h')));
    scene_end(s);
    assert_notes("abcdefgh");
}

TEST(a_free_worker_serves_the_highest_priority)
{
    const struct {
        int priority;
        const char *letters;
    } queues[] = {{-1, "ee"}, {1, "cc"}, {INT_MIN, "ff"}, {0, "dd"}, {INT_MAX, "aa"}, {7, "bb"}};
    scene *s = BUSY_SCENE(.workers = 1);
    for (size_t i = 0; i < LENGTH(queues); i++)
        submit_notes(QUEUE(s, .priority = queues[i].priority), queues[i].letters);
    scene_end(s);
    assert_notes("aabbccddeeff");
}

static crew_result submit_urgently(void *queue)
{
    return report(crew_submit(queue, note, as_pointer('!'), NULL));
}

TEST(a_higher_priority_cuts_into_a_backlog)
{
    scene *s = BUSY_SCENE(.workers = 1);
    submit_notes(s->queue, "a");
    assert_ok(crew_submit(s->queue, submit_urgently, QUEUE(s, .priority = 1), NULL));
    submit_notes(s->queue, "bc");
    scene_end(s);
    assert_notes("a!bc");
}

TEST_EACH(equal_priorities_take_turns, 6)
{
    scene *s = BUSY_SCENE(.workers = 1);
    const char *const backlogs[] = {"aaaa", "bb", "ccc"};
    for (size_t i = 0; i < LENGTH(backlogs); i++)
        submit_notes(QUEUE(s, .priority = _i % 3 - 1, .limit = 1 + _i / 3), backlogs[i]);
    scene_end(s);
    assert_notes("abcabcaca");
}

TEST_EACH(a_paused_queue_accepts_jobs_starts_none_and_holds_up_no_other, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .priority = _i);
    puppet running;
    puppet_start(&running, queue);
    submit_notes(queue, "a");
    ck_assert_uint_eq(crew_queue_pending(queue), 1);
    crew_queue_pause(queue);
    crew_queue_pause(queue);
    submit_notes(queue, "b");
    puppet_dismiss(&running);
    let_workers_look(s);
    ck_assert_uint_eq(crew_queue_pending(queue), 2);

    await_thread_blocked(running.thread_id);
    crew_queue_resume(queue);
    scene_drain(s);
    assert_notes("ab");
    scene_end(s);
}

TEST(resuming_a_queue_that_is_not_paused_is_not_remembered)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue_resume(s->queue);
    crew_queue_pause(s->queue);
    submit_notes(s->queue, "a");
    crew_queue_close(s->queue);
    let_workers_look(s);
    assert_notes("");
    scene_end(s);
    assert_notes("a");
}

TEST(resume_wakes_as_many_workers_as_there_are_jobs)
{
    enum { WORKERS = 4 };
    scene *s = IDLE_SCENE(.workers = WORKERS, .never_spin = true);
    crew_queue_pause(s->queue);
    for (int i = 0; i < WORKERS; i++)
        assert_ok(crew_submit(s->queue, pass_gate, &s->hold, NULL));
    crew_queue_resume(s->queue);
    gate_await_arrivals(&s->hold, WORKERS);
    ck_assert_uint_eq(crew_queue_running(s->queue), WORKERS);
    scene_end(s);
}

static void increment(void *plain_int) { ++*(int *)plain_int; }

TEST(a_thousand_serial_queues_share_a_few_workers)
{
    enum { QUEUES = 1000, ROUNDS = 10 };
    scene *s = IDLE_SCENE(.workers = 3);
    crew_queue *queues[QUEUES];
    int counts[QUEUES] = {0};
    for (int i = 0; i < QUEUES; i++)
        queues[i] = QUEUE(s, .limit = 1, .priority = i % 5 - 2);
    for (int i = 0; i < QUEUES * ROUNDS; i++)
        crew_post(queues[i % QUEUES], increment, &counts[i % QUEUES]);
    int wrong = 0;
    for (int i = 0; i < QUEUES; i++)
        wrong += crew_queue_destroy(queues[i]) != CREW_OK || counts[i] != ROUNDS;
    ck_assert_int_eq(wrong, 0);
    scene_end(s);
}
