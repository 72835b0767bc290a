/* Statuses and results. */
#ifndef CREW_RESULT_H
#define CREW_RESULT_H

#include <crew/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum crew_status {
    /* How a job ended. */
    CREW_OK = 0,
    CREW_FAILED,    /* it returned crew_fail(error), or it gave up because of a timeout */
    CREW_CANCELLED, /* it was removed before it started, or it gave up by returning this status */
    CREW_EXPIRED,   /* its start_by or stop_by passed before it started */

    /* Why a call did not do its work. The numbers are clear of errno's, so `error` can hold either.
     * A future never holds one of these as its status. A job, promise or item that returns one
     * ends as CREW_FAILED, with that status in `error`. */
    CREW_TIMEOUT = 1000, /* the deadline passed first */
    CREW_FULL,           /* there is no room */
    CREW_CLOSED,         /* the pool, queue or stream takes no more jobs */
    CREW_DEADLOCK,       /* the wait could never end; see below */
    CREW_INVALID,        /* an argument is wrong */
    CREW_NO_MEMORY,      /* an allocation failed */
    CREW_SYSTEM,         /* the system refused a thread or descriptor; errno says why */
    CREW_FORKED          /* the object was made before this process was forked */
} crew_status;

/* CREW_DEADLOCK comes from a wait that has no deadline and is made inside a job. It means that only
 * a cancel or a close from outside could have ended the wait. The awaited work is untouched, and a
 * destroy that returns it leaves the object usable. A report may take some milliseconds, or about a
 * tenth of a second after a long wait.
 *
 * crew always reports these waits:
 *   - A job waits for itself, or for its own queue, group or pool.
 *   - A loop's callback waits for a job of that loop.
 *   - The awaited job is pending on an unpaused queue of the caller's pool, and every worker or
 *     permit that could run it is held by a job that waits in the same way. None of those waits can
 *     run its job itself: see future.h.
 *
 * The waits that count are joins, takes from a stream, group waits, queue waits and destroys,
 * batches, splits and teams. They count in the free_arg of a cancelled or expired job too. crew
 * follows a join or a group wait through any number of continuations, through a key's earlier jobs,
 * and through combined futures whose inputs are all in the same pool. Other cycles may hang,
 * such as one through crew_group_when_idle. docs/guide-waiting.md lists them.
 *
 * A few other calls return CREW_DEADLOCK too, and their comments say when. */

/* Returns a few words that describe the status. The string is constant, and never NULL. */
CREW_API const char *crew_status_text(crew_status status);

/* What a job returns, and what a wait for it returns. A job that gives up because it was asked to
 * stop returns (crew_result){.status = CREW_CANCELLED}. */
typedef struct crew_result {
    crew_status status;
    int error;   /* with CREW_FAILED: the job's own code, or CREW_TIMEOUT after a timeout */
    void *value; /* the job's own pointer, passed through whatever the status */
} crew_result;

/* Returns a result of CREW_OK with this value, which may be NULL. */
CREW_API crew_result crew_ok(void *value);

/* Returns a result of CREW_FAILED with this code in `error`, and no value. */
CREW_API crew_result crew_fail(int error);

/* Returns true for both ways in which a job times out: CREW_EXPIRED, and CREW_FAILED with
 * CREW_TIMEOUT in `error`. */
CREW_API bool crew_timed_out(crew_result result);

#ifdef __cplusplus
}
#endif

#endif
