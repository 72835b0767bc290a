/* The output comes through pipes. If a command had the spool's file itself, `>/dev/stdout` would
 * empty it, and a full disk could go unseen. */
#include "command.h"

#include "leftovers.h"
#include "stoppable_poll.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { OUTPUT, ERRORS, PROCESS, SOURCE_COUNT };

typedef struct command {
    pid_t pid;
    struct pollfd sources[SOURCE_COUNT]; /* each is -1 once it has ended */
    spool *spools[2];
    int error;
} command;

/* In a session of its own, a command that asks for a password at the terminal fails. In a mere
 * process group it would be suspended for ever. */
static int spawn(pid_t *pid, char *const *argv, int output, int errors)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    int error = ENOMEM;
    if (posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO) == 0)
        error = posix_spawnp(pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Every descriptor has O_CLOEXEC from the start, since another worker may spawn at any moment. */
static int start(command *self, char *const *words, char *last_word)
{
    size_t count = 0;
    while (words[count])
        count++;
    char **argv = calloc(count + 2, sizeof *argv);
    if (!argv)
        return ENOMEM;
    memcpy(argv, words, count * sizeof *argv);
    argv[count] = last_word;
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    int error = pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0
                    ? spawn(&self->pid, argv, output[1], errors[1])
                    : errno;
    free(argv);
    close_once(&output[1]);
    close_once(&errors[1]);
    self->sources[OUTPUT].fd = output[0];
    self->sources[ERRORS].fd = errors[0];
    return error;
}

/* Acts on the result of a poll. */
static void collect(command *self)
{
    char piece[64 * 1024]; /* as much as a pipe holds */
    for (int i = 0; i < SOURCE_COUNT; i++) {
        struct pollfd *source = &self->sources[i];
        if (!source->revents)
            continue;
        bool has_bytes = i != PROCESS && source->revents & POLLIN;
        ssize_t size = has_bytes ? read(source->fd, piece, sizeof piece) : 0;
        if (size < 0 ||
            (size > 0 && !self->error && !spool_append(self->spools[i], piece, (size_t)size)))
            self->error = errno;
        if (size <= 0)
            close_once(&source->fd);
    }
}

/* A command may print as it cleans up after SIGTERM. */
static void collect_within(int ms, void *context)
{
    command *self = context;
    if (poll(self->sources, SOURCE_COUNT, ms) > 0)
        collect(self);
}

static outcome await_end(command *self)
{
    struct pollfd *sources = self->sources;
    sources[PROCESS].fd = (int)syscall(SYS_pidfd_open, self->pid, 0);
    if (sources[PROCESS].fd < 0)
        return (outcome){NOT_STARTED, errno};
    while (sources[OUTPUT].fd >= 0 || sources[ERRORS].fd >= 0 || sources[PROCESS].fd >= 0) {
        int error = stoppable_poll(sources, SOURCE_COUNT);
        if (error)
            return (outcome){error == ECANCELED ? STOPPED : OUTPUT_LOST, error};
        collect(self);
        if (self->error)
            return (outcome){OUTPUT_LOST, self->error};
    }
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)self->pid, &end, WEXITED) != 0)
        return (outcome){OUTPUT_LOST, errno};
    return (outcome){end.si_code == CLD_EXITED ? EXITED : KILLED, end.si_status};
}

outcome command_run(char *const *words, char *last_word, spool *output, spool *errors)
{
    command self = {.spools = {output, errors}};
    for (int i = 0; i < SOURCE_COUNT; i++)
        self.sources[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    outcome result = {NOT_STARTED, start(&self, words, last_word)};
    if (result.code == 0) {
        result = await_end(&self);
        bool has_ended = result.kind == EXITED || result.kind == KILLED;
        if (!has_ended || kill(-self.pid, 0) == 0) {
            leftovers_end_session(self.pid, collect_within, &self);
            collect_within(0, &self);
        }
    }
    for (int i = 0; i < SOURCE_COUNT; i++)
        close_once(&self.sources[i].fd);
    return result;
}
