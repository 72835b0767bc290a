/* Threads switch only at locks, atomics and waits. That loses nothing if no two plain accesses
 * race, so this file checks that none do, with vector clocks. Freeing counts as a write: a use that
 * could come after a free is reported even in a schedule where it came before. */
#include "memory.h"

#include "report.h"

#include <platform/poison.h>
#include <string.h>

enum {
    WORD = 8,
    WORDS = ARENA_BYTES / WORD,
    HEAP_START = MOST_THREADS * STACK_BYTES,
    ACCESSES_KEPT = 8,
    MOST_BLOCKS = 256,
    MOST_ACCESSES = 20 * 1000 * 1000,
    JUNK = 0xa5,
};

typedef enum word_state { UNALLOCATED, IN_USE, FREED, POISONED } word_state;

typedef struct past_access {
    uint32_t place;
    unsigned bytes : WORD; /* a mask; 0 ends the list */
    unsigned writes : 1;
    unsigned thread : 3;
    unsigned time : 20;
} past_access;

_Static_assert(MOST_THREADS <= 1 << 3 && MOST_STEPS < 1 << 18, "an access has room for both");

typedef struct allocation {
    size_t start;
    size_t size;
    uint32_t place;
    bool freed;
} allocation;

static _Alignas(CACHE_LINE) unsigned char arena[ARENA_BYTES];
static uint8_t states[WORDS];
static past_access accesses[WORDS][ACCESSES_KEPT];
static uint32_t touched[WORDS]; /* the words that have accesses */
static size_t touched_count;
static allocation blocks[MOST_BLOCKS];
static int block_count;
static size_t heap_end = HEAP_START;
static int access_count;

void memory_reset(void)
{
    for (size_t i = 0; i < touched_count; i++)
        accesses[touched[i]][0].bytes = 0;
    memset(&states[HEAP_START / WORD], UNALLOCATED, (heap_end - HEAP_START) / WORD);
    touched_count = 0;
    block_count = access_count = 0;
    heap_end = HEAP_START;
}

void *memory_stack(int thread) { return &arena[(size_t)thread * STACK_BYTES]; }

size_t memory_offset(const void *address) { return (uintptr_t)address - (uintptr_t)arena; }

static _Noreturn void fail_access(const char *kind, const char *what, uint32_t place)
{
    model_fail(kind, "thread %d touches %s in %s", running->number, what, place_text(place));
}

static inline void check_in_use(size_t word, uint32_t place)
{
    if (word >= HEAP_START / WORD) {
        if (states[word] == UNALLOCATED)
            fail_access("wild access", "memory outside every block", place);
        if (states[word] != IN_USE)
            fail_access("use after free",
                        states[word] == FREED ? "a freed block" : "a recycled record", place);
        return;
    }
    const model_thread *owner = &threads[word / (STACK_BYTES / WORD)];
    if (owner != running && (owner->ended || word < memory_offset(owner->stack_in_use) / WORD))
        fail_access("use after free", "a stack frame that has returned", place);
}

static _Noreturn void fail_race(const past_access *earlier, bool writes, uint32_t place)
{
    model_fail("data race", "thread %d %s in %s\n  and thread %d %s in %s", running->number,
               writes ? "writes or frees" : "reads", place_text(place), (int)earlier->thread,
               earlier->writes ? "wrote" : "read", place_text(earlier->place));
}

/* An earlier access is forgotten once anything that races with it would race with this one. */
static inline void record(size_t word, unsigned bytes, bool writes, uint32_t place)
{
    past_access *list = accesses[word];
    const uint32_t *knows = running->past.knows;
    if (list[0].bytes == 0)
        touched[touched_count++] = (uint32_t)word;
    int kept = 0;
    for (int i = 0; i < ACCESSES_KEPT && list[i].bytes != 0; i++) {
        past_access earlier = list[i];
        bool ordered = earlier.time <= knows[earlier.thread];
        if (!ordered && (earlier.bytes & bytes) && (writes || earlier.writes))
            fail_race(&list[i], writes, place);
        if (!ordered || (earlier.bytes & ~bytes) || (earlier.writes && !writes))
            list[kept++] = earlier;
    }
    if (kept == ACCESSES_KEPT) /* the oldest is the likeliest to be known to every thread */
        memmove(list, list + 1, (size_t)--kept * sizeof *list);
    list[kept++] = (past_access){place, bytes & 0xffU, writes, (unsigned)running->number & 7U,
                                 knows[running->number] & 0xfffffU};
    if (kept < ACCESSES_KEPT)
        list[kept] = (past_access){0};
}

void memory_access(const void *address, size_t size, bool writes, uint32_t place)
{
    if (++access_count == MOST_ACCESSES)
        model_fail("livelock", "thread %d loops in %s", running->number, place_text(place));
    for (size_t offset = memory_offset(address); size > 0 && offset < ARENA_BYTES;) {
        size_t skipped = offset % WORD;
        size_t length = size < WORD - skipped ? size : WORD - skipped;
        check_in_use(offset / WORD, place);
        record(offset / WORD, ((1U << length) - 1) << skipped, writes, place);
        offset += length;
        size -= length;
    }
}

static size_t words_in(size_t size) { return (size + WORD - 1) / WORD; }

static void take_out_of_use(size_t start, size_t size, word_state state, uint32_t place)
{
    size_t first = start / WORD;
    size_t count = words_in(size);
    check_in_use(first, place);
    if (count < touched_count) {
        for (size_t word = first; word < first + count; word++)
            if (accesses[word][0].bytes != 0)
                record(word, 0xff, true, place);
    } else {
        for (size_t i = 0; i < touched_count; i++)
            if (touched[i] - first < count)
                record(touched[i], 0xff, true, place);
    }
    memset(&states[first], (int)state, count);
}

void poison(const void *block, size_t size)
{
    take_out_of_use(memory_offset(block), size, POISONED, CALLER);
}

void unpoison(const void *block, size_t size)
{
    size_t first = memory_offset(block) / WORD;
    if (states[first] == FREED)
        fail_access("use after free", "a freed block", CALLER);
    memset(&states[first], IN_USE, words_in(size));
}

void *memory_alloc(size_t size, uint32_t place)
{
    size_t start = heap_end;
    size_t with_gap = (size / CACHE_LINE + 2) * CACHE_LINE;
    if (block_count == MOST_BLOCKS || with_gap > ARENA_BYTES - start)
        model_fail("limit of the model", "the heap is full");
    heap_end += with_gap;
    blocks[block_count++] = (allocation){.start = start, .size = size, .place = place};
    memset(&states[start / WORD], IN_USE, words_in(size > 0 ? size : 1));
    return memset(&arena[start], JUNK, size);
}

void memory_free(const void *block, uint32_t place)
{
    for (int i = 0; i < block_count; i++) {
        if (blocks[i].start != memory_offset(block))
            continue;
        take_out_of_use(blocks[i].start, blocks[i].size, FREED, place);
        blocks[i].freed = true;
        return;
    }
    fail_access("wild access", "no block, to free it,", place);
}

void memory_check_leaks(void)
{
    for (int i = 0; i < block_count; i++)
        if (!blocks[i].freed)
            model_fail("leak", "%zu bytes from %s", blocks[i].size, place_text(blocks[i].place));
}
