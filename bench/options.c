#include "options.h"

#include "roster.h"
#include "support.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 256, DEFAULT_REPEATS = 5, DEFAULT_TIME_LIMIT = 5, DEFAULT_BUDGET = 280 };

static const char *const suite_names[SUITE_COUNT] = {
    [COMPARISONS] = "comparisons", [GROWTH] = "growth", [FEATURES] = "features"};

static const char usage[] =
    "Usage: crew-bench [OPTION]...\n"
    "Measures crew beside other thread pools. A LIST is separated by commas.\n"
    "\n"
    "  -p, --pools LIST      the pools to measure (default: all)\n"
    "  -w, --workloads LIST  workloads, or these sets of them: comparisons (the default),\n"
    "                        growth, features, all\n"
    "  -j, --workers LIST    worker counts, up to 256 (default: 2, or the workload's own)\n"
    "  -P, --producers LIST  producer counts, up to 256, where a workload can have several\n"
    "  -r, --repeats N       runs of each measurement (default: 5, fewer for slow ones)\n"
    "  -s, --scale X         multiplies the length of each run; 0.02 is a quick check\n"
    "  -t, --time-limit S    seconds until a run is a stall (default: 5, times a scale over 1)\n"
    "  -b, --budget S        repeat for as long as S seconds allow (default: 280 at most)\n"
    "  -o, --output DIR      where the tables, CSV and charts go (default: bench-results)\n"
    "  -T, --targets         only what crew's targets need, and say which are met\n"
    "  -C, --compare         only crew and the pool 'earlier', and say which rows are slower\n"
    "  -D, --docs            only what docs/performance.md shows, written to results.md\n"
    "  -l, --list            list the pools and workloads\n"
    "  -h, --help            show this text\n"
    "\n"
    "With -T, -C or -D, the default for -w is all.\n"
    "'./run bench --against COMMIT' adds crew at that commit, as the pool 'earlier'.\n"
    "Exit status: 1 if a job was lost, a run crashed or output failed; 2 for a bad option.\n";

static void list_choices(void)
{
    puts("Pools:");
    for (size_t i = 0; i < pool_count; i++) {
        if (pools[i].describe)
            printf("  %-18s%s\n", pools[i].name, pools[i].version);
        else
            printf("  %-18snot built: needs %s\n", pools[i].name, pools[i].package);
    }
    for (suite part = COMPARISONS; part < SUITE_COUNT; part++) {
        printf("Workloads in '%s':\n", suite_names[part]);
        for (const workload *load = workloads; load < workloads + workload_count; load++)
            if (load->suite == part)
                printf("  %-18s%s\n", load->name, load->summary);
    }
}

/* A NULL list chooses them all. */
static void choose_pools(bool *chosen, char *list)
{
    for (size_t i = 0; i < pool_count; i++)
        chosen[i] = !list;
    for (const char *word; (word = strsep(&list, ","));) {
        size_t index = 0;
        while (index < pool_count && strcmp(word, pools[index].name) != 0)
            index++;
        if (index == pool_count)
            quit(EXIT_USAGE, "there is no pool '%s'; see --list", word);
        chosen[index] = true;
    }
}

static void choose_both_crews(bool *chosen)
{
    bool has_earlier = false;
    for (size_t i = 0; i < pool_count; i++) {
        chosen[i] = pools[i].role == SUBJECT || pools[i].role == EARLIER;
        has_earlier = has_earlier || pools[i].role == EARLIER;
    }
    if (!has_earlier)
        quit(EXIT_USAGE, "--compare needs a commit: use './run bench --against COMMIT --compare'");
}

static bool answers_to(const workload *load, const char *word)
{
    return strcmp(word, load->name) == 0 || strcmp(word, suite_names[load->suite]) == 0 ||
           strcmp(word, "all") == 0;
}

static void choose_workloads(bool *chosen, char *list)
{
    for (const char *word; (word = strsep(&list, ","));) {
        bool known = false;
        for (size_t i = 0; i < workload_count; i++)
            if (answers_to(&workloads[i], word))
                known = chosen[i] = true;
        if (!known)
            quit(EXIT_USAGE, "there is no workload '%s'; see --list", word);
    }
}

static values parse_counts(const char *option, char *list)
{
    values counts = {{0}};
    for (size_t i = 0; list; i++) {
        if (i == MOST_VALUES)
            quit(EXIT_USAGE, "%s takes at most %d counts", option, MOST_VALUES);
        counts.at[i] = parse_count(option, strsep(&list, ","), MOST_THREADS);
    }
    return counts;
}

bench_options parse_options(int argc, char **argv)
{
    static const struct option names[] = {{"pools", required_argument, NULL, 'p'},
                                          {"workloads", required_argument, NULL, 'w'},
                                          {"workers", required_argument, NULL, 'j'},
                                          {"producers", required_argument, NULL, 'P'},
                                          {"repeats", required_argument, NULL, 'r'},
                                          {"scale", required_argument, NULL, 's'},
                                          {"time-limit", required_argument, NULL, 't'},
                                          {"budget", required_argument, NULL, 'b'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"targets", no_argument, NULL, 'T'},
                                          {"compare", no_argument, NULL, 'C'},
                                          {"docs", no_argument, NULL, 'D'},
                                          {"list", no_argument, NULL, 'l'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    bench_options self = {.scale = 1, .output = "bench-results"};
    choose_pools(self.pools, NULL);
    char *workload_list = NULL;
    const char *letters = "p:w:j:P:r:s:t:b:o:TCDlh";
    for (int option; (option = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        switch (option) {
        case 'p': choose_pools(self.pools, optarg); break;
        case 'w': workload_list = optarg; break;
        case 'j': self.workers = parse_counts("--workers", optarg); break;
        case 'P': self.producers = parse_counts("--producers", optarg); break;
        case 'r': self.repeats = parse_count("--repeats", optarg, MOST_REPEATS); break;
        case 's': self.scale = parse_number("--scale", optarg, 0.001, 100); break;
        case 't': self.time_limit = parse_number("--time-limit", optarg, 0.001, 86400); break;
        case 'b': self.budget = parse_number("--budget", optarg, 0.001, 86400); break;
        case 'o': self.output = optarg; break;
        case 'T': self.sheet = target_lines; break;
        case 'C': self.compare = true; break;
        case 'D': self.sheet = page_lines; break;
        case 'l': list_choices(); exit(EXIT_SUCCESS);
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: quit(EXIT_USAGE, "see --help");
        }
    }
    if (optind < argc)
        quit(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
    char all[] = "all";
    char comparisons[] = "comparisons";
    if (!workload_list)
        workload_list = self.sheet || self.compare ? all : comparisons;
    choose_workloads(self.workloads, workload_list);
    if (self.compare)
        choose_both_crews(self.pools);
    self.repeats_given = self.repeats > 0;
    if (!self.repeats_given)
        self.repeats = self.budget > 0 ? MOST_REPEATS : DEFAULT_REPEATS;
    if (self.budget == 0)
        self.budget = self.repeats_given ? INFINITY : DEFAULT_BUDGET * fmax(1, self.scale);
    if (self.time_limit == 0)
        self.time_limit = DEFAULT_TIME_LIMIT * fmax(1, self.scale);
    return self;
}
