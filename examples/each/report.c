#include "report.h"

#include <ctype.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHOWN_OF_A_LONG_LINE = 60 };

static void describe(FILE *to, const report *self, const line *failed)
{
    fprintf(to, "each: line %ju (", failed->number);
    for (size_t i = 0; failed->text[i] && (!failed->is_too_long || i < SHOWN_OF_A_LONG_LINE); i++) {
        unsigned char byte = (unsigned char)failed->text[i];
        fprintf(to, iscntrl(byte) ? "\\x%02x" : "%c", byte);
    }
    fputs(failed->is_too_long ? "...): " : "): ", to);
    int code = failed->last.code;
    switch (failed->last.kind) {
    case EXITED: fprintf(to, "exit status %d", code); break;
    case KILLED: fprintf(to, "signal %d (%s)", code, strsignal(code)); break;
    case STOPPED: fputs(failed->timed_out ? "timed out" : "interrupted", to); break;
    case NOT_STARTED: fprintf(to, "cannot run %s: %s", self->command, strerror(code)); break;
    case OUTPUT_LOST: fprintf(to, "cannot keep its output in TMPDIR: %s", strerror(code)); break;
    }
    if (failed->attempts > 1)
        fprintf(to, ", after %d attempts", failed->attempts);
    fputc('\n', to);
}

/* A failure that cannot be kept for the end is printed now. */
static void keep_failure(report *self, const line *failed)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (memory)
        describe(memory, self, failed);
    if (!memory || fclose(memory) != 0 || !spool_append(&self->failures, text, size))
        describe(stderr, self, failed);
    free(text);
    self->failed++;
}

static void print(report *self, const spool *bytes, int fd, const char *name)
{
    if (self->cannot_write || spool_write_to(bytes, fd))
        return;
    warn("cannot write to %s", name);
    self->cannot_write = true;
}

bool report_line(report *self, const line *done)
{
    if (done->attempts > 0) {
        self->tried++;
        self->last_tried = done->number;
        print(self, &done->output, STDOUT_FILENO, "standard output");
        print(self, &done->errors, STDERR_FILENO, "standard error");
        if (!line_succeeded(done))
            keep_failure(self, done);
    }
    return !self->cannot_write;
}

bool report_end(report *self, bool stopped_early)
{
    spool_write_to(&self->failures, STDERR_FILENO);
    spool_clear(&self->failures);
    if (self->failed > 0)
        warnx("%ju of %ju failed", self->failed, self->tried);
    if (stopped_early && self->tried == 0)
        warnx("stopped: nothing was run");
    else if (stopped_early)
        warnx("stopped: nothing after line %ju was run", self->last_tried);
    return self->failed == 0 && !self->cannot_write && !stopped_early;
}
