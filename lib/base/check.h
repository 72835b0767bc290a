/* Assertions. A build without CREW_CHECKED evaluates none of them. */
#ifndef CREW_BASE_CHECK_H
#define CREW_BASE_CHECK_H

#include "platform/os.h"
#include "platform/sync.h"

#ifdef CREW_CHECKED
#define IS_CHECKED true
#define CHECK(condition, what) ((condition) ? (void)0 : crew__check_failed(what))
#define CHECK_HELD(mutex) CHECK(sync_is_held(mutex), "a required lock is held: " #mutex)
#else
#define IS_CHECKED false
#define CHECK(condition, what) ((void)(false && (condition)))
#define CHECK_HELD(mutex) ((void)sizeof(mutex))
#endif

/* For the few functions that every job passes through. Their callers' constants fold away. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

#endif
