/* What crew_map and crew_for are made of.
 *
 * A batch lives on its caller's stack. A few carriers, which count as jobs of the queue, claim its
 * ranges. One ticket in the pending list stands for all the carriers that are waiting to start, so
 * a batch allocates nothing. */
#ifndef CREW_FEATURES_BATCH_H
#define CREW_FEATURES_BATCH_H

#include "core/wait.h"
#include "features/ranges.h"

typedef struct batch {
    /* Set by the caller, then constant. */
    crew_queue *queue;
    int width;             /* the most carriers, or 0 */
    bool any_caller_works; /* and not only a worker */
    bool ignores_rate;     /* otherwise a queue that has a rate refuses it */
    bool stops_with_caller;
    void (*run)(struct batch *work, range claimed, int slot);
    void *context;

    /* Constant. */
    engine *engine; /* the queue may be gone once the batch has ended */
    const thread_state *caller;
    uint64_t float_modes;
    stop_scope stop;

    ranges ranges; /* the caller sets some of its fields too */

    /* Under the engine's lock. */
    _Alignas(CACHE_LINE) sync_word has_ended; /* polled without it. It publishes all the rest */
    crew_status status;
    int most_carriers;
    int carriers; /* made so far */
    int blocked_threads;
    list running;      /* carriers, in the order of their slots */
    struct wait *wait; /* the caller's, or NULL if it has not begun */
    ticket ticket;     /* listed while it stands for any carrier */
} batch;

/* Runs it to its end. The queue has passed pool_queue_check. The rest of the struct starts zeroed.
 */
crew_status crew__batch_run(batch *work);

#endif
