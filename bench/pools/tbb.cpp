#include "adapter.h"
#include "lambda.hpp"
#include "ledger.h"

#include <numeric>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

namespace {

tbb::task_arena *arena;

// Each submitting thread gets a slot of its own beside the workers', and so its own deque.
void start(const pool_settings *settings)
{
    int workers = settings->workers - (settings->caller_works ? 1 : 0);
    static tbb::global_control threads(tbb::global_control::max_allowed_parallelism,
                                       static_cast<size_t>(workers) + 1);
    arena = new tbb::task_arena(workers + settings->producers,
                                static_cast<unsigned>(settings->producers));
}

void enter(task *body)
{
    arena->execute([body] { body->run(body); });
}

// The group is never waited for or freed: its wait would make the caller one more worker.
void post(task *job)
{
    thread_local auto *group = new tbb::task_group;
    group->run([job] { job->run(job); });
}

// Only enqueue promises that a worker wakes for jobs that no thread waits for in oneTBB.
void flush()
{
    arena->enqueue([] {});
}

// oneTBB's future is a group of one. Its wait runs jobs, so the caller is one of the workers.
void *submit(task *job)
{
    auto *group = new tbb::task_group;
    group->run([job] { job->run(job); });
    return group;
}

void join(void *future)
{
    auto *group = static_cast<tbb::task_group *>(future);
    group->wait();
    delete group;
}

void fan_out(size_t count, task *job)
{
    tbb::task_group group;
    for (size_t i = 0; i < count; i++)
        group.run([job] { job->run(job); });
    group.wait();
}

void post_lambdas(size_t count)
{
    tbb::task_group group;
    for (size_t i = 0; i < count; i++)
        group.run([fn = small_lambda(i)] { fn(); });
    group.wait();
}

size_t get_lambdas(size_t count)
{
    std::array<size_t, WIDEST_FAN_OUT> results;
    tbb::task_group group;
    for (size_t i = 0; i < count; i++)
        group.run([fn = small_lambda(i), result = &results[i]] { *result = fn(); });
    group.wait();
    return std::accumulate(results.data(), results.data() + count, size_t{0});
}

long fibonacci(int n)
{
    ledger_add(1);
    if (n < 2)
        return n;
    long larger = 0;
    long smaller = 0;
    tbb::task_group children;
    children.run([&] { larger = fibonacci(n - 1); });
    children.run([&] { smaller = fibonacci(n - 2); });
    children.wait();
    return larger + smaller;
}

void both(task *first, task *second)
{
    tbb::parallel_invoke([first] { first->run(first); }, [second] { second->run(second); });
}

long fibonacci_by_splits(int n)
{
    if (n < 2)
        return n;
    long larger = 0;
    long smaller = 0;
    tbb::parallel_invoke([&] { larger = fibonacci_by_splits(n - 1); },
                         [&] { smaller = fibonacci_by_splits(n - 2); });
    return larger + smaller;
}

using range = tbb::blocked_range<size_t>;

void parallel_for(size_t count, size_t grain, range_fn fn)
{
    auto body = [fn](const range &part) { fn(part.begin(), part.end()); };
    if (grain == 0)
        tbb::parallel_for(range(0, count), body);
    else
        tbb::parallel_for(range(0, count, grain), body, tbb::static_partitioner());
}

// The partitioner remembers which thread had which range, so it outlives the call.
void even_loop(size_t count, range_fn fn)
{
    static tbb::affinity_partitioner affinity;
    tbb::parallel_for(
        range(0, count), [fn](const range &part) { fn(part.begin(), part.end()); }, affinity);
}

void stream(size_t count, size_t window, transform_fn transform, item_fn consume)
{
    size_t next = 0;
    auto produce = [&](tbb::flow_control &flow) {
        if (next == count)
            flow.stop();
        return next++;
    };
    tbb::parallel_pipeline(
        window, tbb::make_filter<void, size_t>(tbb::filter_mode::serial_in_order, produce) &
                    tbb::make_filter<size_t, size_t>(tbb::filter_mode::parallel, transform) &
                    tbb::make_filter<size_t, void>(tbb::filter_mode::serial_in_order, consume));
}

} // namespace

void describe_tbb(adapter *self)
{
    self->start = start;
    self->post = post;
    self->enter = enter;
    self->flush = flush;
    self->submit = submit;
    self->join = join;
    self->fan_out = fan_out;
    self->fan_out_in_group = fan_out;
    self->post_lambdas = post_lambdas;
    self->get_lambdas = get_lambdas;
    self->fibonacci = fibonacci;
    self->both = both;
    self->fibonacci_by_splits = fibonacci_by_splits;
    self->parallel_for = parallel_for;
    self->even_loop = even_loop;
    self->stream = stream;
}
