/* The part of crew's adapter that goes through crew.hpp. See adapter.h. */
#ifndef BENCH_CREW_LAMBDAS_H
#define BENCH_CREW_LAMBDAS_H

#include <crew/crew.h>

#ifdef __cplusplus
extern "C" {
#endif

void post_lambdas_to(crew_queue *queue, size_t count);
size_t get_lambdas_from(crew_queue *queue, size_t count);

#ifdef __cplusplus
}
#endif

#endif
