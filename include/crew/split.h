/* Splitting work in two, and teams of threads. */
#ifndef CREW_SPLIT_H
#define CREW_SPLIT_H

#include <crew/job.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Runs first(first_arg) and second(second_arg), and returns when both have returned. They run in
 * parallel only if a worker is idle and a permit is free, so neither may wait for the other.
 *
 * A split allocates nothing and is far cheaper than a job, so use it for recursion. While the
 * caller waits, it runs only work that these two functions split off. Both functions see the
 * caller's crew_cancel_requested(). The queue's rate does not apply. A function that another worker
 * takes is not a job, so the statistics and on_job_end do not show it. Once running, a split does
 * not give way to a higher priority.
 *
 * A NULL queue means the queue of the innermost job, batch or split on this thread. If there is
 * none, or if it is a loop's, both functions run on the calling thread.
 *
 * Inside a job, batch or split of `queue`, it always returns CREW_OK. From anywhere else it waits
 * for its turn, and may be refused. With any status but CREW_OK, neither function ran.
 *   CREW_OK         Both ran.
 *   CREW_CANCELLED  The queue's jobs were cancelled before its turn came.
 *   CREW_CLOSED     The queue is closed.
 *   CREW_DEADLOCK   Its turn could never come.
 *   CREW_INVALID    `queue` is a loop's. */
CREW_API crew_status crew_both(crew_queue *queue, crew_task_fn first, void *first_arg,
                               crew_task_fn second, void *second_arg);

/* One member of a team. Each member has its own rank, from 0 to size - 1. */
typedef void (*crew_member_fn)(int rank, int size, void *context);

/* Runs fn on `size` threads at the same time, and returns when all have returned. The members may
 * wait for each other, for example at a barrier. The calling thread is rank 0.
 *
 * Each member holds a permit. A caller that is a job of this queue uses its own. The team waits for
 * its turn as a job does. Then it holds workers as they come free, and no member starts until all
 * can. One team of a pool gathers at a time. With any status but CREW_OK, nothing ran. If the
 * calling job is asked to stop, every member sees that.
 *
 * A pause does not stop a team that has had its turn. If the limit falls below the size of a team
 * that waits inside a job of this queue, that team gets CREW_DEADLOCK.
 *   CREW_OK         Every member ran.
 *   CREW_CANCELLED  The queue's jobs were cancelled before the team started.
 *   CREW_CLOSED     The queue is closed.
 *   CREW_DEADLOCK   The workers or permits that it needs are themselves waiting. See result.h.
 *   CREW_INVALID    size is below 1, above the queue's limit, or above the number of workers (plus
 *                   one for a caller outside the pool). Or the queue has a rate, or is a loop's. */
CREW_API crew_status crew_together(crew_queue *queue, int size, crew_member_fn fn, void *context);

/* As crew_together, but returns CREW_TIMEOUT if the team has not started by gather_by. Nothing has
 * run then. Use it when workers may be stuck on a lock that crew cannot see. A team that has
 * started runs to its end. */
CREW_API crew_status crew_together_until(crew_queue *queue, int size, crew_member_fn fn,
                                         void *context, crew_deadline gather_by);

#ifdef __cplusplus
}
#endif

#endif
