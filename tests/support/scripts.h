/* A job whose runs follow a script, for the tests of jobs that run more than once. */
#ifndef TEST_SCRIPTS_H
#define TEST_SCRIPTS_H

#include "stopping.h"

#include <ctype.h>

/* Each run does what the next letter says, and the last letter stands for all later runs.
 *   o  succeeds             r  retries at once      s  sleeps until asked to stop, and gives up
 *   f  fails                m  retries in 2 ms      t  sleeps likewise, and retries at once
 *   c  gives up unasked     h  retries in an hour   w  sleeps likewise, and succeeds
 * A capital letter first passes `hold`. A failure's error is the number of its run. Every run
 * returns a value, and freeing that value counts in `freed_values`. */
typedef struct script {
    const char *steps;
    char letter; /* each run notes it, unless it is 0 */
    gate hold;
    atomic_int runs, freed_args, freed_values;
    int attempt;       /* of the latest run */
    bool began_early;  /* some run began before `due` */
    crew_deadline due; /* the time that the latest retry named */
} script;

#define SCRIPT(...) ((script){.hold = CLOSED_GATE, .steps = __VA_ARGS__})
#define PLAY(queue, a_script, ...)                                                                 \
    SUBMIT(queue, follow_script, a_script, .free_arg = free_script, .free_value = count_task,      \
           __VA_ARGS__)

static inline crew_result take_step(script *self, int step, int run)
{
    if (strchr("stw", step))
        crew_sleep_until(crew_never());
    switch (step) {
    case 'o':
    case 'w': return crew_ok(NULL);
    case 'f': return crew_fail(run);
    case 'r':
    case 't': return crew_retry(run, crew_never());
    case 'm': return crew_retry(run, self->due = crew_in_ms(2));
    case 'h': return crew_retry(run, self->due = in_an_hour());
    default: return status_only(CREW_CANCELLED);
    }
}

static inline crew_result follow_script(void *a_script)
{
    script *self = a_script;
    self->attempt = crew_attempt();
    self->began_early |= crew_now().ns < self->due.ns;
    if (self->letter)
        note_task(as_pointer(self->letter));
    int run = ++self->runs;
    int length = (int)strlen(self->steps);
    int step = (unsigned char)self->steps[(run < length ? run : length) - 1];
    if (isupper(step))
        gate_pass(&self->hold);
    crew_result result = take_step(self, tolower(step), run);
    result.value = &self->freed_values;
    return result;
}

static inline void free_script(void *a_script) { ((script *)a_script)->freed_args++; }

/* For when the job's last handle has gone, and its queue is idle. */
#define assert_played(a_script, expected_runs)                                                     \
    do {                                                                                           \
        ck_assert_int_eq((a_script).runs, expected_runs);                                          \
        ck_assert_int_eq((a_script).freed_values, expected_runs);                                  \
        ck_assert_int_eq((a_script).freed_args, 1);                                                \
        ck_assert(!(a_script).began_early);                                                        \
    } while (0)

/* Returns once the job has run, and nothing of its queue is pending or running. */
static inline void await_between_runs(const script *self, const crew_queue *queue)
{
    await_that(self->runs > 0);
    for (crew_stats now = stats_of(queue); now.running + now.pending > 0; now = stats_of(queue))
        sched_yield();
}

#endif
