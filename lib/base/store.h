/* A store recycles records of a few sizes, and lives until the last of them is back.
 *
 * Records come from slabs. The first slabs of each size are a reserve, so a warm store allocates
 * nothing. A burst takes more, and a sweep gives those back. */
#ifndef CREW_BASE_STORE_H
#define CREW_BASE_STORE_H

#include "base/list.h"
#include "base/thread.h"
#include "platform/poison.h"

/* A record of size n has n + 1 cache lines. The last size is a whole page instead. */
typedef unsigned record_size;
enum { RECORD_LINE = 0, RECORD_PAGE = 10, RECORD_SIZES, RECORD_PAGE_BYTES = 4096 };

static inline record_size record_size_for(size_t bytes)
{
    return (record_size)((bytes - 1) / CACHE_LINE);
}

static inline size_t record_bytes(record_size size)
{
    return size == RECORD_PAGE ? RECORD_PAGE_BYTES : ((size_t)size + 1) * CACHE_LINE;
}

/* A record, and the line of its slab at which it starts. Its user must remember both. */
typedef struct record {
    void *start;
    uint16_t line;
} record;

typedef struct store {
    crew_allocator allocator; /* constant */

    /* Has a burst come or gone since the last sweep? Written under the lock. A stale read only
     * delays a sweep. */
    sync_word needs_sweep;

    _Alignas(CACHE_LINE) sync_mutex lock; /* guards the rest */
    size_t users;                         /* the records that are out, and the owner */
    struct slabs {
        list reserve; /* the slabs of the reserve that have a free record */
        list burst;   /* the other slabs that have one */
        int reserve_missing;
    } slabs[RECORD_SIZES];
    size_t returned;  /* to burst slabs, since the last sweep */
    bool has_grown;   /* by a burst slab, since the last sweep */
    bool has_sweeper; /* the owner will sweep again soon */
} store;

/* Records on their way back, which share one round of the lock. */
enum { RETURN_BATCH = 64 };
typedef struct returns {
    int count;
    record records[RETURN_BATCH];
} returns;

/* One-line records that a worker has released, and will use for its next submits. So a job that
 * submits and joins others takes the store's lock for neither. The benchmark's `fib` row is slower
 * without it. */
enum { STASH_SIZE = 32 };
typedef struct stash {
    const store *store;
    int count;
    record records[STASH_SIZE];
} stash;

/* This thread's stash for that store, or NULL. */
static inline stash *stash_for(const store *records)
{
    stash *own = crew__this_thread()->stash;
    return own && own->store == records ? own : NULL;
}

/* Sets errno when it fails. */
bool crew__store_init(store *records, const crew_allocator *allocator);

/* Requires the lock. `start` is NULL if no slab has a free record of that size. */
record crew__store_take(store *records, record_size size);

/* Adds a slab. False if no record of that size is free afterwards. Requires the lock, and unlocks
 * it meanwhile. */
bool crew__store_grow_unlocking(store *records, record_size size);

/* Takes the lock, and calls no allocator. */
void crew__store_give_all(store *records, returns *batch);

/* ---- These may call the allocator, so the caller holds no lock ---- */

/* The first takes a record back, and the second is the owner's goodbye. Each returns true if that
 * was the last user. The store has then freed all that it had. */
bool crew__store_give(store *records, record back);
bool crew__store_leave(store *records);

/* Gives back the free memory of the burst slabs. With `spares_recent`, it spares those that were
 * used since the last sweep, and the owner promises to sweep again while `needs_sweep`. */
void crew__store_sweep(store *records, bool spares_recent);

#endif
