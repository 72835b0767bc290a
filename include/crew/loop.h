/* An event loop: callbacks on the caller's own thread, in JavaScript's order. */
#ifndef CREW_LOOP_H
#define CREW_LOOP_H

#include <crew/job.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One thread at a time drives a loop (a second gets CREW_INVALID). Every waiting microtask, and
 * those that they add, runs before the next task.
 * Tasks: jobs submitted to its queue, timers among them, and continuations of a pool's job.
 * Microtasks: crew_loop_microtask (never dropped), and every other continuation aimed at its queue.
 * A continuation with start_at is a timer, and so a task. */
CREW_API crew_status crew_loop_create(crew_loop **loop);

/* Limit 1, unbounded. Batches and streams on it are CREW_INVALID. */
CREW_API crew_queue *crew_loop_queue(crew_loop *loop);
CREW_API crew_status crew_loop_microtask(crew_loop *loop, crew_task_fn fn, void *arg);

/* run, await, poll and destroy drive the loop, and give CREW_DEADLOCK from its own callback.
 * Deadline and future are checked between callbacks, so microtasks may remain. A past deadline does
 * one poll. */

/* Drives it until its queue is idle. */
CREW_API crew_status crew_loop_run(crew_loop *loop);
CREW_API crew_status crew_loop_run_until(crew_loop *loop, crew_deadline deadline);

/* Drives it until that future settles. */
CREW_API crew_result crew_loop_await(crew_loop *loop, crew_future *future);
CREW_API crew_result crew_loop_await_until(crew_loop *loop, crew_future *future,
                                           crew_deadline deadline);

/* For epoll, poll or libuv: wait on the descriptor with this timeout (-1: none; rounded up, at most
 * INT_MAX), then call poll. The descriptor fires when work arrives or the timeout shortens. */
CREW_API int crew_loop_fd(const crew_loop *loop);
CREW_API int crew_loop_timeout_ms(const crew_loop *loop);

/* Never blocks, and does bounded work, stopping between microtasks if it must. When more is left
 * the descriptor fires again, edge-triggered too, and the order is unchanged. */
CREW_API crew_status crew_loop_poll(crew_loop *loop);

/* Finishes the work as crew_pool_destroy does, and closes the descriptor. */
CREW_API crew_status crew_loop_destroy(crew_loop *loop);

#ifdef __cplusplus
}
#endif

#endif
