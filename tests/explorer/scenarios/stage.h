/* What every scenario starts with, and the jobs that it submits.
 *
 * A scenario keeps its state on the stage or on its stack, never in a static. Its plain accesses
 * are checked for races as the library's are, so reading what a job wrote tests visibility. */
#ifndef EXPLORER_STAGE_H
#define EXPLORER_STAGE_H

#include "../model.h"

#include <crew/crew.h>

enum { MOST_SCENARIOS = 512, MOST_ACTORS = 3, DEFAULT_RANDOM_RUNS = 300, PROBE_ERROR = 7 };

typedef struct stage stage;

/* A job that counts what happens to it. After the scenario, and before anything is destroyed, an
 * accepted one must have run and settled. In the end its argument and value were freed once. */
typedef struct probe {
    stage *stage;
    crew_job_options options;
    void (*body)(struct probe *self);
    bool fails;
    bool gives_up; /* it returns CREW_CANCELLED */
    int retries;   /* so many of its first runs return crew_retry */
    int retry_ms;  /* the delay of each, or 0 */
    bool may_not_run;
    bool is_held; /* it waits for `may_finish` before its body */
    sync_word started;
    sync_word may_finish;

    crew_future *future; /* the stage releases it, if it is not NULL by then */
    crew_result source;  /* what a continuation was given */
    crew_status outcome; /* for the body to set */
    bool accepted;
    bool cancelled;
    int runs;
    bool gave_value;
    int args_freed;
    int values_freed;
} probe;

typedef struct actor {
    stage *stage;
    void (*act)(stage *s);
    sync_word *has_acted; /* a gate to open at the end, or NULL */
    sync_thread thread;
} actor;

/* The stage destroys the stream, the loop, the pool and the group, unless they are NULL by then. */
struct stage {
    bool spins;
    crew_pool *pool;
    crew_queue *queue; /* the pool's own */
    crew_queue *side;  /* for the scenario to create */
    crew_loop *loop;
    crew_stream *stream;
    crew_group *group;
    crew_promise *promise;
    crew_future *future;
    sync_word signal;
    sync_word unread_failures;
    int count;
    actor actors[MOST_ACTORS];
    int actor_count;
    probe *jobs;
    int jobs_used;
};

typedef struct scenario {
    const char *name;
    void (*run)(stage *s);
    int workers; /* 0: no pool */
    int limit;
    size_t capacity;
    bool callers_help;
    bool loop;
    bool needs_ticks;         /* one of its waits can end only through the periodic search */
    int jobs;                 /* probes that it uses */
    long random_runs;         /* if not 0, it is too large to search exhaustively */
    const char *must_fail_as; /* for a test of the model: the kind of failure that it must find */
} scenario;

void scenario_add(const scenario *self);

#define SCENARIO(title, ...)                                                                       \
    static void title(stage *s);                                                                   \
    __attribute__((constructor)) static void add_##title(void)                                     \
    {                                                                                              \
        static const scenario self = {.name = #title, .run = title, __VA_ARGS__};                  \
        scenario_add(&self);                                                                       \
    }                                                                                              \
    static void title(stage *s)

typedef struct performance {
    const scenario *script;
    bool spins;
} performance;

static inline const char *mode_of(const performance *show)
{
    return show->spins ? "spin" : "sleep";
}

static inline long random_runs_of(const scenario *script)
{
    return script->random_runs > 0 ? script->random_runs : DEFAULT_RANDOM_RUNS;
}

/* Thread 0 of a schedule. Takes a performance. */
void *perform(void *arg);

void create_pool(stage *s, crew_pool_options options);
void destroy_pool(stage *s);
void destroy_loop(stage *s);
void destroy_side(stage *s);
void detach_side(stage *s);
void shut_pool_down(stage *s); /* with no time limit */
void create_side(stage *s, crew_queue_options options);

void create_group(stage *s, crew_group_options options);

/* Runs `act` on a new thread. */
void spawn(stage *s, void (*act)(stage *s));
void join_actors(stage *s);

crew_status post(crew_queue *queue, probe *job);
crew_status post_microtask(crew_loop *loop, probe *job);
crew_status submit(crew_queue *queue, probe *job);
crew_status chain(crew_future *source, crew_queue *queue, probe *job);
crew_status push(crew_stream *stream, probe *job);

/* Submits it to the pool's own queue, with that body. */
void run_with(stage *s, probe *job, void (*body)(probe *self));

/* Joins it, and returns the outcome that its body set. */
crew_status outcome_of(probe *job);

/* These two let a millisecond pass whenever all threads are blocked. That is for the instants that
 * the library works out itself, from a rate or a period. The second runs `act` on a new thread. */
crew_result join_as_time_passes(probe *job);
void as_time_passes(stage *s, void (*act)(stage *s));

/* Each gives the job those options, and returns it. */
probe *keyed(probe *job, const char *key);
probe *retrying(probe *job, int retries, int delay_ms);

/* Puts it in the stage's group, and gives it a free_arg. It may not run. */
probe *grouped(stage *s, probe *job);

/* Gives it a free_arg, and a value with a free_value. */
probe *owning(probe *job);
void free_probe_value(void *value);

/* Submits it, and returns once it is running and waits for `may_finish`. The search leaves this
 * set-up out. */
void occupy(crew_queue *queue, probe *job);

bool cancel(probe *job);
void let_go(probe *job);

/* Bodies. */
void meet_the_other(probe *self); /* for jobs 0 and 1: each waits until the other starts */
void take_turn(probe *self);      /* the jobs run one at a time, in the order of their numbers */
void sleep_until_stopped(probe *self); /* opens `started`, and gives up when it is asked to stop */
void run_alone(probe *self);           /* a race, unless such jobs run one after the other */
void await_signal(probe *self);

/* These bodies wait for the next job, and set `outcome`. The last two submit it first. */
void join_next(probe *self);
void submit_and_join_next(probe *self);
void submit_and_help_next(probe *self);

/* For spawn. */
void cancel_first_job(stage *s);
void finish_first_job(stage *s);
void cancel_all_jobs(stage *s);
void cancel_pending_jobs(stage *s);
void post_second_job(stage *s);
void pause_and_resume(stage *s);
void close_queue(stage *s);
void cancel_group(stage *s);
void release_group(stage *s);
void settle_promise(stage *s);

#define expect_ok(call) expect((call) == CREW_OK)

static inline void open_gate(sync_word *gate) { sync_store(gate, 1); }
static inline void await_gate(const sync_word *gate) { model_await(gate, NEVER); }
static inline crew_deadline in_ms(int ms) { return (crew_deadline){model_instant(ms)}; }
static inline crew_deadline distant(void) { return (crew_deadline){MODEL_DISTANT}; }

#endif
