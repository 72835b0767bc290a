/* The scheduled double of lib/platform/sync.h. Every type is a struct, so an access that goes
 * around these calls does not compile. */
#ifndef EXPLORER_SYNC_H
#define EXPLORER_SYNC_H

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

typedef int sync_thread;

bool sync_mutex_init(sync_mutex *mutex);
void sync_mutex_destroy(sync_mutex *mutex);
void sync_lock(sync_mutex *mutex);
void sync_unlock(sync_mutex *mutex);

bool sync_cond_init(sync_cond *cond);
void sync_cond_destroy(sync_cond *cond);
void sync_broadcast(sync_cond *cond);
bool sync_wait(sync_cond *cond, sync_mutex *mutex, int64_t until);

typedef struct sync_word {
    uint32_t value;
} sync_word;

typedef struct sync_size {
    size_t value;
} sync_size;

typedef enum atom_change { ATOM_STORE, ATOM_ADD, ATOM_SUB, ATOM_OR, ATOM_AND } atom_change;

void atom_init(void *atom, size_t size, uint64_t value);
uint64_t atom_load(const void *atom, size_t size);
uint64_t atom_modify(void *atom, size_t size, atom_change change, uint64_t operand);
bool atom_swap_if(void *atom, size_t size, void *expected, uint64_t value);

static inline uint32_t atom_as_word(uint64_t value) { return (uint32_t)value; }
static inline size_t atom_as_size(uint64_t value) { return (size_t)value; }

#define ATOM(atom) &(atom)->value, sizeof((atom)->value)
#define ATOM_RESULT(atom, call)                                                                    \
    _Generic(*(atom), sync_word : atom_as_word, sync_size : atom_as_size)(call)
#define ATOM_MODIFY(atom, change, operand)                                                         \
    ATOM_RESULT(atom, atom_modify(ATOM(atom), change, operand))

#define sync_init(atom, value) atom_init(ATOM(atom), (uint64_t)(value))
#define sync_load(atom) ATOM_RESULT(atom, atom_load(ATOM(atom)))
#define sync_store(atom, value) ((void)ATOM_MODIFY(atom, ATOM_STORE, value))
#define sync_add(atom, value) ATOM_MODIFY(atom, ATOM_ADD, value)
#define sync_sub(atom, value) ATOM_MODIFY(atom, ATOM_SUB, value)
#define sync_or(atom, bits) ATOM_MODIFY(atom, ATOM_OR, bits)
#define sync_and(atom, bits) ATOM_MODIFY(atom, ATOM_AND, bits)
#define sync_swap_if(atom, expected, value) atom_swap_if(ATOM(atom), expected, value)

bool crew__poll(bool (*ready)(const void *), const void *subject, int64_t ns);

/* The calling thread's zeroed block for that key. */
void *thread_storage(const void *key, size_t size);

#define SYNC_THREAD_LOCAL(type, name)                                                              \
    type *name(void)                                                                               \
    {                                                                                              \
        static char key;                                                                           \
        return thread_storage(&key, sizeof(type));                                                 \
    }

#endif
