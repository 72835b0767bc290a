/* C++20: stop tokens, and designated initialisers. */
#include "support.hpp"

static void spin_until(const std::stop_token &token)
{
    while (!token.stop_requested())
        std::this_thread::yield();
}

TEST(a_token_follows_a_cancel_and_runs_its_callbacks)
{
    gate held;
    crew::pool pool(1);
    auto future = pool.submit([&](const std::stop_token &token) {
        bool early = token.stop_requested();
        std::stop_callback wake(token, [&] { held.open(); });
        held.pass();
        return !early && token.stop_requested();
    });
    held.await_arrivals(1);
    future.cancel();
    ck_assert(future.get());
}

TEST(a_continuation_gets_a_token_that_follows_its_timeout)
{
    crew::pool pool(1);
    auto step = [](const std::stop_token &token, int n) {
        spin_until(token);
        throw mishap{n};
    };
    auto first = pool.submit([] { return 7; }, {.label = "first"});
    assert_mishap(7, first.then(pool, step, crew::job_options().run_for(1ms)).get());
}

TEST(a_post_that_was_asked_to_stop_before_it_started_still_runs)
{
    bool saw_stop = false;
    crew::pool pool(1);
    pool.pause();
    pool.post([&](const std::stop_token &token) { saw_stop = token.stop_requested(); });
    pool.cancel_all();
    pool.resume();
    pool.wait_idle();
    ck_assert(saw_stop);
}

TEST(the_token_of_an_item_follows_another_items_exception)
{
    gate started;
    started.open();
    crew::pool pool(2);
    auto visit = [&](const std::stop_token &token, size_t i) {
        if (i == 1) {
            started.await_arrivals(1);
            throw mishap{1};
        }
        started.pass();
        spin_until(token);
    };
    assert_mishap(1, pool.for_each(2, visit, {.limit = 2, .flags = 0, .grain = 1}));
}

TEST(a_function_that_can_do_without_a_token_gets_none)
{
    crew::pool pool(1);
    ck_assert_uint_eq(pool.submit([](auto... given) { return sizeof...(given); }).get(), 0);
}
