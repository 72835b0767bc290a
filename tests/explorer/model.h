/* What a scenario can ask of the modelled machine, beside the platform layer itself. */
#ifndef EXPLORER_MODEL_H
#define EXPLORER_MODEL_H

#include <platform/os.h>
#include <platform/sync.h>

/* Ends the schedule as a failure of that kind. */
_Noreturn void model_fail(const char *kind, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define expect(condition)                                                                          \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : model_fail("failed assertion", "%s in %s, line %d", #condition, __func__, __LINE__))

/* A number below `count`. The exhaustive search tries each. */
int model_choose(int count);

/* The exhaustive search branches only while this is on, which keeps set-up out of its count. */
void model_focus(bool on);

/* Waits until no other thread can move, and then sees all that they did. No time passes. */
void model_await_quiet(void);

/* Waits until the word is not zero. False if `until` came first. */
bool model_await(const sync_word *word, int64_t until);

/* Waits as edge-triggered epoll does. False if the timeout (-1: none) came first. */
bool model_await_descriptor(int descriptor, int timeout_ms);

/* The instant that many milliseconds ahead. When every thread is blocked the clock jumps to the
 * next such instant and to no other, so no other timed wait can hide a lost wake-up. */
int64_t model_instant(int ms);

/* An instant that never comes. */
#define MODEL_DISTANT (INT64_MAX / 2)

/* Where the clock last jumped to because every thread was blocked, or 0. */
int64_t model_idled_until(void);

/* From now on a napping thread gets a tick whenever no thread can move. Without this call, ticks
 * are only injected, so a schedule that relies on one ends as a lost wake-up. */
void model_rely_on_ticks(void);

/* For tests of the model: treats the next wake-up, broadcast or notifier as a mutant does. */
void model_drop_next_wake_up(void);

void model_set_cpus(int count);
int model_locks_held(void);

#endif
