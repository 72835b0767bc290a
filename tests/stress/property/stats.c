/* Compares a queue's statistics with the counts that the test keeps. */
#include "model.h"

void lane_note_offer(lane *self)
{
    bump(&self->counts.most_accepted);
    bump(&self->counts.most_refused);
}

void lane_note_answer(lane *self, crew_status answer, bool may_be_uncounted)
{
    lane_counts *counts = &self->counts;
    bool is_refusal = answer == CREW_FULL || answer == CREW_CLOSED;
    if (answer == CREW_OK)
        bump(&counts->least_accepted);
    else
        add(&counts->most_accepted, -1);
    if (!is_refusal)
        add(&counts->most_refused, -1);
    else if (!may_be_uncounted)
        bump(&counts->least_refused);
}

/* Each thread that can carry a batch may add one job. */
void lane_note_batch_offer(lane *self)
{
    add(&self->counts.most_carriers, self->venue->options.workers + 1);
    bump(&self->counts.most_refused);
}

void lane_note_batch_answer(lane *self, crew_status answer, bool had_a_carrier)
{
    add(&self->counts.least_accepted, had_a_carrier);
    if (answer == CREW_CLOSED)
        bump(&self->counts.least_refused);
    else
        add(&self->counts.most_refused, -1);
}

typedef struct floors {
    long accepted, refused, started, ended[CREW_EXPIRED + 1];
} floors;

static floors read_floors(const lane_counts *counts)
{
    floors least = {.accepted = peek(&counts->least_accepted),
                    .refused = peek(&counts->least_refused),
                    .started = peek(&counts->started)};
    for (int status = CREW_OK; status <= CREW_EXPIRED; status++)
        least.ended[status] = peek(&counts->seen[status]);
    return least;
}

static crew_stats stats_since_adoption(const lane *self)
{
    crew_stats stats;
    require_ok(crew_queue_stats(self->queue, &stats));
    stats.accepted -= self->before.accepted;
    stats.succeeded -= self->before.succeeded;
    stats.failed -= self->before.failed;
    stats.cancelled -= self->before.cancelled;
    stats.expired -= self->before.expired;
    stats.refused -= self->before.refused;
    stats.retried -= self->before.retried;
    return stats;
}

/* The queue may be in use. So lower bounds are read before the snapshot, and upper ones after. */
static crew_stats read_between(const lane *self, floors least)
{
    const lane_counts *counts = &self->counts;
    crew_stats stats = stats_since_adoption(self);
    long carriers = peek(&counts->most_carriers);
    long most_jobs = peek(&counts->most_accepted) + carriers;
    long succeeded = peek(&counts->returned[CREW_OK]);
    long failed = peek(&counts->returned[CREW_FAILED]);
    long timed_out = peek(&counts->may_have_timed_out);
    long returned = succeeded + failed + timed_out + peek(&counts->returned[CREW_CANCELLED]);
    long unsettled = (long)(stats.deferred + stats.pending + stats.running);
    long settled = (long)(stats.succeeded + stats.failed + stats.cancelled + stats.expired);

    require_between(least.accepted, (long)stats.accepted, most_jobs);
    require_between(least.accepted, unsettled + settled, most_jobs);
    require_between(least.refused, (long)stats.refused, peek(&counts->most_refused));
    require_between(least.ended[CREW_OK], (long)stats.succeeded, succeeded + carriers);
    require_between(least.ended[CREW_FAILED], (long)stats.failed,
                    failed + timed_out + peek(&counts->failed_rounds));
    require_between(least.ended[CREW_EXPIRED], (long)stats.expired, peek(&counts->may_expire));
    require(least.ended[CREW_CANCELLED] <= (long)stats.cancelled);
    require_between(0, (long)stats.pending, most_jobs - least.started);
    /* A job that lends its permits counts as deferred. */
    require((long)(stats.running + stats.deferred) >= least.started - returned);
    require_between(least.started > 0, (long)stats.peak_running, self->limit);
    require(stats.running <= stats.peak_running);
    return stats;
}

crew_stats lane_stats(const lane *self) { return read_between(self, read_floors(&self->counts)); }

static long total_of(const uint64_t *histogram, const uint64_t *before, int entries)
{
    uint64_t total = 0;
    for (int i = 0; i < entries; i++)
        total += histogram[i] - before[i];
    return (long)total;
}

static void audit_timing(const lane *self, const crew_stats *stats)
{
    const crew_stats *before = &self->before;
    int entries = LENGTH(stats->run_histogram);
    long runs = total_of(stats->run_histogram, before->run_histogram, entries);
    long waits = total_of(stats->wait_histogram, before->wait_histogram, entries);
    int64_t run_ns = stats->total_run_ns - before->total_run_ns;
    int64_t wait_ns = stats->total_wait_ns - before->total_wait_ns;
    if (!self->has_timing) {
        require(runs == 0 && waits == 0 && run_ns == 0 && wait_ns == 0);
        return;
    }
    long known_runs = peek(&self->counts.runs);
    bool had_carriers = peek(&self->counts.most_carriers) > 0;
    require(had_carriers ? runs >= known_runs : runs == known_runs);
    require(had_carriers ? waits >= known_runs : waits == known_runs);

    int64_t most_ns = (crew_now().ns - self->adopted_ns) * (int64_t)stats->accepted;
    require_between(1000LL * peek(&self->counts.run_us), run_ns, most_ns);
    require_between(0, wait_ns, most_ns);
    int64_t upper_edges_us = 0;
    for (int i = 0; i < entries; i++)
        upper_edges_us += (int64_t)(stats->run_histogram[i] - before->run_histogram[i]) << i;
    require_between(run_ns / 1000, upper_edges_us, run_ns / 500 + runs);
}

/* A job that carries a batch is reported for each of its runs, and it may have none or several. */
static void audit_reports(const lane *self, const crew_stats *stats)
{
    const lane_counts *counts = &self->counts;
    long carriers = peek(&counts->most_carriers);
    long known_ok = peek(&counts->returned[CREW_OK]) + peek(&counts->rounds);
    long cancelled = (long)stats->cancelled;
    require_between(known_ok, peek(&counts->reported[CREW_OK]), carriers ? INT64_MAX : known_ok);
    require_between(cancelled - carriers, peek(&counts->reported[CREW_CANCELLED]), cancelled);
    long known_failed = peek(&counts->returned[CREW_FAILED]) + peek(&counts->failed_rounds);
    require_between(known_failed, peek(&counts->reported[CREW_FAILED]),
                    known_failed + peek(&counts->may_have_timed_out));
    require(peek(&counts->reported[CREW_FAILED]) >= (long)stats->failed);
    require(peek(&counts->reported[CREW_EXPIRED]) == (long)stats->expired);
}

void audit_idle_stats(const lane *self)
{
    const lane_counts *counts = &self->counts;
    floors least = read_floors(counts);
    for (int status = CREW_OK; status <= CREW_CANCELLED; status++)
        if (least.ended[status] < peek(&counts->returned[status]))
            least.ended[status] = peek(&counts->returned[status]);
    crew_stats stats = read_between(self, least);
    require(stats.deferred == 0 && stats.pending == 0 && stats.running == 0);
    require(stats.oldest_wait_ns == 0 && (long)stats.retried == peek(&counts->retries));
    audit_timing(self, &stats);
    if (self->venue && self->venue->options.on_job_end)
        audit_reports(self, &stats);
}
