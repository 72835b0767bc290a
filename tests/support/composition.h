/* Short ways to make promises, continuations and loops. They assert, so are for the main thread. */
#ifndef TEST_COMPOSITION_H
#define TEST_COMPOSITION_H

#include "support.h"

#include <poll.h>

#define assert_outcome(actual, wanted_status, wanted_error, wanted_number)                         \
    do {                                                                                           \
        crew_result outcome_ = (actual);                                                           \
        check_status(outcome_.status, wanted_status, #actual, __FILE__, __LINE__);                 \
        ck_assert_int_eq(outcome_.error, wanted_error);                                            \
        ck_assert_int_eq(as_number(outcome_.value), wanted_number);                                \
    } while (0)

enum { AN_HOUR_IN_MS = 60 * 60 * 1000 };

typedef struct pledge {
    crew_promise *promise;
    crew_future *future;
} pledge;

static inline pledge new_pledge(void)
{
    pledge made = {0};
    assert_ok(crew_promise_create(&made.promise, &made.future));
    return made;
}

static inline void fulfil(pledge self, intptr_t number)
{
    ck_assert(crew_promise_settle(self.promise, crew_ok(as_pointer(number))));
}

/* Settles it if nothing has, and releases the future. */
static inline void discard(pledge self)
{
    crew_promise_settle(self.promise, crew_ok(NULL));
    crew_release(self.future);
}

static inline crew_future *settled_as(crew_result result)
{
    pledge made = new_pledge();
    ck_assert(crew_promise_settle(made.promise, result));
    return made.future;
}

static inline crew_future *then_with(crew_future *source, crew_queue *queue, crew_then_fn fn,
                                     void *arg, crew_job_options options)
{
    crew_future *next = NULL;
    assert_ok(crew_then(source, queue, fn, arg, &options, &next));
    return next;
}

static inline crew_future *then(crew_future *source, crew_queue *queue, crew_then_fn fn, void *arg)
{
    return then_with(source, queue, fn, arg, (crew_job_options){0});
}

/* Continuations. */
static inline crew_result pass_on(crew_result source, void *unused)
{
    (void)unused;
    return source;
}

static inline crew_result add_one(crew_result source, void *unused)
{
    (void)unused;
    source.value = as_pointer(as_number(source.value) + 1);
    return source;
}

static inline crew_result count_and_pass_on(crew_result source, void *an_atomic_int)
{
    count_task(an_atomic_int);
    return source;
}

/* Jobs. */
static inline crew_result join_arg(void *future) { return crew_join(future); }

static inline crew_result status_only(crew_status status) { return (crew_result){status, 0, NULL}; }

/* An on_unread_failure. */
static inline void count_unread(crew_result result, void *an_atomic_int)
{
    (void)result;
    count_task(an_atomic_int);
}

static inline crew_loop *new_loop(void)
{
    crew_loop *loop = NULL;
    assert_ok(crew_loop_create(&loop));
    return loop;
}

static inline bool has_fired(const crew_loop *loop)
{
    struct pollfd descriptor = {.fd = crew_loop_fd(loop), .events = POLLIN};
    return poll(&descriptor, 1, 0) == 1;
}

#endif
