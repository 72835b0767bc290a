/* The command line of the schedule explorer. */
#include "hunt.h"
#include "mutants.h"
#include "report.h"
#include "scenarios/stage.h"
#include "search.h"

#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NAME_BYTES = 128, EXIT_USAGE = 2 };

static const char usage[] =
    "usage: explorer [OPTION]... [PATTERN]...\n"
    "Searches the scenarios whose names match a pattern; all by default.\n"
    "  --preemptions N    bound of the exhaustive search (2)\n"
    "  --injections N     spurious wake-ups, ticks, stale loads and clock jumps a schedule (1)\n"
    "  --effort N         multiplies the number of random schedules (1)\n"
    "  --seed N           of the random schedules (1)\n"
    "  --deep             3 preemptions and an effort of 30\n"
    "  --part I --of N    take every Nth scenario, starting with the Ith\n"
    "  --keep-going       go on to the next scenario after a failure\n"
    "  --replay SCHEDULE  run that one schedule, and print each step\n"
    "  --quiet            with --replay, print only how it ends\n"
    "  --bug N            switch on that planted bug, in the program that plant-bugs builds\n"
    "  --hunt FILE        hunt the generated mutants; FILE lists the harmless ones\n"
    "  --only PATTERN     with --hunt, only the mutants whose names match, but exhaustively too\n"
    "  --mutant SITE      switch on that generated mutant, named as --hunt prints it\n"
    "  --list             print the names\n";

static struct {
    const char *program, *harmless_path, *only, *mutant;
    int preemptions, injections, effort, seed, part, parts;
    bool keep_going, replay, quiet, list;
} settings = {.preemptions = 2, .injections = 1, .effort = 1, .seed = 1, .part = 1, .parts = 1};

int planted_bug; /* read by the code that plant.awk writes */

static const scenario *scenarios[MOST_SCENARIOS];
static int scenario_count;
static performance hunters[2 * MOST_SCENARIOS];

static struct {
    int searches, failures;
    long exhaustive, merged, random;
} totals;

static _Noreturn void refuse(const char *problem, const char *text)
{
    fprintf(stderr, "explorer: %s%s\n", problem, text);
    exit(EXIT_USAGE);
}

void scenario_add(const scenario *self)
{
    if (scenario_count == MOST_SCENARIOS)
        refuse("too many scenarios to add ", self->name);
    scenarios[scenario_count++] = self;
}

static int number_in(const char *text, int least, int most)
{
    char *end = NULL;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (errno == 0 && end != text && !*end && number >= least && number <= most)
        return (int)number;
    fprintf(stderr, "explorer: '%s' is not a number from %d to %d\n", text, least, most);
    exit(EXIT_USAGE);
}

static void read_settings(int argc, char **argv)
{
    static const struct option options[] = {
        {"preemptions", required_argument, NULL, 'p'},
        {"injections", required_argument, NULL, 'i'},
        {"effort", required_argument, NULL, 'e'},
        {"seed", required_argument, NULL, 's'},
        {"deep", no_argument, NULL, 'd'},
        {"part", required_argument, NULL, 'a'},
        {"of", required_argument, NULL, 'o'},
        {"keep-going", no_argument, NULL, 'k'},
        {"replay", required_argument, NULL, 'r'},
        {"quiet", no_argument, NULL, 'q'},
        {"bug", required_argument, NULL, 'b'},
        {"hunt", required_argument, NULL, 'H'},
        {"only", required_argument, NULL, 'O'},
        {"mutant", required_argument, NULL, 'm'},
        {"list", no_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'p': settings.preemptions = number_in(optarg, 0, MOST_DISTURBANCES); break;
        case 'i': settings.injections = number_in(optarg, 0, MOST_DISTURBANCES); break;
        case 'e': settings.effort = number_in(optarg, 0, 10000); break;
        case 's': settings.seed = number_in(optarg, 0, INT_MAX); break;
        case 'a': settings.part = number_in(optarg, 1, MOST_SCENARIOS); break;
        case 'o': settings.parts = number_in(optarg, 1, MOST_SCENARIOS); break;
        case 'b': planted_bug = number_in(optarg, 1, INT_MAX); break;
        case 'H': settings.harmless_path = optarg; break;
        case 'O': settings.only = optarg; break;
        case 'm': settings.mutant = optarg; break;
        case 'q': settings.quiet = true; break;
        case 'k': settings.keep_going = true; break;
        case 'l': settings.list = true; break;
        case 'd':
            settings.preemptions = 3;
            settings.effort = 30;
            break;
        case 'r':
            if (!schedule_parse(optarg))
                refuse("not a schedule: ", optarg);
            settings.replay = true;
            break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: fputs(usage, stderr); exit(EXIT_USAGE);
        }
    }
    if (settings.part > settings.parts)
        refuse("--part is greater than --of", "");
    if (settings.only && !settings.harmless_path)
        refuse("--only needs --hunt", "");
    settings.program = argv[0];
}

static bool is_wanted(const char *name, char **patterns)
{
    for (char **pattern = patterns; *pattern; pattern++)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return !patterns[0];
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static bool explore(performance *show, const char *name)
{
    const scenario *script = show->script;
    search exhaustive = {.main = perform, .arg = show};
    search random = exhaustive;
    long runs = random_runs_of(script);
    double began = cpu_seconds();
    expected_failure = script->must_fail_as;
    bool passed = (script->random_runs > 0 ||
                   search_exhaustively(&exhaustive, settings.preemptions, settings.injections)) &&
                  search_randomly(&random, runs * settings.effort, (uint64_t)settings.seed);
    if (expected_failure && passed) {
        printf("FAILURE: no schedule ends in a %s\n", expected_failure);
        passed = false;
    } else if (expected_failure && strcmp(last_failure, expected_failure) == 0) {
        passed = true;
    } else if (!passed) {
        printf("Replay: %s ", settings.program);
        if (planted_bug != 0)
            printf("--bug %d ", planted_bug);
        if (settings.mutant)
            printf("--mutant '%s' ", settings.mutant);
        printf("%s --replay ", name);
        schedule_print(stdout);
        printf("\n");
    }
    printf("%-62s %10ld %9ld %8ld %7.2f%s\n", name, exhaustive.finished, exhaustive.merged,
           random.finished, cpu_seconds() - began, passed ? "" : "  FAILED");
    totals.exhaustive += exhaustive.finished;
    totals.merged += exhaustive.merged;
    totals.random += random.finished;
    return passed;
}

static bool replay(performance *show)
{
    tracing = !settings.quiet;
    bool passed = search_replay(&(search){.main = perform, .arg = show});
    if (passed)
        puts("This schedule passes.");
    return passed;
}

static void visit(const scenario *script, bool spins, char **patterns)
{
    char name[NAME_BYTES];
    performance show = {script, spins};
    snprintf(name, sizeof name, "%s/%s", script->name, mode_of(&show));
    if ((!is_wanted(name, patterns) && !is_wanted(script->name, patterns)) ||
        (totals.failures > 0 && !settings.keep_going))
        return;
    if (settings.harmless_path) {
        if (!script->must_fail_as)
            hunters[totals.searches++] = show;
        return;
    }
    if (totals.searches++ == 0 && !settings.list && !settings.replay)
        printf("%-62s %10s %9s %8s %7s\n", "schedules of", "exhaustive", "merged", "random", "s");
    if (settings.list)
        puts(name);
    else
        totals.failures += !(settings.replay ? replay(&show) : explore(&show, name));
}

static bool hunt(void)
{
    return hunt_mutants(&(hunt_plan){.program = settings.program,
                                     .harmless_path = settings.harmless_path,
                                     .only = settings.only,
                                     .shows = hunters,
                                     .show_count = totals.searches,
                                     .effort = settings.effort > 0 ? settings.effort : 1,
                                     .seed = settings.seed});
}

int main(int argc, char **argv)
{
    read_settings(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    scheduler_init();
    sites_init();
    mutant_choose(settings.mutant);
    for (int i = settings.part - 1; i < scenario_count; i += settings.parts) {
        visit(scenarios[i], false, &argv[optind]);
        visit(scenarios[i], true, &argv[optind]);
    }
    if (totals.searches == 0)
        refuse("no scenario matches; see --list", "");
    if (settings.harmless_path)
        return hunt() ? EXIT_SUCCESS : EXIT_FAILURE;
    if (settings.mutant && !mutant_was_reached())
        refuse("no schedule reached the site ", settings.mutant);
    if (!settings.list && !settings.replay)
        printf("%-62s %10ld %9ld %8ld %7.2f\n%d searches, %d failed\n", "total", totals.exhaustive,
               totals.merged, totals.random, cpu_seconds(), totals.searches, totals.failures);
    return totals.failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
