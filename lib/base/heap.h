/* An intrusive pairing heap: it never allocates or recurses. Zeroed is empty. */
#ifndef CREW_BASE_HEAP_H
#define CREW_BASE_HEAP_H

#include <stdint.h>

typedef struct heap_node {
    struct heap_node *child;
    struct heap_node *next;
    struct heap_node *prev; /* the previous sibling, or the parent of a first child */
    int64_t key;
    double order; /* breaks ties; smaller goes first */
} heap_node;

typedef struct heap {
    heap_node *top; /* the smallest key */
    int64_t arrivals;
} heap;

/* The caller sets the key, and the order, usually from heap_next_arrival. */
void crew__heap_insert(heap *items, heap_node *node);
void crew__heap_remove(heap *items, heap_node *node);

static inline double heap_next_arrival(heap *items) { return (double)items->arrivals++; }

#endif
