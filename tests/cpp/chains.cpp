/* Continuations, combined futures and promises. */
#include "support.hpp"

static int one() { return 1; }
static int stumble() { throw mishap{1}; }
static int add_one(int n) { return n + 1; }
static int hang() { return crew::sleep_for(1h), 0; }

TEST(a_chain_passes_move_only_values_to_the_thread_of_a_loop)
{
    crew::pool pool(2);
    crew::loop loop;
    auto chain = pool.submit([] {})
                     .then(pool, [] { return std::make_unique<int>(20); })
                     .then(loop, [&, more = std::make_unique<int>(1)](std::unique_ptr<int> n) {
                         return std::pair(*n + *more, pool.worker_index());
                     });
    ck_assert(loop.await(chain) == std::pair(21, -1));
}

TEST(an_exception_skips_each_then_and_is_reported_once)
{
    unread_log unread;
    {
        crew::pool pool(unread.pool_options(2));
        assert_mishap(1, pool.submit(stumble).then(pool, add_one).then(pool, add_one).get());
        pool.submit([]() -> int { throw std::runtime_error("x"); }).then(pool, add_one);
        pool.wait_idle();
    }
    ck_assert(unread.text() == "x");
}

TEST(a_cancel_or_a_timeout_passes_down_a_chain)
{
    crew::pool pool(1);
    auto source = pool.submit(one, crew::job_options().delay(1h));
    auto last = source.then(pool, add_one).then(pool, add_one);
    ck_assert(!source.valid());
    assert_error(CREW_INVALID, source.get());
    assert_error(CREW_INVALID, source.then(pool, add_one));
    ck_assert(source.cancel());
    assert_error(CREW_CANCELLED, last.get());
    ck_assert_uint_eq(pool.stats().cancelled, 3);
    auto slow = pool.submit(hang, crew::job_options().run_for(1ms));
    assert_error(CREW_TIMEOUT, slow.then(pool, add_one).get());
    auto late = pool.submit(one, crew::job_options().delay(1h).timeout(1ms));
    assert_error(CREW_EXPIRED, late.then(pool, add_one).get());
}

TEST(cancelling_the_end_of_a_long_chain_stops_its_start)
{
    crew::pool pool(1);
    auto chain = pool.submit(hang);
    for (int i = 0; i < 20000; i++)
        chain = chain.then(pool, add_one);
    ck_assert(chain.cancel());
    pool.wait_idle();
    ck_assert_uint_eq(pool.stats().cancelled, 20001);
}

TEST(a_continuation_that_its_loop_drops_leaves_its_source_alone)
{
    crew::pool pool(1);
    pool.pause();
    {
        crew::loop loop;
        pool.submit(one).then(loop, add_one);
    }
    pool.resume();
    pool.wait_idle();
    ck_assert_uint_eq(pool.stats().succeeded, 1);
}

TEST(recover_replaces_a_failure_and_finally_sees_either)
{
    crew::pool pool(1);
    auto fallback = [](const crew::failure &why) {
        return why.is<mishap>() ? -1 : (why.rethrow(), 0);
    };
    ck_assert_int_eq(pool.submit(one).recover(pool, fallback).get(), 1);
    ck_assert_int_eq(pool.submit(stumble).recover(pool, fallback).get(), -1);
    auto cancelled = crew::promise<int>().get_future();
    assert_error(CREW_CANCELLED, cancelled.recover(pool, fallback).get());
    auto describe = [](crew::result<int> got) { return got ? *got : -got.status(); };
    ck_assert_int_eq(pool.submit(one).finally(pool, describe).get(), 1);
    ck_assert_int_eq(pool.submit(stumble).finally(pool, describe).get(), -CREW_FAILED);
}

TEST(a_refused_continuation_leaves_its_source_whole)
{
    crew::pool pool(1);
    auto source = pool.submit(one);
    pool.close();
    assert_error(CREW_CLOSED, source.then(pool, add_one));
    ck_assert_int_eq(source.get(), 1);
}

TEST(a_continuation_is_retried_only_with_its_value_intact)
{
    crew::pool pool(1);
    auto twice = crew::job_options().attempts(2);
    auto text = pool.submit([] { return std::string(100, 'x'); });
    assert_error(CREW_INVALID, text.then(
                                   pool, [](std::string &&) {}, twice));
    auto measure = [](const std::string &whole) {
        return crew::attempt() == 1 ? stumble() : static_cast<int>(whole.size());
    };
    ck_assert_int_eq(text.then(pool, measure, twice).get(), 100);
    assert_mishap(1, pool.submit(stumble).then(pool, add_one, twice).get());
    ck_assert_uint_eq(pool.stats().retried, 1);
}

TEST(when_all_gives_a_tuple_or_a_vector)
{
    crew::pool pool(2);
    auto named = pool.submit([] { return std::make_unique<int>(2); });
    auto [a, b, c] = crew::when_all(pool.submit(one), named, pool.submit([] {})).get();
    static_assert(std::is_same_v<decltype(c), std::monostate>);
    ck_assert(a == 1 && *b == 2 && !named.valid());

    std::vector<crew::future<int>> futures;
    ck_assert(crew::when_all(futures).get().empty());
    assert_error(CREW_INVALID, crew::when_any(futures));
    for (int i = 0; i < 3; i++)
        futures.push_back(pool.submit([i] { return i; }));
    auto in_order = [](const std::vector<int> &all) { return all == std::vector<int>{0, 1, 2}; };
    ck_assert(crew::when_all(futures).then(pool, in_order).get());
    assert_error(CREW_INVALID, crew::when_all(futures));
}

TEST(a_future_that_is_given_twice_is_refused_and_stays_whole)
{
    crew::pool pool(1);
    auto future = pool.submit(one);
    assert_error(CREW_INVALID, crew::when_all(future, future));
    ck_assert_int_eq(future.get(), 1);
}

TEST(when_all_waits_for_every_input_and_prefers_a_failure_to_a_cancel)
{
    unread_log unread;
    {
        crew::pool pool(unread.pool_options(1));
        crew::promise<void> slow;
        std::vector<crew::future<void>> futures;
        futures.push_back(crew::promise<void>().get_future());
        futures.push_back(pool.submit([] { throw mishap{1}; }));
        futures.push_back(pool.submit([] { throw std::runtime_error("later"); }));
        futures.push_back(slow.get_future());
        crew::future<void> all = crew::when_all(std::move(futures));
        pool.wait_idle();
        ck_assert(!all.ready());
        slow.set_value();
        assert_mishap(1, all.get());
    }
    ck_assert(unread.text() == "later");
}

TEST(when_any_waits_for_a_success_and_race_does_not)
{
    crew::pool pool(1);
    crew::promise<std::string> text;
    auto any = crew::when_any(pool.submit(stumble), text.get_future());
    pool.wait_idle();
    ck_assert(!any.ready());
    text.set_value("won");
    ck_assert(std::get<1>(any.get()) == "won");

    std::vector<crew::future<int>> futures;
    futures.push_back(pool.submit(one, crew::job_options().delay(1h)));
    futures.push_back(pool.submit(one));
    ck_assert((crew::when_any(futures).get() == std::pair<size_t, int>(1, 1)));
    ck_assert(futures[0].cancel());

    futures[0] = pool.submit(one, crew::job_options().delay(1h));
    futures[1] = pool.submit(stumble);
    assert_mishap(1, crew::race(futures).get());
}

static crew::future<int> sum_of_two(crew::pool &pool, int (*part)())
{
    auto sum = [](std::tuple<int, int> parts) { return std::get<0>(parts) + std::get<1>(parts); };
    return crew::when_all(pool.submit(part), pool.submit(part)).then(pool, sum);
}

TEST(cancelling_the_end_of_a_fan_out_stops_its_jobs)
{
    crew::pool pool(1);
    auto sum = sum_of_two(pool, hang);
    sum.cancel();
    pool.wait_idle();
    assert_error(CREW_CANCELLED, sum.get());
    ck_assert_uint_eq(pool.stats().cancelled, 3);
}

TEST(the_only_worker_can_wait_for_combined_futures)
{
    crew::pool pool(1);
    auto parent = pool.submit([&] {
        auto [a, b] = crew::when_all(pool.submit(one), pool.submit(one)).get();
        int first = std::get<0>(crew::when_any(pool.submit(one), pool.submit(one)).get());
        return a + b + first + sum_of_two(pool, one).then(pool, add_one).get();
    });
    ck_assert_int_eq(parent.get(), 6);
}

TEST(a_promise_is_settled_once_and_destroys_a_value_that_nobody_gets)
{
    std::atomic<int> destroyed{0};
    using value = decltype(counted(destroyed));
    crew::promise<value> first, second;
    auto future = first.get_future();
    assert_error(CREW_INVALID, first.get_future());
    std::thread([&, moved = std::move(first)]() mutable {
        moved.set_value(counted(destroyed));
        moved.set_value(counted(destroyed));
    }).join();
    ck_assert_int_eq(destroyed, 1);
    ck_assert(future.get().get() == &destroyed);
    ck_assert(second.get_future().cancel());
    ck_assert(!second.set_value(counted(destroyed)));
    ck_assert_int_eq(destroyed, 3);

    second = {};
    future = second.get_future();
    second = {};
    assert_error(CREW_CANCELLED, future.get());
}
