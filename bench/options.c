#include "options.h"

#include "roster.h"
#include "support.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 256, DEFAULT_REPEATS = 5, DEFAULT_TIME_LIMIT = 5 };

static const char usage[] =
    "Usage: crew-bench [OPTION]...\n"
    "Measures crew beside other thread pools. A LIST is separated by commas.\n"
    "\n"
    "  -p, --pools LIST      the pools to measure (default: all)\n"
    "  -w, --workloads LIST  the workloads to run (default: all)\n"
    "  -j, --workers LIST    worker counts, up to 256 (default: 2, or the workload's own)\n"
    "  -P, --producers LIST  producer counts, up to 256, where a workload can have several\n"
    "  -r, --repeats N       runs of each measurement (default: 5, fewer for slow ones)\n"
    "  -s, --scale X         multiplies the length of each run; 0.02 is a quick check\n"
    "  -t, --time-limit S    seconds until a run is a stall (default: 5, times a scale over 1)\n"
    "  -o, --output DIR      where the table, CSV and charts go (default: bench-results)\n"
    "  -l, --list            list the pools and workloads\n"
    "  -h, --help            show this text\n"
    "\n"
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
    puts("Workloads:");
    for (size_t i = 0; i < workload_count; i++)
        printf("  %-18s%s\n", workloads[i].name, workloads[i].summary);
}

static const char *pool_name(size_t index) { return pools[index].name; }
static const char *workload_name(size_t index) { return workloads[index].name; }

static uint64_t parse_names(const char *kind, char *list, const char *(*name)(size_t), size_t count)
{
    uint64_t chosen = 0;
    for (const char *word; (word = strsep(&list, ","));) {
        size_t index = 0;
        while (index < count && strcmp(word, name(index)) != 0)
            index++;
        if (index == count)
            quit(EXIT_USAGE, "there is no %s '%s'; see --list", kind, word);
        chosen |= UINT64_C(1) << index;
    }
    return chosen;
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
                                          {"output", required_argument, NULL, 'o'},
                                          {"list", no_argument, NULL, 'l'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    bench_options self = {
        .pools = UINT64_MAX, .workloads = UINT64_MAX, .scale = 1, .output = "bench-results"};
    for (int option; (option = getopt_long(argc, argv, "p:w:j:P:r:s:t:o:lh", names, NULL)) != -1;) {
        switch (option) {
        case 'p': self.pools = parse_names("pool", optarg, pool_name, pool_count); break;
        case 'w':
            self.workloads = parse_names("workload", optarg, workload_name, workload_count);
            break;
        case 'j': self.workers = parse_counts("--workers", optarg); break;
        case 'P': self.producers = parse_counts("--producers", optarg); break;
        case 'r': self.repeats = parse_count("--repeats", optarg, MOST_REPEATS); break;
        case 's': self.scale = parse_number("--scale", optarg, 0.001, 100); break;
        case 't': self.time_limit = parse_number("--time-limit", optarg, 0.001, 86400); break;
        case 'o': self.output = optarg; break;
        case 'l': list_choices(); exit(EXIT_SUCCESS);
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: quit(EXIT_USAGE, "see --help");
        }
    }
    if (optind < argc)
        quit(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
    self.repeats_given = self.repeats > 0;
    if (!self.repeats_given)
        self.repeats = DEFAULT_REPEATS;
    if (self.time_limit == 0)
        self.time_limit = DEFAULT_TIME_LIMIT * fmax(1, self.scale);
    return self;
}
