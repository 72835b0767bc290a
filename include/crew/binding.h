/* What a binding for a language with destructors needs. crew.hpp is built on these, and a C program
 * has no use for them. */
#ifndef CREW_BINDING_H
#define CREW_BINDING_H

#include <crew/compose.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How to keep an argument inside its job, as arg_size does, when copying its bytes will not do. The
 * struct is read during the call only, and it never grows. */
typedef struct crew_arg_type {
    /* The size of the copy, which is aligned as malloc's blocks are. It is at least 1. */
    size_t size;

    /* Builds the copy from arg, inside the call. It does not run if the job is refused before that.
     * The copy stays at this address until the job's last handle goes. */
    void (*move)(void *copy, void *arg);

    /* May be NULL. It runs once on every copy that was built: before the job settles, or inside the
     * call if the job is then refused. For a post it runs only on a refusal. */
    void (*free_arg)(void *copy);

    /* May be NULL. It runs once, when the last handle goes, if any run of the job returned an
     * address inside the copy as its value. */
    void (*destroy)(void *copy);

    /* `move` only copies some bytes and calls nothing, so crew may run it under a lock. */
    bool is_plain;
} crew_arg_type;

/* These are crew_post, crew_submit_with and crew_then, for a job that gets such a copy. `options`
 * may be NULL. If they set arg_size, free_arg or free_value, the call gives CREW_INVALID. */
CREW_API crew_status crew_post_typed(crew_queue *queue, crew_task_fn fn, void *arg,
                                     const crew_arg_type *type);
CREW_API crew_status crew_submit_typed(crew_queue *queue, crew_job_fn fn, void *arg,
                                       const crew_arg_type *type, const crew_job_options *options,
                                       size_t options_size, crew_future **future);
CREW_API crew_status crew_then_typed(crew_future *source, crew_queue *queue, crew_then_fn fn,
                                     void *arg, const crew_arg_type *type,
                                     const crew_job_options *options, size_t options_size,
                                     crew_future **next);

/* Waits as crew_join_until does, but does not read the result. So a failure that nobody joins still
 * goes to on_unread_failure.
 *   CREW_OK        The future has settled, with any status.
 *   CREW_TIMEOUT   The deadline passed first.
 *   CREW_DEADLOCK  crew_join would return this. */
CREW_API crew_status crew_wait_settled(crew_future *future, crew_deadline deadline);

/* Asks the innermost job, batch or team on this thread to stop. A batch is cancelled: it starts no
 * more ranges or items. Outside those it does nothing. */
CREW_API void crew_stop_self(void);

#ifdef __cplusplus
}
#endif

#endif
