/* A slab is one allocation that is carved into records of one size. A bitmap tracks them, and the
 * lowest free one goes out first. So consecutive jobs sit at consecutive addresses, which the
 * processor prefetches. Freeing writes nothing to a record, so the pages under free records can go
 * back to the system.
 *
 * Memory goes back in a sweep, and nowhere else. The owner sweeps by the clock while a burst lasts,
 * so that the next burst finds its memory ready. When the owner has stopped, a thread that returns
 * records sweeps each time that they amount to an eighth of those that are out. */
#include "base/store.h"

/* A burst slab is mapped, unless the user has an allocator, because malloc does not promise to give
 * memory back. A mapped slab is larger, because a single record in it keeps the header's page too.
 */
enum { SLAB_BYTES = 64 * 1024, MAPPED_SLAB_BYTES = 256 * 1024, RESERVE_SLABS = 8 };

typedef struct slab {
    /* Constant. */
    _Alignas(CACHE_LINE) uint32_t record_bytes;
    uint8_t size;
    bool is_burst;
    bool is_mapped;

    /* Under the store's lock. */
    bool was_taken_from;      /* since the last sweep */
    bool may_have_free_pages; /* a record has come back since its pages last did */
    uint32_t in_use;
    list_node node;
    uint64_t words_with_free;                           /* bit w: free[w] is not zero */
    uint64_t free[MAPPED_SLAB_BYTES / CACHE_LINE / 64]; /* bit n: a free record starts at line n */
} slab;

static slab *slab_of(list_node *node) { return CONTAINER_OF(node, slab, node); }

static slab *slab_holding(record held)
{
    return (slab *)(void *)((char *)held.start - (size_t)held.line * CACHE_LINE);
}

static size_t slab_bytes(bool is_mapped) { return is_mapped ? MAPPED_SLAB_BYTES : SLAB_BYTES; }

/* Records start at offset sizeof(slab), and none reaches past this one. */
static size_t end_of_records(const slab *block)
{
    size_t bytes = slab_bytes(block->is_mapped);
    return bytes - (bytes - sizeof *block) % block->record_bytes;
}

static slab *make_slab(const crew_allocator *allocator, record_size size, bool is_burst)
{
    bool is_mapped = is_burst && !allocator->alloc;
    size_t bytes = slab_bytes(is_mapped);
    slab *fresh = is_mapped ? crew__pages_alloc(bytes) : crew__alloc(allocator, bytes);
    if (!fresh)
        return NULL;
    *fresh = (slab){.record_bytes = (uint32_t)record_bytes(size),
                    .size = (uint8_t)size,
                    .is_burst = is_burst,
                    .is_mapped = is_mapped};
    size_t step = fresh->record_bytes / CACHE_LINE;
    size_t end = end_of_records(fresh) / CACHE_LINE;
    for (size_t line = sizeof *fresh / CACHE_LINE; line < end;) {
        size_t word = line / 64;
        uint64_t bits = 0;
        for (; line < end && line / 64 == word; line += step)
            bits |= UINT64_C(1) << line % 64;
        fresh->free[word] = bits;
        fresh->words_with_free |= UINT64_C(1) << word;
    }
    poison(fresh + 1, bytes - sizeof *fresh);
    return fresh;
}

static void free_slabs(const crew_allocator *allocator, list slabs)
{
    for (list_node *node; (node = list_pop(&slabs));) {
        slab *empty = slab_of(node);
        size_t bytes = slab_bytes(empty->is_mapped);
        unpoison(empty + 1, bytes - sizeof *empty);
        if (empty->is_mapped)
            crew__pages_free(empty, bytes);
        else
            crew__dealloc(allocator, empty);
    }
}

/* ---- Taking ---- */

bool crew__store_init(store *records, const crew_allocator *allocator)
{
    *records = (store){.allocator = *allocator, .users = 1};
    for (int size = 0; size < RECORD_SIZES; size++)
        records->slabs[size].reserve_missing = size == RECORD_PAGE ? 1 : RESERVE_SLABS;
    return sync_mutex_init(&records->lock);
}

static list *open_list_of(store *records, const slab *block)
{
    struct slabs *slabs = &records->slabs[block->size];
    return block->is_burst ? &slabs->burst : &slabs->reserve;
}

bool crew__store_grow_unlocking(store *records, record_size size)
{
    struct slabs *slabs = &records->slabs[size];
    int reserved = slabs->reserve_missing > 0;
    slabs->reserve_missing -= reserved;
    sync_unlock(&records->lock);
    slab *fresh = make_slab(&records->allocator, size, !reserved);
    sync_lock(&records->lock);
    if (!fresh) {
        slabs->reserve_missing += reserved;
        return !list_is_empty(&slabs->reserve) || !list_is_empty(&slabs->burst);
    }
    list_append(open_list_of(records, fresh), &fresh->node);
    if (fresh->is_burst) {
        records->has_grown = true;
        sync_store_relaxed(&records->needs_sweep, 1);
    }
    return true;
}

/* The reserve goes first, so that a trickle of jobs lets a burst's slabs empty. */
record crew__store_take(store *records, record_size size)
{
    CHECK_HELD(&records->lock);
    struct slabs *slabs = &records->slabs[size];
    list *open = list_is_empty(&slabs->reserve) ? &slabs->burst : &slabs->reserve;
    if (UNLIKELY(list_is_empty(open)))
        return (record){0};
    slab *from = slab_of(open->first);
    unsigned word = (unsigned)__builtin_ctzll(from->words_with_free);
    unsigned line = word * 64 + (unsigned)__builtin_ctzll(from->free[word]);
    if ((from->free[word] &= from->free[word] - 1) == 0 &&
        (from->words_with_free &= from->words_with_free - 1) == 0)
        list_pop(open);
    from->in_use++;
    from->was_taken_from = true;
    records->users++;
    record taken = {(char *)from + (size_t)line * CACHE_LINE, (uint16_t)line};
    unpoison(taken.start, from->record_bytes);
    return taken;
}

/* ---- Sweeping ---- */

/* It looks at the last record first, because records mostly come back in order. */
static bool page_is_free(const slab *block, size_t start, size_t page)
{
    size_t step = block->record_bytes;
    if (start < sizeof *block || start + page > MAPPED_SLAB_BYTES)
        return false;
    size_t end = start + page < end_of_records(block) ? start + page : end_of_records(block);
    for (end += (step - (end - sizeof *block) % step) % step; end > start; end -= step) {
        size_t line = (end - step) / CACHE_LINE;
        if (!(block->free[line / 64] >> line % 64 & 1))
            return false;
    }
    return true;
}

/* A few long-lived records must not keep a whole slab. */
static void discard_free_pages(slab *block)
{
    size_t page = crew__page_size();
    if (!block->may_have_free_pages || !block->is_mapped || (uintptr_t)block % page != 0)
        return;
    block->may_have_free_pages = false;
    for (size_t start = 0, end; start < MAPPED_SLAB_BYTES; start = end + page) {
        for (end = start; page_is_free(block, end, page);)
            end += page;
        if (end > start)
            crew__pages_discard((char *)block + start, end - start);
    }
}

/* Another thread may free the store as soon as it is unlocked. */
static __attribute__((noinline)) void sweep_and_unlock(store *records, bool spares_recent)
{
    list empty = {0};
    bool has_spared = spares_recent && records->has_grown;
    for (int size = 0; size < RECORD_SIZES; size++) {
        list *burst = &records->slabs[size].burst;
        for (list_node *node = burst->first, *next; node; node = next) {
            next = node->next;
            slab *block = slab_of(node);
            if (spares_recent && block->was_taken_from) {
                has_spared = true;
            } else if (block->in_use > 0) {
                discard_free_pages(block);
            } else {
                list_remove(burst, node);
                list_append(&empty, node);
            }
            block->was_taken_from = false;
        }
    }
    records->returned = 0;
    records->has_grown = false;
    records->has_sweeper = has_spared;
    sync_store_relaxed(&records->needs_sweep, has_spared);
    crew_allocator allocator = records->allocator;
    sync_unlock(&records->lock);
    free_slabs(&allocator, empty);
}

void crew__store_sweep(store *records, bool spares_recent)
{
    sync_lock(&records->lock);
    sweep_and_unlock(records, spares_recent);
}

/* ---- Giving back ---- */

/* A slab that has room again goes next but one. So a steady load keeps to the same few slabs, and
 * the rest go unused. */
static inline void take_back(store *records, record back)
{
    slab *to = slab_holding(back);
    unpoison(back.start, CACHE_LINE); /* it may have waited in a batch */
    poison(back.start, to->record_bytes);
    if (UNLIKELY(to->words_with_free == 0)) {
        list *open = open_list_of(records, to);
        list_insert_after(open, open->first, &to->node);
    }
    to->free[back.line / 64] |= UINT64_C(1) << back.line % 64;
    to->words_with_free |= UINT64_C(1) << back.line / 64;
    to->in_use--;
    to->may_have_free_pages = true;
    records->returned += to->is_burst;
    records->users--;
}

static __attribute__((noinline)) bool unlock_unless_unused(store *records)
{
    bool is_unused = records->users == 0;
    sync_unlock(&records->lock);
    if (!is_unused)
        return false;
    for (int size = 0; size < RECORD_SIZES; size++) {
        free_slabs(&records->allocator, records->slabs[size].reserve);
        free_slabs(&records->allocator, records->slabs[size].burst);
    }
    sync_mutex_destroy(&records->lock);
    return true;
}

bool crew__store_give(store *records, record back)
{
    sync_lock(&records->lock);
    take_back(records, back);
    if (UNLIKELY(records->users == 0))
        return unlock_unless_unused(records);
    if (records->returned * 8 < records->users || records->has_sweeper)
        sync_unlock(&records->lock);
    else
        sweep_and_unlock(records, false);
    return false;
}

bool crew__store_leave(store *records)
{
    sync_lock(&records->lock);
    records->users--;
    return unlock_unless_unused(records);
}

void crew__store_give_all(store *records, returns *batch)
{
    if (batch->count == 0)
        return;
    sync_lock(&records->lock);
    for (int i = 0; i < batch->count; i++)
        take_back(records, batch->records[i]);
    batch->count = 0;
    if (records->returned > 0 && !sync_peek(&records->needs_sweep))
        sync_store_relaxed(&records->needs_sweep, 1);
    sync_unlock(&records->lock);
}
