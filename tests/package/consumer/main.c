#include <crew/crew.h>
#include <stdio.h>

#if defined(CREW_VERSION) || defined(CREW_BUILDING_SHARED)
#error "crew's private definitions reached its user"
#endif

static crew_result identity(void *arg) { return crew_ok(arg); }

int main(void)
{
    char text[] = "linked";
    crew_pool *pool = NULL;
    crew_future *future = NULL;
    if (crew_pool_create(NULL, &pool) != CREW_OK ||
        crew_submit(crew_pool_queue(pool), identity, text, &future) != CREW_OK)
        return 1;
    puts((const char *)crew_join(future).value);
    crew_release(future);
    return crew_pool_destroy(pool) == CREW_OK ? 0 : 1;
}
