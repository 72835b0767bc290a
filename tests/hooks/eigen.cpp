/* A contraction, whose tasks schedule each other, and then a sum, which is a parallel loop. */
#define EIGEN_USE_THREADS
#include "eigen_pool.hpp"
#include "library.h"

#include <unsupported/Eigen/CXX11/Tensor>

/* With this shape and these caches, the contraction keeps blocks in thread-local memory. */
enum { ROWS = 64, DEPTH = 96, COLUMNS = 2048, L1 = 2048, L2 = 16384, L3 = 32768 };

using matrix = Eigen::TensorMap<Eigen::Tensor<double, 2>>;

static std::unique_ptr<Eigen::ThreadPoolInterface> threads;

void use_own_threads(int count)
{
    Eigen::setCpuCacheSizes(L1, L2, L3);
    threads = std::make_unique<Eigen::ThreadPool>(count);
}

void use_crew(crew_queue *queue) { threads = std::make_unique<eigen_pool>(queue); }

output compute(unsigned variant)
{
    size_t cells = size_t{ROWS} * COLUMNS;
    matrix left(random_numbers(size_t{ROWS} * DEPTH, variant + 1), ROWS, DEPTH);
    matrix right(random_numbers(size_t{DEPTH} * COLUMNS, variant + 100), DEPTH, COLUMNS);
    matrix result(random_numbers(cells, variant + 200), ROWS, COLUMNS);
    Eigen::ThreadPoolDevice device(threads.get(), threads->NumThreads());
    Eigen::array<Eigen::IndexPair<int>, 1> along{{{1, 0}}};
    result.device(device) += left.contract(right, along).tanh();
    free(left.data());
    free(right.data());
    return {result.data(), cells * sizeof(double)};
}

/* Eigen starts a parallel loop as one task, which hands out the rest. */
TEST(a_task_shares_its_work_with_another_worker)
{
    crew_pool *pool = new_pool(2);
    eigen_pool adapter(crew_pool_queue(pool));
    meeting two_workers;
    std::atomic<int> seen{0};
    auto attend = [&] {
        seen += 1 << adapter.CurrentThreadId();
        two_workers.attend();
    };
    adapter.Schedule([&] {
        adapter.Schedule(attend);
        attend();
    });
    ck_assert_int_eq(adapter.CurrentThreadId(), -1);
    assert_ok(crew_pool_wait_idle(pool));
    ck_assert_int_eq(seen, 3);
    assert_ok(crew_pool_destroy(pool));
}
