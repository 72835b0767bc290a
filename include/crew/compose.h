/* Continuations, combined futures and promises. You still release each future that you pass in. */
#ifndef CREW_COMPOSE_H
#define CREW_COMPOSE_H

#include <crew/job.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef crew_result (*crew_then_fn)(crew_result source, void *arg);

CREW_API crew_status crew_then_sized(crew_future *source, crew_queue *queue, crew_then_fn fn,
                                     void *arg, const crew_job_options *options,
                                     size_t options_size, crew_future **next);

/* Adds a continuation: a job that runs fn on `queue` after `source` has settled, with any status.
 * The job is accepted now, as deferred. It takes no room, so this call never waits. Closing the
 * queue later does not drop it. Pass a NULL `next` if you need no future for it.
 *
 * fn borrows the source's value. If fn returns that same value, the value keeps its free_value and
 * lives as long as `next`. Taking it from either future then takes it from both.
 *   CREW_OK         The continuation is accepted, and *next is set.
 *   CREW_CLOSED     The queue is closed.
 *   CREW_CANCELLED  The group in the options is cancelled.
 *   CREW_DEADLOCK   `source` waits for this same queue or group to be idle.
 *   CREW_INVALID    repeat_ns or a key is set, or crew_submit_with would refuse the options.
 *   CREW_SYSTEM     The pool could not start its timeout thread.
 *   CREW_NO_MEMORY  An allocation failed. */
static inline crew_status crew_then(crew_future *source, crew_queue *queue, crew_then_fn fn,
                                    void *arg, const crew_job_options *options, crew_future **next)
{
    return crew_then_sized(source, queue, fn, arg, options, sizeof *options, next);
}

/* ---- Combining futures ----
 *
 * Each of these four makes one future out of at most 100 million. The values stay with the inputs,
 * so join the inputs to get them. Cancelling a combined future does not cancel its inputs. Among
 * inputs that had already settled at the call, the lowest index counts as the first. */

/* Makes a future that is CREW_OK when every input is CREW_OK, or at once if count is 0. As soon as
 * one input is not, the future settles with that input's status and error.
 *   CREW_OK         *combined is set.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_all(crew_future *const *futures, size_t count, crew_future **combined);

/* Makes a future that is CREW_OK when every input has settled, or at once if count is 0.
 *   CREW_OK         *combined is set.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_all_settled(crew_future *const *futures, size_t count,
                                      crew_future **combined);

/* Makes a future with the status and error of the first input to settle. Its value is that input's
 * index, as (void *)(uintptr_t)index.
 *   CREW_OK         *combined is set.
 *   CREW_INVALID    count is 0.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_race(crew_future *const *futures, size_t count, crew_future **combined);

/* As crew_race, but the winner is the first input that is CREW_OK. If none is, the winner is the
 * last input to settle. It returns what crew_race returns. */
CREW_API crew_status crew_any(crew_future *const *futures, size_t count, crew_future **combined);

/* ---- Promises ---- */

/* Makes a future that belongs to no job, and the promise that settles it.
 *   CREW_OK         Both are set. Settle the promise once, and release the future.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_promise_create(crew_promise **promise, crew_future **future);

/* Gives the future its result, and frees the promise. Settle each promise exactly once. Returns
 * false if the future was cancelled first. The value stays yours either way. */
CREW_API bool crew_promise_settle(crew_promise *promise, crew_result result);

/* As crew_promise_settle, but the future owns the value, as with a job's free_value. If the future
 * was cancelled first, this call frees the value and returns false. */
CREW_API bool crew_promise_settle_owned(crew_promise *promise, crew_result result,
                                        void (*free_value)(void *value));

#ifdef __cplusplus
}
#endif

#endif
