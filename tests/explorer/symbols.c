/* addr2line is slow to start and quick to answer, so each process keeps one running. It ends when
 * that process does, because its input closes. */
#include "symbols.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    pid_t owner; /* a forked child starts its own */
    FILE *questions;
    FILE *answers; /* NULL if it did not start */
} tool;

static void start_tool(void)
{
    tool.owner = getpid();
    tool.answers = NULL;
    int input[2];
    int output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0)
        return;
    char program[SYMBOL_BYTES];
    snprintf(program, sizeof program, "/proc/%d/exe", (int)tool.owner);
    char *arguments[] = {(char[]){"addr2line"}, (char[]){"-afie"}, program, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    if (posix_spawnp(NULL, arguments[0], &actions, NULL, arguments, environ) == 0) {
        tool.questions = fdopen(input[1], "w");
        tool.answers = fdopen(output[0], "r");
    }
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
}

static bool read_answer(char *text, int size)
{
    if (!fgets(text, size, tool.answers))
        return false;
    text[strcspn(text, "\n")] = '\0';
    return true;
}

static bool is_in_library(const char *path)
{
    static char library[PATH_MAX];
    static char file[PATH_MAX];
    if (!realpath(LIBRARY_DIRECTORY, library) || !realpath(path, file))
        return false;
    size_t length = strlen(library);
    return strncmp(file, library, length) == 0 && file[length] == '/';
}

/* `position` is "PATH:LINE". A compiler names its copies of a function "NAME.SUFFIX". */
static source_line parse_line(const char *function, char *position)
{
    source_line parsed = {0};
    char *colon = strrchr(position, ':');
    if (colon) {
        parsed.line = (int)strtol(colon + 1, NULL, 10);
        *colon = '\0';
    }
    const char *slash = strrchr(position, '/');
    snprintf(parsed.function, SYMBOL_BYTES, "%.*s", (int)strcspn(function, "."), function);
    snprintf(parsed.file, SYMBOL_BYTES, "%.*s", SYMBOL_BYTES - 1, slash ? slash + 1 : position);
    parsed.is_in_library = is_in_library(position);
    return parsed;
}

/* An answer is the address, and then two lines for each level. Nothing marks its end, so a second
 * question about address 0 follows it. */
int symbols_at(uint32_t place, source_line lines[MOST_INLINED])
{
    static char function[PATH_MAX];
    static char position[PATH_MAX];
    if (tool.owner != getpid())
        start_tool();
    if (!tool.answers)
        return 0;
    fprintf(tool.questions, "%#x\n0\n", place);
    fflush(tool.questions);
    int count = 0;
    read_answer(function, PATH_MAX);
    while (read_answer(function, PATH_MAX) && read_answer(position, PATH_MAX)) {
        if (strncmp(function, "0x", 2) == 0)
            break;
        if (count < MOST_INLINED)
            lines[count++] = parse_line(function, position);
    }
    read_answer(position, PATH_MAX);
    return count;
}
