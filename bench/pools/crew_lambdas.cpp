#include "crew_lambdas.h"

#include "lambda.hpp"

#include <crew/crew.hpp>
#include <vector>

void post_lambdas_to(crew_queue *queue, size_t count)
{
    crew::queue_ref target(queue);
    for (size_t i = 0; i < count; i++)
        target.post(small_lambda(i));
    target.wait_idle();
}

size_t get_lambdas_from(crew_queue *queue, size_t count)
{
    static std::vector<crew::future<size_t>> futures;
    crew::queue_ref target(queue);
    for (size_t i = 0; i < count; i++)
        futures.push_back(target.submit(small_lambda(i)));
    size_t sum = 0;
    for (auto &future : futures)
        sum += future.get();
    futures.clear();
    return sum;
}
