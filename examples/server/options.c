#include "options.h"

#include "../program.h"

#include <crew/crew.h>
#include <err.h>
#include <getopt.h>
#include <jansson.h>
#include <stddef.h>

enum {
    MILLION = 1000 * 1000,
    MINUTE_MS = 60 * 1000,
    DAY_MS = 24 * 60 * MINUTE_MS,
    MIB = 1024 * 1024,
};

typedef struct number_option {
    const char *flag;
    size_t field;
    int least, most;
    const char *help;
} number_option;

static const number_option numbers[] = {
    {"--port", offsetof(server_options, port), 0, UINT16_MAX, "0 picks a free one"},
    {"--workers", offsetof(server_options, workers), 1, MAX_WORKERS - 1,
     "bodies compressed at once"},
    {"--capacity", offsetof(server_options, capacity), 1, MILLION,
     "bodies waiting or being compressed"},
    {"--level", offsetof(server_options, level), 1, 9, "of compression"},
    {"--body-limit", offsetof(server_options, body_limit), 0, 1024 * MIB, "bytes in a body"},
    {"--connections", offsetof(server_options, connections), 1, MILLION, "open at once"},
    {"--queue-wait", offsetof(server_options, queue_wait_ms), 1, DAY_MS,
     "ms of waiting after which a body gets 503 when its turn comes"},
    {"--deadline", offsetof(server_options, deadline_ms), 0, DAY_MS,
     "ms to wait and be compressed; 0 is a minute more than --queue-wait"},
    {"--stuck-after", offsetof(server_options, stuck_after_ms), 1, DAY_MS,
     "ms of running after which a job is logged"},
    {"--idle-timeout", offsetof(server_options, idle_timeout_ms), 1, DAY_MS, "ms between requests"},
    {"--transfer-timeout", offsetof(server_options, transfer_timeout_ms), 1, DAY_MS,
     "ms for a whole request, or reply"},
    {"--grace", offsetof(server_options, grace_ms), 0, DAY_MS, "ms to finish after SIGTERM"},
};

enum { NUMBER_COUNT = sizeof numbers / sizeof *numbers };

static int *field_of(server_options *self, const number_option *option)
{
    return (int *)((char *)self + option->field);
}

static server_options defaults(void)
{
    int cpus = crew_cpu_count();
    int workers = cpus > 1 ? cpus - 1 : 1; /* leaves a CPU to the I/O thread and /health */
    return (server_options){
        .address = "127.0.0.1",
        .name = "server",
        .port = 8080,
        .workers = workers,
        .capacity = 256,
        .level = 6,
        .body_limit = 8 * MIB,
        .connections = 1000,
        .queue_wait_ms = 2000,
        .stuck_after_ms = 10000,
        .idle_timeout_ms = 30000,
        .transfer_timeout_ms = 30000,
        .grace_ms = 20000,
    };
}

static _Noreturn void exit_with_usage(FILE *to, int status)
{
    server_options usual = defaults();
    fprintf(to,
            "usage: server [OPTION VALUE]...\n"
            "Serves POST /gzip and /levels, and GET /health, /stats and /metrics.\n"
            "SIGUSR1 lowers the number of bodies compressed at once, and SIGUSR2 raises it.\n"
            "The options and their defaults:\n"
            "  %-18s %-9s  IPv4 or IPv6, in digits\n"
            "  %-18s %-9s  of its threads, and in /metrics\n",
            "--address", usual.address, "--name", usual.name);
    for (const number_option *option = numbers; option < numbers + NUMBER_COUNT; option++)
        fprintf(to, "  %-18s %-9d  %s\n", option->flag, *field_of(&usual, option), option->help);
    exit(status);
}

/* Prometheus refuses a whole page for one label that is not UTF-8. Jansson has the same rule. */
static const char *name_argument(const char *text)
{
    json_t *checked = *text ? json_string(text) : NULL;
    if (!checked)
        errx(EXIT_USAGE, "--name must be UTF-8, and not empty");
    json_decref(checked);
    return text;
}

server_options options_parse(int argc, char **argv)
{
    struct option names[NUMBER_COUNT + 4] = {
        [NUMBER_COUNT] = {"address", required_argument, NULL, 'a'},
        {"name", required_argument, NULL, 'n'},
        {"help", no_argument, NULL, 'h'},
    };
    for (int i = 0; i < NUMBER_COUNT; i++)
        names[i] = (struct option){numbers[i].flag + 2, required_argument, NULL, i};

    server_options self = defaults();
    for (int found; (found = getopt_long(argc, argv, "h", names, NULL)) != -1;) {
        switch (found) {
        case 'a': self.address = optarg; break;
        case 'n': self.name = name_argument(optarg); break;
        case 'h': exit_with_usage(stdout, EXIT_SUCCESS);
        case '?': exit_with_usage(stderr, EXIT_USAGE);
        default: {
            const number_option *option = &numbers[found];
            *field_of(&self, option) =
                number_argument(option->flag, optarg, option->least, option->most);
        }
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument '%s': see --help", argv[optind]);
    if (self.deadline_ms == 0)
        self.deadline_ms = self.queue_wait_ms + MINUTE_MS;
    return self;
}
