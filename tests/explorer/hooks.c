/* The library and the scenarios are compiled with -fsanitize=thread, which puts one of these calls
 * before each memory access and around each function. They are linked to this file in place of that
 * sanitizer. */
#include "memory.h"

#include <string.h>

#define HOOK(declaration)                                                                          \
    declaration;                                                                                   \
    declaration

#define ACCESS_HOOK(name, size, writes)                                                            \
    HOOK(void name(void *address)) { memory_access(address, size, writes, CALLER); }

#define HOOKS_OF_SIZE(size)                                                                        \
    ACCESS_HOOK(__tsan_read##size, size, false)                                                    \
    ACCESS_HOOK(__tsan_write##size, size, true)                                                    \
    ACCESS_HOOK(__tsan_unaligned_read##size, size, false)                                          \
    ACCESS_HOOK(__tsan_unaligned_write##size, size, true)

HOOKS_OF_SIZE(1)
HOOKS_OF_SIZE(2)
HOOKS_OF_SIZE(4)
HOOKS_OF_SIZE(8)
HOOKS_OF_SIZE(16)

HOOK(void __tsan_read_range(void *address, size_t size))
{
    memory_access(address, size, false, CALLER);
}

HOOK(void __tsan_write_range(void *address, size_t size))
{
    memory_access(address, size, true, CALLER);
}

HOOK(void *__tsan_memset(void *to, int byte, size_t size))
{
    memory_access(to, size, true, CALLER);
    return memset(to, byte, size);
}

#define COPY_HOOK(name)                                                                            \
    HOOK(void *name(void *to, const void *from, size_t size))                                      \
    {                                                                                              \
        memory_access(from, size, false, CALLER);                                                  \
        memory_access(to, size, true, CALLER);                                                     \
        return memmove(to, from, size);                                                            \
    }

COPY_HOOK(__tsan_memcpy)
COPY_HOOK(__tsan_memmove)

HOOK(void __tsan_init(void)) {}
HOOK(void __tsan_func_entry(void *caller))
{
    thread_enter_function((uint32_t)(uintptr_t)caller - 1);
}
HOOK(void __tsan_func_exit(void)) { thread_leave_function(); }
