#include "base/values.h"

#include <string.h>

#define TEXT_OF(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

const char *crew_version(void)
{
    return VERSION_TEXT(CREW_VERSION_MAJOR, CREW_VERSION_MINOR, CREW_VERSION_PATCH);
}

const char *crew_status_text(crew_status status)
{
    switch (status) {
    case CREW_OK: return "ok";
    case CREW_FAILED: return "failed";
    case CREW_CANCELLED: return "cancelled";
    case CREW_EXPIRED: return "expired before it started";
    case CREW_TIMEOUT: return "timed out";
    case CREW_FULL: return "no room";
    case CREW_CLOSED: return "closed";
    case CREW_DEADLOCK: return "would deadlock";
    case CREW_INVALID: return "invalid argument";
    case CREW_NO_MEMORY: return "out of memory";
    case CREW_SYSTEM: return "the system refused a thread or descriptor";
    case CREW_FORKED: return "inherited across a fork";
    }
    return "unknown status";
}

crew_result crew_ok(void *value) { return (crew_result){CREW_OK, 0, value}; }

crew_result crew_fail(int error) { return (crew_result){CREW_FAILED, error, NULL}; }

bool crew_timed_out(crew_result result)
{
    return result.status == CREW_EXPIRED ||
           (result.status == CREW_FAILED && result.error == CREW_TIMEOUT);
}

crew_deadline crew_never(void) { return (crew_deadline){0}; }

crew_deadline crew_now(void) { return (crew_deadline){crew__clock()}; }

crew_deadline crew_in_ns(int64_t ns)
{
    int64_t now = crew__clock();
    if (ns > NEVER - now)
        return (crew_deadline){NEVER};
    return (crew_deadline){now + ns > 0 ? now + ns : 1}; /* zero would mean never */
}

crew_deadline crew_in_ms(int64_t ms)
{
    if (ms > INT64_MAX / NS_PER_MS)
        return crew_in_ns(INT64_MAX);
    return crew_in_ns(ms < INT64_MIN / NS_PER_MS ? INT64_MIN : ms * NS_PER_MS);
}

bool crew__read_options(void *known, size_t known_size, const void *given, size_t given_size)
{
    memset(known, 0, known_size);
    if (!given)
        return true;
    if (given_size > LARGEST_STRUCT)
        return false;
    memcpy(known, given, given_size < known_size ? given_size : known_size);
    for (size_t i = known_size; i < given_size; i++)
        if (((const unsigned char *)given)[i] != 0)
            return false;
    return true;
}

void crew__write_struct(void *given, size_t given_size, const void *known, size_t known_size)
{
    memset(given, 0, given_size);
    memcpy(given, known, given_size < known_size ? given_size : known_size);
}
