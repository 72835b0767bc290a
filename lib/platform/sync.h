/* Locks, condition variables, atomics and threads. Nothing outside platform/ names pthreads or
 * <stdatomic.h>, so the rest also compiles against a scheduled double of this file. */
#ifndef CREW_SYNC_H
#define CREW_SYNC_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The two counts are hints for those who wait. Only the holder writes them. */
typedef struct sync_mutex {
    pthread_mutex_t mutex;
    atomic_uint turns;        /* how often it has been taken */
    atomic_uint eager_losers; /* how many more may retry at once, before one watches `turns` */
} sync_mutex;

typedef pthread_cond_t sync_cond;
typedef pthread_t sync_thread;

void crew__mutex_lock_contended(sync_mutex *mutex);
bool crew__cond_init(sync_cond *cond);
bool crew__cond_wait(sync_cond *cond, sync_mutex *mutex, int64_t until);

/* Both inits set errno when they fail. */
bool crew__mutex_init(sync_mutex *mutex);
static inline bool sync_mutex_init(sync_mutex *mutex) { return crew__mutex_init(mutex); }
static inline void sync_mutex_destroy(sync_mutex *mutex) { pthread_mutex_destroy(&mutex->mutex); }
static inline void sync_unlock(sync_mutex *mutex) { pthread_mutex_unlock(&mutex->mutex); }

static inline void sync_lock(sync_mutex *mutex)
{
    if (pthread_mutex_trylock(&mutex->mutex) != 0)
        crew__mutex_lock_contended(mutex);
    unsigned turns = atomic_load_explicit(&mutex->turns, memory_order_relaxed);
    atomic_store_explicit(&mutex->turns, turns + 1, memory_order_relaxed);
}

static inline bool sync_cond_init(sync_cond *cond) { return crew__cond_init(cond); }
static inline void sync_cond_destroy(sync_cond *cond) { pthread_cond_destroy(cond); }
static inline void sync_broadcast(sync_cond *cond) { pthread_cond_broadcast(cond); }

/* False if `until` passed. May wake for no reason. Not a cancellation point. */
static inline bool sync_wait(sync_cond *cond, sync_mutex *mutex, int64_t until)
{
    return crew__cond_wait(cond, mutex, until);
}

/* Loads acquire, stores release, and read-modify-writes do both and return the old value. No
 * protocol in the library needs more: each race is decided on a single word or under a lock. */
typedef _Atomic uint32_t sync_word;
typedef _Atomic size_t sync_size;

#define sync_init(atom, value) atomic_init(atom, value)
#define sync_load(atom) atomic_load_explicit(atom, memory_order_acquire)
#define sync_store(atom, value) atomic_store_explicit(atom, value, memory_order_release)
#define sync_add(atom, value) atomic_fetch_add_explicit(atom, value, memory_order_acq_rel)
#define sync_sub(atom, value) atomic_fetch_sub_explicit(atom, value, memory_order_acq_rel)
#define sync_or(atom, bits) atomic_fetch_or_explicit(atom, bits, memory_order_acq_rel)
#define sync_and(atom, bits) atomic_fetch_and_explicit(atom, bits, memory_order_acq_rel)
#define sync_swap_if(atom, expected, value)                                                        \
    atomic_compare_exchange_strong_explicit(atom, expected, value, memory_order_acq_rel,           \
                                            memory_order_acquire)

/* Calls `ready` until it is true, without sleeping. False after about `ns`. */
bool crew__poll(bool (*ready)(const void *), const void *subject, int64_t ns);

/* Defines `type *name(void)`, which gives each thread its own zeroed `type`. */
#define SYNC_THREAD_LOCAL(type, name)                                                              \
    type *name(void)                                                                               \
    {                                                                                              \
        static _Thread_local type instance;                                                        \
        return &instance;                                                                          \
    }

#endif
