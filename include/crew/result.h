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
    CREW_FAILED,    /* it returned crew_fail(error) */
    CREW_CANCELLED, /* removed before it started, or it gave up by returning this status */
    CREW_EXPIRED,   /* start_by passed before it started */

    /* Why a call did not do its work; numbered clear of errno. A future never holds one of these: a
     * job, promise or item that returns one ends as CREW_FAILED with that status in `error`. */
    CREW_TIMEOUT = 1000, /* the deadline passed first */
    CREW_FULL,           /* no room */
    CREW_CLOSED,
    /* Only a cancel or close from outside could end this untimed wait inside a job. Always reported
     * for a wait on oneself, on one's own queue or pool, on a loop's job from that loop's callback,
     * and when the awaited job is pending on an unpaused queue of the caller's pool and every
     * worker or permit that could run it is waiting likewise. Other cycles may hang. A destroy that
     * reports it leaves the object usable. */
    CREW_DEADLOCK,
    CREW_INVALID,
    CREW_NO_MEMORY,
    CREW_SYSTEM, /* the system refused a thread or descriptor; errno says why */
    CREW_FORKED  /* the object was made before this process was forked */
} crew_status;

/* A few constant words for a message. Never NULL. */
CREW_API const char *crew_status_text(crew_status status);

typedef struct crew_result {
    crew_status status;
    int error;   /* the job's own code, with CREW_FAILED */
    void *value; /* the job's own, passed through whatever the status */
} crew_result;

CREW_API crew_result crew_ok(void *value);
CREW_API crew_result crew_fail(int error);

#ifdef __cplusplus
}
#endif

#endif
