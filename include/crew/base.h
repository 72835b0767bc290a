/* The handle types and the version. */
#ifndef CREW_BASE_H
#define CREW_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(CREW_BUILDING_SHARED)
#define CREW_API __attribute__((visibility("default")))
#else
#define CREW_API
#endif

typedef struct crew_pool crew_pool;       /* a fixed set of worker threads */
typedef struct crew_queue crew_queue;     /* a FIFO of jobs with a limit on how many run at once */
typedef struct crew_future crew_future;   /* one result, now or later */
typedef struct crew_promise crew_promise; /* the writing end of a future that is not a job */
typedef struct crew_loop crew_loop;       /* runs callbacks on the caller's own thread */
typedef struct crew_stream crew_stream;   /* parallel jobs whose results come back in order */

/* The version of the library that is linked, as "major.minor.patch". */
CREW_API const char *crew_version(void);

#ifdef __cplusplus
}
#endif

#endif
