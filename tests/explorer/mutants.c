#include "mutants.h"

#include "scheduler.h"
#include "symbols.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { NO_SITE = -1, STACK_SLOTS = 1 << 15 };

/* A wake-up passes through more shared functions than an atomic operation does. */
static const struct {
    const char *name;
    int frames;
} kinds[] = {
    [SITE_WAKE_UP] = {"wake-up", 4},   [SITE_BROADCAST] = {"broadcast", 3},
    [SITE_NOTIFIER] = {"notifier", 3}, [SITE_LOAD] = {"load", 2},
    [SITE_STORE] = {"store", 2},       [SITE_UPDATE] = {"update", 2},
};

static struct {
    atomic_flag lock;
    int count;
    site sites[MOST_SITES];
} * found;

/* Inlining gives one site many stacks of code addresses. Each is looked up once. */
typedef struct known_stack {
    uint32_t places[MOST_SITE_FRAMES]; /* innermost first; the first is 0 in a free slot */
    int site;
} known_stack;

static known_stack stacks[STACK_SLOTS];
static int stack_count;

static const char *chosen;
static int chosen_site = NO_SITE; /* until a schedule reaches it */
static uint32_t *visit_counts;
static unsigned schedule_number;
static unsigned last_visit[MOST_SITES];
static bool drops_next_wake_up;

static _Noreturn void give_up(const char *why)
{
    fprintf(stderr, "explorer: %s\n", why);
    exit(EXIT_FAILURE);
}

void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        give_up("out of memory");
    return memory;
}

void sites_init(void) { found = shared_memory(sizeof *found); }
int site_count(void) { return found->count; }
const site *site_at(int number) { return &found->sites[number]; }

static int number_of(const site *self)
{
    while (atomic_flag_test_and_set(&found->lock)) {
    }
    int number = 0;
    while (number < found->count && strcmp(found->sites[number].exact, self->exact) != 0)
        number++;
    if (number == found->count && number < MOST_SITES)
        found->sites[found->count++] = *self;
    atomic_flag_clear(&found->lock);
    if (number == MOST_SITES)
        give_up("too many sites");
    return number;
}

/* Stops at the first frame that is a scenario's or the double's. Returns how many it gave. */
static int library_frames(const uint32_t *places, int wanted, source_line *frames)
{
    int count = 0;
    for (int i = 0; i < wanted && places[i] != 0; i++) {
        source_line lines[MOST_INLINED];
        int levels = symbols_at(places[i], lines);
        if (levels == 0)
            give_up("mutants need addr2line, from binutils");
        for (int level = 0; level < levels; level++) {
            if (count == wanted || !lines[level].is_in_library)
                return count;
            frames[count++] = lines[level];
        }
    }
    return count;
}

static int identify(site_kind kind, const uint32_t *places)
{
    source_line frames[MOST_SITE_FRAMES];
    int count = library_frames(places, kinds[kind].frames, frames);
    if (count == 0)
        return NO_SITE;
    _Static_assert(SITE_BYTES > MOST_SITE_FRAMES * (SYMBOL_BYTES + 16) + 16, "every name fits");
    site self = {0};
    char *name = stpcpy(self.name, kinds[kind].name);
    char *exact = stpcpy(self.exact, kinds[kind].name);
    for (int i = 0; i < count; i++) {
        const char *link = i == 0 ? "in" : "<";
        name += sprintf(name, " %s %s", link, frames[i].function);
        exact += sprintf(exact, " %s %s:%d", link, frames[i].function, frames[i].line);
        self.lines[i] = frames[i].line;
    }
    return number_of(&self);
}

static int current_site(site_kind kind, uint32_t place)
{
    known_stack now = {.places = {place}};
    uint64_t hash = place;
    for (int i = 1; i < kinds[kind].frames; i++) {
        now.places[i] = thread_caller(i);
        hash = digest_of(hash, now.places[i]);
    }
    size_t slot = hash % STACK_SLOTS;
    for (; stacks[slot].places[0] != 0; slot = (slot + 1) % STACK_SLOTS)
        if (memcmp(stacks[slot].places, now.places, sizeof now.places) == 0)
            return stacks[slot].site;
    if (++stack_count == STACK_SLOTS)
        give_up("too many call stacks");
    now.site = identify(kind, now.places);
    stacks[slot] = now;
    return now.site;
}

void sites_count_visits(uint32_t visits[MOST_SITES]) { visit_counts = visits; }

void mutant_choose(const char *exact)
{
    chosen = exact;
    chosen_site = NO_SITE;
}

bool mutant_was_reached(void) { return chosen_site != NO_SITE; }

void mutants_reset(void)
{
    schedule_number++;
    drops_next_wake_up = false;
}

void model_drop_next_wake_up(void) { drops_next_wake_up = true; }

bool is_mutated(site_kind kind, uint32_t place)
{
    if (drops_next_wake_up && kind < SITE_LOAD) {
        drops_next_wake_up = false;
        return true;
    }
    int number = chosen || visit_counts ? current_site(kind, place) : NO_SITE;
    if (number == NO_SITE)
        return false;
    if (visit_counts && last_visit[number] != schedule_number) {
        last_visit[number] = schedule_number;
        visit_counts[number]++;
    }
    if (chosen && chosen_site == NO_SITE && strcmp(site_at(number)->exact, chosen) == 0)
        chosen_site = number;
    return number == chosen_site;
}
