/* A stream: parallel jobs whose results come back in order, in bounded memory. */
#ifndef CREW_STREAM_H
#define CREW_STREAM_H

#include <crew/job.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Holds at most `window` jobs that are pushed and not yet taken (0: twice the workers). Destroy it
 * before its queue. */
CREW_API crew_status crew_stream_create(crew_queue *queue, size_t window, crew_stream **stream);

CREW_API crew_status crew_stream_push_sized(crew_stream *stream, crew_job_fn fn, void *arg,
                                            const crew_job_options *options, size_t options_size);
/* Waits for the window until admit_by, even inside a job, then for the queue as crew_submit does.
 * A thread that also takes results uses crew_now() and, on CREW_FULL, next. */
static inline crew_status crew_stream_push(crew_stream *stream, crew_job_fn fn, void *arg,
                                           const crew_job_options *options)
{
    return crew_stream_push_sized(stream, fn, arg, options, sizeof *options);
}

/* Takes the next result in push order, with its value. CREW_CLOSED once closed and empty. With
 * eight or more jobs a worker outstanding, a wait may last up to 1 ms longer, to wake once for
 * many. */
CREW_API crew_result crew_stream_next(crew_stream *stream);
CREW_API crew_result crew_stream_next_until(crew_stream *stream, crew_deadline deadline);

/* Refuses pushes, and wakes blocked pushers with CREW_CLOSED. What was pushed can still be taken.
 * Closing the queue instead does not end a wait for the window. */
CREW_API void crew_stream_close(crew_stream *stream);

/* Cancels its pending jobs, waits for its running ones, and frees the values not taken. After
 * CREW_DEADLOCK no result is lost, but some jobs may have been cancelled, or pushes refused. */
CREW_API crew_status crew_stream_destroy(crew_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
