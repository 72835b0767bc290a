/* Batches that check themselves. */
#ifndef EXPLORER_BATCHES_H
#define EXPLORER_BATCHES_H

#include "stage.h"

enum { MOST_ITEMS = 6, NO_ITEM = MOST_ITEMS };

typedef struct items {
    stage *stage;
    size_t count;
    size_t failing;    /* the index at which a map fails, or NO_ITEM */
    bool is_stretched; /* crew_for gets a grain of 0 */
    void (*each)(stage *s, size_t index);
    int slots;
    int runs[MOST_ITEMS];
    int in_slot[MOST_ITEMS]; /* written with no lock, so that a shared slot is a race */
    size_t reported;
} items;

crew_status checked_for(crew_queue *queue, items work);
crew_status checked_map(crew_queue *queue, items work);

#endif
