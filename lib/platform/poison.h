/* Notes to the checkers that users run on their own programs.
 *
 * An installed crew is not instrumented. ThreadSanitizer and Helgrind see its mutexes, but not its
 * atomics, so they would report races in correct programs. Each atomic operation that orders memory
 * therefore tells them, if one of them is present. */
#ifndef CREW_PLATFORM_POISON_H
#define CREW_PLATFORM_POISON_H

#include "platform/os.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Is any checker present? Constant once crew is loaded. The functions below require it. */
extern OS_HIDDEN bool crew__has_checker;

__attribute__((cold)) void crew__checker_acquire(const volatile void *atom);
__attribute__((cold)) void crew__checker_release(const volatile void *atom);
__attribute__((cold)) void crew__checker_poison(const void *block, size_t size);
__attribute__((cold)) void crew__checker_unpoison(const void *block, size_t size);
__attribute__((cold)) void crew__checker_read(const void *address);

/* Helgrind and DRD take an atomic for a plain access. So they are told to ignore crew's own blocks,
 * and a mutex while it is destroyed, which Helgrind sees as racing with the last unlock. */
__attribute__((cold)) void crew__checker_ignore(void *block, size_t size);
__attribute__((cold)) void crew__checker_watch(void *block, size_t size);

/* LeakSanitizer looks for pointers in malloc's blocks, but not in mapped pages. */
bool crew__has_leak_checker(void);

/* Tells a memory checker which recycled records are out of use. */
static inline void poison(const void *block, size_t size)
{
    if (UNLIKELY(crew__has_checker))
        crew__checker_poison(block, size);
}

static inline void unpoison(const void *block, size_t size)
{
    if (UNLIKELY(crew__has_checker))
        crew__checker_unpoison(block, size);
}

/* Has the checker report a handle that was freed. It cannot see crew's own reads. */
static inline void report_if_poisoned(const void *handle)
{
    if (UNLIKELY(crew__has_checker))
        crew__checker_read(handle);
}

#endif
