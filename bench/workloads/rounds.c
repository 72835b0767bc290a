#include "runs.h"

#include <crew/pool.h>
#include <math.h>

enum { RUN_NS = 50 * MS, MOST_GROWTH = 5, COST_PAIRS = 5 };

static void count_job(void *unused)
{
    (void)unused;
    ledger_add(1);
}

task empty_job = {count_job};

timing timing_start(void)
{
    int64_t cpu = process_cpu_ns();
    return (timing){wall_ns(), cpu};
}

timing timing_since(timing start)
{
    int64_t wall = wall_ns();
    return (timing){wall - start.wall, process_cpu_ns() - start.cpu};
}

void record_times(sample *out, timing spent, size_t count)
{
    out->of[WALL] = (double)spent.wall / (double)count;
    out->of[CPU] = (double)spent.cpu / (double)count;
}

void record_share_of_ideal(const trial *self, sample *out, double work_ns)
{
    out->of[OF_IDEAL] = 100 * work_ns / fmin(self->workers, crew_cpu_count()) / out->of[WALL];
}

int64_t run_length(const trial *self) { return (int64_t)(RUN_NS * self->scale); }

size_t scaled(const trial *self, size_t count, size_t least)
{
    return (size_t)fmax((double)count * self->scale, (double)least);
}

void time_rounds(const trial *self, sample *out, size_t least, round_fn round)
{
    round(self, least); /* some pools start their threads only now */
    for (size_t count = least;;) {
        timing spent = round(self, count);
        double shortfall = (double)run_length(self) / (double)spent.wall;
        if (shortfall < 1.6) {
            record_times(out, spent, count);
            return;
        }
        count = (size_t)ceil((double)count * fmin(shortfall, MOST_GROWTH));
    }
}

void time_warm_rounds(const trial *self, sample *out, round_fn round)
{
    for (int64_t began = wall_ns(); wall_ns() - began < run_length(self);)
        round(self, (size_t)self->workers);
    time_rounds(self, out, 1, round);
}

void compare_costs(const trial *self, sample *out, cost_fn cost)
{
    double costs[2][COST_PAIRS];
    for (int pair = 0; pair < COST_PAIRS; pair++) {
        bool with = pair % 2;
        costs[with][pair] = cost(self, with);
        costs[!with][pair] = cost(self, !with);
    }
    out->of[COST_WITH] = quantile(costs[true], COST_PAIRS, 0.5);
    out->of[COST_WITHOUT] = quantile(costs[false], COST_PAIRS, 0.5);
    out->of[COST_ADDED] = out->of[COST_WITH] - out->of[COST_WITHOUT];
    out->of[COST_RATIO] = out->of[COST_WITH] / out->of[COST_WITHOUT];
}

void await_jobs(const trial *self, size_t count)
{
    if (self->pool->flush)
        self->pool->flush();
    ledger_await(count);
}
