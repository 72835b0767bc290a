/* What the system can tell about this process, and ways to fork it. */
#ifndef TEST_PROCESS_H
#define TEST_PROCESS_H

#include "support.h"

#ifndef _WIN32 /* tests/windows/posix.h has those that Windows can offer */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The number that follows `field` in a thread's status file. */
static inline unsigned long long thread_status(int thread_id, const char *field, int base)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/self/task/%d/status", thread_id);
    FILE *file = fopen(line, "r");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = strncmp(line, field, strlen(field)) == 0;
    if (file)
        fclose(file);
    if (!found)
        ck_abort_msg("thread %d has no %s", thread_id, field);
    return strtoull(line + strlen(field), NULL, base);
}

static inline int thread_count(void) { return (int)thread_status(gettid(), "Threads:", 10); }

static inline long resident_kib(void) { return (long)thread_status(gettid(), "RssAnon:", 10); }

static inline long peak_resident_kib(void)
{
    struct rusage usage;
    ck_assert_int_eq(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

static inline size_t malloc_bytes(void) { return mallinfo2().uordblks; }

static inline long times_asleep(int thread_id)
{
    return (long)thread_status(thread_id, "voluntary_ctxt_switches:", 10);
}

/* A child cannot free what it inherited, so it leaves by exec, which no leak checker inspects. */
static inline _Noreturn void leave_child(void)
{
    execlp("true", "true", (char *)NULL);
    _exit(EXIT_FAILURE);
}

static inline void assert_child_passes(pid_t child)
{
    ck_assert_int_gt(child, 0);
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

static inline void in_a_child(void (*check)(void *), void *arg)
{
    pid_t child = fork();
    if (child == 0) {
        check(arg);
        leave_child();
    }
    assert_child_passes(child);
}
#endif

#endif
