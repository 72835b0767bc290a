/* Jobs, their values and their exceptions. */
#include "support.hpp"

static int answer() { return 42; }

TEST(a_future_has_the_type_that_the_job_returns)
{
    crew::pool pool(2);
    crew::future<std::string> text = pool.submit([] { return std::string(100, 'x'); });
    bool ran = false;
    crew::future<void> nothing = pool.submit([&] { ran = true; });
    ck_assert(text.get() == std::string(100, 'x'));
    nothing.get();
    ck_assert(ran);
    ck_assert_int_eq(pool.submit(answer).get(), 42);
}

TEST(captures_and_values_may_be_move_only)
{
    crew::pool pool(1);
    std::atomic<int> destroyed{0};
    auto job = [capture = counted(destroyed)]() mutable { return std::move(capture); };
    auto value = pool.submit(std::move(job)).get();
    ck_assert_ptr_eq(value.get(), &destroyed);
    ck_assert_int_eq(destroyed, 0);
}

TEST(a_function_passed_by_name_is_copied)
{
    crew::pool pool(1);
    auto next = [count = 0]() mutable { return ++count; };
    ck_assert_int_eq(pool.submit(next).get(), 1);
    ck_assert_int_eq(pool.submit(next).get(), 1);
}

TEST(a_reference_is_copied_unless_it_is_a_std_ref)
{
    int number = 1;
    crew::pool pool(1);
    crew::future<int> copy = pool.submit([&]() -> int & { return number; });
    ck_assert_int_eq(copy.get(), 1);
    ck_assert_ptr_eq(&pool.submit([&] { return std::ref(number); }).get().get(), &number);
}

/* It notices if it is copied as bytes, or put where it is not aligned. */
template <size_t Alignment> struct alignas(Alignment) anchored {
    const anchored *home = this;
    bool was_sound = true;

    anchored() = default;
    anchored(const anchored &other) : was_sound(other.is_sound()) {}
    bool is_sound() const
    {
        const void *volatile address = this; /* or the compiler assumes the answer */
        return was_sound && home == this && reinterpret_cast<uintptr_t>(address) % Alignment == 0;
    }
};

template <class Held> static void keep_in_jobs()
{
    std::atomic<int> sound{0};
    crew::pool pool(1);
    for (int i = 0; i < 20; i++) {
        pool.post([&sound, held = Held()] { sound += held.is_sound(); });
        sound += pool.submit([held = Held()] { return held; }).get().is_sound();
    }
    pool.wait_idle();
    ck_assert_int_eq(sound, 40);
}

TEST(captures_and_values_are_moved_properly_and_keep_their_alignment)
{
    keep_in_jobs<anchored<8>>();
    keep_in_jobs<anchored<32>>();
    keep_in_jobs<anchored<256>>();
}

template <size_t Alignment> static void post_aligned()
{
    struct alignas(Alignment) wide {
        uintptr_t *addresses;
        void operator()() const { *addresses |= reinterpret_cast<uintptr_t>(this); }
    };
    uintptr_t addresses = 0;
    crew::pool pool(1);
    pool.pause();
    for (int i = 0; i < 20; i++)
        pool.post(wide{&addresses});
    pool.resume();
    pool.wait_idle();
    ck_assert(addresses != 0 && addresses % Alignment == 0);
}

TEST(a_trivial_capture_that_is_posted_keeps_its_alignment)
{
    post_aligned<16>();
    post_aligned<64>();
}

TEST(a_function_that_throws_as_it_is_copied_leaves_no_work)
{
    struct uncopyable {
        uncopyable() = default;
        uncopyable(const uncopyable &) { throw mishap{4}; }
        void operator()() const { std::abort(); }
    } job;
    crew::pool pool(1);
    crew::group group;
    assert_mishap(4, pool.post(job));
    assert_mishap(4, group.submit(pool, job));
    assert_mishap(4, pool.submit(job, crew::job_options().delay(1h)));
    assert_mishap(4, pool.submit(job, crew::job_options().every(1ms)));
    group.wait();
    pool.wait_idle();
}

TEST(get_throws_what_the_job_threw_and_the_worker_lives_on)
{
    crew::pool pool(1);
    assert_mishap(1, pool.submit([] { throw mishap{1}; }).get());
    assert_mishap(2, pool.submit([]() -> int { throw mishap{2}; }).get());
    assert_error(CREW_FULL, pool.submit([] { throw crew::error(CREW_FULL); }).get());
    ck_assert_int_eq(pool.submit(answer).get(), 42);
}

TEST(a_value_that_throws_as_it_is_stored_fails_the_job)
{
    struct immovable {
        immovable() = default;
        immovable(const immovable &) { throw mishap{3}; }
    };
    crew::pool pool(1);
    assert_mishap(3, pool.submit([] { return immovable(); }).get());
}

TEST(get_empties_the_future)
{
    crew::pool pool(1);
    auto future = pool.submit(answer);
    ck_assert(future.valid());
    future.get();
    ck_assert(!future.valid());
    ck_assert_ptr_null(future.native());
    ck_assert(!future.ready() && !future.cancel());
    assert_error(CREW_INVALID, future.get());
    assert_error(CREW_INVALID, future.wait_until(crew_now()));
}

TEST(captures_are_destroyed_once_and_before_the_future_is_ready)
{
    std::atomic<int> destroyed{0};
    gate held;
    crew::pool pool(1);
    occupy(pool, held);
    auto returns = pool.submit([capture = counted(destroyed)] { return 1; });
    auto ends = pool.submit([capture = counted(destroyed)] {});
    auto throws = pool.submit([capture = counted(destroyed)] { throw mishap{1}; });
    auto dropped = pool.submit([capture = counted(destroyed)] {});
    ck_assert(dropped.cancel());
    ck_assert_int_eq(destroyed, 1);
    held.open();
    ck_assert(throws.wait_until(crew_never()));
    ck_assert_int_eq(destroyed, 4);
    assert_error(CREW_CANCELLED, dropped.get());
}

TEST(a_refused_job_throws_and_its_captures_are_destroyed)
{
    std::atomic<int> destroyed{0};
    crew::pool pool(1);
    crew_pool_close(pool.native());
    assert_error(CREW_CLOSED, pool.submit([capture = counted(destroyed)] {}));
    assert_error(CREW_CLOSED, pool.post([capture = counted(destroyed)] {}));
    ck_assert_int_eq(destroyed, 2);
}

TEST(the_options_cannot_replace_how_a_job_is_freed)
{
    crew::pool pool(1);
    crew_job_options options{};
    options.free_value = free;
    assert_error(CREW_INVALID, pool.submit(answer, options));
    options = {};
    options.arg_size = 8;
    assert_error(CREW_INVALID, pool.submit(answer, options));
    ck_assert_int_eq(pool.submit(answer, {}).get(), 42);
}

TEST(a_value_that_nobody_gets_is_destroyed)
{
    std::atomic<int> destroyed{0};
    crew::pool pool(1);
    pool.submit([&] { return counted(destroyed); });
    pool.wait_idle();
    ck_assert_int_eq(destroyed, 1);
}

TEST(an_exception_that_nobody_gets_is_an_unread_failure_even_after_a_wait)
{
    unread_log unread;
    {
        crew::pool pool(unread.pool_options(1));
        pool.submit([] { throw std::runtime_error("a"); });
        pool.wait_idle();
        assert_mishap(2, pool.submit([] { throw mishap{2}; }).get());
        ck_assert(pool.submit([] { throw std::runtime_error("b"); }).wait_until(crew::after(1h)));
        pool.wait_idle();
        pool.submit([] { throw std::runtime_error("c"); }).wait();
    }
    ck_assert(unread.text() == "abc");
}

TEST(try_get_describes_an_exception_without_throwing_it)
{
    crew::pool pool(1);
    crew::result<int> got = pool.submit([]() -> int { throw std::out_of_range("far"); }).try_get();
    ck_assert(!got && got.status() == CREW_FAILED && got.why().message() == "far");
    ck_assert(got.why().is<std::logic_error>() && !got.why().is<crew::error>());
    thrown_by<std::out_of_range>([&] { got.get(); }, __LINE__);
    ck_assert(crew::failure(CREW_EXPIRED).is<std::exception>());
    static_assert(!std::is_convertible_v<crew_status, crew::result<int>>);
}

TEST(wait_until_gives_up_and_leaves_the_future)
{
    gate held;
    crew::pool pool(1);
    occupy(pool, held);
    auto future = pool.submit(answer);
    ck_assert(!future.wait_until(crew::after(1ms)));
    ck_assert(!future.ready());
    held.open();
    ck_assert(future.wait_until(crew::after(std::chrono::hours::max())));
    ck_assert(future.ready());
    ck_assert_int_eq(future.get(), 42);
}

TEST(after_converts_any_duration)
{
    int64_t before = crew_now().ns;
    int64_t deadline = crew::after(1.5s).ns;
    ck_assert_int_ge(deadline, before + 1'500'000'000);
    ck_assert_int_le(deadline, crew_now().ns + 1'500'000'000);
    int64_t passed = crew::after(std::chrono::hours::min()).ns;
    ck_assert_int_le(passed, crew_now().ns);
    ck_assert_int_ne(passed, crew_never().ns);
}

TEST(timed_waits_take_the_standard_types)
{
    enum class future_status { ready, timeout, deferred }; /* <future> is slow to compile */
    crew::promise<int> promise;
    auto future = promise.get_future();
    ck_assert(!future.wait_for(1ms));
    ck_assert(future.wait_for(-1h) == future_status::timeout);
    auto soon = std::chrono::steady_clock::now() + 2ms;
    ck_assert(future_status::ready != future.wait_until(soon));
    ck_assert(std::chrono::steady_clock::now() >= soon);
    ck_assert(!future.wait_until(std::chrono::steady_clock::time_point::min()));
    ck_assert(!future.wait_until(std::chrono::system_clock::now() + 1ms));
    promise.set_value(1);
    future.wait();
    future_status status = future.wait_until(std::chrono::system_clock::time_point::max());
    ck_assert(status == future_status::ready);
    ck_assert_int_eq(future.get(), 1);
}

TEST(the_only_worker_can_get_a_job_that_it_submitted)
{
    crew::pool pool(1);
    ck_assert_int_eq(pool.submit([&] { return pool.submit(answer).get(); }).get(), 42);
}

TEST(a_deadlock_throws_and_get_helping_avoids_it)
{
    crew::pool pool(1);
    pool.set_limit(1);
    auto parent = pool.submit([&] {
        pool.submit(answer); /* a plain wait does not overtake this on a limited queue */
        auto child = pool.submit(answer);
        auto refusal = thrown_by<crew::error>([&] { child.get(); }, __LINE__);
        return std::pair(refusal.status(), child.get_helping());
    });
    ck_assert(parent.get() == std::pair(CREW_DEADLOCK, 42));
}

TEST(a_job_that_gives_up_counts_as_cancelled)
{
    gate held;
    crew::pool pool(1);
    auto future = pool.submit([&] {
        crew::throw_if_cancelled();
        held.pass();
        crew::throw_if_cancelled();
    });
    held.await_arrivals(1);
    ck_assert(!future.cancel());
    held.open();
    assert_error(CREW_CANCELLED, future.get());
    ck_assert_uint_eq(pool.stats().cancelled, 1);
}

TEST(a_cancel_thrown_in_a_job_that_nobody_stopped_is_a_failure)
{
    crew::pool pool(1);
    assert_error(CREW_CANCELLED, pool.submit([] { throw crew::error(CREW_CANCELLED); }).get());
    ck_assert(pool.stats().failed == 1 && pool.stats().cancelled == 0);
}

TEST(an_interrupted_call_gives_up_whatever_it_returns)
{
    gate blocked;
    crew::pool pool(1);
    auto future = pool.submit([&] {
        int first = crew::interruptible(answer, std::abort);
        return first +
               crew::interruptible([&] { return blocked.pass(), 0; }, [&] { blocked.open(); });
    });
    blocked.await_arrivals(1);
    future.cancel();
    assert_error(CREW_CANCELLED, future.get());
    ck_assert_uint_eq(pool.stats().cancelled, 1);
    ck_assert_int_eq(crew::interruptible(answer, std::abort), 42);
    assert_mishap(1, crew::interruptible([] { throw mishap{1}; }, std::abort));
}

TEST(a_posted_job_may_give_up)
{
    gate started;
    started.open();
    bool slept = false;
    crew::pool pool(1);
    pool.post([&] {
        started.pass();
        crew::sleep_for(1h);
        slept = true;
    });
    started.await_arrivals(1);
    pool.cancel_all();
    pool.wait_idle();
    ck_assert(!slept);
}

TEST(a_job_that_gives_up_at_its_stop_by_is_a_timeout)
{
    crew::pool pool(1);
    /* A job that has not started by then expires instead, so allow more time until it starts. */
    bool started = false;
    for (auto time = 1ms; !started; time *= 2) {
        crew_job_options options{};
        options.stop_by = crew::after(time);
        auto future = pool.submit(
            [&] {
                started = true;
                crew::sleep_until(crew::after(1h));
            },
            options);
        future.wait_until(crew_never());
        assert_error(started ? CREW_TIMEOUT : CREW_EXPIRED, future.get());
    }
}

TEST(a_repeating_job_keeps_its_captures_until_it_throws)
{
    std::atomic<int> destroyed{0};
    crew::pool pool(1);
    crew_job_options options{};
    options.repeat_ns = 1000;
    auto run = [capture = counted(destroyed), runs = 0]() mutable {
        if (++runs == 5)
            throw mishap{runs + *capture};
        return std::string(100, 'x');
    };
    assert_mishap(5, pool.submit(std::move(run), options).get());
    ck_assert_int_eq(destroyed, 1);
}

TEST(an_exception_from_a_posted_job_terminates)
{
    std::set_terminate([] { std::_Exit(EXIT_SUCCESS); });
    crew::pool pool(1);
    pool.post([] { throw mishap{1}; });
    pool.wait_idle();
    ck_abort_msg("the exception was swallowed");
}
