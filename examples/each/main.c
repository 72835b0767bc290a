/* Runs a command for each line of the input, as xargs -P does, with the output in order.
 *
 * One job reads the lines, and pushes a job for each onto a stream. The main thread takes them in
 * order and prints. The limit, the rate, the timeout and the retries are all options of crew's.
 * Another job waits for a signal, so Ctrl-C works even while the input or the output is stalled. */
#include "../program.h"
#include "input.h"
#include "leftovers.h"
#include "options.h"
#include "report.h"
#include "stoppable_poll.h"

#include <crew/crew.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

enum {
    LOOK_AHEAD = 256, /* lines that may finish while an earlier one holds up the output */
    SPARE_DESCRIPTORS = 32,
    MOST_DOUBLINGS = 6,
    LAST_OUTPUT_MS = 3000,
};

typedef struct task {
    struct runner *owner;
    line line;
} task;

/* Constant once the jobs have started, but for `is_stopping` and what the ring holds. */
typedef struct runner {
    each_options options;
    sigset_t first_mask;
    int signal_fd;
    crew_queue *commands;
    crew_stream *stream;
    crew_future *reader;
    task *ring; /* the stream's window, the line being read and the line being printed */
    size_t ring_size;
    atomic_bool is_stopping;
} runner;

static void start_no_more(runner *self)
{
    atomic_store(&self->is_stopping, true);
    crew_queue_close(self->commands);
    crew_queue_cancel_pending(self->commands);
    crew_stream_close(self->stream);
    crew_cancel(self->reader);
}

static void stop_everything(runner *self)
{
    start_no_more(self);
    crew_queue_cancel_all(self->commands);
}

/* Such as a command that does not exist, or a full disk. */
static bool would_fail_for_any_line(outcome last)
{
    return last.kind == OUTPUT_LOST ||
           (last.kind == NOT_STARTED && last.code != E2BIG && last.code != EAGAIN);
}

static crew_result run_line(void *arg)
{
    runner *self = ((task *)arg)->owner;
    line *it = &((task *)arg)->line;
    it->attempts = crew_attempt();
    spool_clear(&it->output);
    it->last = it->is_too_long
                   ? (outcome){NOT_STARTED, E2BIG}
                   : command_run(self->options.words, it->text, &it->output, &it->errors);
    if (line_succeeded(it))
        return crew_ok(NULL);
    it->timed_out = self->options.timeout_ns > 0 && crew_now().ns >= crew_job_deadline().ns;

    bool is_fatal = would_fail_for_any_line(it->last);
    bool may_pass = !is_fatal && (it->last.kind != NOT_STARTED || it->last.code == EAGAIN);
    if (may_pass && it->attempts < self->options.attempts && !atomic_load(&self->is_stopping)) {
        int doublings = it->attempts > MOST_DOUBLINGS ? MOST_DOUBLINGS : it->attempts - 1;
        return crew_retry(it->last.code, crew_in_ns(self->options.delay_ns << doublings));
    }
    if (is_fatal || self->options.halts)
        start_no_more(self);
    return crew_fail(it->last.code);
}

static crew_result read_lines(void *arg)
{
    runner *self = arg;
    input lines = {.zero_ends_lines = self->options.zero_ends_lines};
    crew_job_options how = {.run_for_ns = self->options.timeout_ns,
                            .attempts = self->options.attempts};
    crew_status status = CREW_OK;
    const char *text = NULL;
    for (size_t i = 0; status == CREW_OK && (text = input_next(&lines));) {
        task *next = &self->ring[i];
        i = (i + 1) % self->ring_size;
        free(next->line.text);
        *next = (task){self, {lines.number, strdup(text), .is_too_long = lines.is_too_long}};
        status =
            next->line.text ? crew_stream_push(self->stream, run_line, next, &how) : CREW_NO_MEMORY;
    }
    crew_stream_close(self->stream);
    bool ok = !lines.failed && (status == CREW_CLOSED || succeeded(status, "queue a command"));
    return ok ? crew_ok(NULL) : crew_fail(0);
}

/* It leaves the signal pending. So the signal ends the program as soon as a thread unblocks it:
 * the main thread once it has printed all, or this one if that takes too long. */
static crew_result await_signal(void *arg)
{
    runner *self = arg;
    int error = stoppable_poll(&(struct pollfd){.fd = self->signal_fd, .events = POLLIN}, 1);
    if (error == ECANCELED)
        return crew_ok(NULL);
    if (error)
        warnx("cannot wait for signals: %s", strerror(error));
    stop_everything(self);
    if (crew_queue_wait_idle(self->commands) == CREW_OK)
        leftovers_end_adopted();
    if (crew_sleep_until(crew_in_ms(LAST_OUTPUT_MS)) == CREW_OK)
        pthread_sigmask(SIG_SETMASK, &self->first_mask, NULL);
    return crew_ok(NULL);
}

static bool print_lines(runner *self)
{
    report results = {.command = self->options.words[0]};
    for (size_t i = 0; crew_stream_next(self->stream).status != CREW_CLOSED;) {
        line *done = &self->ring[i].line;
        i = (i + 1) % self->ring_size;
        if (!report_line(&results, done))
            stop_everything(self);
        spool_clear(&done->output);
        spool_clear(&done->errors);
        leftovers_reap();
    }
    bool has_read_all = crew_join(self->reader).status == CREW_OK;
    return report_end(&results, !has_read_all || atomic_load(&self->is_stopping));
}

static bool run_all(runner *self, size_t window)
{
    /* The reader and the job that waits for a signal each keep a worker. */
    crew_pool_options workers = {.workers = self->options.jobs + 2, .name = "each"};
    crew_queue_options commands = {.limit = self->options.jobs, .rate = self->options.rate};
    crew_pool *pool = NULL;
    crew_future *watcher = NULL;
    bool ok = succeeded(crew_pool_create(&workers, &pool), "start the workers") &&
              succeeded(crew_queue_create(pool, &commands, &self->commands), "create a queue") &&
              succeeded(crew_stream_create(self->commands, window, &self->stream), "start") &&
              succeeded(crew_submit(crew_pool_queue(pool), read_lines, self, &self->reader),
                        "start reading") &&
              succeeded(crew_submit(crew_pool_queue(pool), await_signal, self, &watcher),
                        "wait for signals") &&
              print_lines(self);
    if (self->stream)
        crew_stream_close(self->stream);
    crew_pool_shutdown(pool, crew_now(), crew_never());
    leftovers_end_adopted();
    crew_release(watcher);
    crew_release(self->reader);
    ok &= succeeded(crew_stream_destroy(self->stream), "finish the stream");
    return succeeded(crew_pool_destroy(pool), "stop the workers") && ok;
}

/* Each line in the window may hold two files. Commands inherit the limit on descriptors, so this
 * raises it no further than it must. */
static size_t choose_window(int jobs)
{
    rlim_t others = SPARE_DESCRIPTORS + DESCRIPTORS_PER_COMMAND * (rlim_t)jobs;
    rlim_t least = others + 2 * (rlim_t)jobs, wanted = least + 2 * (rlim_t)LOOK_AHEAD;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < least)
        errx(EXIT_FAILURE, "-j %d needs %ju descriptors: lower it, or raise ulimit -n", jobs,
             (uintmax_t)least);
    if (wanted > limit.rlim_max)
        wanted = limit.rlim_max;
    if (limit.rlim_cur < wanted &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, limit.rlim_max}) != 0)
        err(EXIT_FAILURE, "cannot raise the limit on descriptors");
    return (size_t)(wanted - others) / 2;
}

/* Call it before any thread starts, since threads inherit the mask. A signal that is ignored, as
 * under nohup, stays so. */
static bool open_signals(runner *self)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&blocked, endings[i]);
    }
    self->signal_fd = signalfd(-1, &blocked, SFD_CLOEXEC);
    /* A write that fails must not end the program before it has ended its commands. */
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    return self->signal_fd >= 0 && pthread_sigmask(SIG_BLOCK, &blocked, &self->first_mask) == 0;
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    runner self = {.options = options_parse(argc, argv)};
    if (is_also_the_output(stdin))
        errx(EXIT_FAILURE, "standard input is also the output");
    size_t window = choose_window(self.options.jobs);
    self.ring_size = window + 2;
    self.ring = calloc(self.ring_size, sizeof *self.ring);
    if (!self.ring || !leftovers_adopt() || !open_signals(&self))
        err(EXIT_FAILURE, "cannot start");

    bool ok = run_all(&self, window);
    for (size_t i = 0; i < self.ring_size; i++)
        free(self.ring[i].line.text);
    free(self.ring);
    close(self.signal_fd);
    pthread_sigmask(SIG_SETMASK, &self.first_mask, NULL);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
