/* The command line. */
#ifndef EACH_OPTIONS_H
#define EACH_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct each_options {
    char **words; /* the command and its first arguments, and then NULL */
    int jobs, attempts;
    int64_t timeout_ns, delay_ns;
    double rate;
    bool halts, zero_ends_lines;
} each_options;

/* Exits after --help or a mistake. */
each_options options_parse(int argc, char **argv);

#endif
