/* Groups, splits, teams, timeouts and live changes across a fork. */
#include "batches.h"
#include "process.h"
#include "stopping.h"

static scene *s;
static crew_group *group;
static pledge promised;

static void note_member(int rank, int size, void *letter)
{
    (void)rank, (void)size;
    note_task(letter);
}

static void use_group(void *unused)
{
    crew_future *future = as_pointer(1);
    crew_group_cancel(group);
    ck_assert(!crew_group_is_cancelled(group));
    assert_status(crew_group_wait(group).status, CREW_FORKED);
    assert_status(crew_group_wait_until(group, in_an_hour()).status, CREW_FORKED);
    assert_status(crew_group_wait_helping(group).status, CREW_FORKED);
    assert_status(crew_group_when_idle(group, &future), CREW_FORKED);
    ck_assert_ptr_null(future);
    venue fresh = venue_begin(ON_A_LOOP);
    assert_status(TRY_SUBMIT(fresh.queue, note, unused, .group = group), CREW_FORKED);
    venue_end(fresh);
    crew_group_release(group);
    ck_assert_int_eq(note_count, 0);
}

static void use_pool(void *unused)
{
    atomic_int items = 0;
    batch_call call = {FOR, s->queue, 1, count_item, &items};
    const crew_status statuses[] = {
        crew_both(s->queue, note_task, unused, note_task, unused),
        crew_for_with(s->queue, 1, item_of_for, &call, NULL),
        crew_together(s->queue, 1, note_member, unused),
        TRY_SUBMIT(s->queue, note, unused, .stop_by = crew_now(), .repeat_ns = 1),
        crew_queue_set_limit(s->queue, 1),
        crew_queue_set_rate(s->queue, 1, 1),
        crew_queue_set_capacity(s->queue, 1),
        crew_queue_get_options(s->queue, &(crew_queue_options){0}),
        crew_pool_activity(s->pool, 0, &(crew_activity){0}),
    };
    for (size_t i = 0; i < LENGTH(statuses); i++)
        assert_status(statuses[i], CREW_FORKED);
    ck_assert_uint_eq(crew_pool_cancel_all(s->pool), 0);
    ck_assert(!crew_promise_settle_owned(promised.promise, crew_ok(NULL), note_task));
    ck_assert_int_eq(note_count + items, 0);
}

static void use_new_objects(void *unused)
{
    venue fresh = venue_begin(ON_A_LOOP);
    crew_group *own = GROUP(.flags = CREW_CANCEL_WITH_CALLER);
    assert_ok(TRY_SUBMIT(fresh.queue, note, as_pointer('a'), .group = own));
    assert_status(run_into_timeout(fresh, sleep_until_asked, unused).status, CREW_FAILED);
    assert_ok(finish_group(own).status);
    assert_ok(crew_both(NULL, note_task, as_pointer('b'), note_task, as_pointer('b')));
    assert_notes("abb");
    venue_end(fresh);
}

static void (*const uses[])(void *) = {use_group, use_pool, use_new_objects};

TEST_EACH(a_child_can_use_only_its_own_objects_and_the_parent_carries_on, LENGTH(uses))
{
    s = BUSY_SCENE(.workers = 1, .capacity = 5);
    group = GROUP(.stop_by = in_an_hour());
    promised = new_pledge();
    assert_ok(TRY_SUBMIT(s->queue, give_up_if_asked, as_pointer('a'), .group = group,
                         .free_arg = note_task));
    in_a_child(uses[_i], NULL);
    scene_end(s);
    assert_ok(finish_group(group).status);
    discard(promised);
    assert_notes("a");
}

static void split_and_sleep(void *unused)
{
    assert_ok(crew_both(NULL, note_task, as_pointer('a'), note_task, as_pointer('a')));
    assert_ok(crew_sleep_until(crew_in_ms(1)));
    assert_ok(crew_interruptible(note, note_task, as_pointer('b')).status);
    assert_notes("aab");
    use_new_objects(unused);
}

static crew_result fork_inside_a_job(void *unused)
{
    in_a_child(split_and_sleep, unused);
    return crew_ok(NULL);
}

TEST(a_child_that_a_job_forked_is_inside_no_job)
{
    s = IDLE_SCENE(.workers = 2);
    assert_ok(call_in_job(s->queue, fork_inside_a_job, NULL));
    scene_end(s);
}

enum { DEPTH = 8, RAN_A_SECOND_HALF = 42 };

static pid_t parent;
static int child_status = -1;

static void second_half(void *unused)
{
    (void)unused;
    if (getpid() != parent)
        _exit(RAN_A_SECOND_HALF);
}

static void split_and_fork_at_the_bottom(void *depth)
{
    if (as_number(depth) < DEPTH) {
        crew_both(NULL, split_and_fork_at_the_bottom, as_pointer(as_number(depth) + 1), second_half,
                  NULL);
        return;
    }
    pid_t child = fork();
    if (child > 0)
        waitpid(child, &child_status, 0);
}

TEST(a_child_that_returns_from_a_split_runs_none_of_its_parents_second_halves)
{
    parent = getpid();
    s = IDLE_SCENE(.workers = 1);
    assert_ok(crew_post(s->queue, split_and_fork_at_the_bottom, as_pointer(0)));
    scene_end(s);
    ck_assert(WIFEXITED(child_status));
    ck_assert_int_eq(WEXITSTATUS(child_status), 127);
}
