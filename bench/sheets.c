#include "sheets.h"

#include "labels.h"
#include "support.h"

#include <string.h>

#define HELPED .subject = "crew_helping"
#define ALONE .rivals = ""
#define LOOP_PEERS .rivals = "pthreadpool openmp tbb"

/* What crew is meant to reach, with two threads working. A line with no goal is for comparison. */
const line target_lines[] = {
    {.workload = "nested-joins", ALONE, .goal = 1.2},
    {.workload = "keys", .rivals = "asio", .goal = 2},
    {.workload = "idle-keys", ALONE, .goal = 1}, /* a few pages, over all the keys */
    {.workload = "busy-key", ALONE, .shows = BACKLOG_FIRST, .goal = 5},
    {.workload = "n-keys", ALONE, .goal = 20},
    {.workload = "n-retries", ALONE, .goal = 20},
    {.workload = "loop-64k", LOOP_PEERS, .goal = 0.8},
    {.workload = "loop-1m", LOOP_PEERS, .goal = 0.95},
    {.workload = "loop-16m", LOOP_PEERS, .goal = 0.95},
    {.workload = "uneven-loop", .rivals = "earlier", .goal = 1},
    {.workload = "team", .rivals = "openmp", .goal = 0.5},
    {.workload = "fan-out", .rivals = "tbb"},
    {.workload = "fan-out", HELPED, .rivals = "tbb", .goal = 1.2},
    {.workload = "join", .rivals = "tbb"},
    {.workload = "join", HELPED, .rivals = "tbb", .goal = 1},
    {.workload = "stream", .size = US, .rivals = "tbb"},
    {.workload = "stream", .size = US, HELPED, .rivals = "tbb", .goal = 1.05},
    {.workload = "event-loop", .size = 1000, .rivals = "libuv", .goal = 0.8},
    {.workload = "cold", .producers = 4, .goal = 4},
    {.workload = "copied-posts", ALONE, .goal = 1.5},
    {.workload = "trickle", .rivals = "earlier", .goal = 1},
    {.workload = "lambda-posts", .rivals = "tbb", .goal = 3},
    {.workload = "lambda-results", .rivals = "tbb"},
    {.workload = "lambda-results", HELPED, .rivals = "tbb", .goal = 1},
    {0},
};

#define WITH_HELP "The same, with `callers_help`"
#define RING .rivals = "ck_ring"

/* The tables of docs/performance.md. */
const line page_lines[] = {
    {"posts", "Empty jobs, from a cold start", "cold", .producers = 1},
    {"posts", "The same, from four producers", "cold", .producers = 4},
    {"posts", "Jobs of 1 µs", "sizes", .size = US},
    {"posts", "Jobs of 10 µs", "sizes", .size = 10L * US},
    {"posts", "Four producers on a bounded queue", .workload = "overload"},
    {"posts", "Memory for a pending job", .workload = "memory"},
    {"posts", "From submit to start, median", .workload = "latency"},
    {"posts", "CPU for one job a millisecond", .workload = "trickle"},
    {.workload = "sizes"},

    {"waits", "Submit one job and join it", .workload = "join"},
    {"waits", WITH_HELP, "join", HELPED},
    {"waits", "Submit 1,000 and join them", .workload = "fan-out"},
    {"waits", WITH_HELP, "fan-out", HELPED},
    {"waits", "An ordered stream of 1 µs jobs", "stream", .size = US},
    {"waits", WITH_HELP, "stream", .size = US, HELPED},
    {"waits", "From an event loop and back", "event-loop", .size = 1},
    {"waits", "The same, with 1,000 outstanding", "event-loop", .size = 1000},

    {"loops", "A light loop over 64 KiB", .workload = "loop-64k"},
    {"loops", "The same over 1 MiB", .workload = "loop-1m"},
    {"loops", "The same over 16 MiB", .workload = "loop-16m"},
    {"loops", "A loop with uneven items", .workload = "uneven-loop"},
    {"loops", "An empty team of two", .workload = "team"},
    {"loops", "One split, with no cut-off", .workload = "splits"},
    {"loops", "Merge sort of 1,000,000 numbers", .workload = "merge-sort"},
    {"loops", "fib(27), with a job for each call", .workload = "fib"},

    {"keys", "Empty jobs over 100,000 keys", .workload = "keys"},
    {"keys", "1,000 keys beside one with a backlog", .workload = "busy-key"},
    {"keys", "Memory for a key with one pending job", "idle-keys", .shows = USED_KEY_MEMORY},
    {"keys", "Memory for an idle key", .workload = "idle-keys"},
    {"keys", "Empty jobs over 64 serial queues", .workload = "serial-queues"},
    {"keys", "Memory for an idle queue", "idle-queues", .shows = QUEUE_MEMORY},

    {"lambdas", "Post a 32-byte lambda", .workload = "lambda-posts"},
    {"lambdas", "Submit 1,000 and get their results", .workload = "lambda-results"},
    {"lambdas", WITH_HELP, "lambda-results", HELPED},
    {"lambdas", "One split, with no cut-off", "splits", .subject = "crew_cpp"},
    {"lambdas", "Empty C jobs, through `libcrew.so`", "cold", .producers = 1,
     .subject = "crew_shared"},

    {"features", "Time for 200 requests that each join three jobs, against the ideal",
     "nested-joins", ALONE},
    {"features", "Speed of `crew_post_copy`, against `malloc`, `crew_post` and `free`",
     "copied-posts", ALONE},
    {"features", "Time for ten times the keys", "n-keys", ALONE},
    {"features", "Time for ten times the jobs that wait to retry", "n-retries", ALONE},
    {"features", "What `timing` adds to a job", "timing", ALONE},
    {"features", "What `on_job_end` adds to a job", "job-end", ALONE},

    {"ring", "Empty jobs", "empty", .producers = 1, RING},
    {"ring", "The same, all on one core", "one-core", .producers = 1, RING},
    {"ring", "Jobs of 1 µs", "sizes", .size = US, RING},
    {0},
};

bool is_subject(const line *self, const pool_entry *pool)
{
    return strcmp(pool->name, self->subject ? self->subject : "crew") == 0;
}

bool stands_alone(const line *self) { return self->rivals && !*self->rivals; }

bool is_rival(const line *self, const pool_entry *pool)
{
    if (!self->rivals)
        return pool->role == PEER;
    return strstr(format_label(" %s ", self->rivals).text, format_label(" %s ", pool->name).text);
}
