/* The double of lib/platform/os.h, but for the clock, which is the scheduler's. */
#include "double.h"

#include "../memory.h"
#include "../mutants.h"
#include "../report.h"

#include <crew/pool.h>
#include <string.h>

enum { MOST_NOTIFIERS = 16, MOST_THREAD_LOCALS = 4 };

/* It is a heap block, so that other threads' accesses are checked, and it may hold locks. */
typedef struct thread_local_block {
    const void *key;
    void *bytes;
} thread_local_block;

static thread_local_block thread_locals[MOST_THREADS][MOST_THREAD_LOCALS];
static sync_word *notifiers[MOST_NOTIFIERS]; /* heap blocks, so that a use after close shows */
static int notifier_count;
static int cpus;
static size_t last_serial;

unsigned crew__fork_count;

void os_reset(void)
{
    for (int thread = 0; thread < MOST_THREADS; thread++)
        for (int i = 0; i < MOST_THREAD_LOCALS; i++)
            thread_locals[thread][i].key = NULL;
    notifier_count = 0;
    cpus = 1;
    last_serial = 0;
}

void os_check_leaks(void)
{
    for (int i = 1; i < thread_count; i++)
        if (!threads[i].joined)
            model_fail("leak", "thread %d was never joined", i);
}

void *thread_storage(const void *key, size_t size)
{
    for (int i = 0; i < MOST_THREAD_LOCALS; i++) {
        thread_local_block *block = &thread_locals[running->number][i];
        if (!block->key)
            *block = (thread_local_block){key, memset(memory_alloc(size, CALLER), 0, size)};
        if (block->key == key)
            return block->bytes;
    }
    model_fail("limit of the model", "more than %d thread-locals", MOST_THREAD_LOCALS);
}

void os_end_thread(void)
{
    const thread_local_block *blocks = thread_locals[running->number];
    for (int i = 0; i < MOST_THREAD_LOCALS && blocks[i].key; i++)
        memory_free(blocks[i].bytes, CALLER);
}

void model_check_failed(const char *what, const char *function)
{
    model_fail("broken invariant", "%s, in %s", what, function);
}

void model_set_cpus(int count) { cpus = count; }
int crew__cpus_allowed(void) { return cpus; }
int crew_cpu_count(void) { return cpus; }

void crew__thread_settings_init(thread_settings *self, size_t stack_size)
{
    self->stack_size = stack_size > 0 ? stack_size : STACK_BYTES;
}

bool crew__thread_start(sync_thread *thread, void *(*run)(void *), void *arg,
                        const thread_settings *settings)
{
    (void)settings;
    *thread = (sync_thread)thread_spawn(run, arg)->number;
    return true;
}

bool crew__quiet_thread_start(sync_thread *thread, void *(*run)(void *), void *arg,
                              const thread_settings *settings)
{
    return crew__thread_start(thread, run, arg, settings);
}

/* The model has neither signals nor floating point, and its schedules must repeat. */
void crew__adopt_quiet_mask(const thread_settings *settings) { (void)settings; }
uint64_t crew__float_modes(void) { return 0; }
void crew__set_float_modes(uint64_t modes) { (void)modes; }
void crew__random_seed(uint64_t seed[2]) { seed[0] = seed[1] = 0; }

void crew__thread_join(sync_thread thread)
{
    await_turn("join", CALLER, (obstacle){.thread = &threads[thread]});
    expect(!threads[thread].joined);
    threads[thread].joined = true;
    acquire(&threads[thread].past);
}

void crew__thread_name_self(const char *name, int index)
{
    (void)index;
    memory_access(name, strlen(name) + 1, false, CALLER);
}

void crew__exit_child(void) { thread_end(); }

size_t crew__next_serial(void) { return ++last_serial; }

/* The model's clock is cheap, so a ceiling could only hide a difference between the two. */
int64_t crew__clock_ceiling(void) { return NEVER; }

size_t crew__page_size(void) { return 4096; }

void crew__pages_discard(void *pages, size_t size)
{
    (void)pages;
    (void)size;
}

/* The model has neither pthread_cancel nor fork. */
int crew__defer_thread_cancel(void) { return 0; }
void crew__restore_thread_cancel(int saved) { (void)saved; }
bool crew__watch_forks(void) { return true; }

bool crew__notifier_open(notifier *self)
{
    if (notifier_count == MOST_NOTIFIERS)
        model_fail("limit of the model", "more than %d descriptors", MOST_NOTIFIERS);
    notifiers[notifier_count] = memory_alloc(sizeof(sync_word), CALLER);
    sync_init(notifiers[notifier_count], 0);
    self->read_fd = self->write_fd = notifier_count++;
    return true;
}

static sync_word *flag_of(const notifier *self, uint32_t place)
{
    memory_access(self, sizeof *self, false, place);
    return notifiers[self->read_fd];
}

/* A descriptor carries no data, so the library may rely on it for no order. */
void crew__notifier_fire(const notifier *self)
{
    if (!is_mutated(SITE_NOTIFIER, CALLER))
        sync_swap_relaxed(flag_of(self, CALLER), 1);
}

void crew__notifier_clear(const notifier *self) { sync_swap_relaxed(flag_of(self, CALLER), 0); }
void crew__notifier_close(const notifier *self) { memory_free(flag_of(self, CALLER), CALLER); }

bool model_await_descriptor(int descriptor, int timeout_ms)
{
    /* A timeout is cut to INT_MAX, and that one stands for a timer that never comes. */
    bool is_timed = timeout_ms >= 0 && timeout_ms < INT32_MAX;
    bool fired = model_await(notifiers[descriptor], is_timed ? model_instant(timeout_ms) : NEVER);
    if (fired)
        sync_swap_relaxed(notifiers[descriptor], 0);
    return fired;
}

static void *allocate(size_t size, uint32_t place)
{
    expect(running->locks_held == 0);
    return memory_alloc(size, place);
}

void *crew__heap_alloc(size_t size) { return allocate(size, CALLER); }
void *crew__pages_alloc(size_t size) { return allocate(size, CALLER); }
void crew__heap_free(void *block) { memory_free(block, CALLER); }

void crew__pages_free(void *block, size_t size)
{
    (void)size;
    memory_free(block, CALLER);
}
