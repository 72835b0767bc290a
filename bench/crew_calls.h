/* For the files that call crew, which also compile against an earlier commit's headers. */
#ifndef BENCH_CREW_CALLS_H
#define BENCH_CREW_CALLS_H

#include "support.h"

#include <crew/crew.h>

#define HAS_CREW_1_2 (CREW_VERSION_MINOR >= 2)

static inline void check(crew_status status)
{
    if (status != CREW_OK)
        quit(1, "crew: %s", crew_status_text(status));
}

#endif
