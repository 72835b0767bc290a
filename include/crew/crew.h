/* crew: a worker pool with futures, back-pressure and a clean shutdown. Include this header.
 *
 * Words
 *   A job is a function and its argument. A queue holds jobs, and a pool's workers run them.
 *   A job is deferred while it waits for a time, for its key or for another future. It is pending
 *   while it waits for its turn. Then it is running. It has settled once it has a result.
 *   A permit is the right to run one job of a queue. A queue has `limit` of them.
 *   A queue is limited if its options or crew_queue_set_limit gave it a limit other than 0.
 *   Room is the right to add one job to a queue. A queue has `capacity` of it.
 *   A batch is a call of crew_map, crew_for or crew_for_with. A split is a call of crew_both.
 *   A team is a call of crew_together.
 *   A job that is asked to stop keeps running, and crew_cancel_requested() is true inside it.
 *
 * The rules below hold for every function.
 *
 * Threads
 *   Call any function from any thread, and from inside a job, unless its comment says otherwise.
 *   Do not use an object while it is being destroyed. Its own jobs and its futures are exceptions.
 *
 * Arguments
 *   NULL options mean the defaults, and so does each field that is zero.
 *   Every destroy, detach and release accepts NULL, and does nothing with it.
 *
 * Statuses
 *   Each function's comment lists its statuses. These three are common, so the lists omit them:
 *     CREW_INVALID  A size or count is negative or too large, or a needed pointer is NULL.
 *     CREW_FORKED   The object was made before this process was forked.
 *     CREW_SYSTEM   The system refused a mutex or condition variable that the call needed.
 *   Given a bad argument, a function with no status returns false, 0, -1 or NULL.
 *
 * Ownership
 *   If a job is refused, crew never calls or frees it. Its arg stays yours.
 *   If a job is accepted, it settles exactly once.
 *   A call that fails to make an object or a future sets the out-pointer to NULL.
 *   Release each future that you are handed, exactly once. Releasing never cancels.
 *   A future stays usable after its pool or loop is destroyed.
 *
 * Visibility
 *   A job sees everything that was written before it was submitted.
 *   A thread sees what a job wrote once it has seen that job settled, or its queue or group idle.
 *   On a queue of limit 1, each job sees what the job before it wrote.
 *
 * Callbacks
 *   A pool's jobs run on its workers, or inside a wait for them: see future.h and callers_help.
 *   Only the thread that drives a loop runs the loop's jobs.
 *   The caller of crew_for, crew_for_with, crew_both or crew_together may run part of that work.
 *   On x86 and ARM, a batch, split or team runs with its caller's floating-point modes (rounding
 *   and flush-to-zero), on whichever thread. For nested splits, that is the outermost caller.
 *   free_arg, free_value, on_unread_failure, on_job_end and the allocator may run on any thread.
 *   No callback runs under a lock of crew's, so any callback may call crew.
 *   A callback counts as inside a job when it runs on a worker, or while it ends a cancelled job.
 *   Every callback must return. It must not throw or call longjmp.
 *   Callbacks nest at most 16 deep. At that depth, a cancel, detach or release puts off its
 *   free_arg, its free_value and the settling of its jobs until the current callback has returned.
 *
 * The process
 *   crew never aborts or prints. It installs no signal handler and no exit handler.
 *   No call is a pthread cancellation point. Descriptors are close-on-exec.
 *   In a forked child, a call on an inherited object returns CREW_FORKED or does nothing.
 *   Objects that the child makes work as usual.
 *   A callback that returns in a forked child ends that child with status 127. So an exec that
 *   failed does not look like success.
 *   Workers have the signal mask of the thread that created the pool, as with pthread_create.
 *
 * Later releases
 *   The options structs, crew_stats and crew_activity may gain fields at the end.
 *   A function that takes one is an inline wrapper, which passes the struct's size to NAME_sized.
 *   So a compiled program keeps working. Only a binding for another language calls NAME_sized.
 *   An option that the linked library does not know must be zero, or the call gives CREW_INVALID.
 *   crew_result, crew_deadline and crew_allocator never grow.
 */
#ifndef CREW_CREW_H
#define CREW_CREW_H

#include <crew/activity.h>
#include <crew/base.h>
#include <crew/batch.h>
#include <crew/binding.h>
#include <crew/compose.h>
#include <crew/deadline.h>
#include <crew/future.h>
#include <crew/group.h>
#include <crew/job.h>
#include <crew/loop.h>
#include <crew/pool.h>
#include <crew/queue.h>
#include <crew/result.h>
#include <crew/split.h>
#include <crew/stop.h>
#include <crew/stream.h>

#endif
