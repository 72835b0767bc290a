/* Three routines that OpenBLAS spreads over threads in three ways. dgemm's jobs wait for each other
 * under a global lock. dtrmm's are independent, and take no lock. dgetrf also uses OpenBLAS's own
 * threads, even with a hook. */
#include "library.h"

#include <cblas.h>
#include <string.h>

enum { N = 300, CELLS = N * N, ROUNDS = 3 };

void dgetrf_(const int *rows, const int *columns, double *matrix, const int *stride, int *pivots,
             int *status);

void use_own_threads(int count) { openblas_set_num_threads(count); }

void use_crew(crew_queue *queue)
{
    openblas_set_num_threads(1); /* the adapter must choose the number itself */
    require(run_openblas_on(queue));
}

output compute(unsigned variant)
{
    double *a = random_numbers((size_t)3 * CELLS, variant + 1), *b = a + CELLS, *c = b + CELLS;
    for (int round = 0; round < ROUNDS; round++) {
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, N, N, N, 1, a, N, b, N, 1, c, N);
        cblas_dtrmm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasUnit, N, N, 1, a, N, c,
                    N);
        int side = N, pivots[N], status = 0;
        dgetrf_(&side, &side, c, &side, pivots, &status);
        require(status == 0);
    }
    return (output){a, sizeof *a * 3 * CELLS};
}

static crew_result compute_once(void *unused)
{
    free(compute(0).bytes);
    return crew_ok(unused);
}

/* A queue counts each team that asks it for workers, even one that then gives up. */
TEST_EACH(a_call_waits_for_no_team_while_another_job_is_stuck, 3)
{
    bool from_a_job = _i == 1, in_another_queue = _i == 2;
    crew_pool *pool = new_pool(2);
    crew_queue *queue = crew_pool_queue(pool);
    use_crew(queue);
    gate stuck = CLOSED_GATE;
    if (in_another_queue)
        occupy(new_queue(pool, (crew_queue_options){.name = "other"}), &stuck, 2);
    else
        occupy(queue, &stuck, 1);
    uint64_t before = stats_of(queue).accepted;
    assert_ok((from_a_job ? finish(submit(queue, compute_once, NULL)) : compute_once(NULL)).status);
    ck_assert_uint_eq(stats_of(queue).accepted - before, from_a_job ? 1 : 0);
    gate_open(&stuck);
    assert_ok(crew_pool_destroy(pool));
}

TEST(a_job_on_an_idle_pool_gets_a_team)
{
    crew_pool *pool = new_pool(2);
    crew_queue *queue = crew_pool_queue(pool);
    use_crew(queue);
    assert_ok(finish(submit(queue, compute_once, NULL)).status);
    ck_assert_uint_gt(stats_of(queue).accepted, 1);
    assert_ok(crew_pool_destroy(pool));
}

TEST_EACH(it_refuses_if_openblas_has_threads_for_over_half_of_its_buffers, 2)
{
    const char *most = strstr(openblas_get_config(), "MAX_THREADS=") + strlen("MAX_THREADS=");
    int threads = (int)strtol(most, NULL, 10) / 2 + _i;
    openblas_set_num_threads(threads);
    crew_pool *pool = new_pool(2);
    ck_assert_int_eq(run_openblas_on(crew_pool_queue(pool)), _i == 0);
    ck_assert_int_eq(openblas_get_num_threads(), _i == 0 ? 2 : threads);
    assert_ok(crew_pool_destroy(pool));
}
