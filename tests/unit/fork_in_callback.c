/* A callback that forks and returns in the child, as after an exec that failed. */
#include "nests.h"
#include "process.h"

static FILE *shared; /* both processes can write to it */
static pid_t parent;
static atomic_int child_status;

static void fork_task(void *unused)
{
    (void)unused;
    pid_t child = fork();
    int status = 0;
    if (child > 0 && waitpid(child, &status, 0) == child)
        child_status = status;
}

static crew_result fork_job(void *unused)
{
    fork_task(unused);
    return crew_ok(NULL);
}

static void fork_on_report(crew_result result, void *unused)
{
    (void)result;
    fork_task(unused);
}

static void fail_in_child(void *unused)
{
    (void)unused;
    if (getpid() != parent)
        _exit(EXIT_FAILURE);
}

static void split_and_fork_at_the_bottom(void *depth)
{
    if (as_number(depth) == 0)
        fork_task(NULL);
    else
        crew_both(NULL, split_and_fork_at_the_bottom, as_pointer(as_number(depth) - 1),
                  fail_in_child, NULL);
}

static void move_nothing(void *copy, void *arg) { (void)copy, (void)arg; }

enum {
    IN_A_JOB,
    IN_A_POST,
    IN_A_COPIED_POST,
    IN_FREE_ARG,
    IN_FREE_VALUE,
    IN_A_REPORT,
    IN_DESTROY,
    IN_A_DEEP_SPLIT,
    IN_A_HELPED_JOB,
    IN_A_LOOP,
    IN_A_PART
};

static void fork_from(scene *s, int place)
{
    crew_queue *queue = s->queue;
    switch (place) {
    case IN_A_JOB: assert_ok(crew_submit(queue, fork_job, NULL, NULL)); break;
    case IN_A_POST: assert_ok(crew_post(queue, fork_task, NULL)); break;
    case IN_A_COPIED_POST: assert_ok(crew_post_copy(queue, fork_task, "", 1)); break;
    case IN_FREE_ARG: assert_ok(TRY_SUBMIT(queue, return_arg, NULL, .free_arg = fork_task)); break;
    case IN_FREE_VALUE: assert_ok(TRY_SUBMIT(queue, return_arg, s, .free_value = fork_task)); break;
    case IN_A_REPORT: assert_ok(crew_submit(queue, fail_with_arg, NULL, NULL)); break;
    case IN_DESTROY:
        assert_ok(crew_submit_typed(queue, return_arg, NULL,
                                    &(crew_arg_type){1, move_nothing, NULL, fork_task, false}, NULL,
                                    0, NULL));
        break;
    case IN_A_DEEP_SPLIT:
        assert_ok(crew_post(queue, split_and_fork_at_the_bottom, as_pointer(8)));
        break;
    case IN_A_HELPED_JOB: assert_ok(call_in_job(queue, fork_job, NULL)); break;
    case IN_A_LOOP: {
        venue v = venue_begin(ON_A_LOOP);
        assert_ok(crew_post(v.queue, fork_task, NULL));
        venue_end(v);
        break;
    }
    default:
        gate_open(&s->hold);
        assert_ok(reported(run_nest(&(nest){place - IN_A_PART, queue, fork_task, NULL})));
    }
}

TEST_EACH(the_child_ends_with_127_flushes_nothing_and_runs_no_more_work, IN_A_PART + NEST_KINDS)
{
    parent = getpid();
    shared = tmpfile();
    ck_assert(shared && fputs("once", shared) >= 0);
    scene *s = IDLE_SCENE(.workers = 2, .callers_help = true, .on_unread_failure = fork_on_report);
    gate second_worker = CLOSED_GATE;
    occupy(QUEUE(s, 0), &s->hold, 1);
    occupy(QUEUE(s, 0), _i < IN_A_PART ? &second_worker : &s->hold, 1);
    fork_from(s, _i);
    assert_ok(crew_post(s->queue, fail_in_child, NULL));
    gate_open(&s->hold);
    assert_ok(crew_queue_wait_idle(s->queue));
    gate_open(&second_worker);
    scene_end(s);

    ck_assert(WIFEXITED(child_status));
    ck_assert_int_eq(WEXITSTATUS(child_status), 127);
    char text[32] = "";
    rewind(shared);
    ck_assert_ptr_nonnull(fgets(text, sizeof text, shared));
    ck_assert_str_eq(text, "once");
    fclose(shared);
}
