/* What the examples have in common as programs: starting, reading options and reporting. */
#ifndef EXAMPLES_PROGRAM_H
#define EXAMPLES_PROGRAM_H

#include <crew/crew.h>
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, MAX_WORKERS = 4096, MAX_AMOUNT = 1000 * 1000 };

/* Call it first. If descriptor 0, 1 or 2 is closed, the next file or socket would take its number
 * and be mistaken for a standard stream. The placeholder gives EBADF as a closed descriptor does.
 * It is a folder, because /dev/stdin would open /dev/null again as an empty file. */
static inline void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH) != fd)
            err(EXIT_FAILURE, "cannot reserve descriptor %d", fd);
}

/* One socket may well be both. A file would grow as fast as it is read. */
static inline bool is_also_the_output(FILE *input)
{
    struct stat in, out;
    return fstat(fileno(input), &in) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
           S_ISREG(in.st_mode) && in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

/* Unless the status is CREW_OK, says on standard error which action failed and why. */
static inline bool succeeded(crew_status status, const char *action)
{
    if (status != CREW_OK)
        warnx("cannot %s: %s", action,
              status == CREW_SYSTEM ? strerror(errno) : crew_status_text(status));
    return status == CREW_OK;
}

/* Exits with EXIT_USAGE, naming `what`, unless `text` is a decimal number in that range. */
static inline int number_argument(const char *what, const char *text, int least, int most)
{
    char *end = NULL;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || number < least || number > most) {
        fprintf(stderr, "%s: %s must be a number from %d to %d, not '%s'\n",
                program_invocation_short_name, what, least, most, text);
        exit(EXIT_USAGE);
    }
    return (int)number;
}

/* As number_argument, for a number above 0 that may have a fraction. */
static inline double amount_argument(const char *what, const char *unit, const char *text)
{
    char *end = NULL;
    double amount = strtod(text, &end);
    if (*end || !(amount > 0 && amount <= (double)MAX_AMOUNT))
        errx(EXIT_USAGE, "%s must be a number of %s above 0 and up to %d, not '%s'", what, unit,
             MAX_AMOUNT, text);
    return amount;
}

/* Reads seconds, and returns nanoseconds. It never returns 0, which would mean no limit. */
static inline int64_t duration_argument(const char *what, const char *text)
{
    int64_t ns = (int64_t)(amount_argument(what, "seconds", text) * 1e9);
    return ns > 0 ? ns : 1;
}

#endif
