/* OpenBLAS on a crew queue. Its jobs wait for each other, so they run as a team.
 *
 * OpenBLAS calls the hook with a lock held. Workers that call OpenBLAS meanwhile sleep on that
 * lock, and would never join the team. So a team runs on new threads instead if the pool has no
 * room for it now. It also does if it has not gathered soon, as on a paused or closed queue. */
#include "hooks.h"
#include "parallel_loop.h"

#include <cblas.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { GATHER_MS = 10 };

/* The hook has no context argument. These two are constant once it is installed. */
static crew_queue *team_queue;
static int buffer_count;

/* A job's thread number picks one of OpenBLAS's global buffers, so teams take turns. */
static pthread_mutex_t buffers_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct team {
    openblas_dojob_callback work;
    char *first;
    size_t job_size;
    int argument;
    atomic_int next_rank; /* for new threads */
} team;

/* OpenBLAS's own threads use the first buffers, and still run its LU factorisation. */
static void run_member(int rank, int size, void *context)
{
    (void)size;
    const team *self = context;
    self->work(buffer_count - 1 - rank, self->first + (size_t)rank * self->job_size,
               self->argument);
}

static void *run_next_member(void *context)
{
    team *self = context;
    run_member(atomic_fetch_add(&self->next_rank, 1), 0, self);
    return NULL;
}

static void run_on_new_threads(team *self, int size)
{
    if (size == 1) {
        run_next_member(self);
        return;
    }
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run_next_member, self);
    if (error) /* the hook has no way to report a failure */
        errx(EXIT_FAILURE, "cannot start a thread for OpenBLAS: %s", strerror(error));
    run_on_new_threads(self, size - 1);
    pthread_join(thread, NULL);
}

/* A hint, which may be wrong either way: jobs start and end meanwhile. */
static bool has_room_for(int size)
{
    const crew_pool *pool = crew_queue_pool(team_queue);
    crew_queue_options options;
    crew_stats stats;
    if (crew_queue_get_options(team_queue, &options) != CREW_OK ||
        crew_queue_stats(team_queue, &stats) != CREW_OK)
        return false;
    int threads = 1; /* the caller is a member */
    int permits = options.limit - (int)stats.running;
    for (int worker = 0; worker < crew_pool_workers(pool); worker++) {
        crew_activity now;
        if (crew_pool_activity(pool, worker, &now) != CREW_OK)
            return false;
        if (!now.busy)
            threads++;
        else if (worker == crew_worker_index(pool) && strcmp(now.queue, options.name) == 0)
            permits++; /* a job of this queue brings its own */
    }
    return threads >= size && permits >= size;
}

static void run_team(int wait, openblas_dojob_callback work, int size, size_t job_size, void *first,
                     int argument)
{
    (void)wait; /* waiting is always allowed */
    team self = {.work = work, .first = first, .job_size = job_size, .argument = argument};
    pthread_mutex_lock(&buffers_lock);
    if (!has_room_for(size) ||
        crew_together_until(team_queue, size, run_member, &self, crew_in_ms(GATHER_MS)) != CREW_OK)
        run_on_new_threads(&self, size);
    pthread_mutex_unlock(&buffers_lock);
}

bool run_openblas_on(crew_queue *queue)
{
    const char *most = strstr(openblas_get_config(), "MAX_THREADS=");
    if (!most)
        return false;
    buffer_count = (int)strtol(strchr(most, '=') + 1, NULL, 10);
    /* OpenBLAS's own threads get the lower half of the buffers, and a team gets the upper half. */
    if (openblas_get_num_threads() > buffer_count / 2)
        return false;
    team_queue = queue;
    int threads = threads_of(queue);
    openblas_set_num_threads(threads < buffer_count / 2 ? threads : buffer_count / 2);
    openblas_set_threads_callback_function(run_team);
    return true;
}
