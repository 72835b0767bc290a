/* Locks, condition variables and atomics. Nothing outside platform/ names pthreads or
 * <stdatomic.h>, so the rest also compiles against a scheduled double of this file. */
#ifndef CREW_PLATFORM_SYNC_H
#define CREW_PLATFORM_SYNC_H

#include "platform/poison.h"

#include <stdatomic.h>

/* The system's mutexes and condition variables. windows.c says why it has its own. */
#ifdef _WIN32
#define NATIVE(name) crew__windows_##name
typedef void *NATIVE(mutex_t), *NATIVE(cond_t);
int NATIVE(mutex_init)(void **mutex, const void *attributes);
int NATIVE(mutex_trylock)(void **mutex);
void NATIVE(mutex_lock)(void **mutex), NATIVE(mutex_unlock)(void **mutex);
void NATIVE(mutex_destroy)(void **mutex), NATIVE(cond_destroy)(void **cond);
void NATIVE(cond_broadcast)(void **cond);
#else
#define NATIVE(name) pthread_##name
#endif

typedef struct sync_mutex {
    NATIVE(mutex_t) mutex;
    /* For those who wait: see sync.c. Only the holder writes them. */
    atomic_uint turns;          /* how often it has been taken */
    atomic_ushort eager_losers; /* how many more may retry at once, before one watches `turns` */
    bool favours_holder;        /* constant */
#ifdef CREW_CHECKED
    atomic_uintptr_t holder;
#endif
} sync_mutex;

typedef NATIVE(cond_t) sync_cond;

bool crew__mutex_init(sync_mutex *mutex);
void crew__mutex_lock_contended(sync_mutex *mutex);
bool crew__cond_init(sync_cond *cond);
bool crew__cond_wait(sync_cond *cond, sync_mutex *mutex, int64_t until);

#ifdef CREW_CHECKED
static inline void sync_note_holder(sync_mutex *mutex, bool held)
{
    uintptr_t holder = held ? (uintptr_t)pthread_self() : 0;
    atomic_store_explicit(&mutex->holder, holder, memory_order_relaxed);
}

static inline bool sync_is_held(const sync_mutex *mutex)
{
    return atomic_load_explicit(&mutex->holder, memory_order_relaxed) == (uintptr_t)pthread_self();
}
#else
#define sync_note_holder(mutex, held) ((void)0)
#endif

/* Both inits set errno when they fail. */
static inline bool sync_mutex_init(sync_mutex *mutex) { return crew__mutex_init(mutex); }
static inline bool sync_cond_init(sync_cond *cond) { return crew__cond_init(cond); }

/* For a new mutex that threads take once for each small piece of work: see sync.c. */
static inline void sync_mutex_favour_holder(sync_mutex *mutex) { mutex->favours_holder = true; }

static inline void sync_mutex_destroy(sync_mutex *mutex)
{
    if (UNLIKELY(crew__has_checker))
        crew__checker_ignore(mutex, sizeof *mutex);
    NATIVE(mutex_destroy)(&mutex->mutex);
    if (UNLIKELY(crew__has_checker))
        crew__checker_watch(mutex, sizeof *mutex);
}
static inline void sync_cond_destroy(sync_cond *cond) { NATIVE(cond_destroy)(cond); }

static inline void sync_lock(sync_mutex *mutex)
{
    if (UNLIKELY(NATIVE(mutex_trylock)(&mutex->mutex) != 0))
        crew__mutex_lock_contended(mutex);
    unsigned turns = atomic_load_explicit(&mutex->turns, memory_order_relaxed);
    atomic_store_explicit(&mutex->turns, turns + 1, memory_order_relaxed);
    sync_note_holder(mutex, true);
}

static inline void sync_unlock(sync_mutex *mutex)
{
    sync_note_holder(mutex, false);
    NATIVE(mutex_unlock)(&mutex->mutex);
}

static inline void sync_broadcast(sync_cond *cond) { NATIVE(cond_broadcast)(cond); }

/* False if `until` passed. It may wake for no reason. It is not a cancellation point. */
static inline bool sync_wait(sync_cond *cond, sync_mutex *mutex, int64_t until)
{
    sync_note_holder(mutex, false);
    bool in_time = crew__cond_wait(cond, mutex, until);
    sync_note_holder(mutex, true);
    return in_time;
}

/* sync_wait, for a thread that wakes at `until` only to look for a deadlock. No wake-up may rely on
 * that, and the explorer sees to it. */
#define sync_nap(cond, mutex, until) sync_wait(cond, mutex, until)

/* Guards each place that decides to wake a thread, so that the explorer can drop that wake-up. */
#define SYNC_WAKE_UP() true

/* Loads acquire, stores release, and read-modify-writes do both and return the old value. The
 * relaxed forms are for hints. No protocol in the library needs more, because each race is decided
 * on a single word or under a lock. */
typedef _Atomic uint32_t sync_word;
typedef _Atomic size_t sync_size;

#define SYNC_RELEASING(atom) (UNLIKELY(crew__has_checker) ? crew__checker_release(atom) : (void)0)

#define SYNC_ACQUIRING(atom, operation)                                                            \
    __extension__({                                                                                \
        __auto_type sync_outcome = (operation);                                                    \
        if (UNLIKELY(crew__has_checker))                                                           \
            crew__checker_acquire(atom);                                                           \
        sync_outcome;                                                                              \
    })

#define SYNC_CHANGE(change, atom, value)                                                           \
    (SYNC_RELEASING(atom), SYNC_ACQUIRING(atom, change(atom, value, memory_order_acq_rel)))

#define sync_init(atom, value) atomic_init(atom, value)
#define sync_load(atom) SYNC_ACQUIRING(atom, atomic_load_explicit(atom, memory_order_acquire))
#define sync_store(atom, value)                                                                    \
    (SYNC_RELEASING(atom), atomic_store_explicit(atom, value, memory_order_release))
#define sync_add(atom, value) SYNC_CHANGE(atomic_fetch_add_explicit, atom, value)
#define sync_sub(atom, value) SYNC_CHANGE(atomic_fetch_sub_explicit, atom, value)
#define sync_or(atom, bits) SYNC_CHANGE(atomic_fetch_or_explicit, atom, bits)
#define sync_and(atom, bits) SYNC_CHANGE(atomic_fetch_and_explicit, atom, bits)
#define sync_swap_if(atom, expected, value)                                                        \
    (SYNC_RELEASING(atom),                                                                         \
     SYNC_ACQUIRING(atom, atomic_compare_exchange_strong_explicit(                                 \
                              atom, expected, value, memory_order_acq_rel, memory_order_acquire)))

#define sync_load_relaxed(atom) atomic_load_explicit(atom, memory_order_relaxed)
#define sync_store_relaxed(atom, value) atomic_store_explicit(atom, value, memory_order_relaxed)

/* Reads a value that only changes under a lock that the caller holds, so it races with nothing. */
#define sync_peek(atom) sync_load_relaxed(atom)

/* Stores a value that is only ever shown to users, and that no decision depends on. */
#define sync_publish_hint(atom, value) sync_store_relaxed(atom, value)

/* Calls `ready` until it is true, without sleeping. False after about `ns`. */
bool crew__poll(bool (*ready)(const void *), const void *subject, int64_t ns);

/* Gives each thread its own zeroed `type`, which `type *name(void)` returns. Declare it in a header
 * and define it in one source file. */
#define SYNC_DECLARE_THREAD_LOCAL(type, name)                                                      \
    extern OS_HIDDEN _Thread_local type name##_instance;                                           \
    static inline type *name(void) { return &name##_instance; }
#define SYNC_THREAD_LOCAL(type, name) _Thread_local type name##_instance;

#endif
