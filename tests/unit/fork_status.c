/* A callback that returns in a forked child ends it with 127, and the newer calls know a child. */
#include "nests.h"
#include "process.h"

/* As after an exec that failed, the child returns. */
static void fork_and_return(void *status)
{
    pid_t child = fork();
    int found = 0;
    if (child > 0 && waitpid(child, &found, 0) == child)
        *(atomic_int *)status = found;
}

static crew_result fork_in_job(void *status)
{
    fork_and_return(status);
    return crew_ok(NULL);
}

static void fork_through_copy(void *copy) { fork_and_return(*(void **)copy); }
static void ignore(void *unused) { (void)unused; }

static void fork_on_report(crew_result result, void *status)
{
    (void)result;
    fork_and_return(status);
}

enum {
    IN_A_JOB,
    IN_A_POST,
    IN_A_COPIED_POST,
    IN_FREE_ARG,
    IN_FREE_VALUE,
    IN_A_REPORT,
    IN_A_HELPED_JOB,
    IN_A_LOOP,
    IN_DESTROY,
    IN_A_PART
};

static void keep_pointer(void *copy, void *status) { *(void **)copy = status; }

TEST_EACH(a_callback_that_returns_in_a_child_ends_it_with_127, IN_A_PART + NEST_KINDS)
{
    atomic_int ended = 0;
    void *status = &ended;
    scene *s = IDLE_SCENE(.workers = 2, .callers_help = true, .on_unread_failure = fork_on_report,
                          .context = status);
    crew_arg_type type = {sizeof status, keep_pointer, NULL, fork_through_copy};
    switch (_i) {
    case IN_A_JOB: assert_ok(crew_submit(s->queue, fork_in_job, status, NULL)); break;
    case IN_A_POST: assert_ok(crew_post(s->queue, fork_and_return, status)); break;
    case IN_A_COPIED_POST:
        assert_ok(crew_post_copy(s->queue, fork_through_copy, &status, sizeof status));
        break;
    case IN_FREE_ARG:
        assert_ok(TRY_SUBMIT(s->queue, give_up_if_asked, status, .free_arg = fork_and_return));
        break;
    case IN_FREE_VALUE:
        assert_ok(TRY_SUBMIT(s->queue, return_arg, status, .free_value = fork_and_return));
        break;
    case IN_A_REPORT: assert_ok(crew_submit(s->queue, fail_with_arg, NULL, NULL)); break;
    case IN_A_HELPED_JOB:
        occupy(QUEUE(s, 0), &s->hold, 2);
        assert_ok(call_in_job(s->queue, fork_in_job, status));
        break;
    case IN_A_LOOP: {
        venue v = venue_begin(ON_A_LOOP);
        assert_ok(crew_post(v.queue, fork_and_return, status));
        venue_end(v);
        break;
    }
    case IN_DESTROY:
        assert_ok(crew_submit_typed(s->queue, return_arg, status, &type, NULL, 0, NULL));
        break;
    default:
        assert_ok(reported(run_nest(&(nest){_i - IN_A_PART, s->queue, fork_and_return, status})));
    }
    scene_end(s);
    ck_assert(WIFEXITED(ended));
    ck_assert_int_eq(WEXITSTATUS(ended), 127);
}

typedef struct inheritance {
    scene *scene;
    crew_group *group;
    crew_future *pending;
} inheritance;

static void use_inheritance(void *an_inheritance)
{
    inheritance *self = an_inheritance;
    crew_queue *queue = self->scene->queue;
    crew_arg_type type = {.size = sizeof(void *), .move = keep_pointer};
    assert_status(crew_pool_shutdown(self->scene->pool, crew_never(), crew_never()), CREW_FORKED);
    assert_status(crew_post_copy(queue, ignore, self, 1), CREW_FORKED);
    assert_status(crew_post_typed(queue, ignore, self, &type), CREW_FORKED);
    assert_status(crew_submit_typed(queue, return_arg, self, &type, NULL, 0, NULL), CREW_FORKED);
    assert_status(crew_then_typed(self->pending, queue, pass_on, self, &type, NULL, 0, NULL),
                  CREW_FORKED);
    assert_status(crew_wait_settled(self->pending, crew_never()), CREW_FORKED);
    ck_assert_uint_eq(crew_queue_cancel_pending(queue), 0);
    crew_group_finish(self->group);
}

TEST(no_call_of_a_child_waits_for_or_changes_what_it_inherited)
{
    inheritance left = {.scene = BUSY_SCENE(.workers = 1, .callers_help = true), .group = GROUP(0)};
    left.pending = SUBMIT(left.scene->queue, return_arg, NULL, .group = left.group);
    in_a_child(use_inheritance, &left);
    scene_end(left.scene);
    assert_ok(finish(left.pending).status);
    crew_group_release(left.group);
}
