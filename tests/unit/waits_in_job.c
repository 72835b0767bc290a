/* When a wait inside a job runs the job that it waits for: the two steps in future.h. */
#include "errands.h"

enum { STACK = 1024 * 1024 };

/* The parent is a job of `queue`. If there is a second worker it is held, but not in a wait of
 * crew's, so no wait of the parent's is a deadlock. */
static void start_parent(scene *s, puppet *parent, crew_queue *queue)
{
    occupy(QUEUE(s, 0), &s->hold, crew_pool_workers(s->pool) - 1);
    puppet_start(parent, queue);
}

/* ---- Step 1 ---- */

TEST_EACH(a_wait_runs_its_pending_job_at_once_and_no_other, PLAIN_WAITS * 3)
{
    enum { OWN_QUEUE, OTHER_QUEUE, NO_LONGER_LIMITED };
    int where = _i / PLAIN_WAITS;
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *queue = where == OWN_QUEUE ? s->queue : QUEUE(s, .limit = where - OTHER_QUEUE);
    assert_ok(crew_queue_set_limit(queue, 0));
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i % PLAIN_WAITS};
    assert_ok(crew_submit(queue, pass_gate, &s->hold, NULL));
    send_errand(&child, queue);
    assert_ok(puppet_call(&parent, await_errand, &child));
    ck_assert(ran_in_the_wait(&child));
    assert_notes("e");
    end_scene_and_errand(s, &child);
}

TEST_EACH(a_wait_sleeps_if_either_queue_is_limited, PLAIN_WAITS * 4)
{
    enum { CHILDS_BY_OPTION, CHILDS_BY_CALL, PARENTS_BY_OPTION, PARENTS_BY_CALL };
    int limited = _i / PLAIN_WAITS;
    scene *s = IDLE_SCENE(.workers = 2, .limit = limited == PARENTS_BY_OPTION ? 2 : 0);
    crew_queue *queue = QUEUE(s, .limit = limited == CHILDS_BY_OPTION ? 2 : 0);
    if (limited == CHILDS_BY_CALL || limited == PARENTS_BY_CALL)
        assert_ok(crew_queue_set_limit(limited == CHILDS_BY_CALL ? queue : s->queue, 2));
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i % PLAIN_WAITS};
    send_errand(&child, queue);
    puppet_block(&parent, await_errand, &child);
    gate_open(&s->hold);
    assert_ok(puppet_status(&parent));
    ck_assert(!ran_in_the_wait(&child));
    assert_notes("e");
    end_scene_and_errand(s, &child);
}

TEST_EACH(a_wait_with_a_deadline_runs_no_job, PLAIN_WAITS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i};
    send_errand(&child, s->queue);
    child.deadline = crew_in_ms(5);
    assert_status(puppet_call(&parent, await_errand, &child), CREW_TIMEOUT);
    end_scene_and_errand(s, &child);
    assert_notes("e");
}

TEST_EACH(a_wait_runs_no_job_of_another_pool, ALL_WAITS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    scene *other = BUSY_SCENE(.workers = 1);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i};
    send_errand(&child, other->queue);
    puppet_block(&parent, await_errand, &child);
    gate_open(&other->hold);
    assert_ok(puppet_status(&parent));
    ck_assert(!ran_in_the_wait(&child));
    assert_notes("e");
    end_scene_and_errand(other, &child);
    scene_end(s);
}

/* The only worker waits, so once the job may start, only the wait can run it. */
TEST_EACH(a_wait_keeps_to_a_pause_or_a_rate_and_runs_the_job_afterwards, ALL_WAITS * 4)
{
    bool is_paused = _i / ALL_WAITS % 2;
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = _i / ALL_WAITS / 2, .rate = is_paused ? 0 : 1e-6);
    assert_ok(call_in_job(queue, return_arg, NULL));
    if (is_paused)
        crew_queue_pause(queue);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i % ALL_WAITS};
    send_errand(&child, queue);
    puppet_block(&parent, await_errand, &child);
    assert_notes("");
    if (is_paused)
        crew_queue_resume(queue);
    else
        assert_ok(crew_queue_set_rate(queue, 0, 0));
    assert_ok(puppet_status(&parent));
    assert_notes("e");
    end_scene_and_errand(s, &child);
}

TEST_EACH(a_wait_does_not_run_a_job_whose_start_by_has_passed, ALL_WAITS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i, .options.start_by = crew_in_ms(-1)};
    send_errand(&child, s->queue);
    assert_status(puppet_call(&parent, await_errand, &child), CREW_EXPIRED);
    end_scene_and_errand(s, &child);
    assert_notes("");
}

TEST_EACH(a_job_that_a_wait_runs_does_not_share_its_parents_stop, ALL_WAITS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i, .fn = give_up_if_asked};
    send_errand(&child, s->queue);
    ck_assert(!crew_cancel(parent.future));
    assert_ok(puppet_call(&parent, await_errand, &child));
    end_scene_and_errand(s, &child);
}

TEST_EACH(a_job_that_a_wait_runs_has_its_own_timeout, ALL_WAITS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i, .fn = sleep_until_asked, .options.run_for_ns = 1000000};
    send_errand(&child, s->queue);
    assert_status(puppet_call(&parent, await_errand, &child), CREW_FAILED);
    end_scene_and_errand(s, &child);
}

typedef struct service {
    crew_queue *parts;
    int wait;
    atomic_int parts_done;
} service;

static crew_result serve_request(void *a_service)
{
    service *self = a_service;
    errand parts[3];
    for (size_t i = 0; i < LENGTH(parts); i++) {
        parts[i] = (errand){.wait = self->wait, .fn = count_call, .arg = &self->parts_done};
        send_errand(&parts[i], self->parts);
    }
    for (size_t i = 0; i < LENGTH(parts); i++) {
        assert_ok(reported(await_errand(&parts[i])));
        end_errand(&parts[i]);
    }
    return crew_ok(NULL);
}

/* A limit on the requests' queue leaves only step 2. */
TEST_EACH(requests_that_wait_for_their_parts_are_never_refused, PLAIN_WAITS * 2)
{
    enum { WORKERS = 4, REQUESTS = 50 };
    bool is_limited = _i / PLAIN_WAITS;
    scene *s = BUSY_SCENE(.workers = WORKERS, .limit = is_limited ? WORKERS : 0);
    service shop = {.parts = is_limited ? QUEUE(s, 0) : s->queue, .wait = _i % PLAIN_WAITS};
    for (int i = 0; i < REQUESTS; i++)
        assert_ok(crew_submit(s->queue, serve_request, &shop, NULL));
    scene_end(s);
    ck_assert_int_eq(shop.parts_done, (intmax_t)3 * REQUESTS);
}

/* ---- Step 2 ---- */

static const struct last_resort {
    int parents_limit, childs_limit; /* a child's limit of -1 means the parent's queue */
    bool is_first;
    crew_status of_a_plain_wait;
} last_resorts[] = {
    {0, 1, true, CREW_OK},        {0, 1, false, CREW_DEADLOCK}, {1, 0, false, CREW_OK},
    {1, -1, true, CREW_DEADLOCK}, {2, -1, true, CREW_OK},       {2, -1, false, CREW_DEADLOCK},
};

TEST_EACH(a_stuck_wait_runs_its_job_unless_that_bends_a_limit_or_an_order,
          ALL_WAITS *LENGTH(last_resorts))
{
    struct last_resort row = last_resorts[_i / ALL_WAITS];
    scene *s = IDLE_SCENE(.workers = 1, .limit = row.parents_limit);
    crew_queue *queue = row.childs_limit < 0 ? s->queue : QUEUE(s, .limit = row.childs_limit);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i % ALL_WAITS};
    submit_notes(queue, row.is_first ? "" : "a");
    send_errand(&child, queue);
    crew_status expected = child.wait < PLAIN_WAITS ? row.of_a_plain_wait : CREW_OK;
    assert_status(puppet_call(&parent, await_errand, &child), expected);
    end_scene_and_errand(s, &child);
    assert_notes(row.is_first ? "e" : expected == CREW_OK ? "ea" : "ae");
}

static crew_result note_next(crew_result source, void *letter)
{
    note_task(letter);
    return source;
}

TEST_EACH(a_stuck_wait_runs_a_chain_of_continuations_from_its_start, 8)
{
    static const crew_job_fn waits[] = {call_join, call_join_helping, call_group_wait,
                                        call_group_wait_helping};
    bool helps = _i % 2;
    bool is_limited = _i / 4;
    scene *s = IDLE_SCENE(.workers = 1, .limit = is_limited);
    crew_group *group = GROUP(0);
    puppet parent;
    start_parent(s, &parent, s->queue);
    crew_future *first = submit(s->queue, note, as_pointer('1'));
    crew_future *second = then(first, s->queue, note_next, as_pointer('2'));
    crew_future *third =
        then_with(second, s->queue, note_next, as_pointer('3'), (crew_job_options){.group = group});
    assert_status(puppet_call(&parent, waits[_i % 4], _i % 4 < 2 ? (void *)third : group),
                  is_limited && !helps ? CREW_DEADLOCK : CREW_OK);
    scene_end(s);
    assert_notes("123");
    crew_release(first);
    crew_release(second);
    crew_release(third);
    crew_group_release(group);
}

TEST(a_stuck_wait_runs_only_its_own_branch_of_a_chain)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet parent;
    start_parent(s, &parent, s->queue);
    crew_future *first = submit(s->queue, note, as_pointer('1'));
    crew_release(then(first, s->queue, note_next, as_pointer('x')));
    crew_future *second = then(first, s->queue, note_next, as_pointer('2'));
    assert_ok(puppet_call(&parent, call_join, second));
    scene_end(s);
    assert_notes("12x");
    crew_release(first);
    crew_release(second);
}

TEST_EACH(a_stuck_wait_runs_its_job_and_does_not_wait_for_it_to_expire, ALL_WAITS * 2)
{
    bool is_keyed = _i / ALL_WAITS;
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = !is_keyed);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i % ALL_WAITS, .options.stop_by = in_an_hour()};
    if (is_keyed) {
        child.options.key = "k";
        child.options.key_size = 1;
        crew_release(submit_with(queue, note, as_pointer('a'), child.options));
    }
    send_errand(&child, queue);
    assert_ok(puppet_call(&parent, await_errand, &child));
    assert_notes(is_keyed ? "ae" : "e");
    end_scene_and_errand(s, &child);
}

TEST_EACH(a_stuck_wait_runs_a_timer_when_it_is_due, ALL_WAITS)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i, .options.start_at = crew_in_ms(3)};
    send_errand(&child, s->queue);
    assert_ok(puppet_call(&parent, await_errand, &child));
    ck_assert_int_ge(crew_now().ns, child.options.start_at.ns);
    assert_notes("e");
    end_scene_and_errand(s, &child);
}

TEST_EACH(no_wait_looks_through_a_combined_future, 2)
{
    scene *s = IDLE_SCENE(.workers = 1);
    puppet parent;
    start_parent(s, &parent, s->queue);
    crew_future *child = submit(s->queue, return_arg, NULL);
    crew_future *all = NULL;
    assert_ok(crew_all(&child, 1, &all));
    assert_status(puppet_call(&parent, _i ? call_join_helping : call_join, all), CREW_DEADLOCK);
    assert_ok(finish(all).status);
    crew_release(child);
    scene_end(s);
}

/* Whichever of the two waits last, the one that can run its job does so, and none gives up. */
TEST_EACH(a_wait_that_can_help_goes_before_one_that_must_give_up, 2)
{
    scene *s = IDLE_SCENE(.workers = 2);
    crew_queue *serial = QUEUE(s, .limit = 1);
    puppet parents[2];
    crew_future *children[2];
    for (int i = 0; i < 2; i++)
        puppet_start(&parents[i], s->queue);
    for (int i = 0; i < 2; i++)
        children[i] = submit(serial, note, as_pointer('1' + i));
    puppet_block(&parents[_i], call_join, children[_i]);
    puppet_tell(&parents[!_i], call_join, children[!_i]);
    for (int i = 0; i < 2; i++) {
        assert_ok(puppet_status(&parents[i]));
        crew_release(children[i]);
    }
    assert_notes("12");
    scene_end(s);
}

TEST_EACH(helping_waits_that_began_in_a_pause_finish_after_it, 4)
{
    scene *s = IDLE_SCENE(.workers = 2, .limit = _i / 2 * 2);
    puppet parents[2];
    errand children[2];
    for (int i = 0; i < 2; i++)
        puppet_start(&parents[i], s->queue);
    crew_queue_pause(s->queue);
    assert_ok(crew_submit(s->queue, return_arg, NULL, NULL));
    for (int i = 0; i < 2; i++) {
        children[i] = (errand){.wait = JOIN_HELPING + _i % 2, .fn = return_arg};
        send_errand(&children[i], s->queue);
        puppet_block(&parents[i], await_errand, &children[i]);
    }
    crew_queue_resume(s->queue);
    for (int i = 0; i < 2; i++) {
        assert_ok(puppet_status(&parents[i]));
        end_errand(&children[i]);
    }
    scene_end(s);
}

/* ---- The stack ---- */

typedef struct descent {
    size_t bytes;
    crew_job_fn then;
    void *arg;
} descent;

__attribute__((noinline)) static crew_result descend_from(uintptr_t top, const descent *self)
{
    volatile char ballast[2048];
    ballast[top % sizeof ballast] = 0;
    bool is_deep = top - (uintptr_t)__builtin_frame_address(0) >= self->bytes;
    crew_result result = is_deep ? self->then(self->arg) : descend_from(top, self);
    result.error += ballast[top % sizeof ballast];
    return result;
}

static crew_result descend(void *a_descent)
{
    return descend_from((uintptr_t)__builtin_frame_address(0), a_descent);
}

TEST_EACH(a_worker_past_half_of_its_stack_leaves_the_job_to_another, PLAIN_WAITS * 2)
{
    bool is_deep = _i / PLAIN_WAITS;
    scene *s = IDLE_SCENE(.workers = 2, .stack_size = STACK);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i % PLAIN_WAITS, .fn = return_arg};
    send_errand(&child, s->queue);
    descent dive = {(size_t)STACK / 8 * (is_deep ? 5 : 3), await_errand, &child};
    if (is_deep) {
        puppet_block(&parent, descend, &dive);
        gate_open(&s->hold);
    } else {
        puppet_tell(&parent, descend, &dive);
    }
    assert_ok(puppet_status(&parent));
    ck_assert(ran_in_the_wait(&child) == !is_deep);
    end_scene_and_errand(s, &child);
}

TEST_EACH(a_stuck_wait_needs_an_eighth_of_its_stack_to_run_the_job, PLAIN_WAITS * 2)
{
    bool is_too_deep = _i / PLAIN_WAITS;
    scene *s = IDLE_SCENE(.workers = 1, .stack_size = STACK);
    puppet parent;
    start_parent(s, &parent, s->queue);
    errand child = {.wait = _i % PLAIN_WAITS, .fn = return_arg};
    send_errand(&child, s->queue);
    descent dive = {(size_t)STACK / 16 * (is_too_deep ? 15 : 13), await_errand, &child};
    assert_status(puppet_call(&parent, descend, &dive), is_too_deep ? CREW_DEADLOCK : CREW_OK);
    end_scene_and_errand(s, &child);
}

typedef struct chain {
    crew_queue *queue;
    int links_left;
} chain;

static crew_result extend_chain(void *a_chain)
{
    chain *self = a_chain;
    if (self->links_left-- == 0)
        return crew_ok(NULL);
    descent dive = {STACK / 32, extend_chain, self};
    return finish(submit(self->queue, descend, &dive));
}

TEST(a_chain_of_joins_that_is_too_deep_for_one_stack_spreads_over_the_workers)
{
    scene *s = IDLE_SCENE(.workers = 6, .stack_size = STACK);
    chain deep = {s->queue, 64};
    assert_ok(call_in_job(s->queue, extend_chain, &deep));
    scene_end(s);
}

/* ---- What the search for deadlock must tell apart ---- */

static void do_nothing(int rank, int size, void *unused) { (void)rank, (void)size, (void)unused; }

static crew_result gather_in_vain(void *queue)
{
    return report(crew_together_until(queue, 4, do_nothing, NULL, crew_in_ms(60)));
}

TEST_EACH(a_join_behind_a_team_that_will_time_out_is_no_deadlock, 2)
{
    scene *s = IDLE_SCENE(.workers = 4, .limit = 4 * _i);
    puppet parent;
    puppet_start(&parent, s->queue);
    caller leader;
    caller_start(&leader, gather_in_vain, s->queue);
    await_that(stats_of(s->queue).accepted > 1);
    crew_future *child = submit(s->queue, return_arg, NULL);
    assert_ok(puppet_call(&parent, call_join, child));
    crew_status team = caller_status(&leader);
    ck_assert(team == CREW_TIMEOUT || team == CREW_OK);
    crew_release(child);
    scene_end(s);
}

static crew_result gather_for_an_hour(void *queue)
{
    return report(crew_together_until(queue, 2, do_nothing, NULL, in_an_hour()));
}

TEST(the_only_worker_may_wait_for_a_queue_whose_team_will_time_out)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_queue *queue = QUEUE(s, .limit = 2);
    puppet parent;
    puppet_start(&parent, s->queue);
    caller leader;
    start_blocked(&leader, gather_for_an_hour, queue);
    puppet_block(&parent, call_queue_wait, queue);
    crew_queue_cancel_all(queue);
    assert_status(caller_status(&leader), CREW_CANCELLED);
    assert_ok(puppet_status(&parent));
    scene_end(s);
}

typedef struct clean_up {
    crew_queue *queue;
    crew_deadline stop_by;
    gate begun;
    crew_status status;
} clean_up;

static void join_a_new_job(void *a_clean_up)
{
    clean_up *self = a_clean_up;
    crew_future *job = SUBMIT(self->queue, return_arg, NULL, .stop_by = self->stop_by);
    gate_pass(&self->begun);
    self->status = finish(job).status;
}

/* Only the timeout thread could act on that stop_by, and it is the thread that waits. */
TEST(a_free_arg_on_the_timeout_thread_cannot_count_on_a_timeout)
{
    scene *s = IDLE_SCENE(.workers = 1, .limit = 1);
    puppet parent;
    puppet_start(&parent, s->queue);
    clean_up last = {s->queue, in_an_hour(), CLOSED_GATE, CREW_OK};
    gate_open(&last.begun);
    crew_future *expiring =
        SUBMIT(s->queue, return_arg, &last, .stop_by = crew_in_ms(20), .free_arg = join_a_new_job);
    crew_status status = puppet_call(&parent, call_join, expiring);
    assert_status(finish(expiring).status, CREW_EXPIRED);
    ck_assert(status == CREW_DEADLOCK || last.status == CREW_DEADLOCK);
    scene_end(s);
}

static crew_result cancel_everything(void *pool)
{
    crew_pool_cancel_all(pool);
    return crew_ok(NULL);
}

TEST_EACH(a_queue_wait_sees_a_cancelled_job_behind_a_blocked_free_arg, 2)
{
    scene *s = IDLE_SCENE(.workers = 1, .limit = _i);
    crew_queue *other = QUEUE(s, 0);
    puppet parent;
    puppet_start(&parent, s->queue);
    clean_up last = {s->queue, crew_never(), CLOSED_GATE, CREW_OK};
    assert_ok(TRY_SUBMIT(s->queue, return_arg, &last, .free_arg = join_a_new_job));
    crew_future *behind = submit(other, return_arg, NULL);
    caller canceller;
    caller_start(&canceller, cancel_everything, s->pool);
    gate_await_arrivals(&last.begun, 1);
    bool is_held_up = !crew_is_settled(behind);
    gate_open(&last.begun);
    crew_status status = puppet_call(&parent, call_queue_wait, other);
    caller_join(&canceller);
    ck_assert((status == CREW_DEADLOCK || last.status == CREW_DEADLOCK) == is_held_up);
    assert_status(finish(behind).status, CREW_CANCELLED);
    scene_end(s);
}
