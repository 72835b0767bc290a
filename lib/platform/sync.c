#include "sync.h"

#include "os.h"

#include <errno.h>
#include <time.h>

enum {
    /* Critical sections last tens of nanoseconds, and blocking costs microseconds. A loser that
     * stays away for longer each time also lets the winner keep the cache lines for several jobs.
     */
    FIRST_BACKOFF_PAUSES = 8,
    LAST_BACKOFF_PAUSES = 512,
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

bool crew__mutex_init(sync_mutex *mutex) { return succeeded(pthread_mutex_init(mutex, NULL)); }

void crew__mutex_lock_contended(sync_mutex *mutex)
{
    for (int pauses = FIRST_BACKOFF_PAUSES; pauses <= LAST_BACKOFF_PAUSES; pauses *= 2) {
        for (int i = 0; i < pauses; i++)
            pause_cpu();
        if (pthread_mutex_trylock(mutex) == 0)
            return;
    }
    pthread_mutex_lock(mutex);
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
        pthread_cond_wait(cond, mutex);
    } else {
        struct timespec at = {(time_t)(until / NS_PER_SECOND), (long)(until % NS_PER_SECOND)};
        error = pthread_cond_timedwait(cond, mutex, &at);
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
