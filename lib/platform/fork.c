#include "platform/os.h"
#include "platform/sync.h"

#include <sys/random.h>
#include <unistd.h>

unsigned crew__fork_count;

static void count_fork(void) { crew__fork_count++; }

bool crew__watch_forks(void)
{
    /* Racing first callers may each add a handler, which is harmless: only a change matters. A lock
     * here could be inherited by a child in its locked state. */
    static sync_word watching;
    if (sync_load(&watching))
        return true;
    if (pthread_atfork(NULL, NULL, count_fork) != 0)
        return false;
    sync_store(&watching, 1);
    return true;
}

size_t crew__next_serial(void)
{
    static atomic_size_t last;
    size_t serial = atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
    return serial != 0 ? serial : crew__next_serial();
}

/* A shell gives this status for a program that it could not start. */
void crew__exit_child(void) { _exit(127); }

/* A sandbox may refuse the call. The time and an address are then the best that there is. */
void crew__random_seed(uint64_t seed[2])
{
    if (getentropy(seed, 2 * sizeof *seed) == 0)
        return;
    seed[0] = (uint64_t)crew__clock();
    seed[1] = (uintptr_t)seed;
}
