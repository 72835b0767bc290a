/* A workload that sweeps one setting is drawn as lines, and any other as a panel of bars a row. */
#include "report.h"

#include "labels.h"
#include "support.h"

#include <math.h>

enum { PANEL_WIDTH = 460, BAR_HEIGHT = 20, BAR_MARGINS = 72, LINES_HEIGHT = 440 };
enum { FEWEST_IN_A_SWEEP = 3, WIDEST_RANGE = 25 };

static const unsigned role_colours[] = {
    [SUBJECT] = 0x0b5cd5, [HELPING] = 0x3478dc,   [VARIANT] = 0x5b93e3,
    [EARLIER] = 0xa9c4ee, [REFERENCE] = 0xe0a43a, [PEER] = 0x9aa3ad};
static const unsigned line_colours[] = {0x0b5cd5, 0xe69f00, 0x8c6d31, 0x009e73, 0xd62728, 0x7b3fb5,
                                        0x56b4e9, 0xe377c2, 0x555555, 0x9aa31d, 0x17becf, 0x000000,
                                        0xb5651d, 0xff7f7f, 0x006d6f, 0x8fbc8f, 0x800040};

static bool is_charted(const workload *load, metric which)
{
    return which == load->ranked_by || (load->also_charts >> which & 1);
}

static size_t charted_metrics(const workload *load)
{
    return (size_t)__builtin_popcount(load->also_charts | 1U << load->ranked_by);
}

static label metric_title(const row *self, metric which)
{
    bool divided = which == WALL || which == CPU || which == WORKER_CPU || which == MEMORY;
    return format_label("%s%s%s%s%s, %s is better", metrics[which].unit == PERCENT ? "% " : "",
                        which == QUEUE_MEMORY || which == KEY_MEMORY ? "memory " : "",
                        metrics[which].heading, divided ? " per " : "",
                        divided ? divisor_text(self) : "",
                        metrics[which].higher_is_better ? "higher" : "lower");
}

static void begin_chart(FILE *out, const char *name, size_t panels, size_t panel_height)
{
    size_t columns = panels > 1 ? 2 : 1;
    size_t lines = (panels + columns - 1) / columns;
    fprintf(out,
            "\nreset\n"
            "set terminal svg size %zu,%zu font 'sans-serif,12' background 'white' noenhanced\n"
            "set output '%s.svg'\n"
            "set multiplot layout %zu,%zu\n",
            columns * PANEL_WIDTH, lines * panel_height, name, lines, columns);
}

static void end_chart(FILE *out) { fputs("unset multiplot\nunset output\n", out); }

/* A few very slow pools would flatten the other bars, so theirs are cut short. */
static double longest_bar(const row *self, metric which)
{
    double least = INFINITY;
    double most = 1;
    for (const cell *bar = self->cells; bar < self->cells + self->cell_count; bar++) {
        least = fmin(least, summarise(bar, which).median);
        most = fmax(most, summarise(bar, which).median);
    }
    return metrics[which].unit == NANOSECONDS && least > 0 ? fmin(most, WIDEST_RANGE * least)
                                                           : most;
}

static void draw_bars(FILE *out, const row *self, metric which)
{
    double longest = longest_bar(self, which);
    fputs("$bars << END\n", out);
    for (const cell *bar = self->cells; bar < self->cells + self->cell_count; bar++) {
        double length = fmax(0, summarise(bar, which).median);
        fprintf(out, "%s %g %u \"%s%s\"\n", pool_label(bar).text, fmin(length, longest),
                role_colours[bar->pool->role], median_label(bar, which).text,
                length > longest ? " (cut)" : "");
    }
    fprintf(out,
            "END\n"
            "set title \"%s\\n%s\\n%s\" offset 0,-0.6\n"
            "unset key; unset xtics; set border 2 linecolor '#999999'\n"
            "set ytics scale 0 nomirror textcolor 'black'\n"
            "set lmargin 13; set rmargin 2; set tmargin 3.6; set bmargin 0.6\n"
            "set xrange [0:%g]; set yrange [%g:-0.6]\n"
            "plot $bars using 2:0:(0):2:($0-0.36):($0+0.36):3:ytic(1) with boxxyerror \\\n"
            "  fillstyle solid noborder linecolor rgb variable, \\\n"
            "  $bars using 2:0:4 with labels left offset 0.6,0\n",
            self->load->summary, settings_label(self).text, metric_title(self, which).text,
            longest * 1.4, (double)self->cell_count - 0.4);
}

typedef enum axis { NO_AXIS, WORKERS_AXIS, PRODUCERS_AXIS, SIZE_AXIS } axis;

static int64_t position(const row *self, axis along)
{
    if (along == SIZE_AXIS)
        return self->size;
    return along == WORKERS_AXIS ? self->workers : self->producers;
}

/* The one setting in which the rows differ, if they are enough for lines and all have figures. */
static axis sweep_axis(const row *rows, size_t count)
{
    axis found = NO_AXIS;
    bool has_figures = false;
    for (const row *self = rows; self < rows + count; self++) {
        for (size_t i = 0; i < self->cell_count; i++)
            has_figures = has_figures || self->cells[i].outcome == FINISHED;
        for (axis along = WORKERS_AXIS; along <= SIZE_AXIS; along++) {
            if (position(self, along) == position(rows, along))
                continue;
            if (found != NO_AXIS && found != along)
                return NO_AXIS;
            found = along;
        }
    }
    return has_figures && count >= FEWEST_IN_A_SWEEP ? found : NO_AXIS;
}

static void write_points(FILE *out, const row *rows, size_t count, metric which, axis along)
{
    fputs("$points << END\n", out);
    for (const row *self = rows; self < rows + count; self++) {
        long long x = position(self, along);
        bool is_time = along == SIZE_AXIS && self->load->size_kind == JOB_NS;
        fprintf(out, "%lld \"%s\"", x,
                is_time ? figure_label((double)x, NANOSECONDS).text : format_label("%lld", x).text);
        for (size_t i = 0; i < self->cell_count; i++)
            fprintf(out, " %g", summarise(&self->cells[i], which).median);
        fputc('\n', out);
    }
    fputs("END\n", out);
}

static const char *axis_title(const row *self, axis along)
{
    if (along != SIZE_AXIS)
        return along == WORKERS_AXIS ? "workers" : "producers";
    return self->load->size_kind == JOB_NS ? "job size" : "jobs pending";
}

static bool has_gaps(const row *rows, size_t count)
{
    for (const row *self = rows; self < rows + count; self++)
        for (size_t i = 0; i < self->cell_count; i++)
            if (self->cells[i].outcome != FINISHED)
                return true;
    return false;
}

/* With a margin, because gnuplot drops a label that rounding puts outside the range. */
static void set_x_range(FILE *out, const row *rows, size_t count, axis along)
{
    double least = INFINITY;
    double most = 0;
    for (const row *self = rows; self < rows + count; self++) {
        least = fmin(least, (double)position(self, along));
        most = fmax(most, (double)position(self, along));
    }
    fprintf(out, "set xrange [%g:%g]\n", least / 1.1, most * 1.1);
}

static void draw_lines(FILE *out, const row *rows, size_t count, metric which, axis along)
{
    static const char *const scales[] = {
        [NANOSECONDS] = "set logscale y; set autoscale y; set format y '%.0f'; set ylabel 'ns'",
        [BYTES] = "unset logscale y; set yrange [0:*]; set ylabel 'bytes'",
        [PERCENT] = "unset logscale y; set yrange [-3:105]; set ylabel '%'",
        [TIMES] = "unset logscale y; set yrange [0:*]; set ylabel 'times'",
        [NUMBER] = "unset logscale y; set yrange [0:*]; unset ylabel"};
    write_points(out, rows, count, which, along);
    set_x_range(out, rows, count, along);
    fprintf(out,
            "set title \"%s\\n%s\"\n"
            "set xlabel '%s%s' offset 0,0.8; set logscale x\n%s\n"
            "set border 3; set tics nomirror; set grid linecolor '#cccccc'; set rmargin 5\n"
            "set key below Left reverse samplen 2 maxrows 4\n"
            "plot",
            rows->load->summary, metric_title(rows, which).text, axis_title(rows, along),
            has_gaps(rows, count) ? " (no point: it stalled)" : "", scales[metrics[which].unit]);
    for (size_t i = 0; i < rows->cell_count; i++) {
        const pool_entry *pool = rows->cells[i].pool;
        fprintf(out,
                "%s $points using 1:%zu:xtic(2) title '%s' with linespoints linewidth %g "
                "pointtype %zu pointsize 0.7 linecolor '#%06x'",
                i > 0 ? ", \\\n " : "", i + 3, pool_label(&rows->cells[i]).text,
                pool->role == SUBJECT ? 3.5 : 1.4, 5 + i % 9,
                line_colours[(size_t)(pool - pools) % LENGTH(line_colours)]);
    }
    fputc('\n', out);
}

static size_t bars_height(const row *self) { return BAR_MARGINS + BAR_HEIGHT * self->cell_count; }

static void draw_workload(FILE *out, const row *rows, size_t count)
{
    const workload *load = rows->load;
    axis along = sweep_axis(rows, count);
    size_t groups = along == NO_AXIS ? count : 1;
    begin_chart(out, load->name, groups * charted_metrics(load),
                along == NO_AXIS ? bars_height(rows) : LINES_HEIGHT);
    for (size_t group = 0; group < groups; group++) {
        for (metric which = WALL; which < METRIC_COUNT; which++) {
            if (!is_charted(load, which))
                continue;
            if (along == NO_AXIS)
                draw_bars(out, &rows[group], which);
            else
                draw_lines(out, rows, count, which, along);
        }
    }
    end_chart(out);
}

static void draw_headline(FILE *out, const plan *all)
{
    size_t panels = 0;
    size_t height = 0;
    for (size_t i = 0; i < all->row_count; i++) {
        if (all->rows[i].load->in_top_chart) {
            panels++;
            height = (size_t)fmax((double)height, (double)bars_height(&all->rows[i]));
        }
    }
    if (panels == 0)
        return;
    begin_chart(out, "headline", panels, height);
    for (const row *self = all->rows; self < all->rows + all->row_count; self++)
        if (self->load->in_top_chart)
            draw_bars(out, self, self->load->ranked_by);
    end_chart(out);
}

void write_chart_script(FILE *out, const plan *all)
{
    fputs("set encoding utf8\n", out);
    draw_headline(out, all);
    for (size_t first = 0, end = 0; first < all->row_count; first = end) {
        while (end < all->row_count && all->rows[end].load == all->rows[first].load)
            end++;
        if (all->rows[first].load->suite == COMPARISONS)
            draw_workload(out, &all->rows[first], end - first);
    }
}
