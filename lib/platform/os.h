/* What the library needs from the operating system. */
#ifndef CREW_OS_H
#define CREW_OS_H

#include <sync.h>

#if defined(__linux__) && !defined(CREW_POSIX_ONLY)
#define OS_LINUX 1
#else
#define OS_LINUX 0
#endif

enum { CACHE_LINE = 64, NS_PER_MS = 1000000, NS_PER_SECOND = 1000000000 };

#define NEVER INT64_MAX

/* Monotonic nanoseconds, always positive. */
int64_t crew__clock(void);

/* How many threads can run at the same instant, whatever the quota. */
int crew__cpus_allowed(void);

/* False, with errno set, if the system refuses. */
bool crew__thread_start(sync_thread *thread, void *(*run)(void *), void *arg, size_t stack_size,
                        bool keep_signals);
void crew__thread_join(sync_thread thread);
void crew__thread_name_self(const char *name, int index);
_Noreturn void crew__thread_exit(void);

/* Keeps pthread_cancel from acting between the two calls. */
int crew__defer_thread_cancel(void);
void crew__restore_thread_cancel(int saved);

/* Counts the forks that led to this process, from the first successful watch. It changes only in a
 * new child, which has one thread, so reading it needs no lock. */
extern unsigned crew__fork_count;
bool crew__watch_forks(void);

/* A descriptor that is readable from fire until clear. */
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

#endif
