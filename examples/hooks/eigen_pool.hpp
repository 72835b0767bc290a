/* Eigen's tensors on a crew queue:
 *
 *     eigen_pool pool(queue);
 *     Eigen::ThreadPoolDevice device(&pool, pool.NumThreads());
 *     c.device(device) = a + b;
 *
 * Eigen schedules tasks, which schedule more, and its caller sleeps until they have ended. So a job
 * runs its own tasks, as does a caller that finds the queue busy or closed. As on Eigen's own pool,
 * a task or a `done` callback must not wait for other tasks. */
#ifndef EXAMPLES_EIGEN_POOL_HPP
#define EXAMPLES_EIGEN_POOL_HPP

#include "post_task.hpp"

#include <functional>
#include <list>
#include <unsupported/Eigen/CXX11/ThreadPool>
#include <utility>

class eigen_pool : public Eigen::ThreadPoolInterface {
public:
    explicit eigen_pool(crew_queue *queue) : queue_(queue) {}

    void Schedule(std::function<void()> fn) override
    {
        turn *outer = current_ && current_->queue == queue_ ? current_ : nullptr;
        auto task = std::make_unique<posted_task>(posted_task{queue_, std::move(fn)});
        bool may_post = (outer && outer->was_posted) || may_wait_for_tasks(queue_);
        if (may_post && post_task(queue_, task))
            return;
        if (outer)
            outer->backlog.push_back(std::move(task->fn));
        else
            run_turn(queue_, false, task->fn);
    }

    int NumThreads() const override { return crew_pool_workers(crew_queue_pool(queue_)); }
    int CurrentThreadId() const override { return crew_worker_index(crew_queue_pool(queue_)); }

private:
    /* One thread's run of a task, and then of those that could not be posted meanwhile. One task
     * must not run inside another: a contraction keeps a block of its input in thread-local
     * memory while it schedules, and the inner task would overwrite that block. */
    struct turn {
        crew_queue *queue;
        bool was_posted; /* if not, this thread will next sleep until the tasks have ended */
        std::list<std::function<void()>> backlog;
    };

    struct posted_task {
        crew_queue *queue;
        std::function<void()> fn;
        void operator()() const { run_turn(queue, true, fn); }
    };

    static void run_turn(crew_queue *queue, bool was_posted,
                         const std::function<void()> &first) noexcept
    {
        turn mine{queue, was_posted, {}};
        turn *outer = std::exchange(current_, &mine);
        first();
        for (; !mine.backlog.empty(); mine.backlog.pop_front())
            mine.backlog.front()();
        current_ = outer;
    }

    static inline thread_local turn *current_;
    crew_queue *queue_;
};

#endif
