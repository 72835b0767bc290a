#include "recycle.h"

#include "allocator.h"

#define WHOLE_LINES(size) (((size) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE)

_Static_assert(sizeof(job) <= CACHE_LINE, "a plain job is one cache line");

void crew__recycling_init(crew_pool *pool)
{
    crew__records_init(&pool->put.plain, WHOLE_LINES(sizeof(job)));
    crew__records_init(&pool->put.extended, WHOLE_LINES(sizeof(extended_job)));
}

bool crew__records_grow(crew_pool *pool, records *from)
{
    if (crew__records_reuse_spare(from))
        return true;
    int reserved = from->reserve_missing > 0;
    from->reserve_missing -= reserved;
    sync_unlock(&pool->put.lock);
    slab *fresh = crew__slab_alloc(&pool->allocator, from->size, !reserved);
    sync_lock(&pool->put.lock);
    if (fresh)
        crew__records_add(from, fresh);
    else
        from->reserve_missing += reserved;
    return records_available(from);
}

static void free_pool(crew_pool *pool)
{
    crew_allocator allocator = pool->allocator;
    crew__slabs_free(&allocator, pool->put.plain.open);
    crew__slabs_free(&allocator, pool->put.extended.open);
    sync_cond_destroy(&pool->take.tally.went_idle);
    sync_mutex_destroy(&pool->take.lock);
    sync_mutex_destroy(&pool->put.lock);
    crew__dealloc(&allocator, pool);
}

/* Releases put.lock, then frees the slabs not worth keeping, and the pool if it is done. */
static void unlock_and_shed(crew_pool *pool, bool regardless)
{
    records *plain = &pool->put.plain;
    records *extended = &pool->put.extended;
    list surplus = {0};
    regardless |= pool->put.destroyed;
    if (regardless || plain->burst_heat == 0)
        list_splice(&surplus, &plain->spare);
    if (regardless || extended->burst_heat == 0)
        list_splice(&surplus, &extended->spare);
    bool done = pool->put.destroyed && plain->in_use == 0 && extended->in_use == 0;
    crew_allocator allocator = pool->allocator; /* another thread may free the pool from here on */
    sync_unlock(&pool->put.lock);

    if (!list_is_empty(&surplus))
        crew__slabs_free(&allocator, surplus);
    if (done)
        free_pool(pool);
}

static bool try_to_stash(job *record)
{
    stash *own = own_stash(record->pool);
    if (!own || own->count == STASH_SIZE || (record->traits & JOB_EXTENDED) ||
        record->result.status == CREW_CANCELLED)
        return false;
    own->records[own->count++] = record;
    poison(record, sizeof *record);
    return true;
}

void crew__stash_empty(stash *self, crew_pool *pool)
{
    while (self->count > 0)
        pool_spend(pool, stash_pop(self));
}

void crew__recycle(job *record)
{
    if (try_to_stash(record))
        return;
    crew_pool *pool = record->pool;
    /* No worker may be about to notice these two, and shed them later. */
    bool at_once = record->result.status == CREW_CANCELLED || pool_is_loop(pool);
    sync_lock(&pool->put.lock);
    records_give(records_for(pool, record->traits), record, record->slot);
    unlock_and_shed(pool, at_once);
}

static bool has_burst_memory(const records *self)
{
    return self->burst_heat > 0 || !list_is_empty(&self->spare);
}

bool crew__return_spent(crew_pool *pool)
{
    sync_lock(&pool->put.lock);
    for (int i = 0; i < pool->take.spent_count; i++) {
        job *record = pool->take.spent[i];
        records_give(records_for(pool, record->traits), record, record->slot);
    }
    pool->take.spent_count = 0;
    bool burst = has_burst_memory(&pool->put.plain) || has_burst_memory(&pool->put.extended);
    sync_unlock(&pool->put.lock);
    return burst;
}

static void cool(records *self, bool fully)
{
    self->burst_heat = fully || self->burst_heat == 0 ? 0 : self->burst_heat - 1;
}

void crew__shed_memory(crew_pool *pool)
{
    sync_lock(&pool->put.lock);
    cool(&pool->put.plain, pool_is_loop(pool)); /* a loop has no thread to come back later */
    cool(&pool->put.extended, pool_is_loop(pool));
    unlock_and_shed(pool, false);
}

void crew__recycling_close(crew_pool *pool)
{
    sync_lock(&pool->put.lock);
    pool->put.destroyed = true;
    unlock_and_shed(pool, true);
}
