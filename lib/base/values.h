/* Conversions between what callers pass and what the library works with. */
#ifndef CREW_BASE_VALUES_H
#define CREW_BASE_VALUES_H

#include "platform/poison.h"

#include <crew/deadline.h>
#include <crew/result.h>

enum { LARGEST_STRUCT = 4096 }; /* that a _sized function accepts */

/* For a query whose object is const to the caller, though answering it takes a lock. */
#define UNCONST(type, pointer) ((type *)(uintptr_t)(pointer))

static inline crew_result result_of(crew_status status) { return (crew_result){status, 0, NULL}; }

/* Makes it a result that a future may hold. */
static inline crew_result as_outcome(crew_result result)
{
    if (UNLIKELY((unsigned)result.status > CREW_EXPIRED)) {
        result.error = (int)result.status;
        result.status = CREW_FAILED;
    }
    return result;
}

#define NO_DEADLINE ((crew_deadline){0})

static inline bool is_set(crew_deadline deadline) { return deadline.ns != 0; }

static inline int64_t time_of(crew_deadline deadline)
{
    return is_set(deadline) ? deadline.ns : NEVER;
}

static inline bool has_passed(crew_deadline deadline)
{
    return is_set(deadline) && deadline.ns <= crew__clock();
}

static inline int64_t earlier_of(int64_t a, int64_t b) { return a < b ? a : b; }

/* `time` plus a duration that is not negative, or NEVER if that is too far. */
static inline int64_t time_after(int64_t time, int64_t ns)
{
    return time > NEVER - ns ? NEVER : time + ns;
}

/* Fills a caller's struct, which may be older or newer than the library's. */
void crew__write_struct(void *given, size_t given_size, const void *known, size_t known_size);

/* Copies a caller's options struct, which may be NULL, or older or newer than the library's.
 * False if it sets an option that the library does not know. */
bool crew__read_options(void *known, size_t known_size, const void *given, size_t given_size);

#endif
