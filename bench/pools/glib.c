#include "adapter.h"
#include "support.h"

#include <glib.h>

static GThreadPool *pool;

static void run(gpointer job, gpointer unused)
{
    (void)unused;
    ((task *)job)->run(job);
}

static void start(const pool_settings *settings)
{
    pool = g_thread_pool_new(run, NULL, settings->workers, TRUE, NULL);
    require(pool, "g_thread_pool_new");
}

static void post(task *job) { require(g_thread_pool_push(pool, job, NULL), "g_thread_pool_push"); }

void describe_glib(adapter *self) { *self = (adapter){.start = start, .post = post}; }
