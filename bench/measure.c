#include "measure.h"

#include "labels.h"
#include "ledger.h"
#include "stand_ins.h"
#include "support.h"
#include "workloads/runs.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Unless --repeats is given, time goes to the figures that decide a ratio. See wants_run. */
enum { NS_PER_PASS = 400 * MS, PASSES_IN_ADVANCE = 5, FAR_BEHIND = 2 };

typedef struct measurement {
    task body;
    run_fn *run;
    trial trial;
    sample *out;
} measurement;

static void run_workload(void *arg)
{
    measurement *self = arg;
    self->run(&self->trial, self->out);
}

static size_t backlog_of(const row *self)
{
    return self->load->size_kind == PENDING ? (size_t)self->size : 0;
}

/* SIGALRM ends the process. A long queue is allowed a microsecond more for each job. */
static void set_time_limit(const row *self, const bench_options *chosen)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    int64_t us = (int64_t)(chosen->time_limit * 1e6) + (int64_t)backlog_of(self);
    struct itimerval timer = {.it_value = {(time_t)(us / 1000000), (suseconds_t)(us % 1000000)}};
    require(setitimer(ITIMER_REAL, &timer, NULL) == 0, "setitimer");
}

static bool caller_may_work(feature needs)
{
    return needs == FUTURES || needs == FAN_OUT || needs == GROUPS || needs == FORK_JOIN ||
           needs == SPLITS || needs == LOOPS || needs == EVEN_LOOPS || needs == TEAMS ||
           needs == STREAMS || needs == LAMBDA_POSTS || needs == LAMBDA_RESULTS;
}

static _Noreturn void be_the_child(const row *self, const pool_entry *entry,
                                   const bench_options *chosen, sample *out)
{
    const workload *load = self->load;
    set_time_limit(self, chosen);
    if (load->one_core)
        pin_to_cpu(0);
    adapter pool = pool_adapter(entry);
    stand_ins_attach(&pool, self->workers);
    trial settings = {&pool,      self->workers, self->producers,
                      self->size, chosen->scale, timing_start()};
    if (load->needs == PROBES) { /* it makes its own pools */
        pool.find_probe(load->name)(&settings, out);
    } else {
        pool.start(&(pool_settings){.needs = load->needs,
                                    .workers = self->workers,
                                    .producers = self->producers,
                                    .caller_works = caller_may_work(load->needs),
                                    .capacity = load->capacity,
                                    .backlog = backlog_of(self)});
        measurement run = {{run_workload}, load->run, settings, out};
        pool.enter(&run.body);
    }
    ledger_check(0);
    _exit(EXIT_SUCCESS);
}

static outcome outcome_of(int status)
{
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGALRM ? STALLED : CRASHED;
    if (WEXITSTATUS(status) == EXIT_LOST)
        return LOST_JOB;
    return WEXITSTATUS(status) == EXIT_SUCCESS ? FINISHED : CRASHED;
}

/* Several pools leave threads that spin. None can take time from the next measurement: this process
 * never starts a thread, and waitpid returns only once every thread of the child has ended. */
static void measure(const row *self, cell *target, const bench_options *chosen, sample *shared)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        shared->of[i] = NAN;
    if (!__libc_single_threaded)
        quit(1, "a pool started a thread outside its own measurement");
    int64_t began = wall_ns();
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0)
        be_the_child(self, target->pool, chosen, shared);
    int status = 0;
    require(waitpid(child, &status, 0) == child, "waitpid");
    target->spent_ns += wall_ns() - began;
    target->outcome = outcome_of(status);
    target->samples[target->runs++] = *shared;
    if (target->outcome != FINISHED)
        fprintf(stderr, "%s in %s, %s: %s\n", target->pool->name, self->load->name,
                settings_label(self).text, outcome_text(target->outcome));
    if (target->outcome == CRASHED && WIFSIGNALED(status))
        fprintf(stderr, "  %s: %s\n", target->pool->name, strsignal(WTERMSIG(status)));
}

static bool stalled_on_fewer(const plan *all, const row *self, size_t column)
{
    const row *before = self == all->rows ? NULL : self - 1;
    if (!before || before->load != self->load || backlog_of(before) >= backlog_of(self))
        return false;
    return before->cells[column].outcome == STALLED || before->cells[column].outcome == NOT_RUN;
}

/* Is even its best run far worse than the best peer's median? */
static bool is_out_of_the_race(const row *in, const cell *self)
{
    metric ranked = in->load->ranked_by;
    const cell *best = best_peer(in, ranked);
    return self->pool->role == PEER && self->runs >= RUNS_TO_JUDGE && best &&
           summarise(self, ranked).least > FAR_BEHIND * summarise(best, ranked).median;
}

static bool wants_run(const row *in, const cell *self, const bench_options *chosen, int pass)
{
    if (self->outcome != FINISHED || chosen->repeats_given)
        return self->outcome == FINISHED;
    if (self->runs < RUNS_TO_JUDGE)
        return true;
    double allowed = NS_PER_PASS * fmax(PASSES_IN_ADVANCE, pass + 1) * fmax(1, chosen->scale);
    return (double)self->spent_ns < allowed && !is_out_of_the_race(in, self);
}

/* From what the earlier passes took. */
static double expected_ns(const plan *all, const bench_options *chosen, int pass)
{
    double total = 0;
    for (const row *in = all->rows; in < all->rows + all->row_count; in++)
        for (const cell *self = in->cells; self < in->cells + in->cell_count; self++)
            if (self->runs > 0 && wants_run(in, self, chosen, pass))
                total += (double)self->spent_ns / (double)self->runs;
    return total;
}

/* One line that rewrites itself, so a log holds only the results and the failures. */
static void show_progress(const char *text)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "%-70s\r", text);
}

/* Every pool is measured once before any is measured again, and each pass starts with another, so
 * that a noisy moment or a warm cache favours none. */
bool measure_all(plan *all, const bench_options *chosen)
{
    sample *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(shared != MAP_FAILED, "mmap");
    bool sound = true;
    int64_t began = wall_ns();
    for (int pass = 0; pass < chosen->repeats; pass++) {
        double would_end = (double)(wall_ns() - began) + expected_ns(all, chosen, pass);
        if (pass > 0 && would_end > chosen->budget * SECOND)
            break;
        for (size_t r = 0; r < all->row_count; r++) {
            const row *next = &all->rows[r];
            show_progress(format_label("[%3.0f s] pass %d, row %zu of %zu: %s",
                                       (double)(wall_ns() - began) / SECOND, pass + 1, r + 1,
                                       all->row_count, next->load->name)
                              .text);
            calibrate_burn();
            for (size_t turn = 0; turn < next->cell_count; turn++) {
                size_t column = (turn + (size_t)pass) % next->cell_count;
                cell *target = &next->cells[column];
                if (target->runs == 0 && stalled_on_fewer(all, next, column))
                    target->outcome = NOT_RUN;
                if (wants_run(next, target, chosen, pass))
                    measure(next, target, chosen, shared);
                sound = sound && target->outcome != LOST_JOB && target->outcome != CRASHED;
            }
        }
    }
    show_progress("");
    munmap(shared, sizeof *shared);
    return sound;
}
