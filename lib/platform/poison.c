#include "platform/poison.h"

#include <stdio.h>
#include <stdlib.h>

bool crew__has_checker;

/* Requests to Helgrind and DRD, which share these numbers. Valgrind watches for a sequence of
 * instructions that has no effect on a real processor, so neither its headers nor a library are
 * needed. Only x86-64 has the sequence here. */
enum {
    VALGRIND_RELEASE = 0x48470121, /* the address of a word that orders two threads */
    VALGRIND_ACQUIRE = 0x48470122,
    VALGRIND_IGNORE_RANGE = 0x48470127, /* memory in which no race is reported until it is freed */
    VALGRIND_WATCH_RANGE = 0x48470128,  /* undoes that */
};

/* Returns 0 if Helgrind or DRD took the request, and 1 under any other tool or none. */
static uintptr_t ask_valgrind(uintptr_t request, const volatile void *address, size_t size)
{
    uintptr_t answer = 1;
#if defined(__x86_64__) && defined(__LP64__) && defined(__linux__)
    uintptr_t words[6] = {request, (uintptr_t)address, size};
    __asm__ __volatile__("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n\t"
                         "xchgq %%rbx, %%rbx"
                         : "+d"(answer)
                         : "a"(words)
                         : "cc", "memory");
#else
    (void)request;
    (void)address;
    (void)size;
#endif
    return answer;
}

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

#ifdef CREW_CHECKED
void crew__check_failed(const char *what)
{
    (void)fprintf(stderr, "crew: broken invariant: %s\n", what);
    abort();
}
#endif
