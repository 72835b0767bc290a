#include "labels.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

const metric_info metrics[METRIC_COUNT] = {
    [WALL] = {"wall_ns", "wall", NANOSECONDS, false},
    [CPU] = {"cpu_ns", "CPU", NANOSECONDS, false},
    [OF_IDEAL] = {"percent_of_ideal", "of ideal", PERCENT, true},
    [MEDIAN_LATENCY] = {"latency_p50_ns", "median", NANOSECONDS, false},
    [P99_LATENCY] = {"latency_p99_ns", "p99", NANOSECONDS, false},
    [P999_LATENCY] = {"latency_p999_ns", "p99.9", NANOSECONDS, false},
    [WORKER_CPU] = {"worker_cpu_ns", "worker CPU", NANOSECONDS, false},
    [MEMORY] = {"bytes_per_job", "memory", BYTES, false},
    [GIVEN_BACK] = {"percent_given_back", "given back", PERCENT, true},
    [SLOWDOWN] = {"percent_slower", "slowdown", PERCENT, false},
    [QUEUE_MEMORY] = {"bytes_per_queue", "per queue", BYTES, false},
    [KEY_MEMORY] = {"bytes_per_idle_key", "idle key", BYTES, false},
    [USED_KEY_MEMORY] = {"bytes_per_used_key", "key in use", BYTES, false},
    [BACKLOG_FIRST] = {"percent_of_backlog_first", "ran first", PERCENT, false},
    [IDEAL_WALL] = {"ideal_wall_ns", "ideal", NANOSECONDS, false},
    [OVER_IDEAL] = {"times_ideal", "over ideal", TIMES, false},
    [CHUNKED_WALL] = {"chunked_wall_ns", "chunks of 10", NANOSECONDS, false},
    [ROUNDS] = {"rounds", "rounds", NUMBER, false},
    [IDEAL_ROUNDS] = {"ideal_rounds", "ideal", NUMBER, false},
    [WALL_AT_N] = {"wall_at_n_ns", "at N", NANOSECONDS, false},
    [WALL_AT_10_N] = {"wall_at_10_n_ns", "at 10 N", NANOSECONDS, false},
    [GROWTH_RATIO] = {"growth", "growth", TIMES, false},
    [SLEEPS] = {"sleeps_per_item", "sleeps/item", NUMBER, false},
    [COST_WITH] = {"cost_with_ns", "with", NANOSECONDS, false},
    [COST_WITHOUT] = {"cost_without_ns", "without", NANOSECONDS, false},
    [COST_ADDED] = {"cost_added_ns", "added", NANOSECONDS, false},
    [COST_RATIO] = {"cost_ratio", "with/without", TIMES, false},
    [GAIN] = {"gain", "without/with", TIMES, true},
    [OF_RATE] = {"percent_of_rate", "of the rate", PERCENT, true},
    [SHARE_RATIO] = {"share_ratio", "time ratio", TIMES, false},
};

label format_label(const char *format, ...)
{
    label self;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self.text, sizeof self.text, format, arguments);
    va_end(arguments);
    return self;
}

label figure_label(double value, unit in)
{
    static const char *const time_units[] = {"ns", "µs", "ms", "s"};
    if (isnan(value))
        return format_label("-");
    if (in == PERCENT)
        return format_label("%.1f%%", value);
    if (in == BYTES)
        return format_label("%.*f B", value < 10 ? 1 : 0, value);
    if (in == TIMES || in == NUMBER)
        return format_label("%.*f%s", value < 10 ? 2 : 1, value, in == TIMES ? "x" : "");
    size_t step = 0;
    for (; fabs(value) >= 999.5 && step < 3; step++)
        value /= 1000;
    return format_label("%.3g %s", value, time_units[step]);
}

label size_label(const row *self)
{
    label time = figure_label((double)self->size, NANOSECONDS);
    switch (self->load->size_kind) {
    case JOB_NS: return format_label("%s jobs", time.text);
    case SLEEP_NS: return format_label("%s on average", time.text);
    case OUTSTANDING: return format_label("%lld outstanding", (long long)self->size);
    case PENDING: return format_label("%lld pending", (long long)self->size);
    case LEAVES: return format_label("%lld leaves", (long long)self->size);
    case PER_SECOND: return format_label("%lld a second", (long long)self->size);
    case DATA_BYTES: return format_label("%lld KiB", (long long)self->size / 1024);
    case SPAN_NS: return format_label("due within %s", time.text);
    case AXIS_N: return format_label("N = %lld", (long long)self->size);
    case NO_SIZE: break;
    }
    return (label){""};
}

static const char *plural(int count) { return count == 1 ? "" : "s"; }

label settings_label(const row *self)
{
    if (self->load->size_kind == AXIS_N)
        return size_label(self);
    label producers = {""};
    if (self->load->producers.at[0])
        producers = format_label(", %d producer%s", self->producers, plural(self->producers));
    return format_label("%d worker%s%s%s%s", self->workers, plural(self->workers), producers.text,
                        self->size ? ", " : "", size_label(self).text);
}

label pool_label(const cell *self)
{
    return format_label("%s%s", self->pool->name, self->stand_in ? "*" : "");
}

label median_label(const cell *self, metric which)
{
    if (self->outcome != FINISHED)
        return format_label("%s", outcome_text(self->outcome));
    return figure_label(summarise(self, which).median, metrics[which].unit);
}

label spread_label(const cell *self, metric which)
{
    summary figures = summarise(self, which);
    if (self->runs < 2 || !(figures.median > 0))
        return median_label(self, which);
    return format_label("%s ±%.0f%%", median_label(self, which).text,
                        50 * (figures.high - figures.low) / figures.median);
}

label ratio_label(double ratio) { return figure_label(ratio, TIMES); }

const char *outcome_text(outcome which)
{
    static const char *const texts[] = {[FINISHED] = "ok",
                                        [STALLED] = "stalled",
                                        [NOT_RUN] = "not run: stalled on fewer",
                                        [LOST_JOB] = "LOST A JOB",
                                        [CRASHED] = "CRASHED"};
    return texts[which];
}

const char *divisor_text(const row *self) { return self->load->per ? self->load->per : "job"; }

/* printf pads by bytes, and µ takes two. */
void put(FILE *out, int width, const char *text)
{
    int extra = 0;
    for (const char *byte = text; *byte; byte++)
        extra += (*byte & 0xc0) == 0x80;
    fprintf(out, "%*s", width < 0 ? width - extra : width + extra, text);
}
