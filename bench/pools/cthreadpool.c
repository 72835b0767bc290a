#include "adapter.h"
#include "support.h"

#include <thpool.h>

static threadpool pool;

static void start(const pool_settings *settings)
{
    pool = thpool_init(settings->workers);
    require(pool, "thpool_init");
}

static void post(task *job)
{
    require(thpool_add_work(pool, job->run, job) == 0, "thpool_add_work");
}

void describe_cthreadpool(adapter *self) { *self = (adapter){.start = start, .post = post}; }
