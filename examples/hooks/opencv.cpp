/* OpenCV on a crew queue. The stripes of a cv::parallel_for_ never wait for each other, and OpenCV
 * catches what they throw. */
#include "hooks.h"

#include <algorithm>
#include <atomic>
#include <opencv2/core.hpp>
#include <opencv2/core/parallel/parallel_backend.hpp>
#include <utility>

namespace {

thread_local int thread_number; /* the slot of the range that this thread is in */

struct stripes {
    cv::parallel::ParallelForAPI::FN_parallel_for_body_cb_t body;
    void *data;
    std::atomic<int> next; /* ranges take their stripes from here, so those not run are the last */
};

void run_stripes(size_t begin, size_t end, int slot, void *context)
{
    auto *work = static_cast<stripes *>(context);
    int count = static_cast<int>(end - begin);
    int first = work->next.fetch_add(count);
    int outer_number = std::exchange(thread_number, slot);
    work->body(first, first + count, work->data);
    thread_number = outer_number;
}

class backend : public cv::parallel::ParallelForAPI {
public:
    explicit backend(crew_queue *queue)
        : queue_(queue), workers_(crew_pool_workers(crew_queue_pool(queue))), threads_(workers_)
    {
    }

    void parallel_for(int count, FN_parallel_for_body_cb_t body, void *data) override
    {
        stripes work{body, data, {0}};
        crew_for_options options{};
        options.limit = threads_;
        crew_for_with(queue_, static_cast<size_t>(count), run_stripes, &work, &options);
        /* Stripes are left only if the queue was closed or cancelled. */
        if (work.next < count)
            run_stripes(0, static_cast<size_t>(count - work.next), 0, &work);
    }

    int setNumThreads(int count) override
    {
        return threads_.exchange(std::clamp(count, 1, workers_));
    }

    int getNumThreads() const override { return threads_; }
    int getThreadNum() const override { return thread_number; }
    const char *getName() const override { return "crew"; }

private:
    crew_queue *queue_;
    int workers_;
    std::atomic<int> threads_; /* cv::setNumThreads may lower it */
};

} // namespace

void run_opencv_on(crew_queue *queue)
{
    cv::parallel::setParallelForBackend(std::make_shared<backend>(queue),
                                        /*propagateNumThreads=*/false);
}
