/* A future: one result, now or later. */
#ifndef CREW_FUTURE_H
#define CREW_FUTURE_H

#include <crew/deadline.h>
#include <crew/result.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Waits for the result, for any number of callers and calls. By then the job's permit and room are
 * back and the statistics count it. A join never runs a job. After CREW_TIMEOUT or CREW_DEADLOCK
 * the job has not settled and may still use its arg. */
CREW_API crew_result crew_join(crew_future *future);
CREW_API crew_result crew_join_until(crew_future *future, crew_deadline deadline);

/* For fork-join: a worker of the job's pool first runs it here, out of turn, if it is pending on an
 * unpaused queue and permits allow. A caller on the same queue lends its own permits, and counts as
 * deferred meanwhile. Otherwise it is crew_join. */
CREW_API crew_result crew_join_helping(crew_future *future);

/* Joins, and owns the value: later readers see NULL. Take only once its borrowers are done. */
CREW_API crew_result crew_take(crew_future *future);

CREW_API bool crew_is_settled(const crew_future *future);

/* True: it was unsettled and not running, and is now CREW_CANCELLED with its room returned.
 * False: it has settled or is about to, or is running and now sees crew_cancel_requested().
 * Scans no queue. */
CREW_API bool crew_cancel(crew_future *future);

/* Returns one more handle to release. A future has room for 100 million. */
CREW_API crew_future *crew_retain(crew_future *future);
CREW_API void crew_release(crew_future *future);

#ifdef __cplusplus
}
#endif

#endif
