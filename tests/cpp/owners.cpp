/* Pools, queues, loops and streams, and the options of their jobs. */
#include <crew/crew.h>

/* Argument-dependent lookup must not lead crew.hpp to a function of the program. */
void check(crew_status) = delete;

#include "support.hpp"

TEST(a_pool_finishes_its_jobs_and_those_that_they_add)
{
    std::atomic<int> ran{0};
    {
        crew::pool pool(2);
        ck_assert_int_eq(pool.workers(), 2);
        for (int i = 0; i < 100; i++)
            pool.post([&] { pool.post([capture = counted(ran)] {}); });
    }
    ck_assert_int_eq(ran, 100);
}

TEST(a_future_outlives_its_pool)
{
    auto future = crew::pool(1).submit([] { return std::string("kept"); });
    ck_assert(future.get() == "kept");
}

TEST(bad_options_throw)
{
    assert_error(CREW_INVALID, crew::pool(-1));
    crew::pool pool(1);
    crew_queue_options options{};
    options.limit = -1;
    assert_error(CREW_INVALID, crew::queue(pool, options));
}

TEST(an_error_has_the_status_in_words_and_errno)
{
    auto refuse = [] {
        errno = EAGAIN;
        crew::check(CREW_SYSTEM);
    };
    auto refusal = thrown_by<crew::error>(refuse, __LINE__);
    ck_assert_str_eq(refusal.what(), crew_status_text(CREW_SYSTEM));
    ck_assert_int_eq(refusal.code(), EAGAIN);
}

TEST(a_queue_keeps_its_limit_and_finishes_its_jobs)
{
    std::string order;
    crew::pool pool(4);
    {
        crew_queue_options options{};
        options.limit = 1;
        crew::queue serial(pool, options);
        for (char letter = 'a'; letter <= 'z'; letter++)
            serial.post([&order, letter] { order += letter; });
    }
    ck_assert_str_eq(order.c_str(), "abcdefghijklmnopqrstuvwxyz");
}

TEST(a_queue_may_be_destroyed_by_its_own_job)
{
    static std::atomic<int> blocks{0};
    crew_allocator counting = {[](size_t size, void *) { return blocks++, malloc(size); },
                               [](void *block, void *) { blocks--, free(block); }, nullptr};
    crew_pool_options options{};
    options.workers = 1;
    options.allocator = &counting;
    bool later_job_ran = false;
    {
        gate held;
        crew::pool pool(options);
        auto owner = std::make_unique<crew::queue>(pool);
        crew::queue_ref queue = *owner;
        occupy(queue, held);
        queue.post([owner = std::move(owner)] {});
        queue.post([&] { later_job_ran = true; });
        held.open();
    }
    ck_assert(later_job_ran);
    ck_assert_int_eq(blocks, 0);
}

TEST(a_pool_waits_for_all_of_its_queues)
{
    bool ran = false;
    crew::pool pool(1);
    crew::queue other(pool);
    crew_job_options options{};
    options.start_at = crew::after(5ms);
    other.submit([&] { ran = true; }, options);
    pool.wait_idle();
    ck_assert(ran);
}

static void nothing() {}

TEST(a_live_queue_can_be_changed_and_watched)
{
    crew::pool pool(2);
    crew_queue_options options{};
    options.capacity = 1;
    crew::queue queue(pool, options);
    queue.pause();
    queue.set_limit(1);
    queue.set_capacity(2);
    queue.set_rate(1000, 5);
    options = queue.get_options();
    ck_assert(options.limit == 1 && options.capacity == 2 && options.burst == 5);
    queue.submit(nothing);
    queue.submit(nothing);
    assert_error(CREW_FULL, queue.submit(nothing, crew::job_options().admit_by(0s)));
    auto room = queue.when_room(), idle = queue.when_idle();
    ck_assert(queue.pending() == 2 && queue.running() == 0 && !queue.wait_idle(1ms));
    ck_assert(!room.ready() && !idle.ready());
    ck_assert_uint_eq(queue.cancel_pending(), 2);
    room.get();
    idle.get();
    queue.close();
    ck_assert_int_eq(queue.try_post(nothing).status(), CREW_CLOSED);
    ck_assert_int_eq(pool.try_post(nothing).status(), CREW_OK);
    ck_assert(queue.stats().cancelled == 2 && queue.stats().refused == 2);
}

TEST(shutdown_says_how_the_work_ended)
{
    ck_assert_int_eq(crew::pool(1).shutdown(1h), CREW_OK);
    gate held;
    crew::pool pool(1);
    pool.submit([&] { held.pass(); }, crew::job_options().label("stuck"));
    held.await_arrivals(1);
    ck_assert_str_eq(pool.activity(0).label, "stuck");
    auto waiting = pool.submit(nothing);
    ck_assert_int_eq(pool.shutdown(1ms, 2ms), CREW_TIMEOUT);
    assert_error(CREW_CANCELLED, waiting.get());
    held.open();
}

/* ---- Options ---- */

TEST(durations_in_options_count_from_each_submit)
{
    crew::pool pool(1);
    const auto options = crew::job_options().delay(2ms).timeout(1h);
    for (int i = 0; i < 2; i++) {
        auto before = std::chrono::steady_clock::now();
        auto left = pool.submit(crew::time_left, options).get();
        ck_assert(std::chrono::steady_clock::now() - before >= 2ms);
        ck_assert(*left > 50min && *left < 1h);
    }
    ck_assert(!crew::time_left());
    auto too_late = crew::job_options().start_by(std::chrono::steady_clock::now() - 1s);
    assert_error(CREW_EXPIRED, pool.submit(nothing, too_late).get());
    assert_error(CREW_INVALID, pool.submit(nothing, crew::job_options().weight(2)));
}

TEST(a_job_waits_only_for_those_of_its_own_key)
{
    crew::pool pool(2);
    for (const std::string &key : {std::string(), std::string("7"), std::string(100, 'k')}) {
        gate held;
        auto options = crew::job_options().key(std::string(key));
        pool.submit([&] { held.pass(); }, options);
        auto second = pool.submit(nothing, key == "7" ? options.key(7) : options);
        pool.submit(nothing, crew::job_options().key("other")).get();
        ck_assert(!second.ready());
        held.open();
        second.get();
    }
}

TEST(a_job_that_throws_is_retried_with_its_captures_after_a_growing_pause)
{
    std::atomic<int> destroyed{0};
    crew::pool pool(1);
    auto before = std::chrono::steady_clock::now();
    auto third_time_lucky = [&, capture = counted(destroyed)] {
        if (crew::attempt() < 3)
            throw std::runtime_error("not yet");
        return destroyed.load();
    };
    auto options = crew::job_options().attempts(5).backoff(2ms);
    ck_assert_int_eq(pool.submit(std::move(third_time_lucky), options).get(), 0);
    ck_assert(std::chrono::steady_clock::now() - before >= 6ms);
    ck_assert_int_eq(destroyed, 1);
    ck_assert_uint_eq(pool.stats().retried, 2);
}

static void fail_with_attempt() { throw mishap{crew::attempt()}; }

TEST(the_last_attempt_gives_the_result_and_retry_if_chooses)
{
    crew::pool pool(1);
    auto options = crew::job_options().attempts(70).backoff(1h, 1us);
    assert_mishap(70, pool.submit(fail_with_attempt, options).get());
    options.retry_if([](const crew::failure &why) { return !why.is<mishap>(); });
    assert_mishap(1, pool.submit(fail_with_attempt, options).get());
    options.retry_if([](const crew::failure &) -> bool { throw mishap{-1}; });
    assert_mishap(-1, pool.submit(fail_with_attempt, options).get());
}

TEST(a_run_that_times_out_is_retried_and_one_that_is_cancelled_is_not)
{
    std::atomic<int> runs{0};
    crew::pool pool(1);
    auto hang = [&] { runs++, crew::sleep_for(1h); };
    auto options = crew::job_options().attempts(3);
    auto cancelled = pool.submit(hang, options);
    while (runs == 0)
        std::this_thread::yield();
    cancelled.cancel();
    assert_error(CREW_CANCELLED, cancelled.get());
    ck_assert_int_eq(runs.exchange(0), 1);
    options.run_for(1ms).retry_if([](const crew::failure &why) { return why.timed_out(); });
    assert_error(CREW_TIMEOUT, pool.submit(hang, options).get());
    ck_assert_int_eq(runs, 3);
}

TEST(a_repeat_that_keeps_going_keeps_its_captures_and_reports_each_exception)
{
    std::atomic<int> destroyed{0};
    gate fourth;
    unread_log unread;
    crew::pool pool(unread.pool_options(1));
    auto run = [&, capture = counted(destroyed), runs = 0]() mutable {
        if (++runs < 4)
            throw std::runtime_error(std::to_string(runs + *capture));
        fourth.pass();
    };
    auto job = pool.submit(std::move(run), crew::job_options().every(1us).keep_going());
    fourth.await_arrivals(1);
    job.cancel();
    fourth.open();
    assert_error(CREW_CANCELLED, job.get());
    ck_assert(unread.text() == "123");
    ck_assert_int_eq(destroyed, 1);
}

/* ---- Loops ---- */

TEST(a_loop_runs_microtasks_then_jobs_then_timers)
{
    std::string order;
    crew::loop loop;
    loop.submit([&] { order += 'd'; }, crew::job_options().delay(1h));
    loop.post([&] {
        order += 'a';
        loop.microtask([&, letter = std::make_unique<char>('b')] { order += *letter; });
    });
    auto last = loop.submit([&] { return order + 'c'; });
    ck_assert(loop.await(last) == "abc");
    ck_assert(!loop.run(1ms));
    ck_assert_int_gt(loop.timeout_ms(), 60000);
    loop.cancel_all();
    loop.run();
    ck_assert_str_eq(order.c_str(), "ab");
}

TEST(an_await_that_times_out_leaves_the_future)
{
    crew::loop loop;
    crew::promise<void> promise;
    auto future = promise.get_future();
    assert_error(CREW_TIMEOUT, loop.await(future, 1ms));
    promise.set_exception(std::make_exception_ptr(mishap{1}));
    assert_mishap(1, loop.await(future));
}

/* ---- Streams ---- */

TEST(one_thread_can_push_and_take_and_a_failure_keeps_its_place)
{
    crew::pool pool(2);
    crew::stream<std::unique_ptr<int>> stream(pool);
    std::string taken;
    auto take = [&] {
        auto next = stream.try_next();
        taken += !next ? next.why().message() : *next ? std::to_string(***next) : ".";
    };
    for (int i = 0; i < 10; i++) {
        if (stream.full())
            take();
        stream.push([n = std::make_unique<int>(i)]() mutable {
            return *n == 5 ? throw std::runtime_error("x") : std::move(n);
        });
    }
    stream.close();
    for (int i = 0; i < 5; i++)
        take();
    ck_assert_str_eq(taken.c_str(), "01234x6789.");
}

TEST(a_stream_retries_and_destroys_what_nobody_took)
{
    std::atomic<int> destroyed{0};
    crew::pool pool(1);
    {
        crew::stream<decltype(counted(destroyed))> stream(pool, 3);
        auto push = [&](const crew::job_options &options) {
            auto job = [&, capture = counted(destroyed)] {
                return crew::attempt() < 3 ? throw mishap{crew::attempt()} : counted(destroyed);
            };
            stream.push(std::move(job), options);
        };
        assert_error(CREW_TIMEOUT, stream.next(1ms));
        push(crew::job_options().attempts(2));
        assert_mishap(2, stream.next());
        push(crew::job_options().attempts(3));
        pool.wait_idle();
        ck_assert_int_eq(destroyed, 2);
        push(crew::job_options().attempts(3).backoff(1h));
        assert_error(CREW_INVALID, push(crew::job_options().every(1s)));
    }
    ck_assert_int_eq(destroyed, 5);
}
