/* Reads standard input a line at a time, in bounded memory, inside a job that can be stopped. */
#ifndef EACH_INPUT_H
#define EACH_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LINE_LIMIT = 128 * 1024 - 1 }; /* the longest argument that every Linux takes */

/* Start from zeroes, and set `zero_ends_lines`. */
typedef struct input {
    bool zero_ends_lines;
    bool failed;      /* and it has said why */
    uintmax_t number; /* of the present line, from 1 */
    bool is_too_long; /* the present line is over LINE_LIMIT, and has been cut */

    /* The rest is input.c's own. */
    bool ended;
    size_t used, received;
    char buffer[16 * 1024];
    char line[LINE_LIMIT + sizeof "BOM\r"];
} input;

/* Returns the next line that is not blank, which lasts until the next call. Returns NULL at the
 * end, after a failure, or if the job is asked to stop. */
const char *input_next(input *self);

#endif
