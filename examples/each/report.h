/* Prints each line's output, and at the end the lines that failed. */
#ifndef EACH_REPORT_H
#define EACH_REPORT_H

#include "command.h"

#include <stdint.h>

/* A line of the input, and what came of it. */
typedef struct line {
    uintmax_t number;
    char *text;
    bool is_too_long;
    int attempts; /* so far */
    outcome last;
    bool timed_out;
    spool output; /* of the last attempt */
    spool errors; /* of every attempt */
} line;

/* Start from zeroes, and set `command`. */
typedef struct report {
    const char *command;
    uintmax_t tried, failed, last_tried;
    bool cannot_write;
    spool failures;
} report;

static inline bool line_succeeded(const line *self)
{
    return self->last.kind == EXITED && self->last.code == 0;
}

/* Returns false once the output cannot be written. */
bool report_line(report *self, const line *done);

/* Returns true if every line succeeded, and all of the output was written. */
bool report_end(report *self, bool stopped_early);

#endif
