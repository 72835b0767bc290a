#include "records.h"

#include "allocator.h"

enum { RESERVE_SLABS = 8, BURST_HEAT = 2 };

void crew__records_init(records *self, size_t size)
{
    *self = (records){.size = size, .reserve_missing = RESERVE_SLABS};
}

static bool is_mapped(const crew_allocator *allocator, bool for_burst)
{
    return for_burst && !allocator->alloc;
}

slab *crew__slab_alloc(const crew_allocator *allocator, size_t record_size, bool for_burst)
{
    slab *fresh = is_mapped(allocator, for_burst) ? crew__pages_alloc(SLAB_BYTES)
                                                  : crew__alloc(allocator, SLAB_BYTES);
    if (!fresh)
        return NULL;
    *fresh = (slab){.for_burst = for_burst};
    size_t left = (SLAB_BYTES - sizeof *fresh) / record_size;
    for (unsigned word = 0; left > 0; word++) {
        size_t bits = left < 64 ? left : 64;
        fresh->free[word] = UINT64_MAX >> (64 - bits);
        fresh->words_with_free |= 1U << word;
        left -= bits;
    }
    poison(fresh + 1, SLAB_BYTES - sizeof *fresh);
    return fresh;
}

void crew__records_add(records *self, slab *fresh)
{
    list_append(&self->open, &fresh->node);
    if (fresh->for_burst)
        self->burst_heat = BURST_HEAT;
}

bool crew__records_reuse_spare(records *self)
{
    list_node *node = list_pop(&self->spare);
    if (node)
        crew__records_add(self, CONTAINER_OF(node, slab, node));
    return node != NULL;
}

void crew__slabs_free(const crew_allocator *allocator, list slabs)
{
    for (list_node *node; (node = list_pop(&slabs));) {
        slab *empty = CONTAINER_OF(node, slab, node);
        unpoison(empty + 1, SLAB_BYTES - sizeof *empty);
        if (is_mapped(allocator, empty->for_burst))
            crew__pages_free(empty, SLAB_BYTES);
        else
            crew__dealloc(allocator, empty);
    }
}
