#include "report.h"

#include "symbols.h"

#include <stdio.h>
#include <string.h>

enum { TEXT_BYTES = 512, MOST_STEPS_TRACED = 2000 };

bool tracing;
bool reports_are_muted;
const char *expected_failure;
const char *last_failure;

static void describe(uint32_t place, FILE *to)
{
    source_line lines[MOST_INLINED];
    int levels = symbols_at(place, lines);
    for (int i = 0; i < levels; i++)
        fprintf(to, "%s%s (%s:%d)", i > 0 ? " < " : "", lines[i].function, lines[i].file,
                lines[i].line);
    if (levels == 0)
        fprintf(to, "%#x", place);
}

const char *place_text(uint32_t place)
{
    static char texts[2][TEXT_BYTES];
    static int turn;
    char *text = texts[turn ^= 1];
    FILE *to = fmemopen(text, TEXT_BYTES, "w");
    if (!to)
        return "an unknown place";
    describe(place, to);
    fclose(to);
    return text;
}

static void print_operation(const model_thread *thread, const char *operation, uint32_t place)
{
    printf("thread %d  %-9s  %s\n", thread->number, operation, place ? place_text(place) : "");
}

void trace_operation(const char *operation, uint32_t place)
{
    printf("       ");
    print_operation(running, operation, place);
}

void trace_move(move made)
{
    if ((made.kind == MOVE_CLOCK || made.kind == MOVE_STALE) && made.index == 0)
        return;
    if (made.preempts)
        printf("       -- thread %d is preempted\n", running->number);
    printf("%5d  ", scheduler_steps());
    const model_thread *thread = &threads[made.index % MOST_THREADS];
    switch ((move_kind)made.kind) {
    case MOVE_RUN: print_operation(thread, thread->operation, thread->place); break;
    case MOVE_SPURIOUS: print_operation(thread, "spurious", thread->place); break;
    case MOVE_TIMEOUT: print_operation(thread, "time out", thread->place); break;
    case MOVE_TICK: print_operation(thread, "tick", thread->place); break;
    case MOVE_IDLE: puts("-- every thread is blocked until the next instant"); break;
    case MOVE_CLOCK: puts("-- the next instant comes"); break;
    case MOVE_STALE: puts("-- it reads a stale value"); break;
    case MOVE_VALUE: printf("-- the scenario chooses %d\n", made.index); break;
    }
    if (scheduler_steps() >= MOST_STEPS_TRACED) {
        puts("       -- the rest is not shown");
        tracing = false;
    }
}

/* Every sleep is in the same function, so only its callers tell one wait from another. */
static void print_callers(const model_thread *thread)
{
    if (thread->ended || thread->call_depth < 2)
        return;
    printf("    ");
    for (int depth = thread->call_depth - 1; depth > 0; depth--) {
        source_line lines[MOST_INLINED];
        int levels = symbols_at(call_stacks[thread->number][depth], lines);
        for (int i = 0; i < levels; i++)
            printf(" < %s", lines[i].function);
    }
    printf("\n");
}

void report_failure(const char *kind, const char *format, va_list arguments)
{
    last_failure = kind;
    if (reports_are_muted || (expected_failure && strcmp(kind, expected_failure) == 0))
        return;
    printf("FAILURE: %s: ", kind);
    vprintf(format, arguments);
    printf("\nEach thread's latest or awaited operation:\n");
    for (int i = 0; i < thread_count; i++) {
        printf("  ");
        print_operation(&threads[i], threads[i].operation, threads[i].place);
        print_callers(&threads[i]);
    }
}
