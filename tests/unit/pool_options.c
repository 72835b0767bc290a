/* What a pool's workers are like: their number, signals, stacks, names, hooks and sleep. */
#include "scenes.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

enum { WORKERS = 3, MIB = 1024 * 1024 };

typedef struct roll_call {
    crew_pool *pool;
    gate all_here;
    atomic_int answered; /* a bit for each index */
} roll_call;

static void answer(void *arg)
{
    roll_call *roll = arg;
    int index = crew_worker_index(roll->pool);
    atomic_fetch_or(&roll->answered, index < 0 ? -1 : 1 << index);
    gate_pass(&roll->all_here);
}

TEST(each_worker_has_its_own_index)
{
    scene *s = IDLE_SCENE(.workers = WORKERS);
    ck_assert_int_eq(crew_pool_workers(s->pool), WORKERS);
    roll_call roll = {.pool = s->pool, .all_here = CLOSED_GATE};
    for (int i = 0; i < WORKERS; i++)
        assert_ok(crew_post(s->queue, answer, &roll));
    gate_await_arrivals(&roll.all_here, WORKERS);
    gate_open(&roll.all_here);
    scene_end(s);
    ck_assert_int_eq(roll.answered, (1 << WORKERS) - 1);
}

static crew_result index_in(void *pool) { return crew_ok(as_pointer(crew_worker_index(pool))); }

TEST(other_threads_have_no_index)
{
    scene *s = IDLE_SCENE(.workers = 1);
    crew_pool *other = new_pool(1);
    ck_assert_int_eq(crew_worker_index(s->pool), -1);
    ck_assert_int_eq(as_number(finish(submit(s->queue, index_in, other)).value), -1);
    ck_assert_int_eq(as_number(finish(submit(s->queue, index_in, NULL)).value), -1);
    assert_ok(crew_pool_destroy(other));
    scene_end(s);
}

#ifndef _WIN32 /* it has no signals, and tests/windows/platform.c tests its stacks */
static void run_on_worker(crew_pool_options options, crew_job_fn fn, void *arg)
{
    options.workers = 1;
    scene *s = scene_begin(options, false);
    assert_ok(call_in_job(s->queue, fn, arg));
    scene_end(s);
}

static crew_result read_mask(void *mask)
{
    return pthread_sigmask(SIG_SETMASK, NULL, mask) == 0 ? crew_ok(NULL) : crew_fail(0);
}

static void block_only(int signal_number)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, signal_number);
    ck_assert_int_eq(pthread_sigmask(SIG_SETMASK, &mask, NULL), 0);
}

static void assert_blocks_only(const sigset_t *mask, int signal_number)
{
    for (int number = 1; number <= SIGSYS; number++)
        ck_assert_int_eq(sigismember(mask, number), number == signal_number);
}

TEST(a_pool_changes_neither_its_creators_mask_nor_any_handler)
{
    struct sigaction before[SIGSYS + 1] = {0};
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, NULL, &before[number]);
    block_only(SIGUSR2);
    scene *s = BUSY_SCENE(.workers = 1);
    sigset_t mask;
    assert_ok(read_mask(&mask).status);
    assert_blocks_only(&mask, SIGUSR2);
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction now = {0};
        sigaction(number, NULL, &now);
        ck_assert(now.sa_handler == before[number].sa_handler);
    }
    scene_end(s);
}

static crew_result read_stack_size(void *size)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return crew_fail(0);
    pthread_attr_getstacksize(&attributes, size);
    pthread_attr_destroy(&attributes);
    return crew_ok(NULL);
}

/* The C library or a sanitizer may add to a stack, hence the ranges. */
static const struct {
    int asked, least, most;
} stacks[] = {{0, 8 * MIB, 10 * MIB},
              {1, 16 * 1024, 2 * MIB},
              {2 * MIB + 1, 2 * MIB + 1, 4 * MIB},
              {24 * MIB, 24 * MIB, 26 * MIB}};

TEST_EACH(a_stack_is_at_least_the_size_asked_for, LENGTH(stacks))
{
    size_t size = 0;
    run_on_worker((crew_pool_options){.stack_size = (size_t)stacks[_i].asked}, read_stack_size,
                  &size);
    ck_assert_uint_ge(size, (size_t)stacks[_i].least);
    ck_assert_uint_le(size, (size_t)stacks[_i].most);
}

TEST(the_default_stack_ignores_the_platforms_default)
{
    pthread_attr_t small;
    ck_assert_int_eq(pthread_attr_init(&small), 0);
    ck_assert_int_eq(pthread_attr_setstacksize(&small, MIB), 0);
    ck_assert_int_eq(pthread_setattr_default_np(&small), 0);
    pthread_attr_destroy(&small);
    size_t size = 0;
    run_on_worker((crew_pool_options){0}, read_stack_size, &size);
    ck_assert_uint_ge(size, (size_t)8 * MIB);
}
#endif

#ifndef CREW_POSIX_ONLY

typedef char thread_name[16];

static int read_name(int index, void *names)
{
    return pthread_getname_np(pthread_self(), ((thread_name *)names)[index], sizeof(thread_name));
}

static const struct {
    const char *given, *first, *eleventh;
} names[] = {{NULL, "crew-0", "crew-10"},
             {"io", "io-0", "io-10"},
             {"%s%n", "%s%n-0", "%s%n-10"},
             {"a-name-that-is-far-too-long", "a-name-that-i-0", "a-name-that--10"}};

TEST_EACH(workers_are_named_and_keep_their_index_when_cut, LENGTH(names))
{
    thread_name seen[11];
    scene_end(IDLE_SCENE(.workers = LENGTH(seen), .name = names[_i].given,
                         .on_worker_start = read_name, .context = seen));
    ck_assert_str_eq(seen[0], names[_i].first);
    ck_assert_str_eq(seen[10], names[_i].eleventh);
}

#endif

typedef struct hooks {
    int failing; /* an index, or -1 */
    gate entry;
    pid_t started_on[WORKERS], stopped_on[WORKERS];
    atomic_int starts, stops;
    crew_pool *pool;
} hooks;

static int record_start(int index, void *context)
{
    hooks *self = context;
    gate_pass(&self->entry);
    self->started_on[index] = gettid();
    self->starts++;
    return index == self->failing ? EIO : 0;
}

static void record_stop(int index, void *context)
{
    hooks *self = context;
    self->stopped_on[index] = gettid();
    self->stops++;
}

static crew_result create_hooked(void *context)
{
    crew_pool_options options = {.workers = WORKERS,
                                 .on_worker_start = record_start,
                                 .on_worker_stop = record_stop,
                                 .context = context};
    return report(crew_pool_create(&options, &((hooks *)context)->pool));
}

static crew_status create_with_slow_hooks(hooks *seen)
{
    caller creator;
    caller_start(&creator, create_hooked, seen);
    gate_await_arrivals(&seen->entry, WORKERS);
    caller_await_blocked(&creator);
    gate_open(&seen->entry);
    return caller_status(&creator);
}

TEST(create_waits_for_each_start_hook_and_destroy_for_each_stop_hook)
{
    hooks seen = {.failing = -1, .entry = CLOSED_GATE};
    assert_ok(create_with_slow_hooks(&seen));
    ck_assert_int_eq(seen.starts, WORKERS);
    ck_assert_int_eq(seen.stops, 0);
    assert_ok(crew_pool_destroy(seen.pool));
    ck_assert_int_eq(seen.stops, WORKERS);
    for (int i = 0; i < WORKERS; i++) {
        ck_assert_int_eq(seen.stopped_on[i], seen.started_on[i]);
        ck_assert_int_ne(seen.started_on[i], seen.started_on[(i + 1) % WORKERS]);
    }
}

TEST_EACH(a_failed_start_hook_stops_the_workers_that_started, WORKERS)
{
    hooks seen = {.failing = _i, .entry = CLOSED_GATE, .pool = as_pointer(1)};
    assert_status(create_with_slow_hooks(&seen), CREW_FAILED);
    ck_assert_ptr_null(seen.pool);
    ck_assert_int_eq(seen.stops, WORKERS - 1);
    for (int i = 0; i < WORKERS; i++)
        ck_assert_int_eq(seen.stopped_on[i], i == _i ? 0 : seen.started_on[i]);
}

static void note_stop(int index, void *letter)
{
    (void)index;
    note_task(letter);
}

TEST(the_stop_hook_runs_after_the_last_job)
{
    scene *s = BUSY_SCENE(.workers = 1, .on_worker_stop = note_stop, .context = as_pointer('.'));
    submit_notes(s->queue, "abc");
    scene_end(s);
    assert_notes("abc.");
}

typedef struct worker_identity {
    int id;
    pthread_t thread;
} worker_identity;

static crew_result identify(void *self)
{
    *(worker_identity *)self = (worker_identity){gettid(), pthread_self()};
    return crew_ok(NULL);
}

/* A number that grows whenever the worker runs. Windows counts CPU time too coarsely for that. */
static int64_t activity_of(worker_identity worker)
{
#ifdef _WIN32
    return times_asleep(worker.id);
#else
    clockid_t cpu_clock = 0;
    struct timespec used;
    ck_assert_int_eq(pthread_getcpuclockid(worker.thread, &cpu_clock), 0);
    ck_assert_int_eq(clock_gettime(cpu_clock, &used), 0);
    return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
#endif
}

TEST_EACH(an_idle_worker_uses_no_cpu_until_it_is_needed, 3)
{
    scene *s = IDLE_SCENE(.workers = 1, .never_spin = _i == 1);
    if (_i == 2)
        assert_ok(TRY_SUBMIT(s->queue, return_arg, NULL, .start_at = in_an_hour()));
    worker_identity worker;
    assert_ok(call_in_job(s->queue, identify, &worker));
    await_thread_blocked(worker.id);
    int64_t before = activity_of(worker);
    await_deadline(crew_in_ms(60));
    ck_assert_int_eq(activity_of(worker), before);
    assert_ok(call_in_job(s->queue, return_arg, NULL));
    scene_end(s);
}

TEST_EACH(no_wake_up_is_lost_with_or_without_spinning, 2)
{
    scene *s = IDLE_SCENE(.workers = 2, .never_spin = _i);
    enum { ROUNDS = 1000 };
    atomic_int calls = 0;
    for (int i = 0; i < ROUNDS; i++)
        finish(submit(s->queue, count_call, &calls));
    ck_assert_int_eq(calls, ROUNDS);
    scene_end(s);
}
