#include "counts.h"

#include "crew_calls.h"
#include "holds.h"
#include "ledger.h"

#include <stdio.h>

enum { RUNS = 9, ITEM_NS = 200, SETTLE_NS = 2 * MS };

static crew_queue *queue;

static void run_range(size_t begin, size_t end, int slot, void *context)
{
    (void)slot;
    (void)context;
    burn(ITEM_NS * (int64_t)(end - begin));
    ledger_add(end - begin);
}

static crew_result run_item(size_t index, void *context)
{
    run_range(index, index + 1, 0, context);
    return crew_ok(NULL);
}

static void split(void *count)
{
    size_t items = (size_t)count;
    if (items == 1)
        run_item(0, NULL);
    else
        check(crew_both(queue, split, (void *)(items / 2), split, (void *)(items - items / 2)));
}

static void use_both(size_t items) { split((void *)items); }

static void use_for(size_t items) { check(crew_for(queue, items, 1, run_range, NULL)); }
static void use_map(size_t items)
{
    check(crew_map(queue, items, run_item, NULL, NULL, NULL).status);
}

/* From a pool whose workers are asleep. */
static double count_holds(void (*call)(size_t items), size_t items)
{
    sleep_for(SETTLE_NS);
    holds_start_counting();
    call(items);
    size_t holds = holds_stop_counting();
    ledger_check(items);
    return (double)holds;
}

static void print_line(const char *name, void (*call)(size_t items), int workers, size_t fewer)
{
    crew_pool *pool = NULL;
    check(crew_pool_create(&(crew_pool_options){.workers = workers}, &pool));
    queue = crew_pool_queue(pool);
    holds_watch(pool);
    double holds[2][RUNS];
    for (int run = 0; run < RUNS; run++) {
        holds[0][run] = count_holds(call, fewer);
        holds[1][run] = count_holds(call, 10 * fewer);
    }
    check(crew_pool_destroy(pool));

    printf("| %-11s | %7d |", name, workers);
    double medians[2];
    for (int size = 0; size < 2; size++) {
        medians[size] = quantile(holds[size], RUNS, 0.5);
        char text[64];
        snprintf(text, sizeof text, "%.0f (%.0f to %.0f)", medians[size], holds[size][0],
                 holds[size][RUNS - 1]);
        printf(" %-20s |", text);
    }
    printf(" %5.2f |\n", medians[1] / medians[0]);
}

void print_lock_counts(size_t items)
{
    static const struct {
        const char *name;
        void (*call)(size_t items);
    } calls[] = {
        {"`crew_both`", use_both},
        {"`crew_for`", use_for},
        {"`crew_map`", use_map},
    };
    size_t fewer = items < 20 ? 2 : items / 10;
    printf(
        "\nHow often one call takes either lock. N is %zu items of %d ns; medians of %d runs.\n\n"
        "| Call        | Workers | At N                 | At 10 N              | Ratio |\n"
        "|-------------|---------|----------------------|----------------------|-------|\n",
        fewer, ITEM_NS, RUNS);
    for (size_t i = 0; i < LENGTH(calls); i++)
        for (int workers = 2; workers <= 16; workers *= 8)
            print_line(calls[i].name, calls[i].call, workers, fewer);
}
