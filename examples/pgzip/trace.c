/* The file is one JSON array. Events go out as they come, so a long run needs no more memory. */
#include "trace.h"

#include <err.h>
#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DIGITS = 15 }; /* of a time: enough for nanoseconds, and no noise from rounding */

struct trace {
    /* Constant. */
    const char *path;
    int process, workers;
    int64_t began_at;

    atomic_bool has_last_row; /* it is named when a job first needs it */

    pthread_mutex_t lock; /* guards the rest */
    FILE *file;
    const char *separator;
    int error; /* the first errno */
};

static void note_error(trace *self, int error)
{
    if (!self->error)
        self->error = error;
}

/* Takes the event, which is NULL if there was no memory for it. */
static void write_event(trace *self, json_t *event)
{
    pthread_mutex_lock(&self->lock);
    if (!event)
        note_error(self, ENOMEM);
    else if (fputs(self->separator, self->file) < 0 ||
             json_dumpf(event, self->file, JSON_COMPACT | JSON_REAL_PRECISION(DIGITS)) != 0)
        note_error(self, errno);
    self->separator = ",\n";
    pthread_mutex_unlock(&self->lock);
    json_decref(event);
}

/* JSON holds only UTF-8, but a name may be any bytes. Such a name gets escapes like \xe9. */
static json_t *name_as_json(const char *name)
{
    json_t *text = json_string(name);
    char *escaped = text ? NULL : malloc(4 * strlen(name) + 1);
    if (!escaped)
        return text;
    size_t size = 0;
    for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++)
        size += (size_t)snprintf(escaped + size, sizeof "\\xff", *byte < 0x80 ? "%c" : "\\x%02x",
                                 *byte);
    text = json_stringn(escaped, size);
    free(escaped);
    return text;
}

/* Takes the name. */
static void name_row(trace *self, int row, json_t *name)
{
    write_event(self, json_pack("{ss ss si si s{so}}", "ph", "M", "name", "thread_name", "pid",
                                self->process, "tid", row, "args", "name", name));
}

/* Rows count from 1, because viewers keep thread 0 for the kernel's idle task. A last row has the
 * jobs that no worker ran. */
static int row_of(trace *self, int worker)
{
    if (worker >= 0)
        return worker + 1;
    if (!atomic_exchange(&self->has_last_row, true))
        name_row(self, self->workers + 1, json_string("no worker"));
    return self->workers + 1;
}

static double microseconds(int64_t ns) { return (double)ns / 1e3; }

trace *trace_open(const char *path, int workers)
{
    trace *self = malloc(sizeof *self);
    FILE *file = self ? fopen(path, "we") : NULL;
    if (!file) {
        warn("cannot create %s", path);
        free(self);
        return NULL;
    }
    *self = (trace){
        .path = path,
        .process = (int)getpid(),
        .workers = workers,
        .began_at = crew_now().ns,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .file = file,
        .separator = "[\n",
    };
    for (int worker = 0; worker < workers; worker++)
        name_row(self, row_of(self, worker), json_sprintf("worker %d", worker));
    return self;
}

/* A job that never ran is a slice of no length, at the time when it was given up. */
void trace_job(trace *self, const crew_job_report *report)
{
    int64_t ended_at = report->ended_at ? report->ended_at : crew_now().ns;
    int64_t started_at = report->started_at ? report->started_at : ended_at;
    int64_t pending_at = report->pending_at ? report->pending_at : started_at;
    json_t *details = json_pack("{ss sf}", "status", crew_status_text(report->status), "waited_us",
                                microseconds(started_at - pending_at));
    write_event(self, json_pack("{ss so so si si sf sf so}", "ph", "X", "name",
                                name_as_json(report->label), "cat", name_as_json(report->queue),
                                "pid", self->process, "tid", row_of(self, report->worker), "ts",
                                microseconds(started_at - self->began_at), "dur",
                                microseconds(ended_at - started_at), "args", details));
}

bool trace_close(trace *self)
{
    if (!self)
        return true;
    if (fputs("\n]\n", self->file) < 0)
        note_error(self, errno);
    if (fclose(self->file) != 0)
        note_error(self, errno);
    bool ok = self->error == 0;
    if (!ok)
        warnx("cannot write to %s: %s", self->path, strerror(self->error));
    free(self);
    return ok;
}
