/* Jobs sent as fast as the pool takes them. */
#include "runs.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

/* Apart from anything that is written during a run. */
static struct {
    _Alignas(APART) task *job;
    int64_t job_ns;
    void (*post)(task *job);
    void (*post_unbounded)(task *job);
    _Alignas(APART) pthread_barrier_t line;
    _Alignas(APART) sem_t room;
} flood;

static void work(void *unused)
{
    (void)unused;
    burn(flood.job_ns);
    ledger_add(1);
}

static task sized_job = {work};

static void post_jobs(size_t count)
{
    for (size_t i = 0; i < count; i++)
        flood.post(flood.job);
}

typedef struct producer {
    task body;
    const adapter *pool;
    size_t share;
} producer;

static void produce(void *arg)
{
    pthread_barrier_wait(&flood.line); /* all are ready */
    pthread_barrier_wait(&flood.line); /* the clock has started */
    const producer *self = arg;
    post_jobs(self->share);
    if (self->pool->flush)
        self->pool->flush();
}

static void *producer_main(void *arg)
{
    producer *self = arg;
    self->pool->enter(&self->body);
    return NULL;
}

/* This thread is one of the producers. */
static timing flood_round(const trial *self, size_t count)
{
    size_t others = (size_t)self->producers - 1;
    producer other = {{produce}, self->pool, count / (others + 1)};
    pthread_t *threads = allocate_array(others + 1, sizeof *threads);
    pthread_barrier_init(&flood.line, NULL, (unsigned)self->producers);
    for (size_t i = 0; i < others; i++)
        require(pthread_create(&threads[i], NULL, producer_main, &other) == 0, "pthread_create");

    pthread_barrier_wait(&flood.line);
    timing start = timing_start();
    pthread_barrier_wait(&flood.line);
    post_jobs(count - others * other.share);
    for (size_t i = 0; i < others; i++)
        pthread_join(threads[i], NULL);
    await_jobs(self, count);
    timing spent = timing_since(start);

    pthread_barrier_destroy(&flood.line);
    free(threads);
    return spent;
}

static void time_flood(const trial *self, sample *out, void (*post)(task *job), task *job)
{
    flood.post = post;
    flood.job = job;
    flood.job_ns = self->size;
    time_rounds(self, out, (size_t)self->workers + (size_t)self->producers, flood_round);
    if (self->size > 0)
        record_share_of_ideal(self, out, (double)self->size);
}

void run_flood(const trial *self, sample *out)
{
    time_flood(self, out, self->pool->post, self->size > 0 ? &sized_job : &empty_job);
}

static void post_when_room(task *job)
{
    while (sem_wait(&flood.room) != 0) {
    }
    flood.post_unbounded(job);
}

static void work_and_make_room(void *arg)
{
    work(arg);
    sem_post(&flood.room);
}

void run_bounded(const trial *self, sample *out)
{
    static task job = {work_and_make_room};
    if (self->pool->bounds_itself) {
        run_flood(self, out);
        return;
    }
    sem_init(&flood.room, 0, BOUNDED_CAPACITY);
    flood.post_unbounded = self->pool->post;
    time_flood(self, out, post_when_room, &job);
}

/* Joins the oldest future before each submit. */
static timing futures_round(const trial *self, size_t count)
{
    size_t window = (size_t)self->size;
    void **futures = allocate_array(window, sizeof *futures);
    timing start = timing_start();
    for (size_t i = 0, slot = 0; i < count + window; i++) {
        if (i >= window)
            self->pool->join(futures[slot]);
        if (i < count)
            futures[slot] = self->pool->submit(&empty_job);
        slot = slot + 1 == window ? 0 : slot + 1;
    }
    timing spent = timing_since(start);
    ledger_check(count);
    free(futures);
    return spent;
}

void run_futures(const trial *self, sample *out)
{
    time_rounds(self, out, (size_t)self->size, futures_round);
}

/* Thread-local, so that a result delivered on the wrong thread goes missing. */
static _Thread_local size_t results, unsent;

static bool on_result(void)
{
    results++;
    if (unsent == 0)
        return false;
    unsent--;
    return true;
}

static timing event_loop_round(const trial *self, size_t count)
{
    results = 0;
    unsent = count - (size_t)self->size;
    timing start = timing_start();
    self->pool->run_loop((size_t)self->size, &empty_job, on_result);
    timing spent = timing_since(start);
    ledger_check(count);
    if (results != count)
        quit(EXIT_LOST, "%zu of %zu results came back to the loop", results, count);
    return spent;
}

void run_event_loop(const trial *self, sample *out)
{
    time_rounds(self, out, (size_t)self->size, event_loop_round);
}

enum { FIBONACCI_N = 27, FIBONACCI_VALUE = 196418, FIBONACCI_CALLS = 635621 };

static timing fibonacci_round(const trial *self, size_t count)
{
    timing start = timing_start();
    for (size_t i = 0; i < count; i++) {
        long value = self->pool->fibonacci(FIBONACCI_N);
        if (value != FIBONACCI_VALUE)
            quit(EXIT_LOST, "fib(%d) came to %ld", FIBONACCI_N, value);
        ledger_check(FIBONACCI_CALLS);
    }
    return timing_since(start);
}

void run_fibonacci(const trial *self, sample *out) { time_rounds(self, out, 1, fibonacci_round); }
