/* A pool: a fixed set of worker threads that serves queues. */
#ifndef CREW_POOL_H
#define CREW_POOL_H

#include <crew/activity.h>
#include <crew/deadline.h>
#include <crew/result.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Set both functions, or neither. */
typedef struct crew_allocator {
    void *(*alloc)(size_t size, void *context); /* returns a block aligned as malloc's, or NULL */
    void (*dealloc)(void *block, void *context);
    void *context;
} crew_allocator;

typedef struct crew_pool_options {
    /* The number of threads, which never changes. Default crew_cpu_count(). At most 4096. */
    int workers;

    /* These three are the main queue's. See crew_queue_options. */
    int limit;
    size_t capacity;
    bool timing;

    /* Has no effect. Workers always have the signal mask of the thread that creates the pool. */
    bool keep_signals;

    /* An idle worker sleeps at once. By default it first polls for some microseconds. */
    bool never_spin;

    /* The bytes of stack that a job may use. Thread-local variables come on top. It is rounded up
     * to what the system needs. The default is 8 MiB, or the stack limit (ulimit -s) if that is
     * finite and larger. */
    size_t stack_size;

    /* Names the main queue, and on Linux the threads, as "<name>-<index>". It is copied, and cut to
     * fit between two UTF-8 characters. Default "crew". */
    const char *name;

    /* Runs once on each worker, before crew_pool_create returns. Return 0 for success. Any other
     * value makes crew_pool_create fail with CREW_FAILED. */
    int (*on_worker_start)(int index, void *context);

    /* Runs once on each worker as it ends, unless that worker's on_worker_start failed. */
    void (*on_worker_stop)(int index, void *context);

    /* Runs once for each job that ended as CREW_FAILED and whose result nobody read. A join, take,
     * await, group wait, continuation or stream reads a result. Combining futures does not.
     * It runs when the job's last handle goes, and never after crew_pool_destroy has returned. */
    void (*on_unread_failure)(crew_result result, void *context);

    /* Passed to on_worker_start, on_worker_stop, on_unread_failure and on_job_end. */
    void *context;

    /* Replaces malloc and free for this pool. The struct is copied. Its functions are called until
     * the pool and its futures are gone, and so are the groups that its jobs made with
     * CREW_CANCEL_WITH_CALLER. */
    const crew_allocator *allocator;

    /* Runs after each run of a job, on the thread that ran it, before its future settles. For a job
     * that ends without running, it runs on any thread. It does not need `timing`. For a batch it
     * reports the few jobs that carry the batch, and not each item. */
    void (*on_job_end)(const crew_job_report *report, void *context);

    /* Lets a thread outside the pool run the jobs that it waits for, which saves waking a worker.
     * It must be inside no job or callback, and wait without a deadline in a join, a group's wait
     * or crew_stream_next. It runs the joined job, or the jobs of that group or stream, and no
     * others. It looks when the wait begins, and after each job.
     *
     * It takes a job only in that job's turn and with a free permit, so order and limits hold. The
     * default limit is still the number of workers. In such a job crew_worker_index is -1, and
     * on_worker_start has not run. In all else it is a job of the pool. */
    bool callers_help;

    bool unused[7]; /* must be zero. It keeps the struct free of tail padding */
} crew_pool_options;

/* Returns how many CPUs the calling thread may use, which is at least 1. That is the smaller of its
 * CPU affinity and the cgroup's quota, rounded up. Workers inherit their creator's affinity. */
CREW_API int crew_cpu_count(void);

CREW_API crew_status crew_pool_create_sized(const crew_pool_options *options, size_t options_size,
                                            crew_pool **pool);

/* Makes a pool and its main queue. It starts every worker, or none.
 *   CREW_OK         *pool is set. End it with crew_pool_destroy.
 *   CREW_FAILED     on_worker_start failed on some worker.
 *   CREW_SYSTEM     The system refused a thread. errno says why.
 *   CREW_NO_MEMORY  An allocation failed. */
static inline crew_status crew_pool_create(const crew_pool_options *options, crew_pool **pool)
{
    return crew_pool_create_sized(options, sizeof *options, pool);
}

/* Returns the pool's main queue. It lives as long as the pool, so do not destroy it. */
CREW_API crew_queue *crew_pool_queue(crew_pool *pool);

/* Returns the number of workers. */
CREW_API int crew_pool_workers(const crew_pool *pool);

/* Returns the calling thread's index in this pool, from 0 to workers - 1. Returns -1 on any thread
 * that is not one of this pool's workers. */
CREW_API int crew_worker_index(const crew_pool *pool);

/* Closes every queue of the pool, as crew_queue_close does. The pool then refuses new queues. */
CREW_API void crew_pool_close(crew_pool *pool);

/* Does crew_queue_cancel_all on every queue of the pool, in one step. Returns the number of jobs
 * that will now never run. */
CREW_API size_t crew_pool_cancel_all(crew_pool *pool);

/* Waits for a moment at which every queue of the pool is idle. The pool stays usable.
 *   CREW_OK        Every queue was idle.
 *   CREW_DEADLOCK  The caller is inside a job of this pool. */
CREW_API crew_status crew_pool_wait_idle(crew_pool *pool);

/* As crew_pool_wait_idle, but returns CREW_TIMEOUT if the deadline passes first. */
CREW_API crew_status crew_pool_wait_idle_until(crew_pool *pool, crew_deadline deadline);

/* Ends the pool's work within a time limit. It cannot be undone. Call crew_pool_destroy afterwards.
 *
 * From now on only the pool's own jobs may add work of any kind, and other threads get CREW_CLOSED.
 * Those that already wait for room may still be admitted. Repeating jobs are cancelled, and new
 * ones are refused. Pauses are ignored. All else goes on as usual: timers, retries and rates too.
 *
 * If the pool is not idle at finish_by, this does crew_pool_close and crew_pool_cancel_all, so
 * posts still run. It then waits until give_up_by. A deadline of zero means never. If give_up_by is
 * the earlier, it is finish_by too. It settles no promise.
 *   CREW_OK         The work finished by itself.
 *   CREW_CANCELLED  finish_by passed. The pool is idle now.
 *   CREW_TIMEOUT    give_up_by passed too. Jobs are left, and a destroy would wait for them.
 *   CREW_DEADLOCK   The caller is inside a job of this pool. Nothing has changed. */
CREW_API crew_status crew_pool_shutdown(crew_pool *pool, crew_deadline finish_by,
                                        crew_deadline give_up_by);

/* Finishes the work, ends the workers, and frees the pool and its remaining queues.
 *
 * It runs the pending jobs. It ignores a pause, and keeps to a rate. Those jobs may submit more,
 * unless the queue is closed. Repeating jobs are cancelled.
 *
 * Timers run as usual. New ones are accepted at least until the jobs that were pending or running
 * at the start of this call have ended their runs. After that they may get CREW_CLOSED.
 *
 * When nothing is pending, running or waiting to retry, it cancels every job that is still
 * deferred, in one step. To let deferred jobs run, call crew_pool_wait_idle first.
 *
 *   CREW_OK        The pool is gone.
 *   CREW_DEADLOCK  The caller is inside a job or callback of this pool. It is still usable. */
CREW_API crew_status crew_pool_destroy(crew_pool *pool);

#ifdef __cplusplus
}
#endif

#endif
