/* Turning users' job options into a submission. */
#ifndef CREW_FEATURES_JOBS_H
#define CREW_FEATURES_JOBS_H

#include "core/run.h"

/* Checks the queue and the options, which may be NULL. Then fills the fields of `request` that come
 * from them. `request` may point to `spare` afterwards, so keep that meanwhile. */
crew_status crew__read_job_options(const crew_queue *queue, const crew_job_options *given,
                                   size_t given_size, crew_job_options *spare, submission *request);

#endif
