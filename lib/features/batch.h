/* What crew_map and crew_for are made of.
 *
 * A batch lives on its caller's stack. A few carriers, which count as jobs of the queue, claim its
 * ranges. One ticket in the pending list stands for all the carriers that are waiting to start, so
 * a batch allocates nothing. */
#ifndef CREW_FEATURES_BATCH_H
#define CREW_FEATURES_BATCH_H

#include "core/wait.h"

/* The pieces of one stretch that nobody has claimed: the first, and above it the end. */
typedef struct stretch {
    _Alignas(CACHE_LINE) sync_word pieces;
} stretch;

enum { MOST_STRETCHES = 64 };

/* The indexes of a batch, and who gets which: see ranges.c. */
typedef struct ranges {
    /* Constant. The caller sets the count, and either the grain or the stretches. */
    size_t count;
    size_t grain;
    stretch *stretches;
    unsigned stretch_count;
    size_t piece_size;
    size_t longer_pieces; /* the first pieces have one index more */

    _Alignas(CACHE_LINE) sync_size unclaimed; /* with a grain: the first index that nobody has */
    size_t started; /* with a grain, once the batch has ended: no index from here on ran */
} ranges;

typedef struct range {
    size_t begin;
    size_t end;
} range;

/* The first returns the most ranges that there will be. A claim is empty if none is left. */
size_t crew__ranges_init(ranges *all);
range crew__ranges_claim(ranges *all, int slot);
bool crew__ranges_are_gone(const ranges *all);
void crew__ranges_stop(ranges *all);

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
