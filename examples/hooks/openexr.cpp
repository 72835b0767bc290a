/* OpenEXR on a crew queue. It hands over a task for each block of pixels, and sleeps until they
 * have ended. So a job runs its own tasks, as does a caller that finds the queue busy or closed. */
#include "hooks.h"
#include "post_task.hpp"

#include <IlmThreadPool.h>
#include <condition_variable>
#include <mutex>

namespace {

class provider : public IlmThread::ThreadPoolProvider {
public:
    explicit provider(crew_queue *queue) : queue_(queue) {}

    int numThreads() const override { return crew_pool_workers(crew_queue_pool(queue_)); }
    void setNumThreads(int) override {} /* the queue's limit decides */

    void addTask(IlmThread::Task *task) override
    {
        count_tasks(1);
        auto run = [this, task] { run_task(task); };
        /* This must not throw, or OpenEXR would wait for the task for ever. */
        std::unique_ptr<decltype(run)> job(new (std::nothrow) auto(run));
        if (!job || !may_wait_for_tasks(queue_) || !post_task(queue_, job))
            run();
    }

    /* OpenEXR calls this at exit too, when the queue may be gone. */
    void finish() override
    {
        std::unique_lock hold(lock_);
        all_ended_.wait(hold, [this] { return tasks_ == 0; });
    }

private:
    void run_task(IlmThread::Task *task)
    {
        IlmThread::TaskGroup *group = task->group();
        task->execute();
        delete task; /* first, because its destructor uses what the group's owner may then free */
        if (group)
            group->finishOneTask();
        count_tasks(-1);
    }

    void count_tasks(int change)
    {
        std::lock_guard hold(lock_);
        tasks_ += change;
        if (tasks_ == 0)
            all_ended_.notify_all();
    }

    crew_queue *queue_;
    std::mutex lock_;
    std::condition_variable all_ended_;
    int tasks_ = 0; /* added and not ended; under lock_ */
};

} // namespace

void run_openexr_on(crew_queue *queue)
{
    IlmThread::ThreadPool::globalThreadPool().setThreadProvider(new provider(queue));
}
