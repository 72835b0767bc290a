/* A callback that forks, and returns in the child. */
#include "batches.h"
#include "process.h"
#include "venue.h"

static FILE *shared; /* both processes write to it */
static pid_t child;

static void fork_task(void *unused)
{
    (void)unused;
    child = fork();
}

static crew_result fork_job(void *unused)
{
    fork_task(unused);
    return crew_ok(NULL);
}

static void fork_item(size_t index, void *unused)
{
    if (index == 0)
        fork_task(unused);
}

static void write_unbuffered(void *text)
{
    if (write(fileno(shared), text, strlen(text)) < 0)
        abort();
}

static void open_shared(void)
{
    shared = tmpfile();
    ck_assert_ptr_nonnull(shared);
}

static void assert_written(const char *expected)
{
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == 127);
    char text[32] = "";
    rewind(shared);
    ck_assert_ptr_nonnull(fgets(text, sizeof text, shared));
    ck_assert_str_eq(text, expected);
    fclose(shared);
}

enum { IN_A_JOB, IN_A_POST, IN_FREE_ARG, IN_A_MAP, IN_A_FOR, IN_A_LOOPS_JOB, PLACES };

TEST_EACH(a_child_that_returns_from_a_callback_flushes_nothing, PLACES)
{
    venue v = venue_begin(_i == IN_A_LOOPS_JOB ? ON_A_LOOP : ON_A_POOL);
    batch_call batch = {_i == IN_A_MAP ? MAP : FOR, v.queue, 2, fork_item, NULL};
    open_shared();
    ck_assert_int_ge(fputs("once", shared), 0);
    if (_i == IN_A_POST)
        assert_ok(crew_post(v.queue, fork_task, NULL));
    else if (_i == IN_FREE_ARG)
        assert_ok(TRY_SUBMIT(v.queue, return_arg, NULL, .free_arg = fork_task));
    else if (_i == IN_A_MAP || _i == IN_A_FOR)
        assert_ok(crew_submit(v.queue, run_batch, &batch, NULL));
    else
        assert_ok(crew_submit(v.queue, fork_job, NULL, NULL));
    venue_drain(v);
    assert_written("once");
    venue_end(v);
}

static crew_result fork_and_check_index(void *pool)
{
    fork_task(NULL);
    if (child == 0 && crew_worker_index(pool) != -1)
        _exit(EXIT_FAILURE);
    return crew_ok(NULL);
}

TEST(a_child_forked_by_a_job_runs_none_of_the_parents_jobs)
{
    static char text[] = "once";
    scene *s = BUSY_SCENE(.workers = 1);
    open_shared();
    assert_ok(crew_submit(s->queue, fork_and_check_index, s->pool, NULL));
    assert_ok(crew_post(s->queue, write_unbuffered, text));
    scene_drain(s);
    assert_written(text);
    scene_end(s);
}
