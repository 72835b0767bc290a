/* An event loop: callbacks on the caller's own thread, in JavaScript's order. */
#ifndef CREW_LOOP_H
#define CREW_LOOP_H

#include <crew/job.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A loop has no thread of its own. Its callbacks run on the thread that drives it, inside run,
 * await, poll or destroy. One thread drives it at a time.
 *
 * Each callback is a task or a microtask. Before the next task, the loop runs every waiting
 * microtask, including those that the microtasks add.
 *   Tasks       Jobs and timers on the loop's queue, and continuations of a pool's job.
 *               A continuation that has start_at is a timer, and so it is a task.
 *   Microtasks  Calls of crew_loop_microtask, and all other continuations on the loop's queue. */

/* Makes a loop.
 *   CREW_OK         *loop is set. End it with crew_loop_destroy.
 *   CREW_SYSTEM     The system refused a descriptor. errno says why.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_loop_create(crew_loop **loop);

/* Returns the loop's queue, which lives as long as the loop. Any thread may submit to it. Its limit
 * is 1, and it has no capacity bound. A batch, team or stream on it gives CREW_INVALID. */
CREW_API crew_queue *crew_loop_queue(crew_loop *loop);

/* Queues fn(arg) as a microtask. Like a posted job, it is never dropped.
 *   CREW_OK         The microtask is accepted.
 *   CREW_CLOSED     The loop's queue is closed.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_loop_microtask(crew_loop *loop, crew_task_fn fn, void *arg);

/* Drives the loop until its queue is idle.
 *   CREW_OK        The queue is idle.
 *   CREW_DEADLOCK  The caller is inside one of this loop's callbacks.
 *   CREW_INVALID   Another thread is driving the loop. */
CREW_API crew_status crew_loop_run(crew_loop *loop);

/* As crew_loop_run, but returns CREW_TIMEOUT if the deadline passes first. It checks the deadline
 * between callbacks, so microtasks may remain. With a deadline in the past, it does one poll. */
CREW_API crew_status crew_loop_run_until(crew_loop *loop, crew_deadline deadline);

/* Drives the loop until the future settles, and returns its result as crew_join does. It checks the
 * future between callbacks, so microtasks may remain.
 *   CREW_OK, CREW_FAILED, CREW_CANCELLED or CREW_EXPIRED
 *                  How the future settled.
 *   CREW_DEADLOCK  The caller is inside one of this loop's callbacks, or the wait could never end.
 *   CREW_INVALID   Another thread is driving the loop. */
CREW_API crew_result crew_loop_await(crew_loop *loop, crew_future *future);

/* As crew_loop_await, but returns CREW_TIMEOUT if the deadline passes first. With a deadline in the
 * past, it does one poll. */
CREW_API crew_result crew_loop_await_until(crew_loop *loop, crew_future *future,
                                           crew_deadline deadline);

/* Returns a descriptor to watch for reading with poll, epoll or libuv. It fires when work arrives,
 * or when the timeout gets shorter. Then call crew_loop_poll. It does not fire when a timer comes
 * due, so wait no longer than crew_loop_timeout_ms. Do not read it or close it.
 *
 * On Windows it is a socket. Cast it to SOCKET, and give it to select or WSAPoll beside your own
 * sockets. To wait beside handles, tie it to an event with WSAEventSelect and FD_READ. */
CREW_API int crew_loop_fd(const crew_loop *loop);

/* Returns how long to wait on the descriptor before the next crew_loop_poll. It is in milliseconds,
 * rounded up, and at most INT_MAX. Returns -1 if there is no timer and no work. */
CREW_API int crew_loop_timeout_ms(const crew_loop *loop);

/* Runs the callbacks that are ready, and never waits. Its work is bounded: after about 10 ms it
 * returns within a few dozen callbacks, even between microtasks. If work is left, the descriptor
 * fires again, for edge-triggered epoll too. The order of the callbacks does not change.
 *   CREW_OK        It ran what it could.
 *   CREW_DEADLOCK  The caller is inside one of this loop's callbacks.
 *   CREW_INVALID   Another thread is driving the loop. */
CREW_API crew_status crew_loop_poll(crew_loop *loop);

/* Finishes the work on this thread as crew_pool_destroy does, closes the descriptor, and frees the
 * loop.
 *   CREW_OK        The loop is gone.
 *   CREW_DEADLOCK  The caller is inside one of this loop's callbacks. The loop is still usable.
 *   CREW_INVALID   Another thread is driving the loop. */
CREW_API crew_status crew_loop_destroy(crew_loop *loop);

#ifdef __cplusplus
}
#endif

#endif
