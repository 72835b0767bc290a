#include "scheduler.h"

#include "double/double.h"
#include "memory.h"
#include "mutants.h"
#include "report.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <ucontext.h>

enum { MOST_INSTANTS = 64 };

/* swapcontext makes a system call, so it only sets each stack up, and _longjmp does the rest. */
typedef struct coroutine {
    jmp_buf birth;
    jmp_buf paused;
    bool started;
    void *(*run)(void *);
    void *arg;
} coroutine;

model_thread threads[MOST_THREADS];
int thread_count;
model_thread *running;
uint32_t call_stacks[MOST_THREADS][MOST_CALLS];

static coroutine coroutines[MOST_THREADS];
static jmp_buf outside;

static struct schedule_state {
    strategy choose;
    ending end;
    int steps;
    bool focused;
    int64_t now;
    int64_t idled_until;
    unsigned ticked; /* a bit for each thread that has had a tick since the last progress */
    bool relies_on_ticks;
    int instant_count;
    int64_t instants[MOST_INSTANTS];
} schedule;

static _Noreturn void finish(ending end)
{
    schedule.end = end;
    _longjmp(outside, 1);
}

void model_fail(const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_failure(kind, format, arguments);
    va_end(arguments);
    finish(ENDED_IN_FAILURE);
}

static void on_crash(int signal) { model_fail("crash", "%s", strsignal(signal)); }

static void coroutine_main(int number)
{
    if (_setjmp(coroutines[number].birth) == 0)
        _longjmp(outside, 1);
    coroutine *self = &coroutines[running->number];
    self->started = true;
    self->run(self->arg);
    thread_end();
}

static void prepare_coroutine(int number)
{
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = memory_stack(number), .ss_size = STACK_BYTES};
    context.uc_link = NULL;
    makecontext(&context, (void (*)(void))coroutine_main, 1, number);
    if (_setjmp(outside) == 0)
        setcontext(&context);
}

void scheduler_init(void)
{
    for (int i = 0; i < MOST_THREADS; i++)
        prepare_coroutine(i);
    static char signal_stack[STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK | SA_NODEFER};
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &action, NULL);
}

static _Noreturn void resume(model_thread *next)
{
    running = next;
    coroutine *target = &coroutines[next->number];
    _longjmp(target->started ? target->paused : target->birth, 1);
}

static void switch_to(model_thread *next)
{
    running->stack_in_use = __builtin_frame_address(0);
    if (_setjmp(coroutines[running->number].paused) == 0)
        resume(next);
}

static model_thread *new_thread(void *(*run)(void *), void *arg)
{
    if (thread_count == MOST_THREADS)
        model_fail("limit of the model", "more than %d threads", MOST_THREADS);
    int number = thread_count++;
    threads[number] = (model_thread){.number = number, .operation = "start"};
    coroutines[number].started = false;
    coroutines[number].run = run;
    coroutines[number].arg = arg;
    return &threads[number];
}

model_thread *thread_spawn(void *(*run)(void *), void *arg)
{
    model_thread *child = new_thread(run, arg);
    release(&child->past);
    child->past.knows[child->number] = 1;
    observe((uint64_t)child->number);
    return child;
}

ending scheduler_run(void *(*main)(void *), void *arg, strategy choose)
{
    memory_reset();
    sync_reset();
    os_reset();
    mutants_reset();
    schedule = (struct schedule_state){.choose = choose, .now = NS_PER_SECOND};
    thread_count = 0;
    new_thread(main, arg)->past.knows[0] = 1;
    if (_setjmp(outside) == 0)
        resume(&threads[0]);
    return schedule.end;
}

int scheduler_steps(void) { return schedule.steps; }

uint64_t scheduler_state(void)
{
    uint64_t state = (uint64_t)schedule.now + (uint64_t)schedule.idled_until * MOST_THREADS;
    state = digest_of(state, schedule.ticked);
    for (int i = 0; i < thread_count; i++) {
        const obstacle *awaits = &threads[i].awaits;
        uint64_t sleep = awaits->cond ? 1U + awaits->may_tick : 0;
        state = digest_of(state, threads[i].past.digest + sleep);
    }
    return state;
}

static int64_t next_instant(void)
{
    int64_t next = NEVER;
    for (int i = 0; i < schedule.instant_count; i++)
        if (schedule.instants[i] > schedule.now && schedule.instants[i] < next)
            next = schedule.instants[i];
    return next;
}

static bool is_asleep(const obstacle *awaits)
{
    return (awaits->cond || (awaits->word && awaits->word->value == 0)) &&
           awaits->until > schedule.now;
}

static bool is_locked_out(const obstacle *awaits) { return awaits->mutex && awaits->mutex->owner; }

static bool can_move(const model_thread *self)
{
    const obstacle *awaits = &self->awaits;
    return !self->ended && !is_locked_out(awaits) && !is_asleep(awaits) && !awaits->quiet &&
           (!awaits->thread || awaits->thread->ended);
}

static void offer(decision *choice, move_kind kind, int index, bool preempts, bool injects)
{
    choice->moves[choice->count++] = (move){(char)kind, (uint8_t)index, preempts, injects};
}

static _Noreturn void end_with_all_blocked(void)
{
    const char *kind = NULL;
    for (int i = 0; i < thread_count; i++) {
        const obstacle *awaits = &threads[i].awaits;
        if (!threads[i].ended && is_locked_out(awaits))
            kind = "deadlock";
        else if (!threads[i].ended && !kind)
            kind = "lost wake-up";
    }
    if (kind)
        model_fail(kind, "no thread can move");
    memory_check_leaks();
    sync_check_leaks();
    os_check_leaks();
    finish(ENDED_WELL);
}

static bool is_owed_a_tick(const model_thread *self)
{
    return schedule.relies_on_ticks && self->awaits.may_tick && !is_locked_out(&self->awaits) &&
           !(schedule.ticked & 1U << self->number);
}

/* Comes before any injection is offered, so that none can rescue a schedule that is stuck. */
static void offer_way_out_of_silence(decision *choice)
{
    for (int i = 0; i < thread_count; i++)
        if (is_owed_a_tick(&threads[i]))
            offer(choice, MOVE_TICK, i, false, false);
    if (choice->count > 0)
        return;
    for (int i = 0; i < thread_count; i++)
        if (threads[i].awaits.quiet)
            offer(choice, MOVE_RUN, i, false, false);
    if (choice->count == 0 && next_instant() != NEVER)
        offer(choice, MOVE_IDLE, 0, false, false);
    if (choice->count == 0)
        end_with_all_blocked();
}

static void list_moves(decision *choice)
{
    choice->count = 0;
    if (can_move(running))
        offer(choice, MOVE_RUN, running->number, false, false);
    bool preempts = choice->count > 0 && !running->awaits.yields;
    for (int i = 0; i < thread_count; i++)
        if (&threads[i] != running && can_move(&threads[i]))
            offer(choice, MOVE_RUN, i, preempts, false);
    bool is_silent = choice->count == 0;
    if (is_silent)
        offer_way_out_of_silence(choice);
    for (int i = 0; i < thread_count; i++) {
        const obstacle *awaits = &threads[i].awaits;
        if (!is_asleep(awaits) || is_locked_out(awaits))
            continue;
        if (awaits->cond)
            offer(choice, MOVE_SPURIOUS, i, preempts, true);
        if (awaits->may_tick && !(is_silent && is_owed_a_tick(&threads[i])))
            offer(choice, MOVE_TICK, i, preempts, true);
        if (awaits->until < MODEL_DISTANT)
            offer(choice, MOVE_TIMEOUT, i, preempts, true);
    }
}

static move decide(decision *choice)
{
    if (++schedule.steps == MOST_STEPS)
        model_fail("livelock", "no end after %d steps", MOST_STEPS);
    choice->step = schedule.steps;
    choice->focused = schedule.focused;
    int position = choice->count > 1 ? schedule.choose(choice) : 0;
    if (position == ABANDON)
        finish(ENDED_ABANDONED);
    if (tracing)
        trace_move(choice->moves[position]);
    return choice->moves[position];
}

void note_progress(void) { schedule.ticked = 0; }

static void begin_tick(model_thread *self)
{
    self->is_in_tick = true;
    schedule.ticked |= 1U << self->number;
}

void await_turn(const char *operation, uint32_t place, obstacle awaits)
{
    running->operation = operation;
    running->place = place;
    running->awaits = awaits;
    if (awaits.cond || awaits.word || awaits.thread || awaits.quiet)
        running->is_in_tick = false;
    observe(place);
    decision choice;
    move next;
    for (list_moves(&choice); (next = decide(&choice)).kind == MOVE_IDLE; list_moves(&choice)) {
        schedule.now = schedule.idled_until = next_instant();
        note_progress();
    }
    model_thread *chosen = &threads[next.index];
    if (next.kind == MOVE_TICK)
        begin_tick(chosen);
    else if (!chosen->is_in_tick)
        note_progress();
    if (next.kind == MOVE_TIMEOUT)
        schedule.now = chosen->awaits.until;
    chosen->awaits = (obstacle){0};
    if (chosen != running)
        switch_to(chosen);
}

void thread_end(void)
{
    if (running->locks_held > 0)
        model_fail("misused lock", "thread %d ends with a mutex locked", running->number);
    os_end_thread();
    running->ended = true;
    for (;;)
        await_turn("end", 0, (obstacle){0});
}

static int choose_number(move_kind kind, int count)
{
    decision choice = {0};
    for (int i = 0; i < count; i++)
        offer(&choice, kind, i, false, kind != MOVE_VALUE && i > 0);
    observe((uint64_t)kind);
    int number = decide(&choice).index;
    observe((uint64_t)number);
    return number;
}

/* The choice stays out of the digest, which gains the store that is read. So a stale load reaches
 * the same state as a load that ran earlier, and the search merges the two. */
int choose_age(int count)
{
    if (count == 1)
        return 0;
    uint64_t digest = running->past.digest;
    int age = choose_number(MOVE_STALE, count);
    running->past.digest = digest;
    return age;
}

int model_choose(int count)
{
    if (count < 1 || count > MOST_MOVES)
        model_fail("limit of the model", "a choice among %d", count);
    return choose_number(MOVE_VALUE, count);
}

int64_t clock_peek(void) { return schedule.now; }

int64_t crew__clock(void)
{
    if (next_instant() != NEVER && choose_number(MOVE_CLOCK, 2) == 1) {
        schedule.now = next_instant();
        note_progress();
    }
    observe((uint64_t)schedule.now);
    return schedule.now;
}

int64_t model_instant(int ms)
{
    if (schedule.instant_count == MOST_INSTANTS)
        model_fail("limit of the model", "more than %d instants", MOST_INSTANTS);
    observe((uint64_t)schedule.now);
    return schedule.instants[schedule.instant_count++] = schedule.now + (int64_t)ms * NS_PER_MS;
}

int64_t model_idled_until(void) { return schedule.idled_until; }

void model_rely_on_ticks(void) { schedule.relies_on_ticks = true; }

void model_focus(bool on) { schedule.focused = on; }

void model_await_quiet(void)
{
    await_turn("await quiet", CALLER, (obstacle){.quiet = true});
    for (int i = 0; i < thread_count; i++) {
        if (&threads[i] == running)
            continue;
        acquire(&threads[i].past);
        threads[i].past.knows[i]++;
    }
}

int model_locks_held(void) { return running->locks_held; }
