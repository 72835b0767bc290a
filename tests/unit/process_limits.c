/* A pool in a process that has large thread-locals or a raised stack limit. */
#include "scenes.h"

#include <alloca.h>
#include <sys/resource.h>

enum { KIB = 1024, MIB = 1024 * KIB };

static void run_on_worker(size_t stack_size, crew_job_fn fn, void *arg)
{
    scene *s = IDLE_SCENE(.workers = 1, .stack_size = stack_size);
    assert_ok(call_in_job(s->queue, fn, arg));
    scene_end(s);
}

static _Thread_local volatile char large_thread_local[512 * KIB];

/* Writes from the top down, so that a stack that is too small ends at its guard page. */
static crew_result use_stack(void *bytes)
{
    large_thread_local[0] = 1;
    volatile char *block = alloca((size_t)as_number(bytes));
    for (intptr_t offset = as_number(bytes) - 1; offset >= 0; offset -= KIB)
        block[offset] = large_thread_local[0];
    return crew_ok(NULL);
}

static const int stack_sizes[] = {64 * KIB, 640 * KIB, 2 * MIB};

TEST_EACH(thread_locals_take_nothing_from_the_stack_asked_for, LENGTH(stack_sizes))
{
    run_on_worker((size_t)stack_sizes[_i], use_stack, as_pointer(stack_sizes[_i]));
}

static void set_stack_limit(rlim_t bytes)
{
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_STACK, &limit), 0);
    limit.rlim_cur = bytes;
    ck_assert_msg(setrlimit(RLIMIT_STACK, &limit) == 0, "the hard stack limit is too low");
}

static const struct {
    rlim_t limit;
    int usable;
} limits[] = {{(rlim_t)64 * MIB, 64 * MIB}, {MIB, 8 * MIB}, {RLIM_INFINITY, 8 * MIB}};

TEST_EACH(the_default_stack_is_the_larger_of_8_mib_and_a_finite_limit, LENGTH(limits))
{
    set_stack_limit(limits[_i].limit);
    run_on_worker(0, use_stack, as_pointer(limits[_i].usable));
}

static crew_result read_stack_size(void *size)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return crew_fail(0);
    pthread_attr_getstacksize(&attributes, size);
    pthread_attr_destroy(&attributes);
    return crew_ok(NULL);
}

TEST(the_limit_does_not_enlarge_a_stack_size_that_was_given)
{
    set_stack_limit((rlim_t)64 * MIB);
    size_t size = 0;
    run_on_worker(MIB, read_stack_size, &size);
    ck_assert_uint_lt(size, (size_t)8 * MIB);
}
