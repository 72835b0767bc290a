#include "leftovers.h"

#include <crew/crew.h>
#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ADOPTED = 0, /* in place of a session */
    LOOK_EVERY_MS = 20,
    KILL_AFTER_MS = 2000,
    GIVE_UP_AFTER_MS = 10000, /* a process that is stuck in the kernel outlasts SIGKILL */
};

bool leftovers_adopt(void)
{
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, no exit status would be kept */
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

/* Linux gives orphans to the main thread. __WNOTHREAD leaves the workers their own children. */
void leftovers_reap(void)
{
    while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0)
        continue;
}

/* A child in this program's own session is the shell's, as in `each > >(tee log)`. */
static bool signal_if_adopted(pid_t pid, int signal_number)
{
    pid_t group = getpgid(pid);
    if (group <= 1 || getsid(pid) == getsid(0))
        return false;
    pid_t reaped = waitpid(pid, NULL, WNOHANG);
    /* The children of one that was just reaped are adopted now, so it counts once more. */
    return reaped > 0 || (reaped == 0 && kill(-group, signal_number) == 0);
}

static bool signal_if_in(pid_t session, pid_t pid, int signal_number)
{
    return getsid(pid) == session &&
           (waitpid(pid, NULL, WNOHANG) > 0 || kill(pid, signal_number) == 0);
}

/* Returns false if there was no process to signal. */
static bool signal_all(pid_t session, int signal_number)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return session != ADOPTED && kill(-session, signal_number) == 0;
    bool any = false;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            any |= session == ADOPTED ? signal_if_adopted(pid, signal_number)
                                      : signal_if_in(session, pid, signal_number);
    }
    closedir(processes);
    return any;
}

void leftovers_end_session(pid_t session, void (*pause)(int ms, void *context), void *context)
{
    crew_deadline kill_at = crew_in_ms(KILL_AFTER_MS), give_up_at = crew_in_ms(GIVE_UP_AFTER_MS);
    /* A stopped process acts on SIGTERM only once it is continued. */
    bool any = signal_all(session, SIGTERM) && signal_all(session, SIGCONT);
    for (bool is_last_look = false; any && !is_last_look;) {
        pause(LOOK_EVERY_MS, context);
        is_last_look = crew_now().ns >= give_up_at.ns;
        any = signal_all(session, crew_now().ns < kill_at.ns ? 0 : SIGKILL);
    }
}

static void sleep_for(int ms, void *context)
{
    (void)context;
    poll(NULL, 0, ms);
}

void leftovers_end_adopted(void)
{
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0) /* it has a child */
        leftovers_end_session(ADOPTED, sleep_for, NULL);
}
