#include "base/thread.h"

#include <errno.h>

SYNC_THREAD_LOCAL(thread_state, crew__this_thread)

void crew__call_user(void (*fn)(void *arg), void *arg)
{
    thread_state *thread = crew__this_thread();
    user_call call = begin_user_call(thread);
    fn(arg);
    end_user_call(thread, call);
}

/* The byte before the block says how far the block is from the start of the allocation. */
void *crew__alloc(const crew_allocator *allocator, size_t size)
{
    thread_state *thread = crew__this_thread();
    user_call call = begin_user_call(thread);
    unsigned char *raw = allocator->alloc ? allocator->alloc(size + CACHE_LINE, allocator->context)
                                          : crew__heap_alloc(size + CACHE_LINE);
    end_user_call(thread, call);
    if (!raw)
        return NULL;
    size_t skipped = CACHE_LINE - (uintptr_t)raw % CACHE_LINE;
    raw[skipped - 1] = (unsigned char)skipped;
    return raw + skipped;
}

void crew__dealloc(const crew_allocator *allocator, void *block)
{
    if (!block)
        return;
    unsigned char *aligned = block;
    void *raw = aligned - aligned[-1];
    int cause = errno;
    thread_state *thread = crew__this_thread();
    user_call call = begin_user_call(thread);
    if (allocator->dealloc)
        allocator->dealloc(raw, allocator->context);
    else
        crew__heap_free(raw);
    end_user_call(thread, call);
    errno = cause;
}
