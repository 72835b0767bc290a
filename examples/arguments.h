/* What the examples' command lines have in common. */
#ifndef EXAMPLES_ARGUMENTS_H
#define EXAMPLES_ARGUMENTS_H

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2, MAX_WORKERS = 4096 };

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

#endif
