/* A group: jobs that are waited for and cancelled together. */
#ifndef CREW_GROUP_H
#define CREW_GROUP_H

#include <crew/deadline.h>
#include <crew/result.h>

#ifdef __cplusplus
extern "C" {
#endif

/* To put a job in a group, set `group` in its crew_job_options. A group belongs to no pool. Its
 * jobs, timers and continuations may be on any queues, pools and loops.
 *
 * The first job that ends as CREW_FAILED or CREW_EXPIRED cancels the group, unless the group has
 * CREW_KEEP_GOING. None of its jobs starts once that failure can be seen. */
typedef struct crew_group_options {
    /* CREW_KEEP_GOING and CREW_CANCEL_WITH_CALLER. The second ties the group to the job that
     * creates it, until that job returns. */
    size_t flags;

    /* A timeout for all of the group's jobs. Each uses this or its own stop_by, whichever is
     * earlier. It only asks a running job to stop, so a wait for the group can last longer. */
    CREW_ALIGN_8 crew_deadline stop_by;
} crew_group_options;

CREW_API crew_status crew_group_create_sized(const crew_group_options *options, size_t options_size,
                                             crew_group **group);

/* Makes an empty group.
 *   CREW_OK         *group is set. Release it once.
 *   CREW_NO_MEMORY  An allocation failed. */
static inline crew_status crew_group_create(const crew_group_options *options, crew_group **group)
{
    return crew_group_create_sized(options, sizeof *options, group);
}

/* Cancels the group for good. Its jobs that have not started end as CREW_CANCELLED, and its running
 * jobs are asked to stop. New jobs are refused with CREW_CANCELLED, and so are submitters that wait
 * for room. It does not wait for the running jobs. */
CREW_API void crew_group_cancel(crew_group *group);

/* Returns true once the group is cancelled, whether by a call, by a failure or with its caller. */
CREW_API bool crew_group_is_cancelled(const crew_group *group);

/* Waits until the group is idle. The group stays usable. Inside a job, it may run the group's jobs,
 * as crew_join would.
 *
 * A group is idle once every job has settled, including the jobs that they add. The values of the
 * jobs that had no handle left have then been freed, but for the first failure's.
 *   CREW_OK         No job failed, and nothing was cancelled.
 *   CREW_FAILED or CREW_EXPIRED
 *                   The result of the first job that ended so. Later waits see the same result. It
 *                   now counts as read, and its value is borrowed until you release the group.
 *                   A timeout shows as CREW_EXPIRED if that job had not started. If it had, it
 *                   shows as CREW_FAILED with CREW_TIMEOUT in `error`.
 *   CREW_CANCELLED  No job failed, but the group or one of its jobs was cancelled.
 *   CREW_DEADLOCK   crew_join on one of its jobs would return this. Jobs may still be running. */
CREW_API crew_result crew_group_wait(crew_group *group);

/* As crew_group_wait, but returns CREW_TIMEOUT if the deadline passes first. That stops no job. */
CREW_API crew_result crew_group_wait_until(crew_group *group, crew_deadline deadline);

/* As crew_group_wait, but it treats each of the group's jobs as crew_join_helping does, oldest
 * first. */
CREW_API crew_result crew_group_wait_helping(crew_group *group);

/* Returns once no job of the group is unsettled, so that what they use can be freed. It waits as
 * crew_group_wait_helping does, and reads no failure. Where that would return CREW_DEADLOCK, this
 * cancels the group and waits on, and another wait of the cycle gets the report. Inside one of the
 * group's own jobs it returns at once. */
CREW_API void crew_group_finish(crew_group *group);

/* Makes a future that settles once the group is idle. It has the status and error that
 * crew_group_wait would return. Call this after the submits, since an empty group is idle at once.
 *
 * The future is not in the group. A continuation of it in this same group would keep the group
 * busy, so crew_then refuses that with CREW_DEADLOCK.
 *   CREW_OK         *future is set.
 *   CREW_NO_MEMORY  An allocation failed. */
CREW_API crew_status crew_group_when_idle(crew_group *group, crew_future **future);

/* Gives up your handle. It never waits and never cancels. The group lives until its last job has
 * settled, and its jobs may go on using it. */
CREW_API void crew_group_release(crew_group *group);

#ifdef __cplusplus
}
#endif

#endif
