/* What the benchmark asks of a pool. Each file in pools/ fills in one of these.
 *
 * A process measures one pool once and then exits, so an adapter keeps its state in statics and
 * has no stop. Leave NULL what the pool cannot do: workloads that need it pass the pool over. */
#ifndef BENCH_ADAPTER_H
#define BENCH_ADAPTER_H

#include <pool_list.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A job is task->run(task). One task may be posted many times over. */
typedef struct task {
    void (*run)(void *self);
} task;

/* What a workload asks of a pool. */
typedef enum feature {
    POSTS,
    BOUNDED_POSTS,
    FUTURES,
    FAN_OUT,
    GROUPS,
    CANCELS,
    SERIAL_QUEUES,
    KEYS,
    LAMBDA_POSTS,
    LAMBDA_RESULTS,
    FORK_JOIN,
    SPLITS,
    EVENT_LOOP,
    EVENT_LOOP_POSTS, /* the same, for a user who needs no future */
    LOOPS,
    EVEN_LOOPS,
    TEAMS,
    STREAMS,
    MAPS,
    PROBES
} feature;

typedef struct pool_settings {
    feature needs;
    int workers;
    int producers;     /* the most threads that submit at once */
    bool caller_works; /* the caller waits, so a library may make it one of the workers */
    size_t capacity;   /* for a pool that bounds_itself: hold back a post past this; 0 is never */
    size_t backlog;    /* this many jobs will be posted while every worker is blocked */
} pool_settings;

typedef void (*range_fn)(size_t begin, size_t end);
typedef void (*item_fn)(size_t index);
typedef size_t (*transform_fn)(size_t index);

enum { WIDEST_FAN_OUT = 1000 };

struct trial;
struct sample;
typedef void run_fn(const struct trial *self, struct sample *out);

typedef struct adapter {
    void (*start)(const pool_settings *settings);
    void (*post)(task *job);
    bool bounds_itself; /* otherwise a semaphore is put around post */

    /* Wraps all that a submitting thread does: for a pool that has state on each such thread, or
     * that splits work best from inside. */
    void (*enter)(task *body);
    /* Called by a submitting thread before it waits for the jobs that it posted. */
    void (*flush)(void);

    /* Futures; by default those of stand_ins.h. join and cancel also free the future. */
    void *(*submit)(task *job);
    void (*join)(void *future);
    bool (*cancel)(void *future);

    /* Runs the job `count` times and waits for all. By default it uses the pool's own futures, or
     * else the counter of stand_ins.h. */
    void (*fan_out)(size_t count, task *job);
    /* The same, as a set of jobs that one call could cancel. */
    void (*fan_out_in_group)(size_t count, task *job);

    /* A queue that runs one job at a time, in order. */
    void *(*serial_queue)(void);
    void (*post_to)(void *queue, task *job);

    /* Jobs with equal keys run one at a time, in order. Only one thread calls it. */
    void (*post_with_key)(uint64_t key, task *job);

    /* Each runs small_lambda(i) of lambda.hpp for every i below count, and waits for them all.
     * get_lambdas returns the sum of their results, and its count is at most WIDEST_FAN_OUT. */
    void (*post_lambdas)(size_t count);
    size_t (*get_lambdas)(size_t count);

    /* Makes each call a job, which calls ledger_add(1). */
    long (*fibonacci)(int n);

    /* Runs both, in parallel if the pool sees fit. They may call it again. */
    void (*both)(task *first, task *second);
    /* Splits at every call. The adapter recurses itself, so that its split can be inlined. */
    long (*fibonacci_by_splits)(int n);

    /* Sends `outstanding` jobs from an event loop on this thread. Each result comes back to the
     * loop, which calls on_result and sends one more if that is true. Returns when none is left. */
    void (*run_loop)(size_t outstanding, task *job, bool (*on_result)(void));

    /* A grain of 0 means that items are uneven, and the library should balance them. */
    void (*parallel_for)(size_t count, size_t grain, range_fn fn);
    /* Items cost the same, and the loop will run again over the same data. */
    void (*even_loop)(size_t count, range_fn fn);

    /* Runs the task on as many threads at once as there are workers. The caller is one of them. */
    void (*team)(task *member);

    /* Runs `transform` in parallel, at most `window` ahead of `consume`, which goes in order. */
    void (*stream)(size_t count, size_t window, transform_fn transform, item_fn consume);

    /* Runs items that may block, starting them in order, one on each worker. */
    void (*map)(size_t begin, size_t end, item_fn fn);

    /* For crew alone: the body in probes/ of the workload with that name, or NULL. */
    run_fn *(*find_probe)(const char *workload);
} adapter;

#define DECLARE_POOL(name, role, version) void describe_##name(adapter *self);
FOUND_POOLS(DECLARE_POOL)

#ifdef __cplusplus
}
#endif

#endif
