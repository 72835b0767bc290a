/* The CPU quota of a Linux container. */
#include "platform/os.h"

#ifdef __linux__
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_SIZE = 4096 };

typedef struct cgroup {
    int version;          /* 0 until one is found */
    char path[PATH_SIZE]; /* within its hierarchy */
} cgroup;

static FILE *open_in(const char *directory, const char *name)
{
    char path[PATH_SIZE];
    int length = snprintf(path, sizeof path, "%s/%s", directory, name);
    return length > 0 && length < PATH_SIZE ? fopen(path, "re") : NULL;
}

static bool lists_cpu(char *names)
{
    for (const char *name; (name = strsep(&names, ",\n"));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* Lines are "id:controllers:path". A v1 cpu controller overrides the v2 line, which names none. */
static void find_own_cgroup(const char *root, cgroup *own)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return;
    char *line = NULL;
    size_t size = 0;
    while (own->version != 1 && getline(&line, &size, file) > 0) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (!path || strlen(path) >= PATH_SIZE)
            continue;
        bool unified = *controllers == '\0';
        if (unified || lists_cpu(controllers)) {
            own->version = unified ? 2 : 1;
            memcpy(own->path, path, strlen(path) + 1);
        }
    }
    free(line);
    (void)fclose(file);
}

/* Reads up to two numbers. A word such as "max" reads as 0. */
static void read_numbers(const char *directory, const char *name, long long numbers[2])
{
    FILE *file = open_in(directory, name);
    if (!file)
        return;
    char text[64];
    if (fgets(text, sizeof text, file)) {
        char *rest = NULL;
        numbers[0] = strtoll(text, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    (void)fclose(file);
}

static int quota_of(const char *directory, int version)
{
    long long numbers[2] = {0};
    read_numbers(directory, version == 2 ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    long long quota = numbers[0];
    long long period = numbers[1];
    if (version == 1) {
        numbers[0] = 0;
        read_numbers(directory, "cpu.cfs_period_us", numbers);
        period = numbers[0];
    }
    if (quota <= 0 || period <= 0 || quota / period >= INT_MAX)
        return INT_MAX;
    return (int)((quota - 1) / period + 1);
}

/* An ancestor's quota may be the tightest, so this walks up to the mount point. */
static int tightest_quota(const char *root, const char *mount, const char *below, int version)
{
    char directory[PATH_SIZE];
    int length = snprintf(directory, sizeof directory, "%s%s%s", root, mount, below);
    if (length < 0 || length >= PATH_SIZE)
        return INT_MAX;
    char *top = directory + strlen(root) + strlen(mount);
    int cpus = INT_MAX;
    for (char *end = directory + length; end; end = strrchr(top, '/')) {
        *end = '\0';
        int quota = quota_of(directory, version);
        cpus = quota < cpus ? quota : cpus;
    }
    return cpus;
}

/* mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits. */
static char *unescape(char *field)
{
    char *to = field;
    for (const char *from = field; *from; from++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return field;
}

/* In a cgroup namespace, the path of a group outside it climbs with "..". */
static bool climbs(const char *path)
{
    for (const char *step = path; (step = strstr(step, "/..")); step++)
        if (step[3] == '/' || step[3] == '\0')
            return true;
    return false;
}

/* A line is "id parent device subtree mount-point ... - type source options". */
static int quota_under_mount(const char *root, const cgroup *own, char *line)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return INT_MAX;
    *tail = '\0';
    tail += 3;
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (own->version == 2 ? strcmp(type, "cgroup2") != 0
                          : strcmp(type, "cgroup") != 0 || !lists_cpu(tail))
        return INT_MAX;

    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *subtree = strsep(&line, " ");
    char *mount = strsep(&line, " ");
    if (!mount)
        return INT_MAX;
    size_t shared = strcmp(unescape(subtree), "/") == 0 ? 0 : strlen(subtree);
    if (strncmp(own->path, subtree, shared) != 0 ||
        (own->path[shared] != '/' && own->path[shared] != '\0') || climbs(own->path + shared))
        return INT_MAX;
    return tightest_quota(root, unescape(mount), own->path + shared, own->version);
}

int crew__cgroup_cpus(const char *root)
{
    cgroup own = {0};
    find_own_cgroup(root, &own);
    FILE *mounts = own.version ? open_in(root, "proc/self/mountinfo") : NULL;
    if (!mounts)
        return INT_MAX;
    int cpus = INT_MAX;
    char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, mounts) > 0) {
        int quota = quota_under_mount(root, &own, line);
        cpus = quota < cpus ? quota : cpus;
    }
    free(line);
    (void)fclose(mounts);
    return cpus;
}
#endif
