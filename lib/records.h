/* Recycled records of one size, carved from slabs. The owner's lock guards everything, and the
 * functions that allocate or free a slab are called outside it.
 *
 * A slab tracks its records in a bitmap and hands out the lowest first. So consecutive jobs sit at
 * consecutive addresses, which the processor prefetches, and freeing writes nothing to the record.
 * The first few slabs are a reserve that stays. The rest serve a burst, and are shed once empty. */
#ifndef CREW_RECORDS_H
#define CREW_RECORDS_H

#include "list.h"

#include <crew/pool.h>
#include <os.h>
#include <poison.h>

enum { SLAB_BYTES = 64 * 1024, SLAB_WORDS = SLAB_BYTES / CACHE_LINE / 64 };

typedef struct slab {
    _Alignas(CACHE_LINE) list_node node;
    bool for_burst;
    uint32_t in_use;
    uint32_t words_with_free; /* bit w: free[w] is not zero */
    uint64_t free[SLAB_WORDS];
} slab;

typedef struct records {
    list open;     /* slabs with a free record, other than the spare */
    size_t in_use; /* records */
    size_t size;   /* of each record: a multiple of CACHE_LINE. Constant */
    list spare;    /* empty burst slabs */
    int reserve_missing;
    /* Set when a burst slab goes into use, and counted down by the owner. Spare slabs are worth
     * keeping until it is zero. */
    int burst_heat;
} records;

void crew__records_init(records *self, size_t size);

/* Reopens a spare slab. False if there is none: then allocate one and add it. */
bool crew__records_reuse_spare(records *self);
slab *crew__slab_alloc(const crew_allocator *allocator, size_t record_size, bool for_burst);
void crew__records_add(records *self, slab *fresh);
void crew__slabs_free(const crew_allocator *allocator, list slabs);

static inline bool records_available(const records *self) { return !list_is_empty(&self->open); }

/* Requires records_available. The record must remember `slot` until it is given back. */
static inline void *records_take(records *self, uint16_t *slot)
{
    slab *from = CONTAINER_OF(self->open.first, slab, node);
    unsigned word = (unsigned)__builtin_ctz(from->words_with_free);
    unsigned index = word * 64 + (unsigned)__builtin_ctzll(from->free[word]);
    from->free[word] &= from->free[word] - 1;
    if (from->free[word] == 0) {
        from->words_with_free &= from->words_with_free - 1;
        if (from->words_with_free == 0)
            list_pop(&self->open);
    }
    from->in_use++;
    self->in_use++;
    *slot = (uint16_t)index;
    char *record = (char *)(from + 1) + index * self->size;
    unpoison(record, self->size);
    return record;
}

static inline void records_give(records *self, void *record, uint16_t slot)
{
    slab *to = (slab *)(void *)((char *)record - slot * self->size) - 1;
    poison(record, self->size);
    if (to->words_with_free == 0)
        list_append(&self->open, &to->node);
    to->free[slot / 64] |= UINT64_C(1) << slot % 64;
    to->words_with_free |= 1U << slot / 64;
    self->in_use--;
    if (--to->in_use == 0 && to->for_burst) {
        list_remove(&self->open, &to->node);
        list_prepend(&self->spare, &to->node);
    }
}

#endif
