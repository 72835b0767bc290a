/* The handle types, the flags and the version. */
#ifndef CREW_BASE_H
#define CREW_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The version of these headers. The build takes its version from these lines. */
#define CREW_VERSION_MAJOR 1
#define CREW_VERSION_MINOR 2
#define CREW_VERSION_PATCH 0

#if defined(CREW_BUILDING_SHARED) && defined(_WIN32)
#define CREW_API __declspec(dllexport)
#elif defined(CREW_BUILDING_SHARED)
#define CREW_API __attribute__((visibility("default")))
#else
#define CREW_API
#endif

/* Marks a field, to keep its struct free of tail padding on every 32-bit ABI. */
#define CREW_ALIGN_8 __attribute__((aligned(8)))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct crew_pool crew_pool;       /* a fixed set of worker threads */
typedef struct crew_queue crew_queue;     /* a FIFO of jobs with a limit on how many run at once */
typedef struct crew_future crew_future;   /* one result, now or later */
typedef struct crew_promise crew_promise; /* the writing end of a future that is not a job */
typedef struct crew_loop crew_loop;       /* runs callbacks on the caller's own thread */
typedef struct crew_stream crew_stream;   /* parallel jobs whose results come back in order */
typedef struct crew_group crew_group;     /* jobs that are waited for and cancelled together */

/* The bits of an options struct's `flags`. Each struct says which of them it takes. Any other bit
 * gives CREW_INVALID. */
enum {
    /* Cancel this batch or group when the calling job or batch is asked to stop. */
    CREW_CANCEL_WITH_CALLER = 1,
    /* A failure cancels nothing: the other items, jobs or repeats still run. */
    CREW_KEEP_GOING = 2
};

/* Returns the version of the library that is linked, as "major.minor.patch". */
CREW_API const char *crew_version(void);

#ifdef __cplusplus
}
#endif

#endif
