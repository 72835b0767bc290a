/* A census first runs every scenario briefly, to find the sites and who reaches them. Then each
 * mutant meets the scenarios that reach its site, in rounds of growing length, until one fails.
 * Budgets count steps and not time, so the outcome is the same on every machine. */
#include "hunt.h"

#include "mutants.h"
#include "report.h"
#include "search.h"

#include <fnmatch.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CENSUS_SHARE = 3, /* the census runs one in so many of a scenario's random schedules */
    FIRST_ROUND_STEPS = 20 * 1000,
    HARMLESS_STEPS = 300 * 1000, /* are spent on each listed mutant, in case the list is wrong */
    RANDOM_STEPS = 30 * 1000 * 1000, /* are spent on any other, before it counts as missed */
    MOST_ENTRIES = 256,
    REPORT_BYTES = 1024,
};

typedef struct census {
    uint32_t visits[MOST_SITES];
    long schedules;
    long steps;
} census;

typedef enum fate { SURVIVED, CAUGHT, MISREPORTED } fate;

typedef struct mutant {
    const site *site;
    int number;                 /* of its site */
    char name[SITE_BYTES + 16]; /* the site's, and "#2" for the second of several with that name */
    bool is_listed;
    fate fate;
    long steps;
    char report[REPORT_BYTES];
} mutant;

typedef struct candidate {
    int show;
    double promise; /* visits to the site for each step */
} candidate;

static const hunt_plan *plan;
static census *censuses; /* one for each show; shared between processes */
static mutant *mutants;  /* shared too */
static int mutant_count;
static char entries[MOST_ENTRIES][SITE_BYTES];
static int entry_count;

/* Runs task(0) to task(count - 1), in one process for each CPU. False if any task returned it. */
static bool run_in_parallel(bool (*task)(int), int count)
{
    atomic_int *next = shared_memory(sizeof *next);
    cpu_set_t cpus;
    int wanted = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    pid_t children[CPU_SETSIZE];
    for (int i = 0; i < wanted; i++) {
        if ((children[i] = fork()) != 0)
            continue;
        bool passed = true;
        for (int taken; passed && (taken = atomic_fetch_add(next, 1)) < count;)
            passed = task(taken);
        exit(passed ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    bool all_passed = true;
    for (int i = 0, status = 0; i < wanted; i++)
        all_passed &= children[i] > 0 && waitpid(children[i], &status, 0) > 0 && status == 0;
    return all_passed;
}

/* "load in f < g, h" stands for "load in f < g" and "load in f < h". */
static void add_entries(char *line)
{
    int shared = 0;
    for (const char *at = line; *at && *at != ','; at++)
        if (strncmp(at, " < ", 3) == 0 || strncmp(at, " in ", 4) == 0)
            shared = (int)(strchr(at + 1, ' ') + 1 - line);
    for (char *rest = line + shared; rest && entry_count < MOST_ENTRIES;) {
        const char *last = strsep(&rest, ",");
        snprintf(entries[entry_count++], SITE_BYTES, "%.*s%s", shared, line,
                 last + strspn(last, " "));
    }
}

/* The list is paragraphs: names or patterns at the margin, and then their reason, indented. */
static bool read_harmless_list(void)
{
    FILE *file = fopen(plan->harmless_path, "r");
    if (!file) {
        perror(plan->harmless_path);
        return false;
    }
    bool needs_reason = false;
    char line[SITE_BYTES];
    while (entry_count < MOST_ENTRIES && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\r\n")] = '\0';
        bool is_blank = line[strspn(line, " \t")] == '\0';
        if (is_blank && needs_reason)
            break;
        if (is_blank || line[0] == '#')
            continue;
        needs_reason = line[0] != ' ' && line[0] != '\t';
        if (needs_reason)
            add_entries(line);
    }
    fclose(file);
    if (entry_count == MOST_ENTRIES)
        printf("FAILURE: %s has too many entries\n", plan->harmless_path);
    else if (needs_reason)
        printf("FAILURE: '%s' is listed with no reason\n", entries[entry_count - 1]);
    return entry_count < MOST_ENTRIES && !needs_reason;
}

static search search_of(int show)
{
    return (search){.main = perform, .arg = (void *)(uintptr_t)&plan->shows[show]};
}

static void print_replay(FILE *to, const mutant *target, int show)
{
    fprintf(to, "%s ", plan->program);
    if (target)
        fprintf(to, "--mutant '%s' ", target->site->exact);
    fprintf(to, "%s/%s --replay ", plan->shows[show].script->name, mode_of(&plan->shows[show]));
    schedule_print(to);
}

static bool take_census(int show)
{
    const scenario *script = plan->shows[show].script;
    census *self = &censuses[show];
    search survey = search_of(show);
    sites_count_visits(self->visits);
    long runs = (random_runs_of(script) + CENSUS_SHARE - 1) / CENSUS_SHARE;
    bool passed = search_randomly(&survey, runs * plan->effort, (uint64_t)plan->seed);
    self->schedules = survey.finished;
    self->steps = survey.steps;
    if (!passed) {
        printf("Replay: ");
        print_replay(stdout, NULL, show);
        printf("\n");
    }
    return passed;
}

static int compare_mutants(const void *first, const void *second)
{
    const site *a = ((const mutant *)first)->site;
    const site *b = ((const mutant *)second)->site;
    int order = strcmp(a->name, b->name);
    for (int i = 0; i < MOST_SITE_FRAMES && order == 0; i++)
        order = a->lines[i] - b->lines[i];
    return order;
}

static bool matches(const char *pattern, const mutant *self)
{
    return fnmatch(pattern, self->name, 0) == 0 || fnmatch(pattern, self->site->name, 0) == 0;
}

static bool are_namesakes(int first, int second)
{
    return first >= 0 && second < mutant_count &&
           strcmp(mutants[first].site->name, mutants[second].site->name) == 0;
}

static void list_mutants(void)
{
    mutant_count = site_count();
    for (int i = 0; i < mutant_count; i++)
        mutants[i] = (mutant){.site = site_at(i), .number = i};
    qsort(mutants, (size_t)mutant_count, sizeof *mutants, compare_mutants);
    for (int i = 0, ordinal = 0; i < mutant_count; i++) {
        mutant *self = &mutants[i];
        ordinal = are_namesakes(i - 1, i) ? ordinal + 1 : 1;
        char *end = stpcpy(self->name, self->site->name);
        if (ordinal > 1 || are_namesakes(i, i + 1))
            sprintf(end, " #%d", ordinal);
        for (int entry = 0; entry < entry_count; entry++)
            self->is_listed |= matches(entries[entry], self);
    }
}

static int compare_candidates(const void *first, const void *second)
{
    const candidate *a = first;
    const candidate *b = second;
    return a->promise == b->promise ? a->show - b->show : a->promise < b->promise ? 1 : -1;
}

/* Returns how many shows reach the site. The most promising comes first. */
static int rank_candidates(const mutant *target, candidate *ranked)
{
    int count = 0;
    for (int show = 0; show < plan->show_count; show++) {
        const census *counts = &censuses[show];
        double visits = counts->visits[target->number];
        if (visits > 0)
            ranked[count++] = (candidate){show, visits / (double)counts->steps};
    }
    qsort(ranked, (size_t)count, sizeof *ranked, compare_candidates);
    return count;
}

/* The schedule that has just failed must fail again with the mutant, and must not without it. */
static void record_catch(mutant *target, int show)
{
    const char *kind = last_failure;
    search again = search_of(show);
    bool repeats = search_fails_again(&again) && strcmp(last_failure, kind) == 0;
    mutant_choose(NULL);
    bool fails_anyway = search_fails_again(&again);
    target->fate = repeats && !fails_anyway ? CAUGHT : MISREPORTED;
    FILE *to = fmemopen(target->report, REPORT_BYTES - 1, "w");
    if (!to)
        return;
    fprintf(to, "%s in %s/%s", kind, plan->shows[show].script->name, mode_of(&plan->shows[show]));
    if (target->fate == MISREPORTED)
        fputs(fails_anyway ? ", even without the mutant" : ", but not in a replay", to);
    if (target->fate == MISREPORTED || target->is_listed || plan->only) {
        fputs("\n    Replay: ", to);
        print_replay(to, fails_anyway ? NULL : target, show);
    }
    fclose(to);
}

static void conclude(mutant *target, int show, const search *tried, bool passed)
{
    target->steps += tried->steps;
    if (!passed)
        record_catch(target, show);
}

/* Each round is twice as long as the last. A candidate's part of it falls slowly with its rank. */
static void hunt_randomly(mutant *target, const candidate *ranked, int count)
{
    long budget = (long)(target->is_listed ? HARMLESS_STEPS : RANDOM_STEPS) * plan->effort;
    uint64_t seed = (uint64_t)plan->seed;
    for (long round = FIRST_ROUND_STEPS; round < 2 * budget; round *= 2) {
        for (int rank = 0; rank < count; rank++) {
            if (target->fate != SURVIVED || target->steps >= budget)
                return;
            int show = ranked[rank].show;
            long runs = round / (rank + 16) * censuses[show].schedules / censuses[show].steps;
            search tried = search_of(show);
            conclude(target, show, &tried, search_randomly(&tried, runs, ++seed));
        }
    }
}

static void hunt_exhaustively(mutant *target, const candidate *ranked, int count)
{
    for (int rank = 0; rank < count && target->fate == SURVIVED; rank++) {
        int show = ranked[rank].show;
        if (plan->shows[show].script->random_runs > 0)
            continue;
        bool spins = plan->shows[show].spins;
        search tried = search_of(show);
        conclude(target, show, &tried, search_exhaustively(&tried, spins ? 1 : 2, spins ? 0 : 1));
    }
}

static bool is_hunted(const mutant *self) { return !plan->only || matches(plan->only, self); }

static bool hunt(int position)
{
    mutant *target = &mutants[position];
    if (!is_hunted(target))
        return true;
    candidate ranked[2 * MOST_SCENARIOS];
    int count = rank_candidates(target, ranked);
    reports_are_muted = true;
    mutant_choose(target->site->exact);
    hunt_randomly(target, ranked, count);
    if (!target->is_listed && plan->only)
        hunt_exhaustively(target, ranked, count);
    if (target->fate == SURVIVED)
        snprintf(target->report, REPORT_BYTES, "%d searches reach it, such as %s; --mutant '%s'",
                 count, plan->shows[ranked[0].show].script->name, target->site->exact);
    return true;
}

static int count_unmatched_entries(void)
{
    int unmatched = 0;
    for (int entry = 0; entry < entry_count; entry++) {
        bool is_used = false;
        for (int i = 0; i < mutant_count; i++)
            is_used |= matches(entries[entry], &mutants[i]);
        if (!is_used)
            printf("STALE: %s\n    is listed as harmless, but is no site\n", entries[entry]);
        unmatched += !is_used;
    }
    return unmatched;
}

static bool print_results(void)
{
    int hunted = 0;
    int caught = 0;
    int harmless = 0;
    for (const mutant *self = mutants; self < mutants + mutant_count; self++) {
        if (!is_hunted(self))
            continue;
        hunted++;
        if (self->is_listed && self->fate == SURVIVED) {
            printf("harmless: %s\n", self->name);
            harmless++;
            continue;
        }
        const char *verdict = self->fate == SURVIVED      ? "MISSED"
                              : self->fate == MISREPORTED ? "FAILURE"
                              : self->is_listed           ? "NOT HARMLESS"
                                                          : "caught";
        printf("%s: %s\n    after %ld steps: %s\n", verdict, self->name, self->steps, self->report);
        caught += self->fate == CAUGHT && !self->is_listed;
    }
    int stale = count_unmatched_entries();
    printf("%d mutants: %d caught, %d harmless, %d wrong; %d stale entries\n", hunted, caught,
           harmless, hunted - caught - harmless, stale);
    return hunted > 0 && caught + harmless == hunted && stale == 0;
}

bool hunt_mutants(const hunt_plan *wanted)
{
    plan = wanted;
    censuses = shared_memory((size_t)plan->show_count * sizeof *censuses);
    mutants = shared_memory(MOST_SITES * sizeof *mutants);
    if (!read_harmless_list() || !run_in_parallel(take_census, plan->show_count))
        return false;
    list_mutants();
    return run_in_parallel(hunt, mutant_count) && print_results();
}
