#include "search.h"

#include "scheduler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A schedule is the list of steps at which it does not make the default move. */
typedef struct departure {
    int step;
    move made;
} departure;

static departure departures[MOST_STEPS];
static int departure_count;
static int departures_replayed;

static int make_move(const decision *choice, int position)
{
    if (position > 0)
        departures[departure_count++] = (departure){choice->step, choice->moves[position]};
    return position;
}

static bool run_once(search *self, strategy choose)
{
    ending end = scheduler_run(self->main, self->arg, choose);
    self->steps += scheduler_steps();
    self->merged += end == ENDED_ABANDONED;
    self->finished += end != ENDED_ABANDONED;
    return end != ENDED_IN_FAILURE;
}

void schedule_print(FILE *to)
{
    for (int i = 0; i < departure_count; i++)
        fprintf(to, "%d%c%d,", departures[i].step, departures[i].made.kind,
                departures[i].made.index);
    fputs("end", to);
}

bool schedule_parse(const char *text)
{
    for (departure_count = 0; strcmp(text, "end") != 0; departure_count++) {
        char *rest = NULL;
        long step = strtol(text, &rest, 10);
        char kind = *rest;
        if (step < 1 || step >= MOST_STEPS || !kind || departure_count == MOST_STEPS)
            return false;
        long index = strtol(rest + 1, &rest, 10);
        if (index < 0 || index >= MOST_MOVES || *rest != ',')
            return false;
        departures[departure_count] = (departure){(int)step, {kind, (uint8_t)index, false, false}};
        text = rest + 1;
    }
    return true;
}

static int choose_as_recorded(const decision *choice)
{
    const departure *next = &departures[departures_replayed];
    if (departures_replayed == departure_count || next->step > choice->step)
        return 0;
    for (int i = 0; i < choice->count && next->step == choice->step; i++)
        if (choice->moves[i].kind == next->made.kind &&
            choice->moves[i].index == next->made.index) {
            departures_replayed++;
            return i;
        }
    return ABANDON;
}

bool search_fails_again(search *self)
{
    departures_replayed = 0;
    return !run_once(self, choose_as_recorded);
}

bool search_replay(search *self)
{
    if (search_fails_again(self))
        return false;
    if (departures_replayed < departure_count)
        printf("FAILURE: step %d of the schedule does not fit this program\n",
               departures[departures_replayed].step);
    return departures_replayed == departure_count;
}

/* The exhaustive search is depth first, and reruns the scenario from its start for each branch. */

enum { SEEN_BITS = 22 };

typedef struct budget {
    uint8_t preemptions;
    uint8_t injections;
} budget;

typedef struct fork_in_path {
    int step;
    uint32_t untried; /* a bit for each affordable move; the lowest is the one being tried */
} fork_in_path;

typedef struct seen_state {
    uint64_t state : 56;
    uint64_t preemptions : 4;
    uint64_t injections : 4;
} seen_state;

static struct {
    fork_in_path path[MOST_STEPS];
    int length;
    int depth;
    budget left;
    uint64_t search_number; /* keeps apart the states of different searches */
    seen_state seen[1 << SEEN_BITS];
} tree;

/* Overwriting an entry only costs a repeated search. */
static bool was_searched(const decision *choice)
{
    bool is_pinned = choice->moves[0].index == running->number && !running->awaits.yields;
    uint64_t favoured = is_pinned ? (uint64_t)running->number : MOST_THREADS;
    uint64_t state = digest_of(digest_of(scheduler_state(), favoured), tree.search_number);
    seen_state *entry = &tree.seen[state >> (64 - SEEN_BITS)];
    seen_state now = {state & (UINT64_MAX >> 8), tree.left.preemptions & 15U,
                      tree.left.injections & 15U};
    if (entry->state == now.state && entry->preemptions >= now.preemptions &&
        entry->injections >= now.injections)
        return true;
    *entry = now;
    return false;
}

static int choose_next_branch(const decision *choice)
{
    uint32_t affordable = 0;
    for (int i = 0; i < choice->count && choice->focused; i++)
        if (choice->moves[i].preempts <= tree.left.preemptions &&
            choice->moves[i].injects <= tree.left.injections)
            affordable |= 1U << i;
    if (affordable <= 1)
        return 0;
    if (tree.depth == tree.length) {
        if (was_searched(choice))
            return ABANDON;
        tree.path[tree.length++] = (fork_in_path){choice->step, affordable};
    }
    const fork_in_path *fork = &tree.path[tree.depth++];
    if (fork->step != choice->step || (fork->untried & ~affordable))
        model_fail("unrepeatable scenario", "the same moves led elsewhere by step %d", fork->step);
    int position = __builtin_ctz(fork->untried);
    tree.left.preemptions -= choice->moves[position].preempts;
    tree.left.injections -= choice->moves[position].injects;
    return make_move(choice, position);
}

static bool backtrack(void)
{
    for (; tree.length > 0; tree.length--) {
        uint32_t *untried = &tree.path[tree.length - 1].untried;
        *untried &= *untried - 1;
        if (*untried != 0)
            return true;
    }
    return false;
}

bool search_exhaustively(search *self, int preemptions, int injections)
{
    tree.search_number++;
    tree.length = 0;
    do {
        tree.depth = departure_count = 0;
        tree.left = (budget){(uint8_t)preemptions, (uint8_t)injections};
        if (!run_once(self, choose_next_branch))
            return false;
    } while (backtrack());
    return true;
}

/* The random search runs the thread of highest priority, and demotes it at a few random steps. */

enum { MOST_DEMOTIONS = 8, MOST_INJECTIONS = 4 };

static struct {
    uint64_t random;
    int priorities[MOST_THREADS];
    int lowest;
    int steps;     /* that a schedule is expected to take */
    int demotions; /* expected in that many, as are the injections */
    int injections;
} lottery;

static int random_below(int count)
{
    lottery.random = digest_of(lottery.random, 1);
    return (int)((lottery.random >> 32) % (unsigned)count);
}

static bool happens(int times) { return random_below(lottery.steps) < times; }

static int choose_by_priority(const decision *choice)
{
    const move *moves = choice->moves;
    if (moves[0].kind == MOVE_VALUE)
        return make_move(choice, random_below(choice->count));
    if (moves[0].kind == MOVE_CLOCK || moves[0].kind == MOVE_STALE) {
        bool injects = random_below(4 * MOST_INJECTIONS) < lottery.injections;
        return make_move(choice, injects ? 1 + random_below(choice->count - 1) : 0);
    }
    if (running->awaits.yields ? random_below(2) == 0 : happens(lottery.demotions))
        lottery.priorities[running->number] = --lottery.lowest;
    int best = 0;
    int ordinary = 1;
    for (; ordinary < choice->count && !moves[ordinary].injects; ordinary++)
        if (lottery.priorities[moves[ordinary].index] > lottery.priorities[moves[best].index])
            best = ordinary;
    if (ordinary < choice->count && happens(lottery.injections))
        best = ordinary + random_below(choice->count - ordinary);
    return make_move(choice, best);
}

bool search_randomly(search *self, long runs, uint64_t seed)
{
    lottery.random = seed;
    lottery.steps = 100;
    for (long run = 0; run < runs; run++) {
        for (int i = 0; i < MOST_THREADS; i++)
            lottery.priorities[i] = random_below(INT32_MAX);
        lottery.lowest = departure_count = 0;
        lottery.demotions = 1 + random_below(MOST_DEMOTIONS);
        lottery.injections = random_below(MOST_INJECTIONS + 1);
        if (!run_once(self, choose_by_priority))
            return false;
        lottery.steps = run == 0 ? scheduler_steps() : (lottery.steps + scheduler_steps()) / 2;
    }
    return true;
}
