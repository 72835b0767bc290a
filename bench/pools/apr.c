#include "adapter.h"
#include "support.h"

#include <apr_general.h>
#include <apr_thread_pool.h>

static apr_thread_pool_t *pool;

static void *APR_THREAD_FUNC run(apr_thread_t *thread, void *job)
{
    (void)thread;
    ((task *)job)->run(job);
    return NULL;
}

static void start(const pool_settings *settings)
{
    apr_pool_t *memory = NULL;
    apr_size_t threads = (apr_size_t)settings->workers;
    require(apr_initialize() == APR_SUCCESS, "apr_initialize");
    require(apr_pool_create(&memory, NULL) == APR_SUCCESS, "apr_pool_create");
    require(apr_thread_pool_create(&pool, threads, threads, memory) == APR_SUCCESS,
            "apr_thread_pool_create");
}

static void post(task *job)
{
    apr_status_t status =
        apr_thread_pool_push(pool, run, job, APR_THREAD_TASK_PRIORITY_NORMAL, NULL);
    require(status == APR_SUCCESS, "apr_thread_pool_push");
}

void describe_apr(adapter *self) { *self = (adapter){.start = start, .post = post}; }
