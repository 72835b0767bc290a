#include "report.h"

#include "labels.h"
#include "support.h"

#include <crew/pool.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static label processor_name(void)
{
    label name = {"unnamed processor"};
    FILE *file = fopen("/proc/cpuinfo", "r");
    require(file, "opening /proc/cpuinfo");
    char text[256];
    while (fgets(text, sizeof text, file))
        if (sscanf(text, "model name : %127[^\n]", name.text) == 1)
            break;
    fclose(file);
    return name;
}

void write_machine(FILE *out, const bench_options *chosen)
{
    struct utsname system;
    require(uname(&system) == 0, "uname");
    double load = 0;
    require(getloadavg(&load, 1) == 1, "getloadavg");
    double gib = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / (1 << 30);
    char date[32];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", gmtime(&now));

    fprintf(out, "Machine:  %s, %d usable CPUs, %.0f GiB\n", processor_name().text,
            crew_cpu_count(), gib);
    fprintf(out, "System:   %s %s %s, glibc %s\n", system.sysname, system.release, system.machine,
            gnu_get_libc_version());
    fprintf(out, "Build:    %s\n", BENCH_BUILD);
    fprintf(out, "Run:      %s, load average %.2f, up to %d repeats, scale %g, time limit %g s\n",
            date, load, chosen->repeats, chosen->scale, chosen->time_limit);
    for (size_t i = 0; i < pool_count; i++) {
        if (!chosen->pools[i])
            continue;
        if (pools[i].describe)
            fprintf(out, "Pool:     %s (%s)\n", pools[i].name, pools[i].version);
        else
            fprintf(out, "Skipped:  %s was not found; install %s and configure again\n",
                    pools[i].name, pools[i].package);
    }
}
