/* Intrusive doubly linked lists and rings. A zeroed list is empty. */
#ifndef CREW_BASE_LIST_H
#define CREW_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_OF(member_pointer, type, member)                                                 \
    ((type *)(void *)((char *)(member_pointer)-offsetof(type, member)))

typedef struct list_node {
    struct list_node *next;
    struct list_node *prev; /* stale in the first node, so that a pop touches only what it takes */
} list_node;

typedef struct list {
    list_node *first;
    list_node *last; /* stale when empty */
} list;

static inline bool list_is_empty(const list *items) { return !items->first; }

static inline void list_append(list *items, list_node *node)
{
    node->next = NULL;
    node->prev = items->last;
    if (items->first)
        items->last->next = node;
    else
        items->first = node;
    items->last = node;
}

static inline void list_prepend(list *items, list_node *node)
{
    node->next = items->first;
    if (items->first)
        items->first->prev = node;
    else
        items->last = node;
    items->first = node;
}

static inline list_node *list_pop(list *items)
{
    list_node *node = items->first;
    if (node)
        items->first = node->next;
    return node;
}

static inline void list_remove(list *items, list_node *node)
{
    if (node == items->first) {
        items->first = node->next;
        return;
    }
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is listed, and is not the first
    node->prev->next = node->next;
    if (node->next)
        node->next->prev = node->prev;
    else
        items->last = node->prev;
}

/* NULL for the first node. */
static inline list_node *list_before(const list *items, const list_node *node)
{
    return node == items->first ? NULL : node->prev;
}

/* Inserts it after `before`, or first if that is NULL. */
static inline void list_insert_after(list *items, list_node *before, list_node *node)
{
    if (!before) {
        list_prepend(items, node);
    } else if (!before->next) {
        list_append(items, node);
    } else {
        *node = (list_node){before->next, before};
        node->next->prev = node;
        before->next = node;
    }
}

/* Moves all of `from` to the end of `items`. */
static inline void list_splice(list *items, list *from)
{
    if (!from->first)
        return;
    if (items->first) {
        items->last->next = from->first;
        from->first->prev = items->last;
    } else {
        items->first = from->first;
    }
    items->last = from->last;
    from->first = NULL;
}

static inline list list_take_all(list *items)
{
    list all = *items;
    items->first = NULL;
    return all;
}

/* ---- A ring is nodes alone. Its last node is the one before its first ---- */

static inline list_node *ring_of_one(list_node *node) { return node->next = node->prev = node; }

static inline void ring_insert_before(list_node *member, list_node *node)
{
    *node = (list_node){member, member->prev};
    node->prev->next = node;
    member->prev = node;
}

/* Returns the node that followed it, or NULL if it was alone. */
static inline list_node *ring_remove(list_node *node)
{
    node->prev->next = node->next;
    node->next->prev = node->prev;
    return node->next == node ? NULL : node->next;
}

#endif
