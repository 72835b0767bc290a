/* The indexes of a batch, and who gets which. */
#ifndef CREW_FEATURES_RANGES_H
#define CREW_FEATURES_RANGES_H

#include "platform/sync.h"

/* The pieces of one stretch that nobody has claimed: the first, and above it the end. */
typedef struct stretch {
    _Alignas(CACHE_LINE) sync_word pieces;
} stretch;

enum { MOST_STRETCHES = 64 };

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

#endif
