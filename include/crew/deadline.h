/* Points in time. */
#ifndef CREW_DEADLINE_H
#define CREW_DEADLINE_H

#include <crew/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Nanoseconds on the monotonic clock; zero is no deadline. */
typedef struct crew_deadline {
    int64_t ns;
} crew_deadline;

CREW_API crew_deadline crew_never(void); /* zero */
CREW_API crew_deadline crew_now(void);   /* as a deadline: do not wait */

/* That long from now. These saturate, and a negative time is in the past. */
CREW_API crew_deadline crew_in_ms(int64_t ms);
CREW_API crew_deadline crew_in_ns(int64_t ns);

#ifdef __cplusplus
}
#endif

#endif
