/* Tells a memory checker which recycled records are out of use. */
#ifndef CREW_POISON_H
#define CREW_POISON_H

#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__)
#define POISON_WITH_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define POISON_WITH_ASAN
#endif
#endif

#ifdef POISON_WITH_ASAN
#include <sanitizer/asan_interface.h>
#define poison(block, size) __asan_poison_memory_region(block, size)
#define unpoison(block, size) __asan_unpoison_memory_region(block, size)
#else
#define poison(block, size) ((void)(block), (void)(size))
#define unpoison(block, size) ((void)(block), (void)(size))
#endif

#endif
