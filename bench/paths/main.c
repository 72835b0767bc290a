/* Takes rounds of empty jobs through one path of crew. bench/instructions runs it under callgrind.
 */
#include "crew_calls.h"
#include "paths.h"

#include <string.h>

size_t jobs_run;

static sem_t worker_held, gate_open;
static crew_loop *loop;

static void wait_at_gate(void *unused)
{
    (void)unused;
    sem_post(&worker_held);
    wait_for(&gate_open);
}

static void hold_worker(crew_queue *queue)
{
    check(crew_post(queue, wait_at_gate, NULL));
    wait_for(&worker_held);
}

void run_queued_jobs(crew_queue *queue)
{
    sem_post(&gate_open);
    check(crew_queue_wait_idle(queue));
}

static void empty_post(void *unused)
{
    (void)unused;
    jobs_run++;
}

static crew_result empty_job(void *unused)
{
    empty_post(unused);
    return crew_ok(NULL);
}

static crew_result pass_on(crew_result source, void *unused)
{
    (void)unused;
    return source;
}

static void post(crew_queue *queue)
{
    for (size_t i = 0; i < JOBS_PER_ROUND; i++)
        check(crew_post(queue, empty_post, NULL));
    run_queued_jobs(queue);
}

static void submit_and_join(crew_queue *queue)
{
    crew_future *futures[JOBS_PER_ROUND];
    for (size_t i = 0; i < JOBS_PER_ROUND; i++)
        check(crew_submit(queue, empty_job, NULL, &futures[i]));
    run_queued_jobs(queue);
    for (size_t i = 0; i < JOBS_PER_ROUND; i++) {
        check(crew_join(futures[i]).status);
        crew_release(futures[i]);
    }
}

static void submit_in_group(crew_queue *queue)
{
    crew_job_options options = {0};
    check(crew_group_create(NULL, &options.group));
    for (size_t i = 0; i < JOBS_PER_ROUND; i++)
        check(crew_submit_with(queue, empty_job, NULL, &options, NULL));
    run_queued_jobs(queue);
    check(crew_group_wait(options.group).status);
    crew_group_release(options.group);
}

static void continue_on_loop(crew_queue *queue)
{
    crew_queue *home = crew_loop_queue(loop);
    for (size_t i = 0; i < JOBS_PER_ROUND; i++) {
        crew_future *future = NULL;
        check(crew_submit(queue, empty_job, NULL, &future));
        check(crew_then(future, home, pass_on, NULL, NULL, NULL));
        crew_release(future);
    }
    run_queued_jobs(queue);
    check(crew_loop_run(loop));
}

static const struct path {
    const char *name;
    void (*round)(crew_queue *queue);
} paths[] = {
    {"post", post},
    {"join", submit_and_join},
    {"group", submit_in_group},
    {"then", continue_on_loop},
    {"cpp-post", post_lambdas},
    {"cpp-get", get_lambdas},
};

static const struct path *find_path(const char *name)
{
    for (size_t i = 0; i < LENGTH(paths); i++)
        if (strcmp(name, paths[i].name) == 0)
            return &paths[i];
    quit(EXIT_USAGE, "there is no path '%s'", name);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        quit(EXIT_USAGE, "give a path and a number of rounds");
    const struct path *chosen = find_path(argv[1]);
    size_t rounds = (size_t)parse_count("the number of rounds", argv[2], 100000);

    crew_pool *pool = NULL;
    check(crew_pool_create(&(crew_pool_options){.workers = 1, .never_spin = true}, &pool));
    check(crew_loop_create(&loop));
    sem_init(&worker_held, 0, 0);
    sem_init(&gate_open, 0, 0);
    for (size_t i = 0; i < rounds; i++) {
        hold_worker(crew_pool_queue(pool));
        chosen->round(crew_pool_queue(pool));
    }
    check(crew_loop_destroy(loop));
    check(crew_pool_destroy(pool));
    require(jobs_run == rounds * JOBS_PER_ROUND, "running each job once");
    return 0;
}
