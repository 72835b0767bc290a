/* map, for, both and teams. */
#include "support.hpp"

#include <numeric>

static std::vector<int> numbers(size_t count)
{
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
}

TEST(map_returns_the_results_in_order)
{
    crew::pool pool(3);
    auto doubled = pool.map(numbers(1000), [](int n) { return std::make_unique<int>(2 * n); });
    ck_assert_uint_eq(doubled.size(), 1000);
    for (size_t i = 0; i < doubled.size(); i++)
        ck_assert_int_eq(*doubled[i], static_cast<int>(2 * i));
    ck_assert(pool.map(numbers(0), [](int n) { return n; }).empty());
}

/* Neighbours in a std::vector<bool> share a word, so workers must not write to it. */
TEST(map_may_return_bools)
{
    crew::pool pool(4);
    std::vector<bool> odd = pool.map(numbers(10000), [](int n) { return n % 2 == 1; });
    ck_assert_int_eq(std::accumulate(odd.begin(), odd.end(), 0), 5000);
}

TEST(map_may_change_an_array_in_place)
{
    crew::pool pool(2);
    int items[] = {1, 2, 3};
    pool.map(items, [](int &n) { n *= n; });
    ck_assert(items[0] == 1 && items[1] == 4 && items[2] == 9);
}

TEST(map_starts_no_item_after_an_exception)
{
    crew::pool pool(1);
    int ran = 0;
    auto item = [&](int n) {
        ran++;
        if (n == 3)
            throw mishap{n};
    };
    assert_mishap(3, pool.map(numbers(100), item));
    ck_assert_int_eq(ran, 4);
}

TEST(map_throws_the_exception_of_the_lowest_index_not_the_earliest)
{
    gate third_started;
    crew::pool pool(2);
    crew_map_options options{};
    options.keep_going = true;
    auto item = [&](int n) {
        if (n == 0)
            third_started.pass();
        if (n == 2)
            third_started.open();
        throw mishap{n};
    };
    assert_mishap(0, pool.map(numbers(3), item, options));
}

TEST(for_each_visits_each_index_once)
{
    crew::pool pool(3);
    std::vector<int> visits(10007);
    pool.for_each(visits.size(), [&](size_t i) { visits[i]++; });
    ck_assert(visits == std::vector<int>(visits.size(), 1));
}

TEST(for_ranges_keeps_slots_below_the_limit)
{
    crew::pool pool(4);
    crew_for_options options{};
    options.limit = 2;
    options.grain = 10;
    std::vector<size_t> covered(2);
    auto cover = [&](size_t begin, size_t end, int slot) {
        covered.at(static_cast<size_t>(slot)) += end - begin;
    };
    pool.for_ranges(10005, cover, options);
    ck_assert_uint_eq(covered[0] + covered[1], 10005);
}

TEST(for_each_skips_what_follows_an_exception)
{
    crew::pool pool(2);
    crew_for_options options{};
    options.limit = 1;
    options.grain = 4;
    int ran = 0;
    auto visit = [&](size_t i) {
        ran++;
        if (i == 5)
            throw mishap{5};
    };
    assert_mishap(5, pool.for_each(100, visit, options));
    ck_assert_int_eq(ran, 6);
}

TEST(a_refused_batch_throws)
{
    crew::pool pool(1);
    pool.close();
    assert_error(CREW_CLOSED, pool.map(numbers(3), [](int n) { return n; }));
    assert_error(CREW_CLOSED, pool.for_each(3, [](size_t) {}));
    assert_error(CREW_CLOSED, pool.both([] {}, [] {}));
}

static int fibonacci(int n)
{
    if (n < 2)
        return n;
    auto [a, b] = crew::both([n] { return fibonacci(n - 1); }, [n] { return fibonacci(n - 2); });
    return a + b;
}

TEST(both_recurses_inside_and_outside_a_pool)
{
    crew::pool pool(3);
    ck_assert_int_eq(pool.submit([] { return fibonacci(20); }).get(), 6765);
    ck_assert_int_eq(fibonacci(10), 55);
}

TEST(both_returns_move_only_values_and_void)
{
    crew::pool pool(2);
    auto results = pool.both([] {}, [] { return std::make_unique<int>(7); });
    static_assert(std::is_same_v<decltype(results.first), std::monostate>);
    ck_assert_int_eq(*results.second, 7);
}

TEST(both_runs_both_halves_and_prefers_the_first_exception)
{
    crew::pool pool(2);
    bool ran = false;
    assert_mishap(1, pool.both([] { throw mishap{1}; }, [&] { ran = true; }));
    ck_assert(ran);
    assert_mishap(2, pool.both([] {}, [] { throw mishap{2}; }));
    assert_mishap(1, pool.both([] { throw mishap{1}; }, [] { throw mishap{2}; }));
}

TEST(for_each_claims_no_more_ranges_after_an_exception)
{
    crew::pool pool(2);
    crew_for_options options{};
    options.grain = 1;
    assert_mishap(1, pool.for_each(
                         SIZE_MAX / 2, [](size_t) { throw mishap{1}; }, options));
}

TEST(another_thread_of_for_each_stops_within_256_items_of_an_exception)
{
    gate first_started;
    first_started.open();
    size_t ran = 0;
    crew::pool pool(2);
    crew_for_options options{};
    options.grain = 100000;
    auto visit = [&](size_t i) {
        if (i == options.grain) {
            first_started.await_arrivals(1);
            throw mishap{1};
        }
        first_started.pass();
        while (!crew::cancel_requested())
            std::this_thread::yield();
        ran++;
    };
    assert_mishap(1, pool.for_each(2 * options.grain, visit, options));
    ck_assert_uint_le(ran, 256);
}

TEST(a_range_that_gives_up_does_not_hide_the_exception_that_stopped_it)
{
    gate first_started;
    first_started.open();
    crew::pool pool(2);
    crew_for_options options{};
    options.grain = 1;
    auto visit = [&](size_t i) {
        if (i == 1) {
            first_started.await_arrivals(1);
            throw mishap{1};
        }
        first_started.pass();
        crew::sleep_for(1h);
    };
    assert_mishap(1, pool.for_each(2, visit, options));
}

TEST(an_exception_in_a_loop_does_not_stop_the_job_that_catches_it)
{
    crew::pool pool(2);
    auto job = pool.submit([&] {
        return !pool.try_for_each(10, [](size_t) { throw mishap{1}; }) && !crew::cancel_requested();
    });
    ck_assert(job.get());
}

TEST(a_team_runs_together_and_an_exception_stops_its_other_members)
{
    gate meeting;
    meeting.open();
    std::atomic<int> ranks{0};
    crew::pool pool(3);
    pool.together(3, [&](int rank, int size) {
        meeting.pass();
        meeting.await_arrivals(size);
        ranks += 1 << rank;
    });
    ck_assert_int_eq(ranks, 7);
    auto member = [](int rank, int) {
        if (rank == 2)
            throw mishap{2};
        crew::sleep_for(1h);
    };
    assert_mishap(2, pool.together(3, member));
    pool.pause();
    assert_error(CREW_TIMEOUT, pool.together(3, member, 1ms));
}
