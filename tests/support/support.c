#include "support.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void check_status(crew_status actual, crew_status expected, const char *text, const char *file,
                  int line)
{
    if (actual != expected)
        ck_abort_msg("%s:%d: %s gave \"%s\", not \"%s\"", file, line, text,
                     crew_status_text(actual), crew_status_text(expected));
}

void gate_pass(gate *self)
{
    pthread_mutex_lock(&self->lock);
    self->arrived++;
    pthread_cond_broadcast(&self->changed);
    while (!self->open)
        pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

void gate_open(gate *self)
{
    pthread_mutex_lock(&self->lock);
    self->open = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void gate_await_arrivals(gate *self, int count)
{
    pthread_mutex_lock(&self->lock);
    while (self->arrived < count)
        pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

crew_result pass_gate(void *a_gate)
{
    gate_pass(a_gate);
    return crew_ok(NULL);
}

void pass_gate_task(void *a_gate) { gate_pass(a_gate); }

crew_result return_arg(void *arg) { return crew_ok(arg); }

crew_result fail_with_arg(void *error) { return crew_fail((int)as_number(error)); }

void count_task(void *an_atomic_int) { atomic_fetch_add((atomic_int *)an_atomic_int, 1); }

crew_result count_call(void *an_atomic_int)
{
    count_task(an_atomic_int);
    return crew_ok(NULL);
}

crew_pool *new_pool_with(crew_pool_options options)
{
    crew_pool *pool = NULL;
    assert_ok(crew_pool_create(&options, &pool));
    return pool;
}

crew_pool *new_pool(int workers) { return new_pool_with((crew_pool_options){.workers = workers}); }

crew_queue *new_queue(crew_pool *pool, crew_queue_options options)
{
    crew_queue *queue = NULL;
    assert_ok(crew_queue_create(pool, &options, &queue));
    return queue;
}

crew_future *submit(crew_queue *queue, crew_job_fn fn, void *arg)
{
    crew_future *future = NULL;
    assert_ok(crew_submit(queue, fn, arg, &future));
    return future;
}

crew_future *submit_with(crew_queue *queue, crew_job_fn fn, void *arg, crew_job_options options)
{
    crew_future *future = NULL;
    assert_ok(crew_submit_with(queue, fn, arg, &options, &future));
    return future;
}

crew_stats stats_of(const crew_queue *queue)
{
    crew_stats stats;
    assert_ok(crew_queue_stats(queue, &stats));
    return stats;
}

void occupy(crew_queue *queue, gate *at, int count)
{
    pthread_mutex_lock(&at->lock);
    int before = at->arrived;
    pthread_mutex_unlock(&at->lock);
    for (int i = 0; i < count; i++)
        assert_ok(crew_submit(queue, pass_gate, at, NULL));
    gate_await_arrivals(at, before + count);
}

crew_result finish(crew_future *future)
{
    crew_result result = crew_join(future);
    crew_release(future);
    return result;
}

static void *caller_main(void *arg)
{
    caller *self = arg;
    atomic_store(&self->id, gettid());
    self->result = self->fn(self->arg);
    return NULL;
}

void caller_start(caller *self, crew_job_fn fn, void *arg)
{
    *self = (caller){.fn = fn, .arg = arg};
    ck_assert_int_eq(pthread_create(&self->thread, NULL, caller_main, self), 0);
}

crew_result caller_join(caller *self)
{
    ck_assert_int_eq(pthread_join(self->thread, NULL), 0);
    return self->result;
}

#ifndef _WIN32 /* tests/windows has its own way */
#include <linux/futex.h>
#include <sys/syscall.h>

enum { LINE_SIZE = 256 };

static char *read_about_thread(int thread_id, const char *what, char line[LINE_SIZE])
{
    snprintf(line, LINE_SIZE, "/proc/self/task/%d/%s", thread_id, what);
    FILE *file = fopen(line, "r");
    if (!file)
        ck_abort_msg("thread %d ended instead of blocking", thread_id);
    char *read = fgets(line, LINE_SIZE, file);
    fclose(file);
    return read;
}

static bool is_asleep(int thread_id)
{
    char line[LINE_SIZE];
    const char *end_of_name =
        read_about_thread(thread_id, "stat", line) ? strrchr(line, ')') : NULL;
    return end_of_name && strncmp(end_of_name, ") S", 3) == 0;
}

/* A condition variable waits with FUTEX_WAIT_BITSET, and a contended mutex with FUTEX_WAIT. */
static bool is_in_condition_wait(int thread_id)
{
    enum { OPERATION_MASK = 0x7f };
    char line[LINE_SIZE];
    char *at = read_about_thread(thread_id, "syscall", line);
    if (!at || strtol(at, &at, 10) != SYS_futex)
        return false;
    at = strchr(at + 1, ' ');
    return at && (strtoul(at, NULL, 16) & OPERATION_MASK) == FUTEX_WAIT_BITSET;
}

/* A thread that has been woken, and has not run yet, still shows its system call. So its state is
 * read first. */
void await_thread_blocked(int thread_id)
{
    await_that(is_asleep(thread_id) && is_in_condition_wait(thread_id));
}
#endif

void caller_await_blocked(caller *self)
{
    await_that(atomic_load(&self->id) != 0);
    await_thread_blocked(atomic_load(&self->id));
}

static void *counting_alloc(size_t size, void *context)
{
    counting_allocator *self = context;
    void *block = atomic_load(&self->failing) ? NULL : malloc(size);
    if (!block)
        return NULL;
    long bytes = (long)malloc_usable_size(block);
    long live = atomic_fetch_add(&self->live_bytes, bytes) + bytes;
    long peak = atomic_load(&self->peak_bytes);
    while (live > peak && !atomic_compare_exchange_weak(&self->peak_bytes, &peak, live)) {
    }
    atomic_fetch_add(&self->allocations, 1);
    atomic_fetch_add(&self->live_blocks, 1);
    return block;
}

static void counting_dealloc(void *block, void *context)
{
    counting_allocator *self = context;
    atomic_fetch_sub(&self->live_bytes, (long)malloc_usable_size(block));
    atomic_fetch_sub(&self->live_blocks, 1);
    free(block);
}

const crew_allocator *counting_allocator_init(counting_allocator *self)
{
    *self = (counting_allocator){.hooks = {counting_alloc, counting_dealloc, self}};
    return &self->hooks;
}
