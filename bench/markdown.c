/* The tables of docs/performance.md, each under the name of its block. */
#include "report.h"

#include "labels.h"

#include <string.h>

static void write_heading(FILE *out, const line *first)
{
    fprintf(out, "\n## %s\n\n", first->table);
    if (stands_alone(first))
        fputs("| Workload | crew |\n|---|---|\n", out);
    else
        fprintf(out, "| Workload | crew | %s | Ratio |\n|---|---|---|---|\n",
                first->rivals ? "Other" : "Best peer");
}

static void write_line(FILE *out, const line *self, reading found)
{
    fprintf(out, "| %s | %s |", self->title, spread_label(found.subject, found.shown).text);
    if (found.rival) {
        /* A bare star would begin italics. */
        fprintf(out, " %s%s %s | %s |", found.rival->pool->name, found.rival->stand_in ? "\\*" : "",
                spread_label(found.rival, found.shown).text,
                ratio_label(lead_over(found.rival, found.subject, found.shown)).text);
    } else if (!stands_alone(self)) {
        fputs(" - | - |", out);
    }
    fputc('\n', out);
}

void write_markdown(FILE *out, const plan *all)
{
    const char *table = "";
    for (const line *self = page_lines; self->workload; self++) {
        for (const row *in = all->rows; self->table && in < all->rows + all->row_count; in++) {
            reading found = read_line(self, in);
            if (!found.subject)
                continue;
            if (strcmp(table, self->table) != 0)
                write_heading(out, self);
            table = self->table;
            write_line(out, self, found);
        }
    }
}
