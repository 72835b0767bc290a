/* A field that is added later must lie beyond the size that older programs pass. In tail padding it
 * would be read from bytes that they never set. */
#include <crew/crew.h>

#define ENDS_WITH(type, field)                                                                     \
    _Static_assert(sizeof(type) == offsetof(type, field) + sizeof((type *)0)->field,               \
                   #type " has tail padding, or does not end with " #field)

ENDS_WITH(crew_pool_options, allocator);
ENDS_WITH(crew_queue_options, capacity);
ENDS_WITH(crew_job_options, free_value);
ENDS_WITH(crew_map_options, on_progress);
ENDS_WITH(crew_stats, total_run_ns);
