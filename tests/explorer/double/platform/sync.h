/* The scheduled double of lib/platform/sync.h. Every type is a struct, so an access that goes
 * around these calls does not compile. */
#ifndef EXPLORER_SYNC_H
#define EXPLORER_SYNC_H

#include "platform/poison.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct sync_mutex {
    uint32_t life;
    int owner; /* a thread's number plus one, or 0 */
} sync_mutex;

typedef struct sync_cond {
    uint32_t life;
} sync_cond;

bool sync_mutex_init(sync_mutex *mutex);
void sync_mutex_destroy(sync_mutex *mutex);
void sync_lock(sync_mutex *mutex);
void sync_unlock(sync_mutex *mutex);
bool sync_is_held(const sync_mutex *mutex);
#define sync_mutex_favour_holder(mutex) ((void)(mutex))

bool sync_cond_init(sync_cond *cond);
void sync_cond_destroy(sync_cond *cond);
void sync_broadcast(sync_cond *cond);
bool sync_wait(sync_cond *cond, sync_mutex *mutex, int64_t until);

/* It ignores `until`, and returns false for a tick: see docs/explorer.md. */
bool sync_nap(sync_cond *cond, sync_mutex *mutex, int64_t until);

/* False where a mutant drops the wake-up. */
bool model_wake_up(void);
#define SYNC_WAKE_UP() model_wake_up()

typedef struct sync_word {
    uint32_t value;
} sync_word;

typedef struct sync_size {
    size_t value;
} sync_size;

typedef struct sync_time {
    int64_t value;
} sync_time;

typedef struct sync_pointer {
    void *value;
} sync_pointer;

/* An ordered load acquires, an ordered store releases, and a read-modify-write does both. */
typedef enum atom_order { ATOM_RELAXED, ATOM_ORDERED } atom_order;

typedef enum atom_change {
    ATOM_STORE,
    ATOM_SWAP,
    ATOM_ADD,
    ATOM_SUB,
    ATOM_OR,
    ATOM_AND
} atom_change;

void atom_init(void *atom, size_t size, uint64_t value);
uint64_t atom_peek(const void *atom, size_t size);
void atom_hint(void *atom, size_t size, uint64_t value);
uint64_t atom_load(const void *atom, size_t size, atom_order order);
uint64_t atom_modify(void *atom, size_t size, atom_change change, uint64_t operand,
                     atom_order order);
bool atom_swap_if(void *atom, size_t size, void *expected, uint64_t value, atom_order order);

static inline uint32_t atom_as_word(uint64_t value) { return (uint32_t)value; }
static inline size_t atom_as_size(uint64_t value) { return (size_t)value; }
static inline int64_t atom_as_time(uint64_t value) { return (int64_t)value; }
static inline void *atom_as_pointer(uint64_t value) { return (void *)(uintptr_t)value; }

static inline uint64_t atom_from_count(uint64_t value) { return value; }
static inline uint64_t atom_from_time(int64_t value) { return (uint64_t)value; }
static inline uint64_t atom_from_pointer(void *value) { return (uintptr_t)value; }

/* clang-format off */
#define ATOM_RESULT(atom, call)                                                                    \
    _Generic(*(atom), sync_word: atom_as_word, sync_size: atom_as_size, sync_time: atom_as_time,   \
             sync_pointer: atom_as_pointer)(call)
#define ATOM_OPERAND(atom, operand)                                                                \
    _Generic(*(atom), sync_time: atom_from_time, sync_pointer: atom_from_pointer,                  \
             default: atom_from_count)(operand)
/* clang-format on */

#define ATOM(atom) &(atom)->value, sizeof((atom)->value)
#define ATOM_LOAD(atom, order) ATOM_RESULT(atom, atom_load(ATOM(atom), order))
#define ATOM_MODIFY(atom, change, operand, order)                                                  \
    ATOM_RESULT(atom, atom_modify(ATOM(atom), change, ATOM_OPERAND(atom, operand), order))
#define ATOM_SWAP_IF(atom, expected, operand, order)                                               \
    atom_swap_if(ATOM(atom), expected, ATOM_OPERAND(atom, operand), order)

#define sync_init(atom, value) atom_init(ATOM(atom), ATOM_OPERAND(atom, value))
#define sync_load(atom) ATOM_LOAD(atom, ATOM_ORDERED)
#define sync_store(atom, value) ((void)ATOM_MODIFY(atom, ATOM_STORE, value, ATOM_ORDERED))
#define sync_swap(atom, value) ATOM_MODIFY(atom, ATOM_SWAP, value, ATOM_ORDERED)
#define sync_add(atom, value) ATOM_MODIFY(atom, ATOM_ADD, value, ATOM_ORDERED)
#define sync_sub(atom, value) ATOM_MODIFY(atom, ATOM_SUB, value, ATOM_ORDERED)
#define sync_or(atom, bits) ATOM_MODIFY(atom, ATOM_OR, bits, ATOM_ORDERED)
#define sync_and(atom, bits) ATOM_MODIFY(atom, ATOM_AND, bits, ATOM_ORDERED)
#define sync_swap_if(atom, expected, value) ATOM_SWAP_IF(atom, expected, value, ATOM_ORDERED)

/* Every operation has a relaxed twin here, for the tests of the memory model. */
#define sync_load_relaxed(atom) ATOM_LOAD(atom, ATOM_RELAXED)
#define sync_store_relaxed(atom, value) ((void)ATOM_MODIFY(atom, ATOM_STORE, value, ATOM_RELAXED))
#define sync_swap_relaxed(atom, value) ATOM_MODIFY(atom, ATOM_SWAP, value, ATOM_RELAXED)
#define sync_add_relaxed(atom, value) ATOM_MODIFY(atom, ATOM_ADD, value, ATOM_RELAXED)
#define sync_sub_relaxed(atom, value) ATOM_MODIFY(atom, ATOM_SUB, value, ATOM_RELAXED)
#define sync_or_relaxed(atom, bits) ATOM_MODIFY(atom, ATOM_OR, bits, ATOM_RELAXED)
#define sync_and_relaxed(atom, bits) ATOM_MODIFY(atom, ATOM_AND, bits, ATOM_RELAXED)
#define sync_swap_if_relaxed(atom, expected, value)                                                \
    ATOM_SWAP_IF(atom, expected, value, ATOM_RELAXED)

/* Neither takes a step. A peek races with nothing, and a load may miss a hint by reading an older
 * store. */
#define sync_peek(atom) ATOM_RESULT(atom, atom_peek(ATOM(atom)))
#define sync_publish_hint(atom, value) atom_hint(ATOM(atom), ATOM_OPERAND(atom, value))

/* A compiler merges calls that never return, so a return address cannot say which check failed. */
_Noreturn void model_check_failed(const char *what, const char *function);
#define crew__check_failed(what) model_check_failed(what, __func__)

bool crew__poll(bool (*ready)(const void *), const void *subject, int64_t ns);

/* The calling thread's zeroed block for that key. */
void *thread_storage(const void *key, size_t size);

#define SYNC_DECLARE_THREAD_LOCAL(type, name) type *name(void);
#define SYNC_THREAD_LOCAL(type, name)                                                              \
    type *name(void)                                                                               \
    {                                                                                              \
        static char key;                                                                           \
        return thread_storage(&key, sizeof(type));                                                 \
    }

#endif
