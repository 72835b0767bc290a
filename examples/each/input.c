#include "input.h"

#include "stoppable_poll.h"

#include <err.h>
#include <stdio.h>

/* Not getchar, which could not be stopped while it waits. */
static int next_byte(input *self)
{
    if (self->used == self->received && !self->ended) {
        errno = stoppable_poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1);
        ssize_t size = errno ? -1 : read(STDIN_FILENO, self->buffer, sizeof self->buffer);
        self->failed = size < 0 && errno != ECANCELED;
        if (self->failed)
            warn("cannot read standard input");
        self->ended = size <= 0;
        self->used = 0;
        self->received = self->ended ? 0 : (size_t)size;
    }
    return self->ended ? EOF : (unsigned char)self->buffer[self->used++];
}

static char *refuse(input *self, const char *why)
{
    warnx("the input ends at line %ju, which %s", self->number, why);
    self->failed = true;
    return NULL;
}

static char *read_line(input *self)
{
    int line_end = self->zero_ends_lines ? '\0' : '\n';
    size_t size = 0;
    self->number++;
    self->is_too_long = false;
    for (int byte; (byte = next_byte(self)) != line_end && byte != EOF;) {
        if (byte == '\0')
            return refuse(self, "has a zero byte. Use -0 for find -print0, or convert UTF-16 "
                                "to UTF-8");
        if (size < sizeof self->line - 1)
            self->line[size++] = (char)byte;
        else
            self->is_too_long = true;
    }
    self->line[size] = '\0';
    /* After a failure or a stop, this may be only a part of a line. */
    return self->failed || crew_cancel_requested() ? NULL : self->line;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Takes away what an editor adds to a line of text. */
static char *tidy(input *self, char *line)
{
    /* In UTF-16, the first zero byte may come after the first newline. */
    if (self->number == 1 && (starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff")))
        return refuse(self, "is UTF-16, with its zero bytes. Convert it to UTF-8");
    if (starts_with(line, "\xef\xbb\xbf"))
        line += 3;
    for (char *end = strchr(line, '\0'); end > line && end[-1] == '\r';)
        *--end = '\0';
    if (self->number == 1 && self->ended && strchr(line, '\r'))
        return refuse(self, "has carriage returns and no newline. Convert them to newlines");
    return self->is_too_long || line[strspn(line, " \t")] ? line : strchr(line, '\0');
}

const char *input_next(input *self)
{
    while (!self->ended) {
        char *line = read_line(self);
        if (line && !self->zero_ends_lines)
            line = tidy(self, line);
        if (!line)
            return NULL;
        self->is_too_long |= strlen(line) > LINE_LIMIT;
        if (*line || self->is_too_long)
            return line;
    }
    return NULL;
}
