#include "base/heap.h"

#include <stdbool.h>
#include <stddef.h>

static bool precedes(const heap_node *a, const heap_node *b)
{
    return a->key != b->key ? a->key < b->key : a->order < b->order;
}

/* Joins two trees. The `next` and `prev` of the root that it returns mean nothing. */
static heap_node *meld(heap_node *a, heap_node *b)
{
    if (!a || !b)
        return a ? a : b;
    heap_node *parent = precedes(a, b) ? a : b;
    heap_node *child = parent == a ? b : a;
    child->prev = parent;
    child->next = parent->child;
    if (child->next)
        child->next->prev = child;
    parent->child = child;
    return parent;
}

/* Pairs them left to right, then melds the pairs right to left, which keeps removal logarithmic. */
static heap_node *meld_siblings(heap_node *first)
{
    heap_node *pairs = NULL;
    while (first) {
        heap_node *second = first->next;
        heap_node *rest = second ? second->next : NULL;
        heap_node *pair = meld(first, second);
        pair->next = pairs;
        pairs = pair;
        first = rest;
    }
    heap_node *root = NULL;
    while (pairs) {
        heap_node *rest = pairs->next;
        root = meld(root, pairs);
        pairs = rest;
    }
    return root;
}

void crew__heap_insert(heap *items, heap_node *node)
{
    node->child = NULL;
    items->top = meld(items->top, node);
}

void crew__heap_remove(heap *items, heap_node *node)
{
    heap_node *orphans = meld_siblings(node->child);
    if (node == items->top) {
        items->top = orphans;
        return;
    }
    if (node->prev->child == node)
        node->prev->child = node->next;
    else
        node->prev->next = node->next;
    if (node->next)
        node->next->prev = node->prev;
    items->top = meld(items->top, orphans);
}
