/* k-means clustering, whose distances and labels OpenCV works out in parallel. */
#include "library.h"

#include <opencv2/core.hpp>
#include <stdexcept>
#include <vector>

enum { POINTS = 4000, DIMENSIONS = 16, CLUSTERS = 8, ROUNDS = 10 };

void use_own_threads(int count) { cv::setNumThreads(count); }

void use_crew(crew_queue *queue) { run_opencv_on(queue); }

output compute(unsigned variant)
{
    double *numbers = random_numbers(size_t{POINTS} * DIMENSIONS, variant + 1);
    cv::Mat points, labels;
    cv::Mat(POINTS, DIMENSIONS, CV_64F, numbers).convertTo(points, CV_32F);
    cv::setRNGSeed(1);
    cv::kmeans(points, CLUSTERS, labels, {cv::TermCriteria::COUNT, ROUNDS, 0}, 1,
               cv::KMEANS_PP_CENTERS);
    std::copy_n(labels.ptr<int>(), POINTS, numbers);
    return {numbers, POINTS * sizeof *numbers};
}

TEST(stripes_run_once_each_and_share_no_thread_number)
{
    crew_pool *pool = new_pool(3);
    run_opencv_on(crew_pool_queue(pool));
    ck_assert_int_eq(cv::getNumThreads(), 3);
    cv::setNumThreads(2);
    ck_assert_int_eq(cv::getNumThreads(), 2);
    std::vector<int> runs(100000);
    std::atomic<bool> in_use[2]{}, on_a_worker{false};
    meeting two_threads;
    cv::parallel_for_({0, static_cast<int>(runs.size())}, [&](const cv::Range &range) {
        int number = cv::getThreadNum();
        require(number >= 0 && number < 2 && !in_use[number].exchange(true));
        two_threads.attend();
        if (crew_worker_index(pool) >= 0)
            on_a_worker = true;
        for (int i = range.start; i < range.end; i++)
            runs[static_cast<size_t>(i)]++;
        in_use[number] = false;
    });
    ck_assert(on_a_worker);
    ck_assert(runs == std::vector<int>(runs.size(), 1));
    assert_ok(crew_pool_destroy(pool));
}

TEST(an_exception_on_a_worker_reaches_the_caller)
{
    crew_pool *pool = new_pool(2);
    run_opencv_on(crew_pool_queue(pool));
    meeting two_threads;
    bool caught = false;
    try {
        cv::parallel_for_({0, 100}, [&](const cv::Range &) {
            two_threads.attend();
            if (crew_worker_index(pool) >= 0)
                throw std::range_error("a stripe failed");
        });
    } catch (const std::range_error &) {
        caught = true;
    }
    ck_assert(caught);
    assert_ok(crew_pool_destroy(pool));
}
