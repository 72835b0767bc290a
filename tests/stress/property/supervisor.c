#include "supervisor.h"

#include "basics.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int to_supervisor = -1;

/* ThreadSanitizer would otherwise carry on, and the seed would be a later trial's. */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void) { return "halt_on_error=1"; }

void announce_seed(uint64_t seed)
{
    require(write(to_supervisor, &seed, sizeof seed) == (ssize_t)sizeof seed);
}

/* False if the child fell silent without ending. */
static bool follow(int from_child, int patience_seconds, uint64_t *seed)
{
    struct pollfd descriptor = {.fd = from_child, .events = POLLIN};
    while (poll(&descriptor, 1, patience_seconds * 1000) > 0)
        if (read(from_child, seed, sizeof *seed) <= 0)
            return true;
    return false;
}

bool supervise(void (*work)(const void *), const void *arg, int patience_seconds, uint64_t *seed)
{
    int ends[2];
    require(pipe(ends) == 0);
    pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        close(ends[0]);
        to_supervisor = ends[1];
        work(arg);
        exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    bool ended = follow(ends[0], patience_seconds, seed);
    if (!ended)
        kill(child, SIGABRT); /* for a core dump of every thread */
    int status = 0;
    require(waitpid(child, &status, 0) == child);
    close(ends[0]);

    if (!ended)
        fprintf(stderr, "A trial hung for %d seconds.\n", patience_seconds);
    else if (WIFSIGNALED(status))
        fprintf(stderr, "A trial failed: %s.\n", strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) != 0)
        fprintf(stderr, "The trials ended with status %d.\n", WEXITSTATUS(status));
    return ended && status == 0;
}
