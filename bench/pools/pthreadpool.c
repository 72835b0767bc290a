#include "adapter.h"
#include "support.h"

#include <pthreadpool.h>

static pthreadpool_t pool;

static void start(const pool_settings *settings)
{
    pool = pthreadpool_create((size_t)settings->workers); /* the caller is one of them */
    require(pool, "pthreadpool_create");
}

static void run_tile(void *fn, size_t begin, size_t length)
{
    (*(range_fn *)fn)(begin, begin + length);
}

static void parallel_for(size_t count, size_t grain, range_fn fn)
{
    pthreadpool_parallelize_1d_tile_1d(pool, run_tile, &fn, count, grain ? grain : 1, 0);
}

/* One tile for each thread, which needs the fewest atomic operations. */
static void even_loop(size_t count, range_fn fn)
{
    size_t threads = pthreadpool_get_threads_count(pool);
    parallel_for(count, (count + threads - 1) / threads, fn);
}

void describe_pthreadpool(adapter *self)
{
    *self = (adapter){.start = start, .parallel_for = parallel_for, .even_loop = even_loop};
}
