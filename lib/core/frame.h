/* What a thread is in the middle of: a stack of frames, innermost first. A frame of work has a stop
 * scope, which says whether that work has been asked to stop. */
#ifndef CREW_CORE_FRAME_H
#define CREW_CORE_FRAME_H

#include "core/queue.h"

enum {
    STOP_CANCELLED = 1,
    STOP_TIMED_OUT = 2,     /* at stop_by */
    STOP_RUN_TIMED_OUT = 4, /* at run_for_ns, which ends only this run */
    STOP_CALLER_ASKED = 8,  /* the job that called this work was asked to stop */
    STOP_WAS_SEEN = 16,     /* users' code has learnt of a request */
};

/* Work can be asked to stop by itself, with its whole queue, or with its group. Work that polls
 * reads its scope. Work that blocks puts a hook on it. */
typedef struct stop_scope {
    /* Constant while the work runs. */
    crew_queue *queue;
    const future_set *set;           /* or NULL */
    const struct stop_scope *caller; /* of the work that called this batch or team, or NULL */
    uint32_t requests_before;
    int attempt;
    int64_t deadline; /* or 0 */

    sync_word reasons;
    list hooks; /* under the engine's lock */
} stop_scope;

/* Whoever takes a hook off its scope owes it one call: because of a request, or because the scope
 * has ended. The engine's lock guards it while it is listed. */
typedef struct stop_hook {
    callback callback;
    list_node in_queue;
    stop_scope *scope; /* NULL unless it is listed */
    bool was_requested;
    bool only_passes_on; /* constant: it shows the request to nested work, and not to users */
} stop_hook;

/* Its own thread writes it. Others read it under the engine's lock, while that thread is running
 * the work or is blocked. */
typedef struct frame {
    struct frame *outer;
    engine *engine;
    crew_queue *queue; /* that it keeps from being idle, or NULL */
    job *job;          /* that it keeps from settling, or NULL */
    union {
        stop_scope *stop; /* of work */
        list *dropped;    /* of a cleanup: more jobs that only this thread will settle */
    };
    ticket *offers;       /* through which this work offers parts of itself to others, or NULL */
    struct stall *stall;  /* under the lock: the marked stall that its thread is in, or NULL */
    int *blocked_threads; /* counts those of work that has several, under the lock; or NULL */
    int permits;          /* that it took from the queue */
    int permits_to_lend;  /* those, and the ones that were lent to it */
    frame_role role;
} frame;

/* ---- These need no lock ---- */

static inline void frame_enter(thread_state *thread, frame *entered)
{
    entered->outer = thread->innermost;
    thread->innermost = entered;
}

static inline void frame_leave(thread_state *thread, const frame *left)
{
    CHECK(thread->innermost == left, "frames are left in order");
    thread->innermost = left->outer;
}

/* How many permits of that queue a thread holds, and so can lend to work that it runs itself. */
static inline int permits_held(const frame *innermost, const crew_queue *queue)
{
    for (const frame *at = innermost; at; at = at->outer)
        if (at->role == FRAME_WORK && at->queue == queue)
            return at->permits_to_lend;
    return 0;
}

/* Has the work been asked to stop, for one of those reasons or with its queue or group? */
static inline bool stop_is_requested_for(const stop_scope *scope, uint32_t reasons)
{
    return (sync_load(&scope->reasons) & reasons) ||
           sync_load(&scope->queue->stop_requests) != scope->requests_before ||
           (scope->set && set_is_cancelled(scope->set));
}

static inline bool stop_is_requested(const stop_scope *scope)
{
    return stop_is_requested_for(scope, ~(uint32_t)STOP_WAS_SEEN);
}

static inline bool stop_was_seen(const stop_scope *scope)
{
    return sync_load(&scope->reasons) & STOP_WAS_SEEN;
}

/* The cleanup frame that will settle a dropped job, or NULL until one has taken it. The job's
 * function will never be called, so that field is free. Requires the lock. */
#define HOLDER_OF_DROPPED(a_job) ((a_job)->future.fn.other)

/* ---- frame.c. Only the last two require the lock ---- */

/* The innermost job, batch or split on this thread, or its scope. NULL if there is none. A forked
 * child is inside none of its parent's. */
frame *crew__innermost_work(void);
stop_scope *crew__calling_scope(void);

/* The innermost engine that this thread keeps from being idle, or NULL. */
engine *crew__innermost_engine(void);

/* Does this thread keep that engine from being idle? The second leaves callbacks out. */
bool crew__is_inside(const engine *owner);
bool crew__runs_work_of(const engine *owner);

/* Would the queue refuse new work from this thread? Requires either of the engine's locks. */
bool crew__queue_refuses(const crew_queue *queue);

/* Is this thread running, or ending, a member of the set with that serial, or a part of one? It
 * looks at no more than that many frames. */
bool crew__runs_member_of(uint64_t serial, size_t most_frames);

/* Is it plain from the frames alone that the future can settle only after this thread moves on? */
bool crew__blocks_future(crew_future *future);

/* Do those frames keep that queue from being idle? */
bool crew__frames_hold(const frame *innermost, const crew_queue *queue);

/* The frame that is running, settling or disposing of that job, or NULL. */
frame *crew__frame_holding(job *held);

/* ---- stop.c ---- */

/* False, and not added, if the request has come already. */
bool crew__stop_hook_add(stop_scope *scope, stop_hook *hook);

/* False if it was not listed, and so has been or will be called. */
bool crew__stop_hook_remove(stop_hook *hook);

/* These put the hooks that are now owed a call on `callbacks`. The innermost goes first. */
void crew__stop_scope_end(stop_scope *scope, list *callbacks);
void crew__stop_request(stop_scope *scope, uint32_t reason, list *callbacks);

/* Leaves a job to the cleanup, which settles it without a run. A pending one is unlisted already.
 */
void crew__job_drop(job *unrun, uint32_t reason);

/* Drops a job if it is deferred or pending, and returns whether it was. If it is running, this asks
 * it to stop, and puts its hooks on `hooks`. */
bool crew__job_stop(job *accepted, uint32_t reason, list *hooks);

/* These return how many jobs will now never run. The second also asks all running work to stop,
 * and cancels the tickets, if `stops_all`. */
size_t crew__drop_deferred(crew_queue *queue);
size_t crew__queue_cancel(crew_queue *queue, bool stops_all);

void crew__stop_repeating(crew_queue *queue);

/* The timeout and the repeating of a job begin as it is accepted, and end as it settles. */
void crew__controls_begin(controls *control);
void crew__controls_end(controls *control);

/* The first returns when a timeout will stop this run, or NEVER. */
int64_t crew__controls_begin_run(controls *control);
void crew__controls_end_run(controls *control);

#endif
