#include "options.h"

#include "../program.h"

#include <getopt.h>

enum { MAX_JOBS = 1000, MAX_ATTEMPTS = 1000 * 1000 };

static _Noreturn void exit_with_usage(FILE *to, int status)
{
    fputs("usage: each [OPTION]... COMMAND [ARGUMENT]...\n"
          "Runs COMMAND for each line of standard input, with the line as its last argument.\n"
          "  -j, --jobs N       commands at once (default: one per CPU)\n"
          "  --timeout SECONDS  for each attempt\n"
          "  --attempts N       the most times that a failing command runs (default 1)\n"
          "  --delay SECONDS    before the second attempt (default 1); it then doubles\n"
          "  --rate N           the most starts in a second\n"
          "  --halt             start nothing more once a line has failed\n"
          "  -0, --null         a zero byte ends each line, as from find -print0\n",
          to);
    exit(status);
}

each_options options_parse(int argc, char **argv)
{
    static const struct option names[] = {
        {"jobs", required_argument, NULL, 'j'},
        {"timeout", required_argument, NULL, 't'},
        {"attempts", required_argument, NULL, 'a'},
        {"delay", required_argument, NULL, 'd'},
        {"rate", required_argument, NULL, 'r'},
        {"halt", no_argument, NULL, 's'},
        {"null", no_argument, NULL, '0'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    each_options self = {.jobs = crew_cpu_count(), .attempts = 1, .delay_ns = 1000000000};
    /* The + stops at the command, which has options of its own. */
    for (int option; (option = getopt_long(argc, argv, "+j:0h", names, NULL)) != -1;) {
        switch (option) {
        case 'j': self.jobs = number_argument("-j", optarg, 1, MAX_JOBS); break;
        case 't': self.timeout_ns = duration_argument("--timeout", optarg); break;
        case 'a': self.attempts = number_argument("--attempts", optarg, 1, MAX_ATTEMPTS); break;
        case 'd': self.delay_ns = duration_argument("--delay", optarg); break;
        case 'r': self.rate = amount_argument("--rate", "starts a second", optarg); break;
        case 's': self.halts = true; break;
        case '0': self.zero_ends_lines = true; break;
        case 'h': exit_with_usage(stdout, EXIT_SUCCESS);
        default: exit_with_usage(stderr, EXIT_USAGE);
        }
    }
    if (optind == argc)
        exit_with_usage(stderr, EXIT_USAGE);
    self.words = argv + optind;
    return self;
}
