/* The seeded property test and the soak. model.h says how a trial works. This needs only a C
 * compiler, so that it can be built for any platform that the library is. */
#include "soak.h"
#include "supervisor.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { QUICK_MS = 2000, QUICK_THREADS = 4, MOST_SECONDS = 2000000, EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: property [OPTION]...\n"
    "Checks crew's promises under random calls from several threads, for two seconds.\n"
    "  --seed N      the first trial's seed; by default from the clock\n"
    "  --repeat N    run that one seed N times: it fixes the choices, but not the schedule\n"
    "  --seconds N   soak that long, with one long-lived pool too, and require flat memory\n"
    "  --threads N   calling threads; by default 4, and in a soak 4 more than twice the CPUs\n"
    "  --patience N  seconds after which a trial counts as hung; by default 60\n";

typedef struct settings {
    uint64_t seed;
    int repeat;
    int seconds;
    int threads;
    int patience;
} settings;

static uint64_t read_number(const char *option, uint64_t least, uint64_t most)
{
    char *end = NULL;
    errno = 0;
    uint64_t number = strtoull(optarg, &end, 10);
    if (isdigit((unsigned char)*optarg) && !*end && !errno && number >= least && number <= most)
        return number;
    fprintf(stderr, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"\n", option,
            least, most, optarg);
    exit(EXIT_USAGE);
}

static settings read_settings(int argc, char **argv)
{
    static const struct option known[] = {
        {"seed", required_argument, NULL, 's'},
        {"repeat", required_argument, NULL, 'r'},
        {"seconds", required_argument, NULL, 'd'},
        {"threads", required_argument, NULL, 't'},
        {"patience", required_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    settings given = {.seed = (uint64_t)crew_now().ns, .patience = 60};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
        case 's': given.seed = read_number("seed", 0, UINT64_MAX); break;
        case 'r': given.repeat = (int)read_number("repeat", 1, INT32_MAX); break;
        case 'd': given.seconds = (int)read_number("seconds", 1, MOST_SECONDS); break;
        case 't': given.threads = (int)read_number("threads", 1, MOST_THREADS); break;
        case 'p': given.patience = (int)read_number("patience", 1, MOST_SECONDS); break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: fputs(usage, stderr); exit(EXIT_USAGE);
        }
    }
    if (optind < argc || (given.repeat && given.seconds)) {
        fprintf(stderr, "%s\n%s",
                optind < argc ? "Only options are taken." : "Give --repeat or --seconds, not both.",
                usage);
        exit(EXIT_USAGE);
    }
    if (!given.threads) {
        int threads = QUICK_THREADS + (given.seconds ? 2 * crew_cpu_count() : 0);
        given.threads = threads < MOST_THREADS ? threads : MOST_THREADS;
    }
    return given;
}

static void run_trials(const settings *given, totals *sum)
{
    crew_deadline end = crew_in_ms(QUICK_MS);
    do {
        uint64_t seed = given->seed + (given->repeat ? 0 : sum->trials);
        announce_seed(seed);
        run_trial(seed, given->threads, NULL, sum);
    } while (given->repeat ? sum->trials < (uint64_t)given->repeat : !has_passed(end));
}

static void work(const void *the_settings)
{
    const settings *given = the_settings;
    totals sum = {0};
    if (given->seconds)
        soak(given->seed, given->threads, given->seconds, &sum);
    else
        run_trials(given, &sum);
    printf("%" PRIu64 " trials from seed %" PRIu64 " passed: %" PRIu64 " jobs ran, %" PRIu64
           " were cancelled or expired, %" PRIu64 " were refused\n",
           sum.trials, given->seed, sum.ran, sum.dropped, sum.refused);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    settings given = read_settings(argc, argv);
    uint64_t last_seed = given.seed;
    if (supervise(work, &given, given.patience, &last_seed))
        return EXIT_SUCCESS;

    fprintf(stderr, "The last trial's seed was %" PRIu64 ". To repeat:\n", last_seed);
    fprintf(stderr, "  %s --threads %d --seed %" PRIu64, argv[0], given.threads,
            given.seconds ? given.seed : last_seed);
    if (given.seconds)
        fprintf(stderr, " --seconds %d\n", given.seconds);
    else
        fputs(" --repeat 1000\n", stderr);
    return EXIT_FAILURE;
}
