/* Locks, condition variables and atomics. Each operation that another thread could affect waits for
 * its turn first. An unlock need not: up to its next turn the thread makes only plain accesses, and
 * memory.c reports any of those whose order could matter. */
#include "double.h"

#include "../memory.h"
#include "../mutants.h"
#include "../report.h"
#include "../stores.h"

#include <string.h>

enum { ALIVE = 0x600df00d, DESTROYED = 0x0dead0ff, MOST_OBJECTS = 8192 };

/* What the model knows of one lock, condition variable or atomic. */
typedef struct object {
    size_t slot;
    history last_unlock;       /* of a mutex */
    const sync_mutex *partner; /* of a condition variable, once it has been waited on */
    store_log stores;          /* of an atomic */
} object;

static object objects[MOST_OBJECTS];
static uint16_t object_count;
static uint16_t object_at[ARENA_BYTES / sizeof(uint32_t)]; /* its position plus one, or 0 */
static int undestroyed;

void sync_reset(void)
{
    while (object_count > 0)
        object_at[objects[--object_count].slot] = 0;
    undestroyed = 0;
}

void sync_check_leaks(void)
{
    if (undestroyed != 0)
        model_fail("leak", "%d mutexes or condition variables were not destroyed", undestroyed);
}

static void forget_past(object *self)
{
    self->last_unlock = (history){0};
    self->partner = NULL;
    stores_init(&self->stores);
}

/* Setting up and destroying are plain writes; every other operation must come between them. */
static object *use(const void *address, bool exclusively, uint32_t place)
{
    if (memory_offset(address) >= ARENA_BYTES)
        model_fail("wild access", "no stack or heap block holds the object in %s",
                   place_text(place));
    memory_access(address, sizeof(uint32_t), exclusively, place);
    size_t slot = memory_offset(address) / sizeof(uint32_t);
    if (object_at[slot] == 0) {
        if (object_count == MOST_OBJECTS)
            model_fail("limit of the model", "more than %d locks and atomics", MOST_OBJECTS);
        objects[object_count].slot = slot;
        forget_past(&objects[object_count]);
        object_at[slot] = ++object_count;
    }
    return &objects[object_at[slot] - 1];
}

static object *use_living(const uint32_t *life, bool exclusively, uint32_t place)
{
    object *self = use(life, exclusively, place);
    if (*life != ALIVE)
        model_fail("use after free", "thread %d uses a dead mutex or condition variable in %s",
                   running->number, place_text(place));
    return self;
}

static void set_up(const void *address, uint32_t place) { forget_past(use(address, true, place)); }

static bool begin_life(uint32_t *life, uint32_t place)
{
    set_up(life, place);
    *life = ALIVE;
    undestroyed++;
    return true;
}

static void end_life(uint32_t *life, uint32_t place)
{
    use_living(life, true, place);
    for (int i = 0; i < thread_count; i++) {
        const obstacle *awaits = &threads[i].awaits;
        if ((awaits->mutex && &awaits->mutex->life == life) ||
            (awaits->cond && &awaits->cond->life == life))
            model_fail("use after free", "thread %d still waits on what is destroyed in %s", i,
                       place_text(place));
    }
    *life = DESTROYED;
    undestroyed--;
}

bool sync_mutex_init(sync_mutex *mutex)
{
    mutex->owner = 0;
    return begin_life(&mutex->life, CALLER);
}

void sync_mutex_destroy(sync_mutex *mutex)
{
    if (mutex->owner != 0)
        model_fail("misused lock", "a locked mutex is destroyed in %s", place_text(CALLER));
    end_life(&mutex->life, CALLER);
}

bool sync_is_held(const sync_mutex *mutex) { return mutex->owner == running->number + 1; }

static void take(sync_mutex *mutex, uint32_t place)
{
    acquire(&use_living(&mutex->life, false, place)->last_unlock);
    mutex->owner = running->number + 1;
    running->locks_held++;
}

static void give_up(sync_mutex *mutex, uint32_t place)
{
    object *self = use_living(&mutex->life, false, place);
    if (!sync_is_held(mutex))
        model_fail("misused lock", "thread %d does not hold the mutex in %s", running->number,
                   place_text(place));
    release(&self->last_unlock);
    mutex->owner = 0;
    running->locks_held--;
}

void sync_lock(sync_mutex *mutex)
{
    use_living(&mutex->life, false, CALLER);
    await_turn("lock", CALLER, (obstacle){.mutex = mutex});
    take(mutex, CALLER);
}

void sync_unlock(sync_mutex *mutex)
{
    if (tracing)
        trace_operation("unlock", CALLER);
    give_up(mutex, CALLER);
}

bool sync_cond_init(sync_cond *cond) { return begin_life(&cond->life, CALLER); }

void sync_cond_destroy(sync_cond *cond) { end_life(&cond->life, CALLER); }

void sync_broadcast(sync_cond *cond)
{
    const sync_mutex *partner = use_living(&cond->life, false, CALLER)->partner;
    if (!partner || !sync_is_held(partner))
        await_turn("broadcast", CALLER, (obstacle){0});
    else if (tracing)
        trace_operation("broadcast", CALLER);
    use_living(&cond->life, false, CALLER);
    bool is_dropped = is_mutated(SITE_BROADCAST, CALLER);
    if (!is_dropped)
        note_progress();
    for (int i = 0; i < thread_count; i++) {
        obstacle *awaits = &threads[i].awaits;
        if (awaits->cond != cond)
            continue;
        awaits->may_tick = false; /* a tick would cover for a dropped broadcast */
        if (!is_dropped)
            awaits->cond = NULL;
    }
}

bool model_wake_up(void)
{
    bool is_dropped = is_mutated(SITE_WAKE_UP, CALLER);
    if (tracing)
        trace_operation(is_dropped ? "DROPPED" : "wake-up", CALLER);
    if (!is_dropped)
        note_progress();
    return !is_dropped;
}

/* A wait may time out, and get its mutex back only after the broadcast that it was waiting for. */
static bool is_in_time(int64_t until)
{
    bool may_time_out = until > clock_peek() && until < MODEL_DISTANT;
    bool in_time = until > (may_time_out ? crew__clock() : clock_peek());
    observe(in_time);
    return in_time;
}

static void wait_on(sync_cond *cond, sync_mutex *mutex, int64_t until, bool naps, uint32_t place)
{
    await_turn("wait", place, (obstacle){0});
    use_living(&cond->life, false, place)->partner = mutex;
    give_up(mutex, place);
    await_turn("wake", place,
               (obstacle){.mutex = mutex, .cond = cond, .until = until, .may_tick = naps});
    take(mutex, place);
}

bool sync_wait(sync_cond *cond, sync_mutex *mutex, int64_t until)
{
    wait_on(cond, mutex, until, false, CALLER);
    return is_in_time(until);
}

bool sync_nap(sync_cond *cond, sync_mutex *mutex, int64_t until)
{
    (void)until;
    wait_on(cond, mutex, NEVER, true, CALLER);
    observe(running->is_in_tick);
    return !running->is_in_tick;
}

static uint64_t value_of(const void *atom, size_t size)
{
    uint32_t narrow;
    uint64_t wide;
    if (size == sizeof narrow) {
        memcpy(&narrow, atom, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, atom, sizeof wide);
    return wide;
}

static void set_value(void *atom, size_t size, uint64_t value)
{
    uint32_t narrow = (uint32_t)value;
    if (size == sizeof narrow)
        memcpy(atom, &narrow, sizeof narrow);
    else
        memcpy(atom, &value, sizeof value);
}

void atom_init(void *atom, size_t size, uint64_t value)
{
    set_up(atom, CALLER);
    set_value(atom, size, value);
}

uint64_t atom_peek(const void *atom, size_t size) { return value_of(atom, size); }

void atom_hint(void *atom, size_t size, uint64_t value)
{
    stores_write(&use(atom, false, CALLER)->stores, value_of(atom, size), false, ATOM_RELAXED);
    set_value(atom, size, value);
}

static atom_order order_at(site_kind kind, uint32_t place, atom_order written)
{
    return written == ATOM_RELAXED || is_mutated(kind, place) ? ATOM_RELAXED : written;
}

uint64_t atom_load(const void *atom, size_t size, atom_order order)
{
    await_turn("load", CALLER, (obstacle){0});
    order = order_at(SITE_LOAD, CALLER, order);
    store_log *log = &use(atom, false, CALLER)->stores;
    int age = choose_age(stores_readable(log));
    stores_read(log, age, order);
    return age == 0 ? value_of(atom, size) : stores_old_value(log, age);
}

uint64_t atom_modify(void *atom, size_t size, atom_change change, uint64_t operand,
                     atom_order order)
{
    static const char *const names[] = {"store", "swap", "add", "sub", "or", "and"};
    await_turn(names[change], CALLER, (obstacle){0});
    order = order_at(change == ATOM_STORE ? SITE_STORE : SITE_UPDATE, CALLER, order);
    store_log *log = &use(atom, false, CALLER)->stores;
    uint64_t old = value_of(atom, size);
    stores_write(log, old, change != ATOM_STORE, order);
    const uint64_t results[] = {operand,       operand,       old + operand,
                                old - operand, old | operand, old & operand};
    set_value(atom, size, results[change]);
    return old;
}

/* One that fails is only a load, so it may fail on a stale value. It cannot succeed on one. */
bool atom_swap_if(void *atom, size_t size, void *expected, uint64_t value, atom_order order)
{
    await_turn("swap if", CALLER, (obstacle){0});
    order = order_at(SITE_UPDATE, CALLER, order);
    store_log *log = &use(atom, false, CALLER)->stores;
    uint64_t wanted = value_of(expected, size);
    int ages[STORES_KEPT] = {0};
    int choices = 1;
    for (int age = 1, readable = stores_readable(log); age < readable; age++)
        if (stores_old_value(log, age) != wanted)
            ages[choices++] = age;
    int age = ages[choose_age(choices)];
    uint64_t found = age == 0 ? value_of(atom, size) : stores_old_value(log, age);
    if (found != wanted) {
        stores_read(log, age, order);
        set_value(expected, size, found);
        return false;
    }
    stores_write(log, found, true, order);
    set_value(atom, size, value);
    return true;
}

/* Only the last look of a poll has any effect, and others may run for any time before it. A poll
 * of nothing is a pause, which no other thread can notice. */
bool crew__poll(bool (*ready)(const void *), const void *subject, int64_t ns)
{
    (void)ns;
    if (subject)
        await_turn("poll", CALLER, (obstacle){.yields = true});
    return ready(subject);
}

bool model_await(const sync_word *word, int64_t until)
{
    await_turn("await", CALLER, (obstacle){.word = word, .until = until});
    stores_read(&use(word, false, CALLER)->stores, 0, ATOM_ORDERED);
    return word->value != 0;
}
