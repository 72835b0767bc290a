/* A field that is added later must lie beyond the size that older programs pass. In tail padding it
 * would be read from bytes that they never set. */
#include <crew/crew.h>

#define ENDS_WITH(type, field)                                                                     \
    _Static_assert(sizeof(type) == offsetof(type, field) + sizeof((type *)0)->field,               \
                   #type " has tail padding, or does not end with " #field)

ENDS_WITH(crew_pool_options, unused);
ENDS_WITH(crew_queue_options, share);
ENDS_WITH(crew_job_options, arg_size);
ENDS_WITH(crew_map_options, flags);
ENDS_WITH(crew_for_options, grain);
ENDS_WITH(crew_group_options, stop_by);
ENDS_WITH(crew_stats, retried);
ENDS_WITH(crew_activity, started_at);
ENDS_WITH(crew_job_report, ended_at);
