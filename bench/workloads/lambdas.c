/* Lambdas with captures, through each library's C++ interface. */
#include "runs.h"

enum { LAMBDAS_POSTED = 300000 };

void run_lambda_posts(const trial *self, sample *out)
{
    size_t count = scaled(self, LAMBDAS_POSTED, 1);
    self->pool->post_lambdas(WIDEST_FAN_OUT); /* some pools start their threads only now */
    timing start = timing_start();
    self->pool->post_lambdas(count);
    record_times(out, timing_since(start), count);
    ledger_check(WIDEST_FAN_OUT + count);
}

static timing results_round(const trial *self, size_t fan_outs)
{
    timing start = timing_start();
    for (size_t i = 0; i < fan_outs; i++)
        if (self->pool->get_lambdas(WIDEST_FAN_OUT) != WIDEST_FAN_OUT * (WIDEST_FAN_OUT - 1) / 2)
            quit(EXIT_LOST, "the lambdas' results have the wrong sum");
    timing spent = timing_since(start);
    ledger_check(fan_outs * WIDEST_FAN_OUT);
    return spent;
}

void run_lambda_results(const trial *self, sample *out)
{
    time_rounds(self, out, 1, results_round);
    out->of[WALL] /= WIDEST_FAN_OUT;
    out->of[CPU] /= WIDEST_FAN_OUT;
}
