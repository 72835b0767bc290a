/* Signals and pthread_cancel, aimed at threads that are inside the library. */
#include "support.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

/* A full queue whose two jobs are held at a gate. Every wait below lasts until that opens. */
typedef struct scene {
    gate gate;
    crew_pool *pool;
    crew_queue *queue;
    crew_future *future;
    crew_stream *stream; /* its window is full with the second job */
    crew_stream *empty_stream;
    crew_loop *loop;   /* has a continuation of `future` */
    crew_group *group; /* holds the first job */
    /* These two each have one job, which cannot end before the gate opens. */
    crew_queue *spare_queue;
    crew_pool *spare_pool;
    atomic_int runs;

    crew_status (*wait)(struct scene *at);
    bool cancels_itself;
    crew_status status;
    atomic_bool returned;
    bool outlived_cancel;
} scene;

static crew_deadline far_off(void) { return crew_in_ms(3600000); }

static crew_result pass_on(crew_result source, void *arg)
{
    (void)arg;
    return source;
}

static crew_result do_item(size_t index, void *context)
{
    (void)index;
    return crew_ok(context);
}

static void do_range(size_t begin, size_t end, int slot, void *an_atomic_int)
{
    (void)slot;
    atomic_fetch_add((atomic_int *)an_atomic_int, (int)(end - begin));
}

static int start_at_gate(int index, void *a_gate)
{
    (void)index;
    gate_pass(a_gate);
    return 0;
}

static crew_status join(scene *at) { return crew_join(at->future).status; }
static crew_status join_timed(scene *at) { return crew_join_until(at->future, far_off()).status; }
static crew_status join_helping(scene *at) { return crew_join_helping(at->future).status; }
static crew_status take(scene *at) { return crew_take(at->future).status; }
static crew_status post(scene *at) { return crew_post(at->queue, count_task, &at->runs); }
static crew_status queue_idle(scene *at) { return crew_queue_wait_idle(at->queue); }
static crew_status pool_idle(scene *at) { return crew_pool_wait_idle_until(at->pool, far_off()); }
static crew_status map(scene *at) { return crew_map(at->queue, 4, do_item, at, NULL, NULL).status; }
static crew_status for_ranges(scene *at) { return crew_for(at->queue, 4, 1, do_range, &at->runs); }
static crew_status push(scene *at) { return crew_stream_push(at->stream, return_arg, at, NULL); }
static crew_status next(scene *at) { return crew_stream_next(at->stream).status; }
static crew_status next_unpushed(scene *at) { return crew_stream_next(at->empty_stream).status; }
static crew_status run_loop(scene *at) { return crew_loop_run(at->loop); }
static crew_status await_on_loop(scene *at) { return crew_loop_await(at->loop, at->future).status; }

static crew_status submit_timed(scene *at)
{
    crew_job_options options = {.admit_by = far_off()};
    return crew_submit_with(at->queue, return_arg, NULL, &options, NULL);
}

static crew_status group_idle(scene *at) { return crew_group_wait(at->group).status; }
static crew_status group_helping(scene *at) { return crew_group_wait_helping(at->group).status; }

static crew_status group_timed(scene *at)
{
    return crew_group_wait_until(at->group, far_off()).status;
}

static crew_status submit_to_group(scene *at)
{
    crew_job_options options = {.group = at->group, .stop_by = far_off()};
    return crew_submit_with(at->queue, return_arg, NULL, &options, NULL);
}

static crew_status for_with(scene *at)
{
    crew_for_options options = {.limit = 2, .flags = CREW_CANCEL_WITH_CALLER};
    return crew_for_with(at->queue, 4, do_range, &at->runs, &options);
}

static crew_status both(scene *at)
{
    return crew_both(at->queue, count_task, &at->runs, count_task, &at->runs);
}

static void take_part(int rank, int size, void *an_atomic_int)
{
    (void)rank;
    (void)size;
    count_task(an_atomic_int);
}

static crew_status together(scene *at) { return crew_together(at->queue, 2, take_part, &at->runs); }

static crew_status create_pool(scene *at)
{
    crew_pool_options options = {
        .workers = 2, .on_worker_start = start_at_gate, .context = &at->gate};
    crew_pool *pool = NULL;
    crew_status status = crew_pool_create(&options, &pool);
    return status == CREW_OK ? crew_pool_destroy(pool) : status;
}

static crew_status destroy_stream(scene *at)
{
    crew_stream *stream = at->stream;
    at->stream = NULL;
    return crew_stream_destroy(stream);
}

static crew_status destroy_queue(scene *at) { return crew_queue_destroy(at->spare_queue); }

static crew_status destroy_pool(scene *at)
{
    crew_pool *pool = at->spare_pool;
    at->spare_pool = NULL;
    return crew_pool_destroy(pool);
}

static crew_status settled(scene *at) { return crew_wait_settled(at->future, crew_never()); }
static crew_status shut_down(scene *at)
{
    return crew_pool_shutdown(at->pool, far_off(), far_off());
}

static void ignore(void *copy) { (void)copy; }
static crew_status post_copy(scene *at) { return crew_post_copy(at->queue, ignore, "copy", 4); }

static crew_status finish_group(scene *at)
{
    crew_group_finish(at->group);
    return crew_is_settled(at->future) ? CREW_OK : CREW_FAILED;
}

static crew_status (*const waits[])(scene *) = {
    join,          join_timed,     join_helping,    take,         post,
    submit_timed,  queue_idle,     pool_idle,       map,          for_ranges,
    push,          next,           next_unpushed,   run_loop,     await_on_loop,
    create_pool,   destroy_stream, destroy_queue,   destroy_pool, group_idle,
    group_helping, group_timed,    submit_to_group, for_with,     both,
    together,      settled,        shut_down,       post_copy,    finish_group,
};

static void set_up(scene *at, int wait)
{
    *at = (scene){.gate = CLOSED_GATE, .wait = waits[wait], .pool = new_pool(2)};
    at->queue = new_queue(at->pool, (crew_queue_options){.capacity = 2});
    assert_ok(crew_group_create(NULL, &at->group));
    at->future =
        submit_with(at->queue, pass_gate, &at->gate, (crew_job_options){.group = at->group});
    assert_ok(crew_stream_create(at->queue, 1, &at->stream));
    assert_ok(crew_stream_create(at->queue, 1, &at->empty_stream));
    assert_ok(crew_stream_push(at->stream, pass_gate, &at->gate, NULL));
    gate_await_arrivals(&at->gate, 2);
    assert_ok(crew_loop_create(&at->loop));
    assert_ok(crew_then(at->future, crew_loop_queue(at->loop), pass_on, NULL, NULL, NULL));
    at->spare_queue = new_queue(at->pool, (crew_queue_options){0});
    assert_ok(crew_post(at->spare_queue, count_task, &at->runs));
    at->spare_pool = new_pool(1);
    occupy(crew_pool_queue(at->spare_pool), &at->gate, 1);
}

static crew_result make_call(void *a_scene)
{
    scene *at = a_scene;
    if (at->cancels_itself)
        pthread_cancel(pthread_self());
    at->status = at->wait(at);
    at->returned = true;
    pthread_testcancel();
    at->outlived_cancel = true;
    return crew_ok(NULL);
}

static void start_waiting(scene *at, caller *waiter)
{
    caller_start(waiter, make_call, at);
    caller_await_blocked(waiter);
}

static void let_wait_end(scene *at, caller *waiter)
{
    ck_assert(!at->returned);
    gate_open(&at->gate);
    if (at->wait == push)
        assert_ok(crew_stream_next(at->stream).status);
    if (at->wait == next_unpushed)
        assert_ok(crew_stream_push(at->empty_stream, return_arg, NULL, NULL));
    caller_join(waiter);
    ck_assert(at->returned);
    assert_ok(at->status);

    crew_release(at->future);
    crew_group_release(at->group);
    assert_ok(crew_stream_destroy(at->stream));
    assert_ok(crew_stream_destroy(at->empty_stream));
    assert_ok(crew_pool_destroy(at->pool));
    assert_ok(crew_pool_destroy(at->spare_pool));
    assert_ok(crew_loop_destroy(at->loop));
}

static void check_cancel_is_put_off(int wait, bool comes_first)
{
    scene at;
    caller waiter;
    set_up(&at, wait);
    at.cancels_itself = comes_first;
    start_waiting(&at, &waiter);
    if (!comes_first)
        ck_assert_int_eq(pthread_cancel(waiter.thread), 0);
    let_wait_end(&at, &waiter);
    ck_assert(!at.outlived_cancel);
}

TEST_EACH(a_cancel_during_a_wait_acts_only_after_the_call, LENGTH(waits))
{
    check_cancel_is_put_off(_i, false);
}

TEST_EACH(a_cancel_before_a_wait_acts_only_after_the_call, LENGTH(waits))
{
    check_cancel_is_put_off(_i, true);
}

/* Reads files, and writes, reads and closes the loop's descriptor. */
static crew_status use_descriptors(scene *at)
{
    crew_loop *loop = NULL;
    if (crew_cpu_count() < 1 || crew_loop_create(&loop) != CREW_OK || crew_loop_fd(loop) < 0 ||
        crew_post(crew_loop_queue(loop), count_task, &at->runs) != CREW_OK ||
        crew_loop_poll(loop) != CREW_OK)
        return CREW_FAILED;
    return crew_loop_destroy(loop);
}

static crew_status sleep_outside_a_job(scene *at)
{
    at->runs++;
    return crew_sleep_until(crew_in_ms(1));
}

static crew_result sleep_until_stopped(void *unused)
{
    (void)unused;
    return (crew_result){.status = crew_sleep_until(far_off())};
}

/* Starts a timeout thread, waits for it to act, and joins it. */
static crew_status use_a_timeout(scene *at)
{
    crew_pool *pool = NULL;
    crew_job_options options = {.stop_by = crew_in_ms(1), .free_arg = count_task};
    if (crew_pool_create(&(crew_pool_options){.workers = 1}, &pool) != CREW_OK ||
        crew_submit_with(crew_pool_queue(pool), sleep_until_stopped, &at->runs, &options, NULL) !=
            CREW_OK)
        return CREW_FAILED;
    return crew_pool_destroy(pool);
}

static crew_status (*const self_ending_calls[])(scene *) = {use_descriptors, sleep_outside_a_job,
                                                            use_a_timeout};

TEST_EACH(descriptors_sleeps_and_timeouts_are_not_cancellation_points, LENGTH(self_ending_calls))
{
    scene at = {.wait = self_ending_calls[_i], .cancels_itself = true};
    caller user;
    caller_start(&user, make_call, &at);
    caller_join(&user);
    ck_assert(at.returned && !at.outlived_cancel);
    assert_ok(at.status);
    ck_assert_int_eq(at.runs, 1);
}

static atomic_int signals_handled;
static atomic_int signals_on_workers;
static _Thread_local volatile sig_atomic_t is_worker;

static void count_signal(int number)
{
    (void)number;
    signals_on_workers += is_worker;
    signals_handled++;
}

/* Without SA_RESTART, so that every system call that can give EINTR does. */
static void catch_signals(void)
{
    ck_assert_int_eq(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
}

static void signal_while_blocked(pthread_t thread, int id)
{
    enum { SIGNALS = 5 };
    await_thread_blocked(id);
    for (int i = 0; i < SIGNALS; i++) {
        int before = signals_handled;
        ck_assert_int_eq(pthread_kill(thread, SIGUSR1), 0);
        await_that(signals_handled > before);
        await_thread_blocked(id);
    }
}

TEST_EACH(signals_do_not_end_a_wait, LENGTH(waits))
{
    scene at;
    caller waiter;
    catch_signals();
    set_up(&at, _i);
    start_waiting(&at, &waiter);
    signal_while_blocked(waiter.thread, waiter.id);
    let_wait_end(&at, &waiter);
}

typedef struct napper {
    atomic_bool began;
    pthread_t thread;
    int id;
} napper;

static crew_result nap(void *a_napper)
{
    napper *self = a_napper;
    self->thread = pthread_self();
    self->id = gettid();
    self->began = true;
    return (crew_result){.status = crew_sleep_until(far_off())};
}

TEST(signals_do_not_end_a_jobs_sleep)
{
    napper sleeper = {0};
    catch_signals();
    crew_pool *pool = new_pool(1);
    crew_future *job = submit(crew_pool_queue(pool), nap, &sleeper);
    await_that(sleeper.began);
    signal_while_blocked(sleeper.thread, sleeper.id);
    ck_assert(!crew_is_settled(job));
    ck_assert(!crew_cancel(job));
    assert_status(finish(job).status, CREW_CANCELLED);
    assert_ok(crew_pool_destroy(pool));
}

enum { STORM_WORKERS = 3, STORM_ROUNDS = 100, STORM_JOBS = 50, STORM_SIGNALS = 500 };
enum { MAIN_THREAD = STORM_WORKERS, TIMEOUT_THREAD, STORM_THREADS };

typedef struct storm {
    pthread_t targets[STORM_THREADS];
    bool has_timeout_thread;
    atomic_bool over;
} storm;

static int join_storm(int index, void *a_storm)
{
    is_worker = true;
    ((storm *)a_storm)->targets[index] = pthread_self();
    return 0;
}

/* A job that expires before it starts has its free_arg called on the timeout thread. */
static void join_storm_as_timeout_thread(void *a_storm)
{
    storm *self = a_storm;
    if (!pthread_equal(pthread_self(), self->targets[MAIN_THREAD]) && !is_worker)
        self->has_timeout_thread = join_storm(TIMEOUT_THREAD, self) == 0;
}

static void find_timeout_thread(storm *self, crew_queue *queue)
{
    while (!self->has_timeout_thread) {
        crew_job_options options = {.start_at = far_off(),
                                    .stop_by = crew_in_ms(1),
                                    .free_arg = join_storm_as_timeout_thread};
        assert_status(finish(submit_with(queue, return_arg, self, options)).status, CREW_EXPIRED);
    }
}

static crew_result rage(void *a_storm)
{
    storm *self = a_storm;
    while (!self->over) {
        for (size_t i = 0; i < LENGTH(self->targets); i++)
            pthread_kill(self->targets[i], SIGUSR1);
        nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL); /* the targets need time to move */
    }
    return crew_ok(NULL);
}

/* Blocks on room, a timer, a timeout, the loop and a batch. */
static void work_one_round(crew_queue *queue, crew_loop *loop, atomic_int *runs)
{
    for (int i = 0; i < STORM_JOBS; i++)
        assert_ok(crew_post(queue, count_task, runs));
    crew_deadline due = crew_in_ns(200000);
    crew_future *timer = submit_with(queue, return_arg, NULL, (crew_job_options){.start_at = due});
    crew_future *on_loop = NULL;
    assert_ok(crew_then(timer, crew_loop_queue(loop), pass_on, NULL, NULL, &on_loop));
    assert_ok(crew_join(timer).status);
    crew_deadline woken = crew_now();
    crew_deadline deadline = crew_in_ns(200000);
    assert_status(crew_join_until(on_loop, deadline).status, CREW_TIMEOUT);
    if (woken.ns < due.ns || crew_now().ns < deadline.ns)
        ck_abort_msg("a timer or a timeout came early");
    assert_ok(crew_loop_await(loop, on_loop).status);
    assert_ok(crew_for(queue, STORM_JOBS, 1, do_range, runs));
    assert_ok(crew_queue_wait_idle(queue));
    crew_release(timer);
    crew_release(on_loop);
}

/* Blocks in a sleep, a group, a split and a team, and waits for a timeout. */
static void stop_and_split_one_round(crew_queue *queue, atomic_int *runs)
{
    crew_deadline deadline = crew_in_ns(200000);
    assert_ok(crew_sleep_until(deadline));
    if (crew_now().ns < deadline.ns)
        ck_abort_msg("a sleep ended early");

    crew_group *group = NULL;
    deadline = crew_in_ns(200000);
    assert_ok(crew_group_create(&(crew_group_options){.stop_by = deadline}, &group));
    assert_ok(crew_submit_with(queue, sleep_until_stopped, NULL,
                               &(crew_job_options){.group = group}, NULL));
    crew_result ended = crew_group_wait(group);
    if (crew_now().ns < deadline.ns ||
        (ended.status != CREW_EXPIRED && ended.error != CREW_TIMEOUT))
        ck_abort_msg("a group ended early, or not by its timeout");
    crew_group_release(group);

    assert_ok(crew_both(queue, count_task, runs, count_task, runs));
    assert_ok(crew_together(queue, STORM_WORKERS, take_part, runs));
}

TEST_EACH(a_storm_of_signals_loses_no_job_and_cuts_no_wait_short, 2)
{
    bool workers_block_it = _i;
    storm weather = {.targets[MAIN_THREAD] = pthread_self()};
    catch_signals();
    sigset_t signal, before;
    sigemptyset(&signal);
    sigaddset(&signal, SIGUSR1);
    pthread_sigmask(workers_block_it ? SIG_BLOCK : SIG_UNBLOCK, &signal, &before);
    crew_pool *pool = new_pool_with((crew_pool_options){.workers = STORM_WORKERS,
                                                        .capacity = 4,
                                                        .on_worker_start = join_storm,
                                                        .context = &weather});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    crew_loop *loop = NULL;
    assert_ok(crew_loop_create(&loop));
    find_timeout_thread(&weather, crew_pool_queue(pool));
    caller sender;
    caller_start(&sender, rage, &weather);

    atomic_int runs = 0;
    int rounds = 0;
    for (; rounds < STORM_ROUNDS || signals_handled < STORM_SIGNALS; rounds++) {
        work_one_round(crew_pool_queue(pool), loop, &runs);
        stop_and_split_one_round(crew_pool_queue(pool), &runs);
    }
    weather.over = true;
    caller_join(&sender);
    assert_ok(crew_pool_destroy(pool));
    assert_ok(crew_loop_destroy(loop));
    ck_assert_int_eq(runs, (2L * STORM_JOBS + 2 + STORM_WORKERS) * rounds);
    ck_assert_int_eq(signals_on_workers == 0, workers_block_it);
}
