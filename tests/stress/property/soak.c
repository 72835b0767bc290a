#include "soak.h"

#include "supervisor.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { KIB = 1024, PERIODS = 20, LASTING_WORKERS = 8 };

/* Memory rises and falls with the load. It has grown if even its lowest point late in the run is
 * above its highest point early on. */
typedef struct gauge {
    long early_peak;
    long late_floor;
} gauge;

static void record(gauge *self, int period, long kib)
{
    if (period <= PERIODS / 2 && kib > self->early_peak)
        self->early_peak = kib;
    if (period > PERIODS - PERIODS / 5 && kib < self->late_floor)
        self->late_floor = kib;
}

static void require_flat(const gauge *self, const char *name, long slack_kib)
{
    printf("%s: at most %ld KiB in the first half, at least %ld KiB in the last fifth\n", name,
           self->early_peak, self->late_floor);
    require(self->late_floor <= self->early_peak + slack_kib);
}

static long resident_kib(void)
{
    char text[128];
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(text, sizeof text, file));
    fclose(file);
    char *second_field = NULL;
    (void)strtol(text, &second_field, 10);
    return strtol(second_field, NULL, 10) * (sysconf(_SC_PAGESIZE) / KIB);
}

void soak(uint64_t seed, int threads, int seconds, totals *sum)
{
    dice random = {seed};
    venue lasting = {0};
    venue_open(&lasting, &random, LASTING_WORKERS, true);
    gauge resident = {.late_floor = LONG_MAX};
    gauge pool = {.late_floor = LONG_MAX};
    int64_t start = crew_now().ns;
    int64_t period_ns = (int64_t)seconds * 1000000000 / PERIODS;

    for (int period = 1; period <= PERIODS; period++) {
        do {
            announce_seed(seed);
            run_trial(seed, threads, seed % 2 ? &lasting : NULL, sum);
            seed++;
            record(&resident, period, resident_kib());
            record(&pool, period, peek(&lasting.live_bytes) / KIB);
        } while (!has_passed((crew_deadline){start + period * period_ns}));
        printf("%3d%%  %7" PRIu64 " trials  %10" PRIu64 " jobs  resident %ld KiB  pool %ld KiB\n",
               period * 100 / PERIODS, sum->trials, sum->ran + sum->dropped, resident_kib(),
               peek(&lasting.live_bytes) / KIB);
    }
    require_flat(&resident, "resident memory", 2L * KIB + resident.early_peak / 10);
    require_flat(&pool, "the long-lived pool", KIB);
    venue_close(&lasting);
    venue_check_empty(&lasting);
}
