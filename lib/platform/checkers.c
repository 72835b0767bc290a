#include "platform/checkers.h"

#include "platform/valgrind.h"

#include <stdint.h>

bool crew__has_checker;

/* A weak reference is NULL unless the program links that sanitizer. Only ELF has them. */
#ifdef __ELF__
#define FROM_SANITIZER(name, parameters) __attribute__((weak)) void name parameters
#else
#define FROM_SANITIZER(name, parameters) static void(*const name) parameters = NULL
#endif

FROM_SANITIZER(__tsan_acquire, (void *));
FROM_SANITIZER(__tsan_release, (void *));
FROM_SANITIZER(__asan_poison_memory_region, (const volatile void *, size_t));
FROM_SANITIZER(__asan_unpoison_memory_region, (const volatile void *, size_t));
FROM_SANITIZER(__asan_load1, (void *));
FROM_SANITIZER(__lsan_do_leak_check, (void));

/* ThreadSanitizer sees the atomics of an instrumented crew. Notes would hide a wrong order. */
#if defined(__SANITIZE_THREAD__)
#define TSAN_NEEDS_NOTES 0
#elif defined(__has_feature)
#define TSAN_NEEDS_NOTES !__has_feature(thread_sanitizer)
#else
#define TSAN_NEEDS_NOTES 1
#endif

/* It runs ahead of any ordinary constructor that creates a pool. */
__attribute__((constructor(101))) static void look_for_checkers(void)
{
    crew__has_checker = (TSAN_NEEDS_NOTES && __tsan_acquire) || __asan_load1 ||
                        ask_valgrind(VALGRIND_WATCH_RANGE, &crew__has_checker, 1) == 0;
}

void crew__checker_acquire(const volatile void *atom)
{
    if (__tsan_acquire)
        __tsan_acquire((void *)(uintptr_t)atom);
    ask_valgrind(VALGRIND_ACQUIRE, atom, 0);
}

void crew__checker_release(const volatile void *atom)
{
    if (__tsan_release)
        __tsan_release((void *)(uintptr_t)atom);
    ask_valgrind(VALGRIND_RELEASE, atom, 0);
}

void crew__checker_poison(const void *block, size_t size)
{
    if (__asan_poison_memory_region)
        __asan_poison_memory_region(block, size);
}

void crew__checker_unpoison(const void *block, size_t size)
{
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(block, size);
}

void crew__checker_read(const void *address)
{
    if (__asan_load1)
        __asan_load1((void *)(uintptr_t)address);
}

void crew__checker_ignore(void *block, size_t size)
{
    ask_valgrind(VALGRIND_IGNORE_RANGE, block, size);
}

void crew__checker_watch(void *block, size_t size)
{
    ask_valgrind(VALGRIND_WATCH_RANGE, block, size);
}

bool crew__has_leak_checker(void) { return __lsan_do_leak_check != NULL; }
