/* crew's adapter. It is compiled again for the shared library and for an earlier commit. */
#include "adapter.h"
#include "crew_calls.h"
#include "crew_lambdas.h"
#include "ledger.h"
#include "probes/probes.h"

static crew_pool *pool;
static crew_queue *queue;
static feature needed;
static int threads; /* that run jobs */

static void start_with(const pool_settings *settings, crew_pool_options options)
{
    options.capacity = settings->capacity;
    check(crew_pool_create(&options, &pool));
    queue = crew_pool_queue(pool);
    needed = settings->needs;
    threads = settings->workers;
}

static void start(const pool_settings *settings)
{
    start_with(settings, (crew_pool_options){.workers = settings->workers});
}

static void post_to(void *target, task *job) { check(crew_post(target, job->run, job)); }

static void post(task *job) { post_to(queue, job); }

static crew_result run_task(void *arg)
{
    task *job = arg;
    job->run(job);
    return crew_ok(NULL);
}

static crew_future *submit_call(crew_job_fn fn, void *arg)
{
    crew_future *future = NULL;
    check(crew_submit(queue, fn, arg, &future));
    return future;
}

static void *submit(task *job) { return submit_call(run_task, job); }

static intptr_t finish(crew_future *future, crew_result (*wait)(crew_future *))
{
    crew_result result = wait(future);
    check(result.status);
    crew_release(future);
    return (intptr_t)result.value;
}

static void join(void *future) { finish(future, crew_join); }

/* Recursion starts inside the pool, as it does for the peers. */
static void enter(task *body)
{
    if (needed == SPLITS)
        join(submit(body));
    else
        body->run(body);
}

static bool cancel(void *future)
{
    bool cancelled = crew_cancel(future);
    crew_release(future);
    return cancelled;
}

static void *serial_queue(void)
{
    crew_queue *serial = NULL;
    check(crew_queue_create(pool, &(crew_queue_options){.limit = 1}, &serial));
    return serial;
}

#if HAS_CREW_1_2
static void post_with_key(uint64_t key, task *job)
{
    crew_job_options options = {.key = &key, .key_size = sizeof key};
    check(crew_submit_with(queue, run_task, job, &options, NULL));
}
#endif

#ifndef AS_SHARED_LIBRARY
static void post_lambdas(size_t count) { post_lambdas_to(queue, count); }
static size_t get_lambdas(size_t count) { return get_lambdas_from(queue, count); }
#endif

static crew_result fibonacci_job(void *arg)
{
    ledger_add(1);
    intptr_t n = (intptr_t)arg;
    if (n < 2)
        return crew_ok(arg);
    crew_future *larger = submit_call(fibonacci_job, (void *)(n - 1));
    crew_future *smaller = submit_call(fibonacci_job, (void *)(n - 2));
    intptr_t sum = finish(smaller, crew_join_helping);
    return crew_ok((void *)(sum + finish(larger, crew_join_helping)));
}

static long fibonacci(int n)
{
    return finish(submit_call(fibonacci_job, (void *)(intptr_t)n), crew_join);
}

static void both(task *first, task *second)
{
    check(crew_both(NULL, first->run, first, second->run, second));
}

/* Replaces n with fib(n). A split inside a job cannot fail, and the caller checks the answer. */
static void fibonacci_in_place(void *number)
{
    long *n = number;
    if (*n < 2)
        return;
    long larger = *n - 1;
    long smaller = *n - 2;
    crew_both(NULL, fibonacci_in_place, &larger, fibonacci_in_place, &smaller);
    *n = larger + smaller;
}

static long fibonacci_by_splits(int n)
{
    long number = n;
    fibonacci_in_place(&number);
    return number;
}

static void fan_out_in_group(size_t count, task *job)
{
    crew_job_options options = {0};
    check(crew_group_create(NULL, &options.group));
    for (size_t i = 0; i < count; i++)
        check(crew_submit_with(queue, run_task, job, &options, NULL));
    check(crew_group_wait(options.group).status);
    crew_group_release(options.group);
}

typedef struct errand {
    crew_queue *home;
    task *job;
    bool (*on_result)(void);
    size_t outstanding; /* these two are for posts, which do not keep a loop running */
    crew_promise *all_home;
} errand;

static void send_out(errand *self);

static crew_result come_home(crew_result source, void *arg)
{
    errand *self = arg;
    check(source.status);
    if (self->on_result())
        send_out(self);
    return crew_ok(NULL);
}

static void send_out(errand *self)
{
    crew_future *future = submit(self->job);
    check(crew_then(future, self->home, come_home, self, NULL, NULL));
    crew_release(future);
}

static void work_and_post_home(void *arg);

static void arrive_by_post(void *arg)
{
    errand *self = arg;
    if (self->on_result())
        check(crew_post(queue, work_and_post_home, self));
    else if (--self->outstanding == 0)
        crew_promise_settle(self->all_home, crew_ok(NULL));
}

static void work_and_post_home(void *arg)
{
    errand *self = arg;
    self->job->run(self->job);
    check(crew_post(self->home, arrive_by_post, self));
}

static void run_by_posts(crew_loop *loop, errand *self)
{
    crew_future *all_home = NULL;
    check(crew_promise_create(&self->all_home, &all_home));
    for (size_t i = 0; i < self->outstanding; i++)
        check(crew_post(queue, work_and_post_home, self));
    check(crew_loop_await(loop, all_home).status);
    crew_release(all_home);
}

static void run_by_futures(crew_loop *loop, errand *self)
{
    for (size_t i = 0; i < self->outstanding; i++)
        send_out(self);
    check(crew_loop_run(loop));
}

static void run_loop(size_t outstanding, task *job, bool (*on_result)(void))
{
    crew_loop *loop = NULL;
    check(crew_loop_create(&loop));
    errand shared = {crew_loop_queue(loop), job, on_result, outstanding, NULL};
    (needed == EVENT_LOOP_POSTS ? run_by_posts : run_by_futures)(loop, &shared);
    check(crew_loop_destroy(loop));
}

static void run_range(size_t begin, size_t end, int slot, void *fn)
{
    (void)slot;
    (*(range_fn *)fn)(begin, end);
}

static void parallel_for(size_t count, size_t grain, range_fn fn)
{
    check(crew_for(queue, count, grain, run_range, &fn));
}

static void even_loop(size_t count, range_fn fn) { parallel_for(count, 0, fn); }

static void run_member(int rank, int size, void *member)
{
    (void)rank;
    (void)size;
    run_task(member);
}

static void team(task *member) { check(crew_together(queue, threads, run_member, member)); }

static transform_fn stream_transform;

static crew_result transform_item(void *index)
{
    return crew_ok((void *)stream_transform((size_t)index));
}

static void stream(size_t count, size_t window, transform_fn transform, item_fn consume)
{
    stream_transform = transform;
    crew_stream *items = NULL;
    check(crew_stream_create(queue, window, &items));
    for (size_t i = 0; i < count + window; i++) {
        if (i >= window) {
            crew_result next = crew_stream_next(items);
            check(next.status);
            consume((size_t)next.value);
        }
        if (i < count)
            check(crew_stream_push(items, transform_item, (void *)i, NULL));
    }
    check(crew_stream_destroy(items));
}

typedef struct mapping {
    size_t begin;
    item_fn fn;
} mapping;

static crew_result map_item(size_t index, void *context)
{
    const mapping *self = context;
    self->fn(self->begin + index);
    return crew_ok(NULL);
}

static void map(size_t begin, size_t end, item_fn fn)
{
    check(crew_map(queue, end - begin, map_item, &(mapping){begin, fn}, NULL, NULL).status);
}

void DESCRIBE_THIS_CREW(adapter *self)
{
    *self = (adapter){.start = start,
                      .post = post,
                      .bounds_itself = true,
                      .enter = enter,
                      .submit = submit,
                      .join = join,
                      .cancel = cancel,
                      .fan_out_in_group = fan_out_in_group,
                      .serial_queue = serial_queue,
                      .post_to = post_to,
                      .fibonacci = fibonacci,
                      .both = both,
                      .fibonacci_by_splits = fibonacci_by_splits,
                      .run_loop = run_loop,
                      .parallel_for = parallel_for,
                      .even_loop = even_loop,
                      .team = team,
                      .stream = stream,
                      .map = map};
#if HAS_CREW_1_2
    self->post_with_key = post_with_key;
#endif
#ifndef AS_SHARED_LIBRARY
    self->post_lambdas = post_lambdas;
    self->get_lambdas = get_lambdas;
    self->find_probe = find_probe;
#endif
}

#ifdef WITH_HELPING
/* The caller takes the place of one worker, as it does in oneTBB. It needs a permit too. */
static void start_helping(const pool_settings *settings)
{
    start_with(settings,
               (crew_pool_options){.workers = settings->workers > 1 ? settings->workers - 1 : 1,
                                   .limit = settings->workers,
                                   .callers_help = true});
}

void describe_crew_helping(adapter *self)
{
    DESCRIBE_THIS_CREW(self);
    self->start = start_helping;
}
#endif
