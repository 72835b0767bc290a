/* A queue's life, its room, and its notices. */
#include "stage.h"

SCENARIO(queue_destroy_races_its_jobs, .workers = 2, .jobs = 2)
{
    create_side(s, (crew_queue_options){0});
    expect_ok(post(s->side, &s->jobs[0]));
    expect_ok(submit(s->side, owning(&s->jobs[1])));
    let_go(&s->jobs[1]);
    expect_ok(crew_queue_destroy(s->side));
    expect(s->jobs[0].runs == 1 && s->jobs[1].values_freed == 1);
}

SCENARIO(detach_races_cancel_and_destroy, .workers = 1, .jobs = 1)
{
    create_side(s, (crew_queue_options){0});
    expect_ok(submit(s->side, owning(&s->jobs[0])));
    spawn(s, cancel_first_job);
    expect_ok(crew_queue_detach(s->side));
    destroy_pool(s);
}

static void detach_own_queue(probe *self) { detach_side(self->stage); }

SCENARIO(a_job_detaches_its_queue_during_its_own_submit, .workers = 2, .jobs = 2)
{
    create_side(s, (crew_queue_options){.limit = 1, .capacity = 1});
    expect_ok(post(s->side, &s->jobs[0]));
    s->jobs[1].body = detach_own_queue;
    expect_ok(post(s->side, &s->jobs[1]));
}

SCENARIO(resume_races_submit, .workers = 1, .jobs = 2)
{
    spawn(s, pause_and_resume);
    expect_ok(post(s->queue, &s->jobs[0]));
    expect_ok(post(s->queue, &s->jobs[1]));
}

SCENARIO(a_full_queue_holds_up_no_other, .workers = 2, .limit = 1, .jobs = 3)
{
    create_side(s, (crew_queue_options){.priority = -1});
    occupy(s->queue, &s->jobs[0]);
    expect_ok(post(s->queue, &s->jobs[1]));
    expect_ok(submit(s->side, &s->jobs[2]));
    expect_ok(crew_join(s->jobs[2].future).status);
    finish_first_job(s);
}

SCENARIO(two_submitters_wait_for_room, .workers = 1, .capacity = 1, .jobs = 3)
{
    expect_ok(post(s->queue, &s->jobs[0]));
    spawn(s, post_second_job);
    expect_ok(post(s->queue, &s->jobs[2]));
}

SCENARIO(close_wakes_a_blocked_submitter, .workers = 1, .capacity = 1, .jobs = 2)
{
    occupy(s->queue, &s->jobs[0]);
    spawn(s, close_queue);
    expect(submit(s->queue, owning(&s->jobs[1])) == CREW_CLOSED);
    finish_first_job(s);
}

SCENARIO(a_timed_wait_for_room_races_room_and_close, .workers = 1, .capacity = 1, .jobs = 2)
{
    occupy(s->queue, &s->jobs[0]);
    s->jobs[1].options.admit_by = in_ms(1);
    spawn(s, close_queue);
    finish_first_job(s);
    crew_status status = submit(s->queue, owning(&s->jobs[1]));
    expect(status == CREW_OK || status == CREW_CLOSED || status == CREW_FULL);
    crew_stats stats;
    expect_ok(crew_queue_stats(s->queue, &stats));
    expect(stats.refused == (status != CREW_OK) && stats.accepted + stats.refused == 2);
}

SCENARIO(cancel_gives_its_room_to_a_blocked_submitter, .workers = 1, .capacity = 1, .jobs = 2)
{
    s->jobs[0].options.start_at = distant();
    expect_ok(submit(s->queue, &s->jobs[0]));
    spawn(s, cancel_first_job);
    post_second_job(s);
}

SCENARIO(a_room_notice_races_room_and_close, .workers = 1, .capacity = 1, .jobs = 1)
{
    expect_ok(post(s->queue, &s->jobs[0]));
    if (model_choose(2))
        spawn(s, close_queue);
    expect_ok(crew_queue_when_room(s->queue, &s->future));
    if (crew_join(s->future).status == CREW_OK)
        expect(s->jobs[0].runs == 1);
    else
        expect(s->actor_count == 1);
}

SCENARIO(close_settles_a_room_notice, .workers = 1, .capacity = 1, .jobs = 1)
{
    occupy(s->queue, &s->jobs[0]);
    spawn(s, close_queue);
    expect_ok(crew_queue_when_room(s->queue, &s->future));
    expect(crew_join(s->future).status == CREW_CANCELLED);
    finish_first_job(s);
}

SCENARIO(an_idle_notice_races_the_last_job, .workers = 1, .jobs = 1)
{
    expect_ok(post(s->queue, &s->jobs[0]));
    expect_ok(crew_queue_when_idle(s->queue, &s->future));
    expect_ok(crew_join(s->future).status);
    expect(s->jobs[0].runs == 1);
}

static void cancel_notice(stage *s) { s->count = crew_cancel(s->future); }

SCENARIO(an_idle_notice_races_cancel_and_detach, .workers = 1, .jobs = 1)
{
    create_side(s, (crew_queue_options){0});
    expect_ok(post(s->side, &s->jobs[0]));
    expect_ok(crew_queue_when_idle(s->side, &s->future));
    spawn(s, cancel_notice);
    expect_ok(crew_queue_detach(s->side));
    crew_status status = crew_join(s->future).status;
    expect(status == CREW_CANCELLED || s->jobs[0].runs == 1);
    join_actors(s);
    expect(status == (s->count ? CREW_CANCELLED : CREW_OK));
}

SCENARIO(cancel_all_races_submit_and_start, .workers = 1, .jobs = 3)
{
    s->jobs[0].may_not_run = s->jobs[2].may_not_run = true;
    expect_ok(submit(s->queue, owning(&s->jobs[0])));
    spawn(s, cancel_all_jobs);
    post_second_job(s);
    expect_ok(submit(s->queue, &s->jobs[2]));
    expect_ok(crew_queue_wait_idle(s->queue));
    expect(crew_is_settled(s->jobs[0].future) && crew_is_settled(s->jobs[2].future));
}

/* The second child gets the record that the first has left with this worker. */
static void fork_twice(probe *self)
{
    for (probe *child = self + 1; child <= self + 2; child++) {
        child->may_not_run = true;
        if (submit(self->stage->queue, child) != CREW_OK)
            return;
        crew_status status = crew_join(child->future).status;
        expect(child->runs == (status == CREW_OK));
        let_go(child);
    }
}

SCENARIO(a_submit_on_a_reused_record_races_a_worker_and_every_ending, .workers = 2, .jobs = 3,
         .random_runs = 2000)
{
    void (*const ways[])(stage * s) = {close_queue, cancel_all_jobs, shut_pool_down, destroy_pool};
    s->jobs[0].body = fork_twice;
    expect_ok(post(s->queue, &s->jobs[0]));
    ways[model_choose(4)](s);
}

/* With this much room for a worker, a submitter that is admitted sleeps on for a millisecond, or
 * until half of the room has come back. Only the scenario's instants ever come. */
enum { PATIENT_CAPACITY = 16, PATIENT_JOBS = PATIENT_CAPACITY + 2 };

static void post_first_job_to_side(stage *s) { expect_ok(post(s->side, &s->jobs[0])); }
static void post_second_job_to_side(stage *s) { expect_ok(post(s->side, &s->jobs[1])); }

static void fill_a_paused_queue(stage *s)
{
    create_side(s, (crew_queue_options){.capacity = PATIENT_CAPACITY});
    crew_queue_pause(s->side);
    for (int i = 2; i < PATIENT_JOBS; i++)
        expect_ok(submit(s->side, &s->jobs[i]));
}

SCENARIO(patient_submitters_race_their_time_and_the_end_of_the_queue, .workers = 1,
         .jobs = PATIENT_JOBS, .random_runs = 1000)
{
    fill_a_paused_queue(s);
    spawn(s, post_first_job_to_side);
    spawn(s, post_second_job_to_side);
    model_await_quiet();
    if (model_choose(2))
        model_instant(1);
    (model_choose(2) ? detach_side : destroy_side)(s);
}

SCENARIO(a_patient_submitter_wakes_for_a_new_capacity_or_after_its_time, .workers = 1,
         .jobs = PATIENT_JOBS, .random_runs = 500)
{
    fill_a_paused_queue(s);
    spawn(s, post_first_job_to_side);
    model_await_quiet();
    if (model_choose(2)) {
        model_instant(1);
        expect(cancel(&s->jobs[2]));
    } else {
        expect_ok(crew_queue_set_capacity(s->side, PATIENT_JOBS));
    }
    join_actors(s);
    crew_queue_resume(s->side);
}
