/* Only a loop's own thread may call uv_queue_work, so each submitting thread has a loop. All loops
 * share the one pool. */
#include "adapter.h"
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

enum { POSTS_PER_LOOP_TURN = 1024 }; /* requests are freed only when the loop turns */

static _Thread_local uv_loop_t loop;

static void run(uv_work_t *request)
{
    task *job = request->data;
    job->run(job);
}

static void queue_work(uv_work_t *request, task *job, uv_after_work_cb after)
{
    request->data = job;
    require(uv_queue_work(&loop, request, run, after) == 0, "uv_queue_work");
}

static void start(const pool_settings *settings)
{
    char size[16];
    snprintf(size, sizeof size, "%d", settings->workers);
    require(setenv("UV_THREADPOOL_SIZE", size, 1) == 0, "setenv");
}

static void flush(void) { uv_run(&loop, UV_RUN_DEFAULT); }

static void enter(task *body)
{
    require(uv_loop_init(&loop) == 0, "uv_loop_init");
    body->run(body);
    flush();
    require(uv_loop_close(&loop) == 0, "uv_loop_close");
}

static void free_request(uv_work_t *request, int status)
{
    (void)status;
    free(request);
}

static void post(task *job)
{
    static _Thread_local unsigned posts;
    queue_work(allocate(sizeof(uv_work_t)), job, free_request);
    if (++posts % POSTS_PER_LOOP_TURN == 0)
        uv_run(&loop, UV_RUN_NOWAIT);
}

static void mark_done(uv_work_t *request, int status)
{
    (void)status;
    request->data = NULL;
}

static void *submit(task *job)
{
    uv_work_t *request = allocate(sizeof *request);
    queue_work(request, job, mark_done);
    return request;
}

static void join(void *future)
{
    uv_work_t *request = future;
    while (request->data)
        uv_run(&loop, UV_RUN_ONCE);
    free(request);
}

static bool (*wants_another)(void);

static void send_again(uv_work_t *request, int status)
{
    (void)status;
    if (wants_another())
        queue_work(request, request->data, send_again);
    else
        free(request);
}

static void run_loop(size_t outstanding, task *job, bool (*on_result)(void))
{
    wants_another = on_result;
    for (size_t i = 0; i < outstanding; i++)
        queue_work(allocate(sizeof(uv_work_t)), job, send_again);
    flush();
}

void describe_libuv(adapter *self)
{
    *self = (adapter){.start = start,
                      .post = post,
                      .enter = enter,
                      .flush = flush,
                      .submit = submit,
                      .join = join,
                      .run_loop = run_loop};
}
