/* What the calling thread is in the middle of: a stack of frames, innermost first. */
#ifndef CREW_FRAME_H
#define CREW_FRAME_H

#include "list.h"
#include "spin.h"

#include <crew/base.h>

typedef enum frame_role {
    FRAME_SERVING, /* a worker, or the driver of a loop */
    FRAME_WORK,    /* a job or a batch */
    FRAME_CHORE,   /* callbacks that the pool waits for before it is idle */
    FRAME_REPORT,  /* on_unread_failure, which only destroy waits for */
} frame_role;

/* Written by its own thread. Others read it under take.lock, while that thread is stalled. */
typedef struct frame {
    struct frame *outer;
    crew_pool *pool;
    crew_queue *queue;   /* that it keeps from being idle, or NULL */
    crew_future *job;    /* that it keeps from settling, or NULL */
    const list *dropped; /* more jobs that only this thread will settle, or NULL */
    int *stalls;         /* of the running job or batch, or NULL */
    int permits;         /* that it took from the queue */
    int permits_to_lend;
    uint32_t cancel_count; /* the queue's, when it began */
    frame_role role;
} frame;

typedef struct thread_state {
    frame *innermost;
    const crew_pool *worker_of;
    int worker_index;
    struct stash *stash;   /* while it serves that pool */
    bool came_for_nothing; /* see search() in worker.c */
    spin_history waiting;
} thread_state;

thread_state *crew__this_thread(void);

static inline void frame_enter(thread_state *thread, frame *self)
{
    self->outer = thread->innermost;
    thread->innermost = self;
}

static inline void frame_leave(thread_state *thread, const frame *self)
{
    thread->innermost = self->outer;
}

/* Does this thread keep that pool or queue from being idle? */
bool crew__inside_pool(const crew_pool *pool);
bool crew__inside_queue(const crew_queue *queue);

/* Would destroying the pool wait for this thread? */
bool crew__blocks_destroy(const crew_pool *pool);

/* Can that future settle only after this thread moves on? */
bool crew__blocks_future(const crew_future *future);

#endif
