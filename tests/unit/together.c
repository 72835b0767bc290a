/* crew_together: teams whose members may wait for each other. */
#include "batches.h"
#include "stopping.h"

enum { MOST = 8 };

/* Its members meet at a barrier, and then make a call. */
typedef struct team {
    crew_queue *queue;
    int size;
    crew_job_fn call; /* may be NULL */
    void *arg;
    crew_deadline gather_by;
    pthread_barrier_t meeting;
    atomic_int started;
    int thread_ids[MOST], sizes[MOST];
    crew_result results[MOST];
} team;

static void member(int rank, int size, void *a_team)
{
    team *self = a_team;
    self->started++;
    self->thread_ids[rank] = gettid();
    self->sizes[rank] = size;
    pthread_barrier_wait(&self->meeting);
    if (self->call)
        self->results[rank] = self->call(self->arg);
}

/* Also checks that every member ran with its own rank, or that none did. */
static crew_result run_team(void *a_team)
{
    team *self = a_team;
    self->started = 0;
    memset(self->sizes, 0, sizeof self->sizes);
    pthread_barrier_init(&self->meeting, NULL, self->size > 0 ? (unsigned)self->size : 1);
    crew_status status = self->gather_by.ns ? crew_together_until(self->queue, self->size, member,
                                                                  self, self->gather_by)
                                            : crew_together(self->queue, self->size, member, self);
    pthread_barrier_destroy(&self->meeting);
    int members = status == CREW_OK ? self->size : 0;
    bool right = self->started == members && (!members || self->thread_ids[0] == gettid());
    for (int rank = 0; rank < members; rank++)
        right = right && self->sizes[rank] == members;
    if (!right)
        ck_abort_msg("%d of %d members ran, or had the wrong rank or size", self->started, members);
    return report(status);
}

static crew_status run_here(crew_queue *queue, int size)
{
    return reported(run_team(&(team){.queue = queue, .size = size}));
}

static crew_status run_from(crew_queue *home, crew_queue *queue, int size)
{
    return call_in_job(home, run_team, &(team){.queue = queue, .size = size});
}

TEST(a_team_from_outside_may_be_one_larger_than_the_pool)
{
    scene *s = IDLE_SCENE(.workers = 3, .limit = MOST);
    scene *other = IDLE_SCENE(.workers = 1);
    for (int size = 1; size <= 5; size++) {
        assert_status(run_here(s->queue, size), size <= 4 ? CREW_OK : CREW_INVALID);
        assert_status(run_from(other->queue, s->queue, size), size <= 4 ? CREW_OK : CREW_INVALID);
    }
    scene_end(other);
    scene_end(s);
}

TEST_EACH(a_team_from_a_job_may_use_every_worker, 2)
{
    scene *s = IDLE_SCENE(.workers = 3, .limit = MOST);
    crew_queue *home = _i ? QUEUE(s, .limit = 1) : s->queue;
    for (int size = 1; size <= 4; size++)
        assert_status(run_from(home, s->queue, size), size <= 3 ? CREW_OK : CREW_INVALID);
    scene_end(s);
}

TEST(a_team_may_use_every_permit_and_a_job_of_the_queue_brings_its_own)
{
    scene *s = IDLE_SCENE(.workers = 4, .limit = 2, .capacity = 1);
    for (int size = 1; size <= 3; size++) {
        assert_status(run_here(s->queue, size), size <= 2 ? CREW_OK : CREW_INVALID);
        assert_status(run_from(s->queue, s->queue, size), size <= 2 ? CREW_OK : CREW_INVALID);
    }
    scene_end(s);
}

TEST(each_member_holds_a_permit_and_keeps_the_queue_busy)
{
    scene *s = IDLE_SCENE(.workers = 4, .limit = 3);
    team held = {.queue = s->queue, .size = 3, .call = pass_gate, .arg = &s->hold};
    caller leader;
    caller_start(&leader, run_team, &held);
    gate_await_arrivals(&s->hold, 3);
    assert_status(crew_queue_wait_idle_until(s->queue, crew_now()), CREW_TIMEOUT);
    submit_notes(s->queue, "a");
    let_workers_look(s);
    assert_notes("");
    gate_open(&s->hold);
    assert_ok(caller_status(&leader));
    scene_end(s);
    assert_notes("a");
}

TEST(a_team_waits_for_its_turn_as_a_job_does)
{
    scene *s = BUSY_SCENE(.workers = 1, .limit = 2);
    submit_notes(s->queue, "a");
    team noting = {.queue = s->queue, .size = 2, .call = note, .arg = as_pointer('b')};
    caller leader;
    start_blocked(&leader, run_team, &noting);
    assert_ok(TRY_SUBMIT(s->queue, note, as_pointer('c'), .weight = 2));
    gate_open(&s->hold);
    assert_ok(caller_status(&leader));
    scene_end(s);
    assert_notes("abbc");
}

/* Leaves a team of three that has its caller and one worker, and needs the worker that is held. */
static scene *gathering(team *self, caller *leader)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 3);
    occupy(QUEUE(s, 0), &s->hold, 1);
    *self = (team){.queue = s->queue, .size = 3};
    start_blocked(leader, run_team, self);
    return s;
}

TEST_EACH(no_member_starts_until_all_can_and_a_close_does_not_stop_the_team, 2)
{
    team three;
    caller leader;
    scene *s = gathering(&three, &leader);
    if (_i)
        crew_queue_close(s->queue);
    assert_status(crew_queue_wait_idle_until(s->queue, crew_in_ms(5)), CREW_TIMEOUT);
    ck_assert_int_eq(three.started, 0);
    gate_open(&s->hold);
    assert_ok(caller_status(&leader));
    scene_end(s);
}

TEST_EACH(cancel_all_ends_a_team_that_has_not_started_and_frees_what_it_held, 2)
{
    team three;
    caller leader;
    scene *s = gathering(&three, &leader);
    if (_i)
        assert_status(crew_queue_wait_idle_until(s->queue, crew_in_ms(5)), CREW_TIMEOUT);
    crew_queue_cancel_all(s->queue);
    assert_status(caller_status(&leader), CREW_CANCELLED);
    assert_ok(finish(SUBMIT(s->queue, return_arg, NULL, .weight = 3)).status);
    gate_open(&s->hold);
    assert_ok(run_here(s->queue, 3));
    scene_end(s);
}

TEST_EACH(a_team_waits_for_a_paused_queue, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue_pause(s->queue);
    team two = {.queue = s->queue, .size = 2};
    caller leader;
    start_blocked(&leader, run_team, &two);
    let_workers_look(s);
    ck_assert_int_eq(two.started, 0);
    if (_i)
        crew_queue_cancel_all(s->queue);
    crew_queue_resume(s->queue);
    assert_status(caller_status(&leader), _i ? CREW_CANCELLED : CREW_OK);
    scene_end(s);
}

TEST(cancel_all_asks_every_running_member_to_stop)
{
    scene *s = IDLE_SCENE(.workers = 3);
    team sleepers = {.queue = s->queue, .size = 3, .call = sleep_until_asked, .arg = &s->hold};
    gate_open(&s->hold);
    caller leader;
    caller_start(&leader, run_team, &sleepers);
    gate_await_arrivals(&s->hold, 3);
    crew_queue_cancel_all(s->queue);
    assert_ok(caller_status(&leader));
    for (int rank = 0; rank < 3; rank++)
        assert_status(sleepers.results[rank].status, CREW_CANCELLED);
    scene_end(s);
}

static crew_result run_many_teams(void *a_team)
{
    for (int i = 0; i < 50; i++)
        assert_ok(reported(run_team(a_team)));
    return crew_ok(NULL);
}

static void flood_until_noted(void *queue)
{
    if (note_count == 0)
        crew_post(queue, flood_until_noted, queue);
}

TEST_EACH(teams_that_each_need_the_whole_pool_all_get_it_among_other_jobs, 2)
{
    scene *s = IDLE_SCENE(.workers = 3, .limit = 4);
    for (int i = 0; i < 3; i++)
        flood_until_noted(_i ? QUEUE(s, 0) : s->queue);
    team teams[3];
    caller leaders[LENGTH(teams)];
    for (size_t i = 0; i < LENGTH(teams); i++) {
        teams[i] = (team){.queue = _i ? QUEUE(s, .limit = 4) : s->queue, .size = 4};
        caller_start(&leaders[i], run_many_teams, &teams[i]);
    }
    for (size_t i = 0; i < LENGTH(teams); i++)
        assert_ok(caller_status(&leaders[i]));
    note(NULL);
    scene_end(s);
}

/* The other job holds the second worker or, when workers are plenty, the second permit. */
TEST_EACH(a_team_is_refused_if_what_it_needs_waits_for_its_caller, 2)
{
    scene *s = IDLE_SCENE(.workers = _i ? 4 : 2, .limit = _i ? 2 : 4);
    puppet leader, other;
    puppet_start(&leader, s->queue);
    puppet_start(&other, s->queue);
    crew_future *awaited = crew_retain(leader.future);
    puppet_block(&other, call_join, awaited);
    assert_status(puppet_call(&leader, run_team, &(team){.queue = s->queue, .size = 2}),
                  CREW_DEADLOCK);
    assert_ok(puppet_status(&other));
    crew_release(awaited);
    assert_ok(run_here(s->queue, 2));
    scene_end(s);
}

TEST_EACH(of_two_jobs_that_each_need_the_other_for_a_team_one_is_refused, 2)
{
    scene *s = IDLE_SCENE(.workers = _i ? 4 : 2, .limit = _i ? 2 : 4);
    puppet first, second;
    puppet_start(&first, s->queue);
    puppet_start(&second, s->queue);
    team teams[] = {{.queue = s->queue, .size = 2}, {.queue = s->queue, .size = 2}};
    puppet_block(&first, run_team, &teams[0]);
    crew_status of_second = puppet_call(&second, run_team, &teams[1]);
    assert_status(puppet_status(&first), of_second == CREW_OK ? CREW_DEADLOCK : CREW_OK);
    ck_assert(of_second == CREW_OK || of_second == CREW_DEADLOCK);
    scene_end(s);
}

/* The team has had its turn and has no worker yet. The only other worker wants one of its permits.
 */
TEST_EACH(a_wait_for_permits_that_a_gathering_team_holds_is_no_way_out, 3)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = QUEUE(s, .limit = 2);
    puppet leader, rival;
    puppet_start(&leader, s->queue);
    puppet_start(&rival, s->queue);
    team pair = {.queue = queue, .size = 2};
    puppet_block(&leader, run_team, &pair);
    atomic_int items = 0;
    batch_call batch = {MAP, queue, 1, count_item, &items};
    crew_future *job = submit(queue, return_arg, NULL);
    const crew_job_fn calls[] = {run_batch, call_join, call_join_helping};
    puppet_tell(&rival, calls[_i], _i ? (void *)job : &batch);
    crew_result of_rival = finish(rival.future);
    bool rival_gave_up = of_rival.error == CREW_DEADLOCK || reported(of_rival) == CREW_DEADLOCK;
    assert_status(puppet_status(&leader), rival_gave_up ? CREW_OK : CREW_DEADLOCK);
    assert_ok(finish(job).status);
    scene_end(s);
}

TEST(a_member_cannot_wait_for_its_own_queue)
{
    scene *s = IDLE_SCENE(.workers = 2);
    team two = {.queue = s->queue, .size = 2, .call = call_queue_wait, .arg = s->queue};
    assert_ok(reported(run_team(&two)));
    for (int rank = 0; rank < 2; rank++)
        assert_status(reported(two.results[rank]), CREW_DEADLOCK);
    scene_end(s);
}

TEST(a_team_that_is_refused_runs_nothing)
{
    scene *s = IDLE_SCENE(.workers = 2);
    venue v = venue_begin(ON_A_LOOP);
    assert_status(run_here(NULL, 1), CREW_INVALID);
    assert_status(run_here(v.queue, 1), CREW_INVALID);
    assert_status(run_here(s->queue, 0), CREW_INVALID);
    assert_status(run_here(s->queue, -1), CREW_INVALID);
    assert_status(crew_together(s->queue, INT_MAX, member, NULL), CREW_INVALID);
    assert_status(crew_together(s->queue, 1, NULL, NULL), CREW_INVALID);
    assert_status(run_here(QUEUE(s, .rate = 1e6), 1), CREW_INVALID);
    crew_queue_close(s->queue);
    assert_status(run_here(s->queue, 2), CREW_CLOSED);
    venue_end(v);
    scene_end(s);
}

TEST_EACH(a_team_that_has_not_gathered_in_time_runs_nothing_and_frees_what_it_held, 3)
{
    scene *s = IDLE_SCENE(.workers = 3, .limit = 3);
    crew_queue *other = QUEUE(s, 0);
    occupy(other, &s->hold, 2);
    if (_i == 1)
        crew_queue_pause(s->queue);
    team three = {.queue = s->queue, .size = 3, .gather_by = crew_in_ms(3)};
    assert_status(_i == 2 ? call_in_job(s->queue, run_team, &three) : reported(run_team(&three)),
                  CREW_TIMEOUT);
    ck_assert_int_ge(crew_now().ns, three.gather_by.ns);
    crew_queue_resume(s->queue);
    assert_ok(finish(SUBMIT(s->queue, return_arg, NULL, .weight = 3)).status);
    gate_open(&s->hold);
    three.gather_by = in_an_hour();
    assert_ok(reported(run_team(&three)));
    scene_end(s);
}

TEST(a_team_that_has_started_runs_to_its_end_after_gather_by)
{
    scene *s = IDLE_SCENE(.workers = 2);
    team two = {.queue = s->queue, .size = 2, .call = outlast, .arg = &two.gather_by};
    crew_status status = CREW_TIMEOUT;
    for (int64_t lead_ms = 3; status == CREW_TIMEOUT; lead_ms *= 2) {
        two.gather_by = crew_in_ms(lead_ms);
        status = reported(run_team(&two));
    }
    assert_ok(status);
    assert_ok(two.results[0].status);
    assert_ok(two.results[1].status);
    scene_end(s);
}

TEST(a_member_may_lend_the_permits_of_a_heavy_caller_that_its_own_team_did_not_need)
{
    scene *s = IDLE_SCENE(.workers = 2);
    team inner = {.queue = s->queue, .size = 2};
    team outer = {.queue = s->queue, .size = 1, .call = run_team, .arg = &inner};
    assert_ok(reported(finish(SUBMIT(s->queue, run_team, &outer, .weight = 2))));
    assert_ok(reported(outer.results[0]));
    scene_end(s);
}

/* The free worker falls asleep again only once it has given the team its turn. */
TEST(a_pause_does_not_stop_a_team_that_has_had_its_turn)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = 3);
    occupy(QUEUE(s, 0), &s->hold, 1);
    puppet free_worker;
    puppet_start(&free_worker, s->queue);
    puppet_dismiss(&free_worker);
    team three = {.queue = s->queue, .size = 3};
    caller leader;
    start_blocked(&leader, run_team, &three);
    await_thread_blocked(free_worker.thread_id);
    crew_queue_pause(s->queue);
    gate_open(&s->hold);
    assert_ok(caller_status(&leader));
    scene_end(s);
}

TEST(a_team_in_a_job_is_refused_once_the_limit_falls_below_its_size)
{
    scene *s = IDLE_SCENE(.workers = 4, .limit = 3);
    occupy(s->queue, &s->hold, 1);
    team three = {.queue = s->queue, .size = 3};
    puppet leader;
    puppet_start(&leader, s->queue);
    puppet_block(&leader, run_team, &three);
    assert_ok(crew_queue_set_limit(s->queue, 2));
    gate_open(&s->hold);
    assert_status(puppet_status(&leader), CREW_DEADLOCK);
    scene_end(s);
}
