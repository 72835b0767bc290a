/* What the pool's threads, and the programs that they start, inherit from their creator. */
#include "process.h"
#include "stopping.h"

#include <signal.h>
#include <spawn.h>

static crew_result read_mask(void *mask)
{
    pthread_sigmask(SIG_SETMASK, NULL, mask);
    return crew_ok(NULL);
}

/* Returns the mask that the thread had. */
static sigset_t block_only(int first, int second)
{
    sigset_t blocked, before;
    sigemptyset(&blocked);
    sigaddset(&blocked, first);
    sigaddset(&blocked, second);
    ck_assert_int_eq(pthread_sigmask(SIG_SETMASK, &blocked, &before), 0);
    return before;
}

TEST_EACH(workers_have_their_creators_mask_whatever_keep_signals_says, 2)
{
    sigset_t before = block_only(SIGUSR1, SIGHUP), creators, workers;
    scene *s = IDLE_SCENE(.workers = 1, .keep_signals = _i);
    pthread_sigmask(SIG_SETMASK, &before, &creators);
    assert_ok(call_in_job(s->queue, read_mask, &workers));
    for (int number = 1; number < SIGRTMAX; number++) {
        bool is_blocked = number == SIGUSR1 || number == SIGHUP;
        ck_assert((sigismember(&workers, number) == 1) == is_blocked);
        ck_assert((sigismember(&creators, number) == 1) == is_blocked);
    }
    scene_end(s);
}

typedef struct timeout_thread {
    pthread_t thread;
    sigset_t mask;
    cpu_set_t cpus;
} timeout_thread;

static void look_at_this_thread(void *a_timeout_thread)
{
    timeout_thread *self = a_timeout_thread;
    self->thread = pthread_self();
    read_mask(&self->mask);
    sched_getaffinity(0, sizeof self->cpus, &self->cpus);
}

/* A job that is overdue at its submit may end on the caller's thread, and then it gets longer. */
static timeout_thread look_at_the_timeout_thread(scene *s)
{
    timeout_thread seen = {.thread = pthread_self()};
    for (int64_t lead_ms = 5; pthread_equal(seen.thread, pthread_self()); lead_ms *= 2) {
        crew_future *job = SUBMIT(s->queue, return_arg, &seen, .stop_by = crew_in_ms(lead_ms),
                                  .free_arg = look_at_this_thread);
        assert_status(finish(job).status, CREW_EXPIRED);
    }
    return seen;
}

TEST(the_timeout_thread_blocks_what_the_workers_do_and_all_but_the_fault_signals)
{
    static const int open[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGABRT, SIGPROF};
    static const int blocked[] = {SIGINT, SIGTERM, SIGPIPE, SIGCHLD, SIGALRM, SIGUSR2, SIGTRAP};
    sigset_t before = block_only(SIGTRAP, SIGTRAP), submitters;
    scene *s = BUSY_SCENE(.workers = 1);
    block_only(SIGPROF, SIGPROF);
    timeout_thread seen = look_at_the_timeout_thread(s);
    pthread_sigmask(SIG_SETMASK, &before, &submitters);
    ck_assert(sigismember(&submitters, SIGPROF) && !sigismember(&submitters, SIGINT));
    for (size_t i = 0; i < LENGTH(open); i++)
        ck_assert(!sigismember(&seen.mask, open[i]) && sigismember(&seen.mask, blocked[i]));
    scene_end(s);
}

/* That thread leaves SIGPROF open, and its starter must not open it on the way. */
TEST(a_signal_that_is_pending_on_the_starter_of_the_timeout_thread_stays_pending)
{
    scene *s = IDLE_SCENE(.workers = 1);
    block_only(SIGPROF, SIGPROF);
    ck_assert_int_eq(pthread_kill(pthread_self(), SIGPROF), 0);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .stop_by = in_an_hour()));
    scene_end(s);
    sigset_t pending;
    ck_assert(sigpending(&pending) == 0 && sigismember(&pending, SIGPROF));
}

TEST(the_timeout_thread_has_the_affinity_of_the_submit_that_starts_it)
{
    scene *s = BUSY_SCENE(.workers = 1);
    cpu_set_t all, one;
    ck_assert_int_eq(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .run_for_ns = 1));
    ck_assert_int_eq(sched_setaffinity(0, sizeof all, &all), 0);
    timeout_thread seen = look_at_the_timeout_thread(s);
    ck_assert(CPU_EQUAL(&seen.cpus, &one));
    scene_end(s);
}

static crew_result start_a_sleeper(void *child)
{
    char name[] = "sleep", seconds[] = "20";
    char *arguments[] = {name, seconds, NULL};
    return posix_spawnp(child, name, NULL, NULL, arguments, environ) ? crew_fail(1) : crew_ok(NULL);
}

TEST(a_program_that_a_job_starts_can_be_stopped)
{
    scene *s = IDLE_SCENE(.workers = 1);
    pid_t child = 0;
    assert_ok(call_in_job(s->queue, start_a_sleeper, &child));
    ck_assert_int_eq(kill(child, SIGTERM), 0);
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    scene_end(s);
}

#ifndef CREW_POSIX_ONLY
static crew_result read_thread_name(void *name)
{
    return pthread_getname_np(pthread_self(), name, 16) ? crew_fail(1) : crew_ok(NULL);
}

#define SUN "\xe6\x97\xa5"

TEST(a_threads_name_is_cut_between_characters)
{
    scene *s = IDLE_SCENE(.workers = 1, .name = SUN SUN SUN SUN SUN SUN);
    char name[16];
    assert_ok(call_in_job(s->queue, read_thread_name, name));
    ck_assert_str_eq(name, SUN SUN SUN SUN "-0");
    scene_end(s);
}
#endif
