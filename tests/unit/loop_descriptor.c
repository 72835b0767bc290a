/* A loop inside another event loop: its descriptor, its timeout and poll. */
#include "composition.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/epoll.h>
#include <sys/resource.h>
#include <uv.h>
#endif

static crew_future *set_timer(crew_loop *loop, crew_deadline start_at)
{
    return submit_with(crew_loop_queue(loop), return_arg, NULL,
                       (crew_job_options){.start_at = start_at});
}

static void cancel_and_release(crew_future *future)
{
    ck_assert(crew_cancel(future));
    crew_release(future);
}

TEST(an_idle_loop_is_quiet_and_its_poll_does_not_block)
{
    crew_loop *loop = new_loop();
    pledge never = new_pledge();
    crew_release(then(never.future, crew_loop_queue(loop), pass_on, NULL));
    ck_assert(!has_fired(loop));
    ck_assert_int_eq(crew_loop_timeout_ms(loop), -1);
    assert_ok(crew_loop_poll(loop));
    ck_assert(!has_fired(loop));
    assert_ok(crew_loop_destroy(loop));
    discard(never);
}

enum { POST, MICROTASK, CONTINUATION, CANCELLED_SOURCE, RESUME, ARRIVALS };

static void bring_work(int how, crew_loop *loop, atomic_int *calls)
{
    crew_queue *queue = crew_loop_queue(loop);
    if (how == POST) {
        assert_ok(crew_post(queue, count_task, calls));
    } else if (how == MICROTASK) {
        assert_ok(crew_loop_microtask(loop, count_task, calls));
    } else if (how == RESUME) {
        crew_queue_pause(queue);
        assert_ok(crew_post(queue, count_task, calls));
        assert_ok(crew_loop_poll(loop));
        ck_assert_int_eq(crew_loop_timeout_ms(loop), -1);
        crew_queue_resume(queue);
    } else {
        crew_pool *pool = new_pool(1);
        crew_queue_pause(crew_pool_queue(pool));
        crew_future *job = submit(crew_pool_queue(pool), return_arg, NULL);
        crew_release(then(job, queue, count_and_pass_on, calls));
        if (how == CANCELLED_SOURCE)
            ck_assert(crew_cancel(job));
        crew_release(job);
        assert_ok(crew_pool_destroy(pool));
    }
}

/* The first round asks for the descriptor only once the work is there. */
TEST_EACH(the_descriptor_fires_when_work_arrives_and_poll_quiets_it, ARRIVALS)
{
    crew_loop *loop = new_loop();
    atomic_int calls = 0;
    for (int round = 1; round <= 3; round++) {
        bring_work(_i, loop, &calls);
        ck_assert(has_fired(loop));
        ck_assert_int_eq(crew_loop_timeout_ms(loop), 0);
        assert_ok(round == 2 ? crew_loop_run(loop) : crew_loop_poll(loop));
        ck_assert_int_eq(calls, round);
        ck_assert(!has_fired(loop));
    }
    assert_ok(crew_loop_destroy(loop));
}

TEST(the_descriptor_fires_for_what_an_await_leaves)
{
    crew_loop *loop = new_loop();
    ck_assert(!has_fired(loop));
    crew_future *first = submit(crew_loop_queue(loop), return_arg, NULL);
    crew_release(submit(crew_loop_queue(loop), return_arg, NULL));
    assert_ok(crew_loop_await(loop, first).status);
    ck_assert(has_fired(loop));
    crew_release(first);
    assert_ok(crew_loop_destroy(loop));
}

TEST(ten_thousand_completions_between_two_polls_cost_one_write)
{
    enum { COMPLETIONS = 10000 };
    crew_pool *pool = new_pool(2);
    crew_loop *loop = new_loop();
    int descriptor = crew_loop_fd(loop);
    assert_ok(crew_loop_poll(loop));
    atomic_int calls = 0;
    for (int i = 0; i < COMPLETIONS; i++) {
        crew_future *job = NULL;
        crew_submit(crew_pool_queue(pool), return_arg, NULL, &job);
        crew_then(job, crew_loop_queue(loop), count_and_pass_on, &calls, NULL, NULL);
        crew_release(job);
    }
    assert_ok(crew_pool_destroy(pool));

#ifdef _WIN32
    ck_assert_int_eq(take_datagrams(descriptor), 1);
#else
    /* Each write is a 64-bit 1: an eventfd adds them up, and a pipe lines them up. */
    uint64_t written[2] = {0};
    ck_assert_int_eq(read(descriptor, written, sizeof written), sizeof *written);
    ck_assert_uint_eq(written[0], 1);
#endif
    do
        assert_ok(crew_loop_poll(loop));
    while (calls < COMPLETIONS && has_fired(loop)); /* a poll that lasts long stops early */
    ck_assert_int_eq(calls, COMPLETIONS);
    assert_ok(crew_loop_destroy(loop));
}

TEST(the_timeout_is_rounded_up)
{
    crew_loop *loop = new_loop();
    crew_deadline due = crew_in_ms(AN_HOUR_IN_MS);
    crew_future *timer = set_timer(loop, due);
    int64_t before = crew_now().ns;
    int64_t timeout_ns = crew_loop_timeout_ms(loop) * INT64_C(1000000);
    ck_assert_int_ge(timeout_ns, due.ns - crew_now().ns);
    ck_assert_int_lt(timeout_ns, due.ns - before + 1000000);
    cancel_and_release(timer);
    ck_assert_int_eq(crew_loop_timeout_ms(loop), -1);
    assert_ok(crew_loop_destroy(loop));
}

TEST_EACH(the_timeout_is_at_most_int_max, 2)
{
    crew_loop *loop = new_loop();
    crew_release(set_timer(loop, crew_in_ms(_i ? INT64_MAX : INT_MAX * INT64_C(2))));
    ck_assert_int_eq(crew_loop_timeout_ms(loop), INT_MAX);
    assert_ok(crew_loop_destroy(loop));
}

TEST(a_timer_that_is_due_has_timeout_zero_and_poll_runs_it)
{
    crew_loop *loop = new_loop();
    crew_deadline due = crew_in_ms(2);
    crew_future *timer = set_timer(loop, due);
    await_that(crew_now().ns >= due.ns);
    ck_assert_int_eq(crew_loop_timeout_ms(loop), 0);
    assert_ok(crew_loop_poll(loop));
    ck_assert(crew_is_settled(timer));
    ck_assert_int_eq(crew_loop_timeout_ms(loop), -1);
    crew_release(timer);
    assert_ok(crew_loop_destroy(loop));
}

/* Brings a user of the descriptor to where it would sleep. */
static void settle_down(crew_loop *loop)
{
    assert_ok(crew_loop_poll(loop));
    ck_assert_int_ne(crew_loop_timeout_ms(loop), 0);
    ck_assert(!has_fired(loop));
}

static crew_deadline in_hours(int64_t hours) { return crew_in_ms(hours * AN_HOUR_IN_MS); }

TEST(the_descriptor_fires_each_time_that_the_timeout_shortens)
{
    crew_loop *loop = new_loop();
    settle_down(loop);
    crew_future *third = set_timer(loop, in_hours(3));
    ck_assert(has_fired(loop));
    settle_down(loop);
    crew_future *first = set_timer(loop, in_hours(1));
    ck_assert(has_fired(loop));
    settle_down(loop);
    crew_future *fourth = set_timer(loop, in_hours(4));
    ck_assert(!has_fired(loop));

    /* The timeout grows without a poll, and then shortens again. */
    cancel_and_release(first);
    ck_assert_int_gt(crew_loop_timeout_ms(loop), INT64_C(2) * AN_HOUR_IN_MS);
    crew_release(set_timer(loop, in_hours(2)));
    ck_assert(has_fired(loop));
    crew_release(third);
    crew_release(fourth);
    assert_ok(crew_loop_destroy(loop));
}

static void set_timer_for_an_hour(void *loop) { crew_release(set_timer(loop, in_hours(1))); }

TEST(a_timer_set_by_a_callback_shortens_the_timeout_too)
{
    crew_loop *loop = new_loop();
    settle_down(loop);
    assert_ok(crew_post(crew_loop_queue(loop), set_timer_for_an_hour, loop));
    assert_ok(crew_loop_poll(loop));
    ck_assert(has_fired(loop));
    settle_down(loop);
    assert_ok(crew_loop_destroy(loop));
}

/* Round trips to a pool, then a burst of microtasks too long for one poll, then timers. Each stage
 * starts the next, so a wake-up that is missed anywhere stops the whole. */
typedef struct errand {
    crew_pool *pool;
    crew_loop *loop;
    int steps;
    bool done;
} errand;

enum { TRIPS = 1000, MICROTASKS = 5000, TIMERS = 3, STEPS = TRIPS + MICROTASKS + TIMERS };

static void take_step(void *an_errand);

static crew_result step_in_timer(void *an_errand)
{
    take_step(an_errand);
    return crew_ok(NULL);
}

static crew_result step_after(crew_result source, void *an_errand)
{
    take_step(an_errand);
    return source;
}

static void take_step(void *an_errand)
{
    errand *self = an_errand;
    crew_queue *queue = crew_loop_queue(self->loop);
    int step = self->steps++;
    if (step < TRIPS) {
        crew_future *job = NULL;
        crew_submit(crew_pool_queue(self->pool), return_arg, NULL, &job);
        crew_then(job, queue, step_after, self, NULL, NULL);
        if (step % 3 == 0)
            crew_cancel(job);
        crew_release(job);
    } else if (step < TRIPS + MICROTASKS) {
        crew_loop_microtask(self->loop, take_step, self);
    } else if (step < STEPS) {
        crew_submit_with(queue, step_in_timer, self, &(crew_job_options){.start_at = crew_in_ms(2)},
                         NULL);
    } else {
        self->done = true;
    }
}

static void drive_with_poll(errand *self)
{
    struct pollfd descriptor = {.fd = crew_loop_fd(self->loop), .events = POLLIN};
    while (!self->done && poll(&descriptor, 1, crew_loop_timeout_ms(self->loop)) >= 0)
        assert_ok(crew_loop_poll(self->loop));
}

static void run_errand(void (*drive)(errand *))
{
    errand work = {.pool = new_pool(2), .loop = new_loop()};
    take_step(&work);
    drive(&work);
    ck_assert_int_eq(work.steps, STEPS + 1);
    assert_ok(crew_loop_destroy(work.loop));
    assert_ok(crew_pool_destroy(work.pool));
}

TEST(poll_can_drive_the_loop) { run_errand(drive_with_poll); }

#ifndef _WIN32 /* tests/windows/platform.c tests the socket */
/* The timeout is used only for the timers, so all else must come as an edge. */
static void drive_with_edge_triggered_epoll(errand *self)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    ck_assert_int_eq(epoll_ctl(epoll, EPOLL_CTL_ADD, crew_loop_fd(self->loop), &event), 0);
    while (!self->done) {
        int timeout = self->steps > TRIPS + MICROTASKS ? crew_loop_timeout_ms(self->loop) : -1;
        if (epoll_wait(epoll, &event, 1, timeout) < 0)
            break;
        assert_ok(crew_loop_poll(self->loop));
    }
    close(epoll);
}

typedef struct uv_driver {
    errand *errand;
    uv_poll_t descriptor;
    uv_timer_t timer;
} uv_driver;

static void on_uv_timeout(uv_timer_t *timer)
{
    uv_driver *self = timer->loop->data;
    assert_ok(crew_loop_poll(self->errand->loop));
    int timeout = crew_loop_timeout_ms(self->errand->loop);
    if (self->errand->done) {
        uv_close((uv_handle_t *)&self->descriptor, NULL);
        uv_close((uv_handle_t *)timer, NULL);
    } else if (timeout < 0) {
        uv_timer_stop(timer);
    } else {
        uv_timer_start(timer, on_uv_timeout, (uint64_t)timeout, 0);
    }
}

static void on_uv_readable(uv_poll_t *descriptor, int status, int events)
{
    (void)events;
    if (status == 0)
        on_uv_timeout(&((uv_driver *)descriptor->loop->data)->timer);
}

static void drive_with_libuv(errand *self)
{
    uv_driver driver = {.errand = self};
    uv_loop_t outer;
    ck_assert_int_eq(uv_loop_init(&outer), 0);
    outer.data = &driver;
    ck_assert_int_eq(uv_timer_init(&outer, &driver.timer), 0);
    ck_assert_int_eq(uv_poll_init(&outer, &driver.descriptor, crew_loop_fd(self->loop)), 0);
    ck_assert_int_eq(uv_poll_start(&driver.descriptor, UV_READABLE, on_uv_readable), 0);
    ck_assert_int_eq(uv_run(&outer, UV_RUN_DEFAULT), 0);
    ck_assert_int_eq(uv_loop_close(&outer), 0);
}

TEST(edge_triggered_epoll_can_drive_the_loop) { run_errand(drive_with_edge_triggered_epoll); }

TEST(libuv_can_drive_the_loop) { run_errand(drive_with_libuv); }

static int lowest_free_descriptor(void)
{
    int probe = dup(STDERR_FILENO);
    ck_assert_int_eq(close(probe), 0);
    return probe;
}

TEST(the_descriptor_is_close_on_exec_and_destroy_closes_it)
{
    crew_loop *loop = new_loop();
    int descriptor = crew_loop_fd(loop);
    ck_assert_int_eq(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
    assert_ok(crew_loop_destroy(loop));
    ck_assert_int_eq(fcntl(descriptor, F_GETFD), -1);
}

static int count_descriptors(bool only_inheritable)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        int flags = fcntl(descriptor, F_GETFD);
        count += flags >= 0 && !(only_inheritable && (flags & FD_CLOEXEC));
    }
    return count;
}

/* Without eventfd there is a pipe, whose other end the caller never sees. */
TEST(no_hidden_descriptor_outlasts_an_exec_or_the_loop)
{
    int all = count_descriptors(false);
    int inheritable = count_descriptors(true);
    crew_loop *loop = new_loop();
    ck_assert_int_eq(count_descriptors(true), inheritable);
    assert_ok(crew_loop_destroy(loop));
    ck_assert_int_eq(count_descriptors(false), all);
}

TEST(without_a_descriptor_create_says_why)
{
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
    struct rlimit none_left = {(rlim_t)lowest_free_descriptor(), usual.rlim_max};
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &none_left), 0);
    crew_loop *loop = as_pointer(1);
    crew_status status = crew_loop_create(&loop);
    int cause = errno;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_status(status, CREW_SYSTEM);
    ck_assert_int_eq(cause, EMFILE);
    ck_assert_ptr_null(loop);
}
#endif
