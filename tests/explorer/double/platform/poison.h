/* The double of lib/platform/poison.h: any access to a poisoned record fails the schedule. */
#ifndef EXPLORER_POISON_H
#define EXPLORER_POISON_H

#include "platform/os.h"

#define UNLIKELY(condition) (condition)
#define crew__has_checker false

void poison(const void *block, size_t size);
void unpoison(const void *block, size_t size);

/* Here the access itself is checked. */
#define report_if_poisoned(handle) ((void)(handle))

#endif
