#include "sync.h"

#include "os.h"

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
    return succeeded(pthread_mutex_init(&mutex->mutex, NULL));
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

static void retry_then_block(pthread_mutex_t *mutex)
{
    for (int64_t ns = FIRST_RETRY_NS; ns <= LAST_RETRY_NS; ns += ns / 2) {
        pause_for(ns);
        if (pthread_mutex_trylock(mutex) == 0)
            return;
    }
    pthread_mutex_lock(mutex);
}

/* Critical sections last tens of nanoseconds and blocking costs microseconds, so a loser retries.
 * But where the winner takes the mutex in a tight loop, taking turns would move its cache lines
 * between cores for every job. The loser then stays away for up to 25 microseconds, and both get
 * long runs. Watching for that takes time, so after a calm look the next few losers skip it. */
void crew__mutex_lock_contended(sync_mutex *mutex)
{
    unsigned eager = atomic_load_explicit(&mutex->eager_losers, memory_order_relaxed);
    if (eager > 0)
        eager--;
    else if (!await_lull(mutex))
        eager = EAGER_LOSERS;
    retry_then_block(&mutex->mutex);
    atomic_store_explicit(&mutex->eager_losers, eager, memory_order_relaxed);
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

bool crew__cond_wait(sync_cond *cond, sync_mutex *mutex, int64_t until)
{
    if (until <= 0)
        return false;
    int saved = crew__defer_thread_cancel();
    int error = 0;
    /* A 32-bit time_t holds 68 years of uptime. Anything later is never. */
    if (until / NS_PER_SECOND > INT32_MAX) {
        pthread_cond_wait(cond, &mutex->mutex);
    } else {
        struct timespec at = {(time_t)(until / NS_PER_SECOND), (long)(until % NS_PER_SECOND)};
        error = pthread_cond_timedwait(cond, &mutex->mutex, &at);
    }
    crew__restore_thread_cancel(saved);
    return error != ETIMEDOUT;
}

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
