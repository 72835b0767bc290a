/* Accepting a job. */
#ifndef CREW_SUBMIT_H
#define CREW_SUBMIT_H

#include "engine.h"

typedef struct submission {
    job_fn fn;
    void *arg;
    unsigned traits;
    const crew_job_options *options; /* from crew__read_job_options, or NULL */
    crew_future *source;             /* of a continuation */
    void (*on_source)(watcher *self, list *more);
    const sync_word *withdrawn; /* if not NULL: refuse it rather than wait for room, once set */
} submission;

crew_status crew__read_job_options(const crew_queue *queue, const crew_job_options *given,
                                   size_t given_size, crew_job_options *options);

/* The queue is valid and `future` may be NULL. */
crew_status crew__submit(crew_queue *queue, const submission *request, crew_future **future);

/* Makes the record of a job that needs take.lock to be accepted, or counts a refusal. */
crew_status crew__make_job(crew_queue *queue, const submission *request, uint32_t references,
                           job **out);

/* Releases take.lock, and frees the record of a job that was refused after all. */
void crew__refuse_and_unlock(job *refused);

#endif
