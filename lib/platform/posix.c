/* os.h on every system but Windows: the clock, CPUs, memory, forks and a loop's descriptor. */
#include "platform/os.h"
#include "platform/poison.h"

#ifndef _WIN32
#include <crew/pool.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>
#if OS_LINUX
#include <sys/eventfd.h>
#include <sys/syscall.h>
#endif

static int64_t read_clock(clockid_t which)
{
    struct timespec now;
    clock_gettime(which, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

#ifdef __APPLE__
/* CLOCK_MONOTONIC advances there while the machine sleeps, and timed waits do not. */
int64_t crew__clock(void) { return read_clock(CLOCK_UPTIME_RAW); }
#else
int64_t crew__clock(void) { return read_clock(CLOCK_MONOTONIC); }
#endif

int64_t crew__clock_ceiling(void)
{
#if OS_LINUX
    /* The coarse clock lags by a tick, which is at most 10 ms. This allows for missed ticks. */
    enum { LONGEST_LAG_NS = 50 * NS_PER_MS };
    return read_clock(CLOCK_MONOTONIC_COARSE) + LONGEST_LAG_NS;
#else
    return crew__clock();
#endif
}

int crew__cpus_allowed(void)
{
#if OS_LINUX
    /* The C library's wrapper needs cpu_set_t, which a unity build may have hidden. */
    uint64_t allowed[128] = {0}; /* 8192 CPUs, the most that the kernel supports */
    int count = 0;
    if (syscall(SYS_sched_getaffinity, 0, sizeof allowed, allowed) > 0)
        for (size_t i = 0; i < sizeof allowed / sizeof *allowed; i++)
            count += __builtin_popcountll(allowed[i]);
    if (count > 0)
        return count;
#endif
    int saved = crew__defer_thread_cancel();
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    crew__restore_thread_cancel(saved);
    return online > 1 ? (int)online : 1;
}

int crew_cpu_count(void)
{
    int cpus = crew__cpus_allowed();
#if OS_LINUX
    int saved = crew__defer_thread_cancel();
    int quota = crew__cgroup_cpus("");
    crew__restore_thread_cancel(saved);
    if (quota < cpus)
        cpus = quota;
#endif
    return cpus;
}

#if OS_LINUX
enum { MAP_AT_ONCE = MAP_POPULATE }; /* one call is far cheaper than a fault for each page */
#else
enum { MAP_AT_ONCE = 0 };
#endif

static void *as_own_block(void *block, size_t size)
{
    if (block && UNLIKELY(crew__has_checker))
        crew__checker_ignore(block, size);
    return block;
}

void *crew__heap_alloc(size_t size) { return as_own_block(malloc(size), size); }

/* In crew.c, gcc -O3 would inline it into a branch that a pool's records never take, and warn. */
__attribute__((noinline)) void crew__heap_free(void *block) { free(block); }

void *crew__pages_alloc(size_t size)
{
    if (crew__has_leak_checker())
        return aligned_alloc(CACHE_LINE, size);
    void *block =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_AT_ONCE, -1, 0);
    return block == MAP_FAILED ? NULL : as_own_block(block, size);
}

void crew__pages_free(void *block, size_t size)
{
    if (crew__has_leak_checker())
        free(block);
    else
        munmap(block, size);
}

size_t crew__page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

void crew__pages_discard(void *pages, size_t size) { madvise(pages, size, MADV_DONTNEED); }

unsigned crew__fork_count;

static void count_fork(void) { crew__fork_count++; }

bool crew__watch_forks(void)
{
    /* Racing first callers may each add a handler, which is harmless: only a change matters. A lock
     * here could be inherited by a child in its locked state. */
    static atomic_bool watching;
    if (atomic_load(&watching))
        return true;
    if (pthread_atfork(NULL, NULL, count_fork) != 0)
        return false;
    atomic_store(&watching, true);
    return true;
}

/* A shell gives this status for a program that it could not start. */
void crew__exit_child(void) { _exit(127); }

/* A sandbox may refuse the call. The time and an address are then the best that there is. */
void crew__random_seed(uint64_t seed[2])
{
    if (getentropy(seed, 2 * sizeof *seed) == 0)
        return;
    seed[0] = (uint64_t)crew__clock();
    seed[1] = (uintptr_t)seed;
}

#if OS_LINUX
bool crew__notifier_open(notifier *self)
{
    self->read_fd = self->write_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return self->read_fd >= 0;
}
#elif defined(__APPLE__)
/* macOS has no pipe2. A program that another thread starts before the flags are set inherits the
 * two ends. Setting them cannot fail on a new descriptor. */
bool crew__notifier_open(notifier *self)
{
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    for (int i = 0; i < 2; i++) {
        fcntl(ends[i], F_SETFD, FD_CLOEXEC);
        fcntl(ends[i], F_SETFL, O_NONBLOCK);
    }
    *self = (notifier){ends[0], ends[1]};
    return true;
}
#else
bool crew__notifier_open(notifier *self)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    *self = (notifier){ends[0], ends[1]};
    return true;
}
#endif

/* The caller alternates fire and clear, so neither can find the descriptor full or block. */
void crew__notifier_fire(const notifier *self)
{
    int saved = crew__defer_thread_cancel();
    uint64_t one = 1;
    ssize_t written = write(self->write_fd, &one, sizeof one);
    (void)written;
    crew__restore_thread_cancel(saved);
}

void crew__notifier_clear(const notifier *self)
{
    int saved = crew__defer_thread_cancel();
    uint64_t count = 0;
    ssize_t got = read(self->read_fd, &count, sizeof count);
    (void)got;
    crew__restore_thread_cancel(saved);
}

void crew__notifier_close(const notifier *self)
{
    int saved = crew__defer_thread_cancel();
    close(self->read_fd);
    if (self->write_fd != self->read_fd)
        close(self->write_fd);
    crew__restore_thread_cancel(saved);
}
#endif
