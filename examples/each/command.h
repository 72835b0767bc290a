/* Runs one command inside a job, and keeps its output. */
#ifndef EACH_COMMAND_H
#define EACH_COMMAND_H

#include "spool.h"

enum { DESCRIPTORS_PER_COMMAND = 4 }; /* while it runs, and without its spools */

typedef struct outcome {
    enum {
        EXITED,      /* `code` is the exit status */
        KILLED,      /* `code` is the signal */
        STOPPED,     /* the job was asked to stop */
        NOT_STARTED, /* `code` is an errno */
        OUTPUT_LOST, /* `code` is an errno */
    } kind;
    int code;
} outcome;

/* Runs `words` with `last_word` after them, and appends what it prints to the spools. The command
 * is over once it has exited and its output has ended. Whatever is left of it is then ended. */
outcome command_run(char *const *words, char *last_word, spool *output, spool *errors);

#endif
