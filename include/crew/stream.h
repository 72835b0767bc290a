/* A stream: parallel jobs whose results come back in order, in bounded memory. */
#ifndef CREW_STREAM_H
#define CREW_STREAM_H

#include <crew/job.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Makes a stream whose jobs run on `queue`. It holds at most `window` jobs that are pushed and not
 * yet taken. A window of 0 means twice the number of workers. Destroy it before its queue.
 *   CREW_OK         *stream is set.
 *   CREW_INVALID    The queue is a loop's.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_stream_create(crew_queue *queue, size_t window, crew_stream **stream);

CREW_API crew_status crew_stream_push_sized(crew_stream *stream, crew_job_fn fn, void *arg,
                                            const crew_job_options *options, size_t options_size);

/* Adds a job to the end of the stream. If the window is full, it waits until admit_by or stop_by,
 * or without end if neither is set. It does so even inside a job. Then it waits for the queue's
 * room, as crew_submit_with does.
 *
 * Only taking a result frees the window. So a thread that both pushes and takes sets admit_by to
 * crew_now(), and calls crew_stream_next when it gets CREW_FULL.
 *
 * It returns crew_submit_with's statuses, and these:
 *   CREW_FULL     admit_by or stop_by passed while the window was full.
 *   CREW_CLOSED   The stream is closed.
 *   CREW_INVALID  repeat_ns or arg_size is set. */
static inline crew_status crew_stream_push(crew_stream *stream, crew_job_fn fn, void *arg,
                                           const crew_job_options *options)
{
    return crew_stream_push_sized(stream, fn, arg, options, sizeof *options);
}

/* Waits for the next result in the order of the pushes, and takes it. Its value becomes yours. On
 * an empty stream, it waits for a push or a close. Inside a job, it may run the oldest job, as
 * crew_join would.
 *   CREW_OK, CREW_FAILED, CREW_CANCELLED or CREW_EXPIRED
 *                  How that job ended.
 *   CREW_CLOSED    The stream is closed and empty.
 *   CREW_DEADLOCK  crew_join on that job would return this. Nothing was taken. */
CREW_API crew_result crew_stream_next(crew_stream *stream);

/* As crew_stream_next, but returns CREW_TIMEOUT if the deadline passes first. Nothing is taken. */
CREW_API crew_result crew_stream_next_until(crew_stream *stream, crew_deadline deadline);

/* Refuses new pushes. Pushers that are waiting get CREW_CLOSED. Results that were pushed can still
 * be taken. Closing the queue instead does not end a wait for the window. */
CREW_API void crew_stream_close(crew_stream *stream);

/* Does crew_cancel on each of the stream's jobs, waits for the running ones, and frees the stream.
 * Each value that was not taken goes to its free_value.
 *   CREW_OK        The stream is gone.
 *   CREW_DEADLOCK  The caller is one of its jobs, or the wait could never end. The stream is still
 *                  usable, and no result is lost. But some jobs may have been cancelled, and some
 *                  pushes refused. */
CREW_API crew_status crew_stream_destroy(crew_stream *stream);

#ifdef __cplusplus
}
#endif

#endif
