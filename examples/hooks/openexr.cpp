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
        posted_task job{this, task};
        if (!may_wait_for_tasks(queue_) ||
            crew_post_copy(queue_, run_posted, &job, sizeof job) != CREW_OK)
            run_task(task);
    }

    /* OpenEXR calls this at exit too, when the queue may be gone. */
    void finish() override
    {
        std::unique_lock hold(lock_);
        all_ended_.wait(hold, [this] { return tasks_ == 0; });
    }

private:
    struct posted_task {
        provider *owner;
        IlmThread::Task *task;
    };

    static void run_posted(void *arg) noexcept
    {
        const auto *job = static_cast<posted_task *>(arg);
        job->owner->run_task(job->task);
    }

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
