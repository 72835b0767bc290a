/* A future: one result, now or later. */
#ifndef CREW_FUTURE_H
#define CREW_FUTURE_H

#include <crew/deadline.h>
#include <crew/result.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Inside a job, a wait may run the job that it waits for. So a job can submit others and join them.
 * This is about crew_join, crew_take, crew_group_wait and crew_stream_next. A wait with a deadline
 * never runs a job.
 *
 * 1. If the awaited job is pending in the caller's pool, and neither its queue nor the caller's is
 *    limited, the caller runs it at once, as crew_join_helping would. A worker that has used half
 *    of its stack skips this step.
 * 2. Otherwise the caller sleeps. Where it would get CREW_DEADLOCK, it runs the awaited job
 *    instead, if crew_join_helping's conditions allow and an eighth of its stack is left. If that
 *    job is deferred, it runs the job at the start of its chain of continuations, or of its key.
 *    On a limited queue that job must also be first, with a permit free. So a plain wait never
 *    bends a limit or an order that you set.
 *
 * Neither step looks through a combined future. A job that runs in this way shares the waiting
 * thread's thread-locals and recursive locks. */

/* Waits for the result, and returns it. Any number of threads may join, any number of times. When
 * it returns a job's result, the job's permit and room are back, and the statistics count the job.
 *   CREW_OK, CREW_FAILED, CREW_CANCELLED or CREW_EXPIRED
 *                  How the job ended. If the job has free_value, the value is borrowed until you
 *                  release the future.
 *   CREW_DEADLOCK  The wait could never end. The job has not settled, and may still use its arg. */
CREW_API crew_result crew_join(crew_future *future);

/* As crew_join, but returns CREW_TIMEOUT if the deadline passes first. That does not stop the job,
 * which may still use its arg. */
CREW_API crew_result crew_join_until(crew_future *future, crew_deadline deadline);

/* A join that may go out of turn on a limited queue too. It runs the awaited job on this thread if
 * all of these hold:
 *   - The caller is a worker of that job's pool, or holds a permit of that job's queue.
 *   - The job is pending, and its queue is not paused.
 *   - The queue's permits and rate allow it to start. A caller that holds permits of that queue
 *     lends them, and counts as deferred meanwhile.
 * Otherwise it waits, and takes step 2 above with these same powers. It returns what crew_join
 * returns. */
CREW_API crew_result crew_join_helping(crew_future *future);

/* As crew_join, but the value becomes yours. free_value will not free it, and later readers see
 * NULL. Take a value only when everyone who borrowed it is done. You still release the future. */
CREW_API crew_result crew_take(crew_future *future);

/* Returns true if the future has its result, so that a join would not wait. */
CREW_API bool crew_is_settled(const crew_future *future);

/* Cancels a job that has not started, or asks a running job to stop. It also cancels the future of
 * a promise, or a combined future. It never waits for the job, and it searches no queue.
 *   true   The future is now CREW_CANCELLED. Its job will not run, and has given back its room.
 *   false  The job is running and has been asked to stop, or it has settled or is about to. Join it
 *          before you free what it uses. */
CREW_API bool crew_cancel(crew_future *future);

/* Adds a handle to the future, and returns the future. Release each handle once. A future can have
 * 100 million handles. */
CREW_API crew_future *crew_retain(crew_future *future);

/* Gives up one handle. It never waits and never cancels: the job still runs. Releasing the last
 * handle of a settled future runs its free_value. */
CREW_API void crew_release(crew_future *future);

#ifdef __cplusplus
}
#endif

#endif
