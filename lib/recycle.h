/* How a pool gets job records, takes them back, and is at last freed with them. */
#ifndef CREW_RECYCLE_H
#define CREW_RECYCLE_H

#include "engine.h"

enum { STASH_SIZE = 32 };

/* Plain records that a worker has released, kept for the jobs that it submits. So fork-join code
 * does without put.lock. The worker's own. */
typedef struct stash {
    int count;
    job *records[STASH_SIZE];
} stash;

void crew__recycling_init(crew_pool *pool);

/* Frees the pool now, or when its last record comes back. */
void crew__recycling_close(crew_pool *pool);

/* Adds a slab. Requires put.lock, and releases it meanwhile. */
bool crew__records_grow(crew_pool *pool, records *from);

/* Returns one record. Requires no lock, and may free the pool. */
void crew__recycle(job *record);

/* Spends its records. Requires take.lock. */
void crew__stash_empty(stash *self, crew_pool *pool);

/* Returns the spent records. Requires take.lock. True if burst memory is waiting to be shed. */
bool crew__return_spent(crew_pool *pool);

/* Sheds burst memory that has gone unused since the last call. Requires no lock. */
void crew__shed_memory(crew_pool *pool);

static inline records *records_for(crew_pool *pool, unsigned traits)
{
    return traits & JOB_EXTENDED ? &pool->put.extended : &pool->put.plain;
}

/* Makes sure that pool_new_record will succeed. Requires put.lock, and may release it meanwhile. */
static inline bool pool_stock_record(crew_pool *pool, unsigned traits)
{
    records *from = records_for(pool, traits);
    return records_available(from) || crew__records_grow(pool, from);
}

/* An extension is left for the caller to fill. */
static inline job *init_record(job *record, uint16_t slot, crew_queue *queue, unsigned traits,
                               uint32_t references)
{
    record->queue = queue;
    record->pool = queue->pool;
    record->newest_watcher = NULL;
    sync_init(&record->state, references * FUTURE_REFERENCE);
    record->slot = slot;
    record->traits = (uint8_t)traits;
    record->phase = JOB_PENDING;
    return record;
}

/* Requires put.lock. */
static inline job *pool_new_record(crew_queue *queue, unsigned traits, uint32_t references)
{
    uint16_t slot = 0;
    job *record = records_take(records_for(queue->pool, traits), &slot);
    return init_record(record, slot, queue, traits, references);
}

/* NULL unless the calling thread is serving that pool. */
static inline stash *own_stash(const crew_pool *pool)
{
    const thread_state *thread = crew__this_thread();
    return thread->worker_of == pool ? thread->stash : NULL;
}

/* Requires a stash that is not empty. */
static inline job *stash_pop(stash *self)
{
    job *record = self->records[--self->count];
    unpoison(record, sizeof *record);
    return record;
}

/* Returns a record that needs no callback, as part of a batch. Requires take.lock. */
static inline void pool_spend(crew_pool *pool, job *record)
{
    pool->take.spent[pool->take.spent_count++] = record;
    if (pool->take.spent_count == SPENT_BATCH)
        crew__return_spent(pool);
}

#endif
