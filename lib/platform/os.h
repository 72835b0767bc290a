/* What the library needs from the operating system. */
#ifndef CREW_OS_H
#define CREW_OS_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__linux__) && !defined(CREW_POSIX_ONLY)
#define OS_LINUX 1
#else
#define OS_LINUX 0
#endif

/* Marks a variable that no other module can see, so that reaching it takes no look-up. */
#ifdef _WIN32
#define OS_HIDDEN
#else
#define OS_HIDDEN __attribute__((visibility("hidden")))
#endif

enum { CACHE_LINE = 64, NS_PER_MS = 1000000 };
#define NS_PER_SECOND 1000000000 /* clang warns of an enum in arithmetic with a double */
#define NEVER INT64_MAX

/* Monotonic nanoseconds, always positive. */
int64_t crew__clock(void);

/* A time that crew__clock has not passed. It is far cheaper, and may be 50 ms too late. */
int64_t crew__clock_ceiling(void);

/* How many threads can run at the same instant, whatever the quota. */
int crew__cpus_allowed(void);

/* On Linux, the CPU quota in whole CPUs, rounded up, or INT_MAX. Each path starts with `root`. */
int crew__cgroup_cpus(const char *root);

typedef pthread_t sync_thread;

/* How a pool's threads start. It is filled by the thread that creates the pool. */
typedef struct thread_settings {
    size_t stack_size; /* the bytes that a job may use */
#ifndef _WIN32
    sigset_t quiet_mask; /* that thread's mask, and every signal but those of faults */
#endif
} thread_settings;

/* A `stack_size` of 0 means the default. */
void crew__thread_settings_init(thread_settings *self, size_t stack_size);

/* Starts a thread with the caller's signal mask. False, with errno set, if the system refuses. */
bool crew__thread_start(sync_thread *thread, void *(*body)(void *), void *arg,
                        const thread_settings *settings);

/* The same, but the thread starts with every signal blocked. It then adopts the quiet mask. */
bool crew__quiet_thread_start(sync_thread *thread, void *(*body)(void *), void *arg,
                              const thread_settings *settings);
void crew__adopt_quiet_mask(const thread_settings *settings);

void crew__thread_join(sync_thread thread);

/* The length of the longest start of a UTF-8 text that fits `most` bytes in whole characters. */
static inline size_t whole_characters(const char *text, size_t most)
{
    size_t length = 0;
    while (length < most && text[length])
        length++;
    for (int i = 0; i < 3 && length > 0 && ((unsigned char)text[length] & 0xC0) == 0x80; i++)
        length--;
    return length;
}

void crew__thread_name_self(const char *name, int index);

/* The calling thread's rounding and flush-to-zero modes. They are 0 on other than x86 and ARM. */
uint64_t crew__float_modes(void);
void crew__set_float_modes(uint64_t modes);

/* Fills both words with bits that another process cannot guess. */
void crew__random_seed(uint64_t seed[2]);

/* Ends a forked child with status 127. It does not flush the buffers copied from its parent. */
_Noreturn void crew__exit_child(void);

/* Keeps pthread_cancel from acting between the two calls. */
int crew__defer_thread_cancel(void);
void crew__restore_thread_cancel(int saved);

/* Counts the forks that led to this process, from the first successful watch. It changes only in a
 * new child, which has one thread, so reading it needs no lock. */
extern OS_HIDDEN unsigned crew__fork_count;
bool crew__watch_forks(void);

/* A number that is never 0, and that no earlier call in this process has returned. */
size_t crew__next_serial(void);

/* A descriptor that is readable from fire until clear. On Windows it is a socket. */
typedef struct notifier {
    int read_fd;
    int write_fd;
} notifier;

bool crew__notifier_open(notifier *self); /* sets errno */
void crew__notifier_fire(const notifier *self);
void crew__notifier_clear(const notifier *self);
void crew__notifier_close(const notifier *self);

void *crew__heap_alloc(size_t size);
void crew__heap_free(void *block);

/* Memory that goes back to the system when freed, which malloc does not promise. */
void *crew__pages_alloc(size_t size);
void crew__pages_free(void *block, size_t size);

/* Gives back the memory behind whole pages of such a block. Their contents are lost. */
size_t crew__page_size(void);
void crew__pages_discard(void *pages, size_t size);

_Noreturn void crew__check_failed(const char *what); /* only with CREW_CHECKED */

#endif
