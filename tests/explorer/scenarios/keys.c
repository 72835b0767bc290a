/* Jobs that share a key. take_turn and run_alone race unless each sees the one before it. */
#include "stage.h"

static void submit_in_turn(crew_queue *queue, probe *job)
{
    job->body = take_turn;
    expect_ok(submit(queue, keyed(job, "k")));
}

SCENARIO(a_keys_jobs_run_in_order_on_either_worker, .workers = 2, .jobs = 3)
{
    for (int i = 0; i < 3; i++)
        submit_in_turn(s->queue, &s->jobs[i]);
}

static void submit_second_job(stage *s) { run_with(s, keyed(&s->jobs[1], "k"), run_alone); }

SCENARIO(two_submitters_race_for_one_key, .workers = 2, .jobs = 2)
{
    spawn(s, submit_second_job);
    run_with(s, keyed(&s->jobs[0], "k"), run_alone);
}

SCENARIO(a_busy_key_holds_up_no_other, .workers = 2, .jobs = 3)
{
    occupy(s->queue, keyed(&s->jobs[0], "k"));
    submit_second_job(s);
    expect_ok(submit(s->queue, keyed(&s->jobs[2], "other")));
    expect(crew_join(s->jobs[2].future).status == CREW_OK && s->jobs[1].runs == 0);
    finish_first_job(s);
}

SCENARIO(a_job_leaves_its_key_as_its_turn_comes, .workers = 2, .jobs = 3)
{
    create_group(s, (crew_group_options){0});
    s->jobs[0].body = run_alone;
    occupy(s->queue, keyed(&s->jobs[0], "k"));
    int way = model_choose(3);
    model_focus(false);
    grouped(s, &s->jobs[1])->options.stop_by = way == 0 ? in_ms(1) : crew_never();
    submit_second_job(s);
    run_with(s, keyed(&s->jobs[2], "k"), run_alone);
    model_await_quiet();
    model_focus(true);
    finish_first_job(s);
    if (way == 1)
        cancel(&s->jobs[1]);
    else if (way == 2)
        cancel_group(s);
    expect_ok(crew_join(s->jobs[2].future).status);
}

SCENARIO(the_cancel_of_a_keys_first_job_races_the_next_submit, .workers = 1, .jobs = 2)
{
    crew_queue_pause(s->queue);
    expect_ok(submit(s->queue, owning(keyed(&s->jobs[0], "k"))));
    spawn(s, cancel_first_job);
    submit_second_job(s);
    crew_queue_resume(s->queue);
}

static void lift_limit(stage *s) { expect_ok(crew_queue_set_limit(s->side, 2)); }
static void close_side(stage *s) { crew_queue_close(s->side); }

SCENARIO(no_ending_drops_the_jobs_that_wait_for_a_key, .workers = 2, .jobs = 2)
{
    void (*const ways[])(stage * s) = {lift_limit,   close_side,   detach_side,
                                       destroy_side, destroy_pool, shut_pool_down};
    create_side(s, (crew_queue_options){.limit = 1});
    for (int i = 0; i < 2; i++)
        submit_in_turn(s->side, &s->jobs[i]);
    ways[model_choose(6)](s);
    expect_ok(crew_join(s->jobs[1].future).status);
}

SCENARIO(a_submitter_that_waits_for_room_gets_in_line_for_its_key, .workers = 2, .capacity = 2,
         .jobs = 3)
{
    s->jobs[0].body = take_turn;
    occupy(s->queue, keyed(&s->jobs[0], "k"));
    submit_in_turn(s->queue, &s->jobs[1]);
    spawn(s, finish_first_job);
    submit_in_turn(s->queue, &s->jobs[2]);
}

SCENARIO(a_key_keeps_to_a_rate, .workers = 2, .jobs = 2)
{
    create_side(s, (crew_queue_options){.rate = 1000, .burst = 1});
    int64_t began = crew_now().ns;
    for (int i = 0; i < 2; i++)
        submit_in_turn(s->side, &s->jobs[i]);
    expect_ok(join_as_time_passes(&s->jobs[1]).status);
    expect(crew_now().ns >= began + NS_PER_MS);
}

SCENARIO(a_loop_wakes_when_a_cancel_passes_a_key_on, .loop = true, .jobs = 2)
{
    crew_queue *queue = crew_loop_queue(s->loop);
    expect_ok(submit(queue, keyed(&s->jobs[0], "k")));
    expect_ok(submit(queue, keyed(&s->jobs[1], "k")));
    spawn(s, cancel_first_job);
    expect_ok(crew_loop_await(s->loop, s->jobs[1].future).status);
}

SCENARIO(a_join_on_a_later_job_of_its_own_key_is_stuck, .workers = 2, .jobs = 2)
{
    keyed(&s->jobs[1], "k");
    run_with(s, keyed(&s->jobs[0], "k"), submit_and_join_next);
    expect(outcome_of(&s->jobs[0]) == CREW_DEADLOCK);
}

static void join_the_last_of_a_key(probe *self)
{
    stage *s = self->stage;
    for (int i = 0; i < 2; i++)
        submit_in_turn(s->queue, &s->jobs[i]);
    self->outcome = crew_join(s->jobs[1].future).status;
}

SCENARIO(a_join_runs_the_earlier_jobs_of_a_key_first, .jobs = 3)
{
    create_pool(s, (crew_pool_options){.workers = 1 + model_choose(2)});
    run_with(s, &s->jobs[2], join_the_last_of_a_key);
    expect_ok(outcome_of(&s->jobs[2]));
}

enum { KEYS = 6 };

static void follow_the_job_before(probe *self)
{
    if (self - self->stage->jobs >= KEYS)
        expect(self[-KEYS].runs == 1 || crew_join(self[-KEYS].future).status == CREW_CANCELLED);
}

SCENARIO(many_keys_come_and_go_with_cancels, .workers = 2, .jobs = 3 * KEYS, .random_runs = 300)
{
    const char *const keys[KEYS] = {"a", "b", "c", "d", "e", "f"};
    for (int i = 0; i < s->jobs_used; i++) {
        run_with(s, keyed(&s->jobs[i], keys[i % KEYS]), follow_the_job_before);
        if (i < KEYS && model_choose(3) == 0)
            cancel(&s->jobs[i]);
    }
}
