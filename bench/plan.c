#include "plan.h"

#include "labels.h"
#include "stand_ins.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_WORKERS = 2 };

static bool is_about(const line *self, const row *in)
{
    return strcmp(self->workload, in->load->name) == 0 && (!self->size || self->size == in->size) &&
           (!self->producers || self->producers == in->producers);
}

static bool sheet_needs(const line *sheet, const row *in, const pool_entry *pool)
{
    for (const line *self = sheet; self->workload; self++)
        if (is_about(self, in) && (is_subject(self, pool) || is_rival(self, pool)))
            return true;
    return false;
}

static void free_cells(row *self)
{
    for (size_t i = 0; i < self->cell_count; i++)
        free(self->cells[i].samples);
    free(self->cells);
}

static void add_row(plan *self, const bench_options *chosen, row added)
{
    added.cells = allocate_array(pool_count, sizeof *added.cells);
    for (size_t i = 0; i < pool_count; i++) {
        if (!chosen->pools[i] || !pools[i].describe || !pool_can_run(&pools[i], added.load))
            continue;
        if (chosen->sheet && !sheet_needs(chosen->sheet, &added, &pools[i]))
            continue;
        adapter pool = pool_adapter(&pools[i]);
        added.cells[added.cell_count++] =
            (cell){.pool = &pools[i],
                   .stand_in = stands_in_for(&pool, added.load->needs),
                   .samples = allocate_array((size_t)chosen->repeats, sizeof(sample))};
    }
    if (added.cell_count < (chosen->compare ? 2U : 1U)) {
        free_cells(&added);
        return;
    }
    row *rows = reallocarray(self->rows, self->row_count + 1, sizeof *rows);
    require(rows, "reallocarray");
    rows[self->row_count++] = added;
    self->rows = rows;
}

static int64_t scale_size(const workload *load, int64_t size, double scale)
{
    bool shrinks = scale < 1 && load->size_kind >= PENDING;
    return shrinks ? llround(fmax(1, (double)size * scale)) : size;
}

static void add_workload(plan *self, const bench_options *chosen, const workload *load)
{
    values workers = load->workers.at[0] ? load->workers : (values){{DEFAULT_WORKERS}};
    if (chosen->workers.at[0] && !load->fixed_workers)
        workers = chosen->workers;
    values producers = {{1}};
    if (load->producers.at[0])
        producers = chosen->producers.at[0] ? chosen->producers : load->producers;

    for (const int64_t *w = workers.at; *w; w++)
        for (const int64_t *p = producers.at; *p; p++)
            for (size_t i = 0; i == 0 || load->sizes.at[i]; i++)
                add_row(self, chosen,
                        (row){.load = load,
                              .workers = (int)*w,
                              .producers = (int)*p,
                              .size = scale_size(load, load->sizes.at[i], chosen->scale)});
}

plan plan_make(const bench_options *chosen)
{
    plan self = {NULL, 0};
    for (size_t i = 0; i < workload_count; i++)
        if (chosen->workloads[i])
            add_workload(&self, chosen, &workloads[i]);
    return self;
}

void plan_free(plan *self)
{
    for (size_t i = 0; i < self->row_count; i++)
        free_cells(&self->rows[i]);
    free(self->rows);
}

summary summarise(const cell *self, metric which)
{
    double figures[MOST_REPEATS];
    size_t count = 0;
    for (size_t i = 0; i < self->runs; i++)
        if (!isnan(self->samples[i].of[which]))
            figures[count++] = self->samples[i].of[which];
    if (self->outcome != FINISHED || count == 0)
        return (summary){NAN, NAN, NAN, NAN, NAN};
    double low = quantile(figures, count, 0.25);
    double high = quantile(figures, count, 0.75);
    double median = quantile(figures, count, 0.5);
    return (summary){median, figures[0], figures[count - 1], low, high};
}

const cell *cell_in_role(const row *self, pool_role role)
{
    for (size_t i = 0; i < self->cell_count; i++)
        if (self->cells[i].pool->role == role)
            return &self->cells[i];
    return NULL;
}

static const cell *best_rival(const line *among, const row *self, metric which)
{
    const cell *best = NULL;
    double lowest = INFINITY;
    for (size_t i = 0; i < self->cell_count; i++) {
        double median = summarise(&self->cells[i], which).median;
        double cost = metrics[which].higher_is_better ? -median : median;
        if (is_rival(among, self->cells[i].pool) && cost < lowest) {
            best = &self->cells[i];
            lowest = cost;
        }
    }
    return best;
}

const cell *best_peer(const row *self, metric which)
{
    static const line every_peer = {0};
    return best_rival(&every_peer, self, which);
}

double lead_over(const cell *other, const cell *subject, metric which)
{
    if (!other)
        return NAN;
    double ours = summarise(subject, which).median;
    double theirs = summarise(other, which).median;
    if (!(ours > 0 && theirs > 0))
        return NAN;
    return metrics[which].higher_is_better ? ours / theirs : theirs / ours;
}

double lead_over_peers(const row *self, const cell *subject, metric which)
{
    return lead_over(best_peer(self, which), subject, which);
}

reading read_line(const line *self, const row *in)
{
    reading found = {.shown = self->shows ? self->shows : in->load->ranked_by};
    if (!is_about(self, in))
        return found;
    for (size_t i = 0; i < in->cell_count; i++)
        if (is_subject(self, in->cells[i].pool))
            found.subject = &in->cells[i];
    found.rival = best_rival(self, in, found.shown);
    return found;
}
