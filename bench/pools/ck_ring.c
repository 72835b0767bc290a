/* A lock-free pool on ConcurrencyKit's ring, with the same care over wake-ups that crew takes: one
 * idle worker polls briefly, the rest sleep, and nobody is woken while one polls. No post costs an
 * allocation or, while the workers are busy, a system call. */
#include "adapter.h"
#include "support.h"

#include <ck_ring.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DEFAULT_SLOTS = 1 << 16, FIRST_BACKOFF = 8, LONGEST_BACKOFF = 256 };
enum { BRIEF_POLL_NS = 2 * US, LONG_POLL_NS = 30 * US, BRIEF_POLLS_PER_LONG = 64 };
enum { SEARCHER = 1, SLEEPER = 1 << 16 }; /* two counts in `idle` */

static struct {
    _Alignas(APART) ck_ring_t ring;
    _Alignas(APART) ck_ring_buffer_t *slots;
    unsigned half;
    bool polls;
    atomic_uint room_wanted;
    _Alignas(APART) atomic_uint idle;
    sem_t wake_ups;
} pool;

static void futex(atomic_uint *word, int operation, unsigned value)
{
    syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}

/* A long poll lets two threads that hand work back and forth stay awake. It is rare once it has
 * failed, so that sparse work burns little. */
static bool poll_for(bool (*ready)(void *), void *subject)
{
    static _Thread_local int brief_polls_left;
    if (!pool.polls)
        return false;
    bool brief = brief_polls_left > 0;
    brief_polls_left -= brief;
    int64_t until = 0;
    for (unsigned i = 1; !ready(subject); i++) {
        ck_pr_stall();
        if (i % 8 != 0)
            continue;
        if (until == 0) {
            until = wall_ns() + (brief ? BRIEF_POLL_NS : LONG_POLL_NS);
        } else if (wall_ns() >= until) {
            brief_polls_left = brief ? brief_polls_left : BRIEF_POLLS_PER_LONG;
            return false;
        }
    }
    return true;
}

static bool has_work(void *ring) { return ck_ring_size(ring) > 0; }

/* The sleeper becomes the searcher here, so that later posts make no system call. */
static void wake_unless_searching(void)
{
    unsigned idle = atomic_load(&pool.idle);
    while (idle >= SLEEPER && idle % SLEEPER == 0) {
        if (atomic_compare_exchange_weak(&pool.idle, &idle, idle - SLEEPER + SEARCHER)) {
            sem_post(&pool.wake_ups);
            return;
        }
    }
}

static void pause_for(int pauses)
{
    for (int i = 0; i < pauses; i++)
        ck_pr_stall();
}

/* A loser backs off, which lets the winner keep the head's cache line for several jobs. */
static task *take(void)
{
    task *job = NULL;
    for (int pauses = FIRST_BACKOFF; !ck_ring_trydequeue_mpmc(&pool.ring, pool.slots, &job);) {
        if (!has_work(&pool.ring))
            return NULL;
        pause_for(pauses);
        pauses = pauses < LONGEST_BACKOFF ? pauses * 2 : pauses;
    }
    ck_pr_fence_atomic_load();
    if (atomic_load(&pool.room_wanted) && ck_ring_size(&pool.ring) <= pool.half &&
        atomic_exchange(&pool.room_wanted, false))
        futex(&pool.room_wanted, FUTEX_WAKE_PRIVATE, INT_MAX);
    return job;
}

/* A worker changes `idle` and then looks at the ring. A post does the reverse. */
static void *serve(void *unused)
{
    (void)unused;
    for (bool alone = false;;) {
        task *job = take();
        while (!job && alone && poll_for(has_work, &pool.ring))
            job = take();
        atomic_fetch_add(&pool.idle, job ? (unsigned)-SEARCHER : SLEEPER - SEARCHER);
        ck_pr_fence_atomic_load();
        if (has_work(&pool.ring))
            wake_unless_searching();
        if (job) {
            for (; job; job = take())
                job->run(job);
            alone = atomic_fetch_add(&pool.idle, SEARCHER) % SLEEPER == 0;
        } else {
            while (sem_wait(&pool.wake_ups) != 0) {
            }
            alone = true;
        }
    }
    return NULL;
}

static void start(const pool_settings *settings)
{
    size_t wanted = settings->capacity ? settings->capacity : settings->backlog + DEFAULT_SLOTS;
    unsigned size = 4;
    while (size < wanted)
        size *= 2;
    ck_ring_init(&pool.ring, size);
    pool.slots = allocate_array(size, sizeof *pool.slots);
    pool.half = size / 2;
    cpu_set_t cpus;
    pool.polls = sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1;
    sem_init(&pool.wake_ups, 0, 0);
    atomic_store(&pool.idle, (unsigned)settings->workers * SEARCHER);
    for (int i = 0; i < settings->workers; i++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, serve, NULL) == 0, "pthread_create");
    }
}

static void await_commits_before(const unsigned *ticket)
{
    for (int pauses = FIRST_BACKOFF;
         ck_pr_load_uint(&pool.ring.p_tail) != ck_pr_load_uint(ticket);) {
        if (pauses > LONGEST_BACKOFF) {
            sched_yield();
        } else {
            pause_for(pauses);
            pauses *= 2;
        }
    }
}

/* Producers commit in the order that they reserved. ck_ring_enqueue_mpmc spins for its turn, so
 * once producers outnumber the CPUs they queue up behind a preempted one, and each job then costs a
 * time slice. This one waits out other tickets before it takes one, and yields if a wait lasts. */
static bool put(task *job)
{
    await_commits_before(&pool.ring.p_head);
    unsigned ticket = 0;
    ck_ring_buffer_t *slot = ck_ring_enqueue_reserve_mpmc(&pool.ring, pool.slots, &ticket);
    if (!slot)
        return false;
    slot->value = job;
    await_commits_before(&ticket);
    ck_ring_enqueue_commit_mpmc(&pool.ring, ticket);
    return true;
}

static void post(task *job)
{
    while (!put(job)) {
        atomic_exchange(&pool.room_wanted, true);
        ck_pr_fence_atomic_load();
        if (ck_ring_size(&pool.ring) > pool.half)
            futex(&pool.room_wanted, FUTEX_WAIT_PRIVATE, true);
    }
    atomic_thread_fence(memory_order_seq_cst);
    wake_unless_searching();
}

enum { UNSETTLED, AWAITED, SETTLED };

typedef struct future {
    task task;
    task *job;
    atomic_uint state;
} future;

static void run_and_settle(void *arg)
{
    future *self = arg;
    self->job->run(self->job);
    if (atomic_exchange(&self->state, SETTLED) == AWAITED)
        futex(&self->state, FUTEX_WAKE_PRIVATE, 1);
}

static void *submit(task *job)
{
    future *self = allocate(sizeof *self);
    *self = (future){{run_and_settle}, job, UNSETTLED};
    post(&self->task);
    return self;
}

static bool is_settled(void *self) { return atomic_load(&((future *)self)->state) == SETTLED; }

static void join(void *handle)
{
    future *self = handle;
    unsigned expected = UNSETTLED;
    if (!is_settled(self) && !poll_for(is_settled, self) &&
        atomic_compare_exchange_strong(&self->state, &expected, AWAITED))
        while (!is_settled(self))
            futex(&self->state, FUTEX_WAIT_PRIVATE, AWAITED);
    free(self);
}

void describe_ck_ring(adapter *self)
{
    *self = (adapter){
        .start = start, .post = post, .bounds_itself = true, .submit = submit, .join = join};
}
