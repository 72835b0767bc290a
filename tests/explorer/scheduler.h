/* Modelled threads, as coroutines of one real thread, and the points at which they take turns. */
#ifndef EXPLORER_SCHEDULER_H
#define EXPLORER_SCHEDULER_H

#include "model.h"

enum { MOST_THREADS = 8, MOST_MOVES = 32, MOST_STEPS = 200000, MOST_CALLS = 256 };

/* The code that called the function which says this. */
#define CALLER ((uint32_t)(uintptr_t)__builtin_return_address(0) - 1)

/* The past of a thread, or of the last change to a lock or an atomic. */
typedef struct history {
    uint32_t knows[MOST_THREADS]; /* a vector clock: what happened before it */
    uint64_t digest;              /* equal digests mean the same events in the same causal order */
} history;

/* What must hold before a thread can take its next step. Zeroed: nothing. */
typedef struct obstacle {
    const sync_mutex *mutex; /* is free */
    const sync_cond *cond;   /* has been broadcast, which clears this, or `until` has come */
    const sync_word *word;   /* is not zero, or `until` has come */
    int64_t until;
    const struct model_thread *thread; /* has ended */
    bool quiet;                        /* no other thread can move */
    bool yields;                       /* a switch here is not a preemption */
    bool may_tick;                     /* a tick ends the wait for `cond` */
} obstacle;

typedef struct model_thread {
    int number;
    history past;
    obstacle awaits;
    const char *operation; /* its next one */
    uint32_t place;        /* of that operation */
    const void *stack_in_use;
    int locks_held;
    int call_depth;
    bool is_in_tick; /* from the return of its nap until it next sleeps */
    bool ended;
    bool joined;
} model_thread;

extern model_thread threads[MOST_THREADS];
extern int thread_count;
extern model_thread *running;

/* The letters are those of a printed schedule. */
typedef enum move_kind {
    MOVE_RUN = 'r',      /* that thread takes a step */
    MOVE_SPURIOUS = 's', /* its wait returns for no reason */
    MOVE_TIMEOUT = 't',  /* the clock jumps to the end of its timed wait */
    MOVE_TICK = 'k',     /* its nap returns false */
    MOVE_IDLE = 'i',     /* all are blocked, and the clock jumps to the next instant */
    MOVE_CLOCK = 'c',    /* a read of the clock finds that the next instant has come (1) or not */
    MOVE_STALE = 'o',    /* a load reads the latest store (0), or an older one */
    MOVE_VALUE = 'v',    /* what model_choose returns */
} move_kind;

typedef struct move {
    char kind;
    uint8_t index;
    bool preempts;
    bool injects;
} move;

/* The first move is the default, and neither preempts nor injects. */
typedef struct decision {
    int step;
    int count;
    bool focused;
    move moves[MOST_MOVES];
} decision;

enum { ABANDON = -1 };

/* Returns the position of the move to make, or ABANDON. Called only when there is a choice. */
typedef int (*strategy)(const decision *choice);

typedef enum ending { ENDED_WELL = 1, ENDED_ABANDONED, ENDED_IN_FAILURE } ending;

void scheduler_init(void);

/* Runs one schedule, with `main` as thread 0. */
ending scheduler_run(void *(*main)(void *), void *arg, strategy choose);

/* Steps of the current or last schedule. */
int scheduler_steps(void);

/* Equal for two moments from which the same things can happen. */
uint64_t scheduler_state(void);

/* Lets others run, and returns when this thread is chosen and nothing is in its way. */
void await_turn(const char *operation, uint32_t place, obstacle awaits);

model_thread *thread_spawn(void *(*run)(void *), void *arg);
_Noreturn void thread_end(void);

/* Something has happened that a napping thread's next tick might see. */
void note_progress(void);

/* For each thread, where its unfinished functions were called from, outermost first. */
extern uint32_t call_stacks[MOST_THREADS][MOST_CALLS];

/* Constructors call these before any thread runs. */
static inline void thread_enter_function(uint32_t caller)
{
    if (!running)
        return;
    if (running->call_depth == MOST_CALLS)
        model_fail("limit of the model", "more than %d nested calls", MOST_CALLS);
    call_stacks[running->number][running->call_depth++] = caller;
}

static inline void thread_leave_function(void)
{
    if (running)
        running->call_depth--;
}

/* Where the running function was called from (1), or its caller (2), and so on. 0 past the end. */
static inline uint32_t thread_caller(int level)
{
    int position = running->call_depth - level;
    return position >= 0 ? call_stacks[running->number][position] : 0;
}

/* Which of `count` stores a load reads, where 0 is the latest. Any other is an injection. */
int choose_age(int count);

/* The time, without giving it a chance to move. */
int64_t clock_peek(void);

static inline uint64_t digest_of(uint64_t first, uint64_t second)
{
    uint64_t mixed = (first ^ (second << 29 | second >> 35)) * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) + second + 1;
    mixed *= UINT64_C(0xd6e8feb86659fd93);
    return mixed ^ mixed >> 29;
}

/* What the running thread does next may depend on this value. */
static inline void observe(uint64_t value)
{
    running->past.digest = digest_of(running->past.digest, value);
}

static inline void acquire(const history *from)
{
    for (int i = 0; i < MOST_THREADS; i++)
        if (running->past.knows[i] < from->knows[i])
            running->past.knows[i] = from->knows[i];
    observe(from->digest);
}

static inline void release(history *to)
{
    *to = running->past;
    running->past.knows[running->number]++;
}

#endif
