/* Writes a pool's jobs as Trace Event JSON, the format that Perfetto and Chromium open. It knows
 * nothing of gzip, so any program can take it. */
#ifndef PGZIP_TRACE_H
#define PGZIP_TRACE_H

#include <crew/crew.h>

typedef struct trace trace;

/* Creates the file, with a row for each worker. On failure it says why, and returns NULL. */
trace *trace_open(const char *path, int workers);

/* Call it from on_job_end. Every report becomes an event. Several threads may call it at once. */
void trace_job(trace *self, const crew_job_report *report);

/* Call it once the pool is destroyed. It accepts NULL. If any part of the trace was not written, it
 * says why and returns false. */
bool trace_close(trace *self);

#endif
