/* The results as text, Markdown, CSV and charts. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "plan.h"

#include <stdio.h>

/* The machine, the build, the options, and each chosen pool's version or absence. */
void write_machine(FILE *out, const bench_options *chosen);

void write_tables(FILE *out, const plan *all);
void write_csv(FILE *out, const plan *all);

/* Tables for docs/performance.md. */
void write_markdown(FILE *out, const plan *all);

/* For --targets and --compare. */
void write_targets(FILE *out, const plan *all);
void write_comparison(FILE *out, const plan *all);

/* A gnuplot script that draws an SVG file for each comparison, and headline.svg. */
void write_chart_script(FILE *out, const plan *all);

#endif
