/* Running one test against both crew_map and crew_for. */
#ifndef TEST_BATCHES_H
#define TEST_BATCHES_H

#include "composition.h"

enum { MAP, FOR, BATCH_KINDS };
typedef int batch_kind; /* as Check counts the variants of a test */

typedef struct batch_call {
    batch_kind kind;
    crew_queue *queue;
    size_t count;
    void (*item)(size_t index, void *context);
    void *context;
} batch_call;

static inline crew_result item_of_map(size_t index, void *a_call)
{
    const batch_call *call = a_call;
    call->item(index, call->context);
    return crew_ok(NULL);
}

static inline void item_of_for(size_t begin, size_t end, int slot, void *a_call)
{
    (void)slot;
    for (size_t index = begin; index < end; index++)
        item_of_map(index, a_call);
}

/* Also a job. Ranges hold one item. */
static inline crew_result run_batch(void *a_call)
{
    batch_call *call = a_call;
    if (call->kind == MAP)
        return crew_map(call->queue, call->count, item_of_map, call, NULL, NULL);
    return status_only(crew_for(call->queue, call->count, 1, item_of_for, call));
}

static inline void count_item(size_t index, void *an_atomic_int)
{
    (void)index;
    count_task(an_atomic_int);
}

static inline void hold_item(size_t index, void *a_gate)
{
    (void)index;
    gate_pass(a_gate);
}

/* Pauses the queue and starts the batch behind what is pending. Only workers will carry it. */
static inline void start_paused_batch(caller *thread, batch_call *call)
{
    crew_queue_pause(call->queue);
    size_t before = crew_queue_pending(call->queue);
    caller_start(thread, run_batch, call);
    await_that(crew_queue_pending(call->queue) > before);
    caller_await_blocked(thread);
}

#endif
