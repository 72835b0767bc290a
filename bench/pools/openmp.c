#include "adapter.h"

#include <omp.h>

static void start(const pool_settings *settings) { omp_set_num_threads(settings->workers); }

static void parallel_for(size_t count, size_t grain, range_fn fn)
{
    if (grain == 0) {
#pragma omp parallel for schedule(dynamic)
        for (size_t i = 0; i < count; i++)
            fn(i, i + 1);
        return;
    }
#pragma omp parallel for schedule(static)
    for (size_t begin = 0; begin < count; begin += grain)
        fn(begin, count - begin < grain ? count : begin + grain);
}

void describe_openmp(adapter *self)
{
    *self = (adapter){.start = start, .parallel_for = parallel_for};
}
