#include "plugin.h"

#include <crew/crew.h>

static crew_result square(void *number)
{
    *(long *)number *= *(long *)number;
    return crew_ok(number);
}

static crew_result deliver(crew_result source, void *answer)
{
    if (source.status == CREW_OK)
        *(long *)answer = *(long *)source.value;
    return source;
}

long plugin_square(long number)
{
    long answer = -1;
    crew_pool *pool = NULL;
    crew_loop *loop = NULL;
    crew_future *future = NULL;
    bool worked =
        crew_pool_create(&(crew_pool_options){.workers = 3}, &pool) == CREW_OK &&
        crew_loop_create(&loop) == CREW_OK &&
        crew_submit(crew_pool_queue(pool), square, &number, &future) == CREW_OK &&
        crew_then(future, crew_loop_queue(loop), deliver, &answer, NULL, NULL) == CREW_OK &&
        crew_loop_run(loop) == CREW_OK;
    crew_release(future);
    worked &= crew_pool_destroy(pool) == CREW_OK;
    worked &= crew_loop_destroy(loop) == CREW_OK;
    return worked ? answer : -1;
}
