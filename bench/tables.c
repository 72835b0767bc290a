#include "report.h"

#include "labels.h"
#include "support.h"

#include <math.h>

enum { NAME_WIDTH = 14, FIGURE_WIDTH = 13, SPREAD_WIDTH = 22, ROW_WIDTH = 58 };

static label lead_label(const row *self, const cell *subject)
{
    return ratio_label(lead_over_peers(self, subject, self->load->ranked_by));
}

static bool is_extra_column(const row *self, metric which)
{
    for (size_t i = 0; i < self->cell_count; i++)
        if (!isnan(summarise(&self->cells[i], which).median))
            return which != self->load->ranked_by;
    return false;
}

static void write_cell(FILE *out, const row *self, const cell *subject)
{
    fprintf(out, "  %-*s", NAME_WIDTH, pool_label(subject).text);
    if (subject->outcome != FINISHED) {
        fprintf(out, "%*s\n", FIGURE_WIDTH, outcome_text(subject->outcome));
        return;
    }
    metric ranked = self->load->ranked_by;
    summary figures = summarise(subject, ranked);
    label least = figure_label(figures.least, metrics[ranked].unit);
    label most = figure_label(figures.most, metrics[ranked].unit);
    put(out, FIGURE_WIDTH, median_label(subject, ranked).text);
    put(out, SPREAD_WIDTH, format_label("%s - %s", least.text, most.text).text);
    fprintf(out, "%6zu%9s", subject->runs, lead_label(self, subject).text);
    for (metric which = WALL; which < METRIC_COUNT; which++)
        if (is_extra_column(self, which))
            put(out, FIGURE_WIDTH, median_label(subject, which).text);
    fputc('\n', out);
}

static void write_row(FILE *out, const row *self)
{
    fprintf(out, "\n%s: %s (%s), per %s\n", self->load->name, self->load->summary,
            settings_label(self).text, divisor_text(self));
    fprintf(out, "  %-*s%*s%*s%6s%9s", NAME_WIDTH, "pool", FIGURE_WIDTH,
            metrics[self->load->ranked_by].heading, SPREAD_WIDTH, "spread", "runs", "ratio");
    for (metric which = WALL; which < METRIC_COUNT; which++)
        if (is_extra_column(self, which))
            put(out, FIGURE_WIDTH, metrics[which].heading);
    fputc('\n', out);
    for (size_t i = 0; i < self->cell_count; i++)
        write_cell(out, self, &self->cells[i]);
}

static void write_overview_line(FILE *out, const row *self, const cell *subject)
{
    metric ranked = self->load->ranked_by;
    const cell *peer = best_peer(self, ranked);
    put(out, -ROW_WIDTH,
        format_label("  %s, %s", self->load->name, settings_label(self).text).text);
    put(out, FIGURE_WIDTH, median_label(subject, ranked).text);
    put(out, FIGURE_WIDTH, peer ? median_label(peer, ranked).text : "-");
    fprintf(out, " %-*s%7s", NAME_WIDTH, peer ? pool_label(peer).text : "",
            lead_label(self, subject).text);
    fputc('\n', out);
}

void write_tables(FILE *out, const plan *all)
{
    fputs(
        "\nFigures are medians, and the spread is from the least to the most. A ratio above 1 is\n"
        "better than the best outside peer, which is never ck_ring, textbook or a crew. A pool\n"
        "marked * has no call for that workload, and runs it through a stand-in written here.\n",
        out);
    for (size_t i = 0; i < all->row_count; i++)
        write_row(out, &all->rows[i]);

    bool begun = false;
    for (size_t i = 0; i < all->row_count; i++) {
        const cell *first = &all->rows[i].cells[0];
        if (first->pool->role != SUBJECT)
            continue;
        if (!begun)
            fprintf(out, "\n%-*s%*s%*s %-*s%7s\n", ROW_WIDTH, "Overview", FIGURE_WIDTH,
                    first->pool->name, FIGURE_WIDTH, "best peer", NAME_WIDTH, "", "ratio");
        begun = true;
        write_overview_line(out, &all->rows[i], first);
    }
}

static void write_csv_line(FILE *out, const row *self, const cell *subject, metric which)
{
    summary figures = summarise(subject, which);
    if (isnan(figures.median) && which != self->load->ranked_by)
        return;
    fprintf(out, "%s,%d,%d,%lld,%s,%s,%zu,%s,%s", self->load->name, self->workers, self->producers,
            (long long)self->size, subject->pool->name, outcome_text(subject->outcome),
            subject->runs, divisor_text(self), metrics[which].key);
    double numbers[] = {figures.median, figures.least, figures.most,
                        lead_over_peers(self, subject, which)};
    for (size_t i = 0; i < LENGTH(numbers); i++)
        fprintf(out, ",%s", isnan(numbers[i]) ? "" : format_label("%.3f", numbers[i]).text);
    fprintf(out, ",%d\n", subject->stand_in);
}

void write_csv(FILE *out, const plan *all)
{
    fputs("workload,workers,producers,size,pool,outcome,runs,per,metric,median,least,most,ratio,"
          "stand_in\n",
          out);
    for (const row *self = all->rows; self < all->rows + all->row_count; self++)
        for (size_t i = 0; i < self->cell_count; i++)
            for (metric which = WALL; which < METRIC_COUNT; which++)
                write_csv_line(out, self, &self->cells[i], which);
}
