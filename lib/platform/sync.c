/* The slow paths of sync.h: contended mutexes, condition variables and polling. */
#include "platform/sync.h"

#include <errno.h>
#include <time.h>

enum {
    FIRST_RETRY_NS = 64,
    LAST_RETRY_NS = 4000,
    HOT_TURN_NS = 400, /* a mutex that is taken this often is hot */
    FIRST_LULL_NS = 800,
    LULL_ROUNDS = 5,
    EAGER_LOSERS = 15,
    POLLS_PER_CLOCK_READ = 8,
};

static void pause_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ __volatile__("isb");
#else
    atomic_signal_fence(memory_order_seq_cst);
#endif
}

static bool succeeded(int error)
{
    if (error != 0)
        errno = error;
    return error == 0;
}

bool crew__mutex_init(sync_mutex *mutex)
{
    atomic_init(&mutex->turns, 0);
    atomic_init(&mutex->eager_losers, 0);
    mutex->favours_holder = false;
    sync_note_holder(mutex, false);
    return succeeded(NATIVE(mutex_init)(&mutex->mutex, NULL));
}

static void pause_for(int64_t ns)
{
    int64_t until = crew__clock() + ns;
    do
        pause_cpu();
    while (crew__clock() < until);
}

static bool stays_hot_for(const sync_mutex *mutex, int64_t ns)
{
    unsigned before = atomic_load_explicit(&mutex->turns, memory_order_relaxed);
    pause_for(ns);
    return atomic_load_explicit(&mutex->turns, memory_order_relaxed) - before >= ns / HOT_TURN_NS;
}

/* False if the mutex was not hot for long. */
static bool await_lull(const sync_mutex *mutex)
{
    int rounds = 0;
    while (rounds < LULL_ROUNDS && stays_hot_for(mutex, FIRST_LULL_NS << rounds))
        rounds++;
    return rounds >= 2;
}

static void retry_then_block(NATIVE(mutex_t) * mutex)
{
    for (int64_t ns = FIRST_RETRY_NS; ns <= LAST_RETRY_NS; ns += ns / 2) {
        pause_for(ns);
        if (NATIVE(mutex_trylock)(mutex) == 0)
            return;
    }
    NATIVE(mutex_lock)(mutex);
}

/* On one CPU the holder cannot run while another thread spins. Each thread asks the system once. */
static bool holder_can_run(void)
{
    static _Thread_local int cpus;
    if (cpus == 0)
        cpus = crew__cpus_allowed();
    return cpus > 1;
}

/* Critical sections last tens of nanoseconds and blocking costs microseconds, so a loser retries.
 *
 * But where the winner takes the mutex in a tight loop, taking turns would move its cache lines
 * between cores for every job. If the mutex favours its holder, the loser then stays away for up to
 * 25 microseconds, and both get long runs. Watching for that takes time, so after a calm look the
 * next few losers skip it. The benchmark's `fib` and `event-loop` rows are slower without it. */
void crew__mutex_lock_contended(sync_mutex *mutex)
{
    if (!holder_can_run()) {
        NATIVE(mutex_lock)(&mutex->mutex);
        return;
    }
    unsigned short eager = atomic_load_explicit(&mutex->eager_losers, memory_order_relaxed);
    if (eager > 0)
        eager--;
    else if (!mutex->favours_holder || !await_lull(mutex))
        eager = EAGER_LOSERS;
    retry_then_block(&mutex->mutex);
    atomic_store_explicit(&mutex->eager_losers, eager, memory_order_relaxed);
}

#ifndef _WIN32
static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

#ifdef __APPLE__
/* macOS cannot give a condition variable the monotonic clock, but it can wait for a duration. It
 * measures that on CLOCK_UPTIME_RAW, as crew__clock does. */
bool crew__cond_init(sync_cond *cond) { return succeeded(pthread_cond_init(cond, NULL)); }

static int timed_wait(sync_cond *cond, pthread_mutex_t *mutex, int64_t until)
{
    int64_t left = until - crew__clock();
    struct timespec duration = timespec_of(left);
    return left > 0 ? pthread_cond_timedwait_relative_np(cond, mutex, &duration) : ETIMEDOUT;
}
#else
static int timed_wait(sync_cond *cond, pthread_mutex_t *mutex, int64_t until)
{
    struct timespec at = timespec_of(until);
    return pthread_cond_timedwait(cond, mutex, &at);
}

bool crew__cond_init(sync_cond *cond)
{
    pthread_condattr_t attributes;
    if (!succeeded(pthread_condattr_init(&attributes)))
        return false;
    bool made = succeeded(pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC)) &&
                succeeded(pthread_cond_init(cond, &attributes));
    pthread_condattr_destroy(&attributes);
    return made;
}
#endif

bool crew__cond_wait(sync_cond *cond, sync_mutex *mutex, int64_t until)
{
    if (until <= 0)
        return false;
    int saved = crew__defer_thread_cancel();
    /* A 32-bit time_t holds 68 years of uptime. Anything later is never. */
    int error = until / NS_PER_SECOND > INT32_MAX ? pthread_cond_wait(cond, &mutex->mutex)
                                                  : timed_wait(cond, &mutex->mutex, until);
    crew__restore_thread_cancel(saved);
    return error != ETIMEDOUT;
}
#endif

bool crew__poll(bool (*ready)(const void *), const void *subject, int64_t ns)
{
    int64_t until = 0;
    for (;;) {
        for (int i = 0; i < POLLS_PER_CLOCK_READ; i++) {
            if (ready(subject))
                return true;
            pause_cpu();
        }
        int64_t now = crew__clock();
        if (until == 0)
            until = now + ns;
        else if (now >= until)
            return false;
    }
}

size_t crew__next_serial(void)
{
    static atomic_size_t last;
    size_t serial = atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
    return serial != 0 ? serial : crew__next_serial();
}
