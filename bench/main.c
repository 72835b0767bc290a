/* crew-bench: measures crew beside other thread pools. See docs/benchmark.md. */
#include "measure.h"
#include "report.h"
#include "support.h"

#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static FILE *create(const char *name)
{
    FILE *file = fopen(name, "w");
    if (!file)
        err(EXIT_FAILURE, "cannot create %s", name);
    return file;
}

static void finish(FILE *file, const char *name)
{
    if (ferror(file) | fclose(file))
        err(EXIT_FAILURE, "cannot write %s", name);
}

static void save(const char *name, void (*write_to)(FILE *, const plan *), const plan *all)
{
    FILE *file = create(name);
    write_to(file, all);
    finish(file, name);
}

/* Without gnuplot the figures are still worth having, so only a script that fails is an error. */
static bool draw_charts(char *script)
{
    char program[] = "gnuplot";
    pid_t child = 0;
    int error =
        posix_spawnp(&child, program, NULL, NULL, (char *[]){program, script, NULL}, environ);
    if (error != 0) {
        warnx("charts skipped: cannot run gnuplot (gnuplot-nox): %s", strerror(error));
        return true;
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child, "waitpid");
    if (status != 0)
        warnx("gnuplot failed on %s", script);
    return status == 0;
}

int main(int argc, char **argv)
{
    bench_options chosen = parse_options(argc, argv);
    write_machine(stdout, &chosen);
    fflush(stdout);
    plan all = plan_make(&chosen);
    if (all.row_count == 0)
        quit(EXIT_USAGE, "none of the chosen pools can run any of the chosen workloads");
    if ((mkdir(chosen.output, 0777) != 0 && errno != EEXIST) || chdir(chosen.output) != 0)
        err(EXIT_FAILURE, "cannot use the directory %s", chosen.output);
    FILE *machine = create("machine.txt");
    write_machine(machine, &chosen);
    finish(machine, "machine.txt");

    bool sound = measure_all(&all, &chosen);

    char script[] = "charts.gnuplot";
    if (chosen.compare)
        write_comparison(stdout, &all);
    else if (chosen.sheet == target_lines)
        write_targets(stdout, &all);
    else
        write_tables(stdout, &all);
    save("results.txt", write_tables, &all);
    save("results.csv", write_csv, &all);
    if (chosen.sheet == page_lines)
        save("results.md", write_markdown, &all);
    save(script, write_chart_script, &all);
    plan_free(&all);
    printf("\nThe results are in %s\n", chosen.output);
    finish(stdout, "standard output");
    bool is_verdict = chosen.compare || chosen.sheet == target_lines;
    bool drawn = is_verdict || draw_charts(script);
    if (!sound)
        warnx("a job was lost or a run crashed: see the table");
    return sound && drawn ? EXIT_SUCCESS : EXIT_FAILURE;
}
