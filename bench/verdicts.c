/* Are the targets met, and is any row slower than at the earlier commit? */
#include "report.h"

#include "labels.h"

#include <math.h>

enum { ROW_WIDTH = 50, POOL_WIDTH = 13, FIGURE_WIDTH = 16 };

static const double tolerance = 1.05;

static void put_row(FILE *out, const row *self)
{
    put(out, -ROW_WIDTH, format_label("%s, %s", self->load->name, settings_label(self).text).text);
}

/* Does the goal lie within what the middle halves of the runs allow? */
static bool is_close_call(const line *self, reading found)
{
    summary ours = summarise(found.subject, found.shown);
    if (!found.rival)
        return ours.low < self->goal && self->goal < ours.high;
    summary theirs = summarise(found.rival, found.shown);
    double goal = metrics[found.shown].higher_is_better ? 1 / self->goal : self->goal;
    return theirs.low < goal * ours.high && goal * ours.low < theirs.high;
}

static void write_verdict(FILE *out, const line *self, reading found)
{
    bool is_ratio = !stands_alone(self);
    bool at_least = is_ratio || metrics[found.shown].higher_is_better;
    double reached = is_ratio ? lead_over(found.rival, found.subject, found.shown)
                              : summarise(found.subject, found.shown).median;
    const char *verdict =
        (at_least ? reached >= self->goal : reached <= self->goal) ? "met" : "MISSED";
    fprintf(out, "  %s%s: at %s %s", isnan(reached) ? "no figure" : verdict,
            !isnan(reached) && is_close_call(self, found) ? "?" : "", at_least ? "least" : "most",
            figure_label(self->goal, is_ratio ? TIMES : metrics[found.shown].unit).text);
}

static void write_target(FILE *out, const line *self, const row *in, reading found)
{
    fprintf(out, "%-16s%-*s", in->load->name, POOL_WIDTH, found.subject->pool->name);
    put(out, FIGURE_WIDTH, spread_label(found.subject, found.shown).text);
    fprintf(out, "  %-*s", POOL_WIDTH, found.rival ? found.rival->pool->name : "");
    put(out, FIGURE_WIDTH, found.rival ? spread_label(found.rival, found.shown).text : "");
    fprintf(out, "%8s",
            found.rival ? ratio_label(lead_over(found.rival, found.subject, found.shown)).text
                        : "");
    fprintf(out, "%4zu runs", found.subject->runs);
    if (self->goal > 0)
        write_verdict(out, self, found);
    fputc('\n', out);
}

void write_targets(FILE *out, const plan *all)
{
    fputs("\nTargets. Each figure is a median, with the middle half of the runs.\n"
          "A verdict with a ? is within that spread, so another run may differ.\n",
          out);
    for (const line *self = target_lines; self->workload; self++) {
        for (const row *in = all->rows; in < all->rows + all->row_count; in++) {
            reading found = read_line(self, in);
            if (found.subject)
                write_target(out, self, in, found);
        }
    }
}

/* A ratio or a difference can get worse when one of its parts gets faster. So take the time. */
static metric compared_by(const workload *load)
{
    switch (load->ranked_by) {
    case GROWTH_RATIO: return WALL_AT_10_N;
    case COST_ADDED:
    case COST_RATIO:
    case GAIN: return COST_WITH;
    default: return load->ranked_by;
    }
}

static bool is_worse(double now, double before, metric which)
{
    return metrics[which].higher_is_better ? now * tolerance < before : now > before * tolerance;
}

typedef enum change { NO_WORSE, DOUBTFUL, SLOWER, CHANGE_COUNT } change;

static change change_between(const cell *today, const cell *earlier, metric which)
{
    if (today->outcome != FINISHED)
        return earlier->outcome == FINISHED ? SLOWER : DOUBTFUL;
    if (which == SHARE_RATIO) /* neither more nor less is better */
        return NO_WORSE;
    summary now = summarise(today, which);
    summary before = summarise(earlier, which);
    bool has_spread = today->runs >= RUNS_TO_JUDGE && earlier->runs >= RUNS_TO_JUDGE;
    if (has_spread && is_worse(now.low, before.high, which) &&
        is_worse(now.high, before.low, which))
        return SLOWER;
    return is_worse(now.median, before.median, which) ? DOUBTFUL : NO_WORSE;
}

void write_comparison(FILE *out, const plan *all)
{
    static const char *const marks[CHANGE_COUNT] = {"", "  ?", "  SLOWER"};
    size_t counts[CHANGE_COUNT] = {0};
    fprintf(out, "\n%-*s%*s%*s%8s%6s\n", ROW_WIDTH, "Medians, with the middle half of the runs",
            FIGURE_WIDTH, "crew", FIGURE_WIDTH, "earlier", "ratio", "runs");
    for (const row *self = all->rows; self < all->rows + all->row_count; self++) {
        const cell *today = cell_in_role(self, SUBJECT);
        const cell *earlier = cell_in_role(self, EARLIER);
        metric which = compared_by(self->load);
        change found = change_between(today, earlier, which);
        counts[found]++;
        put_row(out, self);
        put(out, FIGURE_WIDTH, spread_label(today, which).text);
        put(out, FIGURE_WIDTH, spread_label(earlier, which).text);
        fprintf(out, "%8s%6zu%s\n", ratio_label(lead_over(earlier, today, which)).text, today->runs,
                marks[found]);
    }
    fprintf(out,
            "\n%zu of %zu rows are SLOWER: the middle halves are more than 5%% apart.\n"
            "%zu more are marked ?: only the medians are. Run those again, with -w and -r.\n",
            counts[SLOWER], all->row_count, counts[DOUBTFUL]);
}
