// The paths through crew.hpp. Each lambda captures 24 bytes.
#include "paths.h"

#include <array>
#include <crew/crew.hpp>

void post_lambdas(crew_queue *queue)
{
    for (size_t i = 0; i < JOBS_PER_ROUND; i++)
        crew::queue_ref(queue).post([total = &jobs_run, i, next = i + 1] { *total += next - i; });
    run_queued_jobs(queue);
}

void get_lambdas(crew_queue *queue)
{
    static std::array<crew::future<size_t>, JOBS_PER_ROUND> futures;
    for (size_t i = 0; i < JOBS_PER_ROUND; i++) {
        futures[i] = crew::queue_ref(queue).submit(
            [total = &jobs_run, i, next = i + 1] { return *total += next - i; });
    }
    run_queued_jobs(queue);
    for (auto &future : futures)
        future.get();
}
