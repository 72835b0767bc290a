/* Groups. */
#include "support.hpp"

TEST(wait_includes_the_jobs_that_jobs_add)
{
    std::atomic<int> ran{0};
    crew::pool pool(2);
    crew::group group;
    for (int i = 0; i < 50; i++)
        group.submit(pool, [&] { group.submit(pool, [&] { ran++; }); });
    auto value = group.submit(pool, [] { return 7; });
    group.wait();
    ck_assert_int_eq(ran, 50);
    ck_assert_int_eq(value.get(), 7);
}

TEST(the_first_exception_stops_the_rest_and_reaches_wait)
{
    gate held;
    crew::pool pool(2);
    crew::group group;
    auto running = group.submit(pool, [&] {
        held.pass();
        crew::sleep_until(crew::after(1h));
    });
    held.await_arrivals(1);
    group.submit(pool, [&] {
        held.pass();
        throw mishap{1};
    });
    held.await_arrivals(2);
    auto pending = group.submit(pool, [] { throw mishap{2}; });
    held.open();
    assert_mishap(1, group.wait());
    assert_mishap(1, group.wait());
    assert_error(CREW_CANCELLED, running.get());
    assert_error(CREW_CANCELLED, pending.get());
}

TEST(a_submit_after_a_failure_does_not_hide_it)
{
    std::atomic<int> destroyed{0};
    crew::pool pool(1);
    crew::group group;
    assert_mishap(1, group.submit(pool, [] { throw mishap{1}; }).get());
    ck_assert(group.is_cancelled());
    auto late = group.submit(pool, [capture = counted(destroyed)] { return 1; });
    ck_assert_int_eq(destroyed, 1);
    assert_error(CREW_CANCELLED, late.get());
    assert_mishap(1, group.wait());
}

TEST(an_exception_that_leaves_the_scope_cancels_the_jobs_and_waits_for_them)
{
    std::atomic<int> destroyed{0};
    gate started;
    started.open();
    crew::pool pool(1);
    auto leave_early = [&] {
        crew::group group;
        for (int i = 0; i < 3; i++)
            group.submit(pool, [&, capture = counted(destroyed)] {
                started.pass();
                crew::sleep_until(crew::after(1h));
            });
        started.await_arrivals(1);
        throw mishap{1};
    };
    assert_mishap(1, leave_early());
    ck_assert_int_eq(destroyed, 3);
}

TEST(wait_until_gives_up_and_cancel_is_reported)
{
    crew::pool pool(1);
    crew::group group;
    ck_assert(group.wait_until(crew_now()));
    group.submit(pool, [] { crew::sleep_until(crew::after(1h)); });
    ck_assert(!group.wait_until(crew::after(1ms)));
    ck_assert(!group.is_cancelled());
    group.cancel();
    assert_error(CREW_CANCELLED, group.wait_until(crew::after(1h)));
}

TEST(the_only_worker_can_wait_for_its_own_group)
{
    crew::pool pool(1);
    auto sum = pool.submit([&] {
        int total = 0;
        crew::group group;
        for (int i = 1; i <= 4; i++)
            group.submit(pool, [&total, i] { total += i; });
        group.wait_helping();
        return total;
    });
    ck_assert_int_eq(sum.get(), 10);
}

TEST(the_failure_of_a_c_job_is_an_error_with_its_code)
{
    crew::pool pool(1);
    crew::group group;
    crew_job_options options{};
    options.group = group.native();
    auto fail = [](void *arg) { return crew_result{CREW_FAILED, ENOENT, arg}; };
    crew::check(crew_submit_with(pool.native_queue(), fail, &options, &options, nullptr));
    auto failure = thrown_by<crew::error>([&] { group.wait(); }, __LINE__);
    ck_assert_int_eq(failure.status(), CREW_FAILED);
    ck_assert_int_eq(failure.code(), ENOENT);
}

TEST(a_group_left_with_no_wait_runs_every_job)
{
    std::atomic<int> ran{0};
    crew::pool pool(2);
    {
        crew::group group;
        for (int i = 0; i < 100; i++)
            group.submit(
                pool, [&] { ran++; }, crew::job_options().delay(1ms));
    }
    ck_assert_int_eq(ran, 100);
}

TEST(a_group_left_with_no_wait_reports_its_failure)
{
    unread_log unread;
    {
        crew::pool pool(unread.pool_options(2));
        crew::group group;
        group.submit(pool, [] { throw std::runtime_error("seen"); });
    }
    ck_assert(unread.text() == "seen");
}

TEST(a_group_made_while_an_exception_passes_still_runs_its_jobs)
{
    struct tidy {
        crew::pool &pool;
        bool &ran;
        ~tidy() // NOLINT(bugprone-exception-escape): a throw would fail the test
        {
            crew::group group;
            group.submit(
                pool, [this] { ran = true; }, crew::job_options().delay(1ms));
        }
    };
    bool ran = false;
    crew::pool pool(1);
    assert_mishap(1, tidy on_exit{pool, ran}; throw mishap{1});
    ck_assert(ran);
}

TEST(a_group_cancels_at_its_end_only_if_its_last_wait_timed_out)
{
    crew::pool pool(1);
    crew::future<void> endless, later;
    {
        crew::group group;
        endless = group.submit(pool, [] { crew::sleep_for(1h); });
        ck_assert(!group.wait_for(1ms));
    }
    assert_error(CREW_CANCELLED, endless.get());
    {
        crew::group group;
        pool.pause();
        group.submit(pool, [] {});
        ck_assert(!group.wait_until(std::chrono::steady_clock::now()));
        pool.resume();
        group.wait();
        later = group.submit(
            pool, [] {}, crew::job_options().delay(1ms));
    }
    ck_assert(later.try_get());
}

TEST(no_job_outlives_a_group_inside_a_job_when_its_member_waits)
{
    for (int limit : {0, 2}) {
        gate started;
        started.open();
        crew::pool pool(2);
        pool.set_limit(limit);
        auto parent = pool.submit([&] {
            int local = 0;
            {
                crew::group group;
                group.submit(pool, [&] {
                    auto child = pool.submit([] { return 1; });
                    started.pass();
                    crew::result<int> got = child.try_get();
                    local = got ? *got : got.status();
                });
                started.await_arrivals(1);
            }
            return local;
        });
        /* Under the limit the child can get no permit, and it is the member that must be told. */
        ck_assert_int_eq(parent.get(), limit ? CREW_DEADLOCK : 1);
    }
}

TEST(a_dropped_result_is_destroyed_before_its_group_is_idle)
{
    std::atomic<int> destroyed{0};
    int late = 0;
    crew::pool pool(2);
    for (int round = 1; round <= 200; round++) {
        crew::group group;
        group.submit(pool, [&] {
            auto slowly = [](std::atomic<int> *count) { std::this_thread::yield(), ++*count; };
            return std::unique_ptr<std::atomic<int>, decltype(slowly)>(&destroyed, slowly);
        });
        group.wait();
        late += destroyed != round;
    }
    ck_assert_int_eq(late, 0);
}

TEST(a_member_that_meets_a_cancelled_future_fails_and_cancels_the_rest)
{
    crew::pool pool(2);
    auto cancelled = crew::promise<void>().get_future();
    crew::group group;
    auto sibling = group.submit(pool, [] { crew::sleep_for(1h); });
    group.submit(pool, [&] { cancelled.get(); });
    assert_error(CREW_CANCELLED, group.wait());
    assert_error(CREW_CANCELLED, sibling.get());
    ck_assert_uint_eq(pool.stats().failed, 1);
}

TEST(a_default_group_stops_with_its_job_and_one_with_empty_options_does_not)
{
    gate started;
    started.open();
    bool tidied = false;
    crew::pool pool(2);
    auto parent = pool.submit([&] {
        crew::group work;
        work.submit(pool, [&] { started.pass(), crew::sleep_for(1h); });
        crew::result<void> ended = work.try_wait();
        crew::group tidy(crew_group_options{});
        tidy.submit(pool, [&] { tidied = !crew::cancel_requested(); });
        return ended;
    });
    started.await_arrivals(1);
    parent.cancel();
    assert_error(CREW_CANCELLED, parent.get());
    ck_assert(tidied);
}

TEST(a_group_takes_a_timeout)
{
    crew::pool pool(1);
    crew::group group(1ms);
    group.submit(pool, [] { crew::sleep_for(1h); });
    ck_assert(group.try_wait().why().timed_out());
}

TEST(when_idle_carries_the_first_exception_beyond_the_group)
{
    crew::pool pool(1);
    crew::future<void> idle;
    {
        crew::group group;
        group.submit(pool, [] { throw mishap{1}; });
        idle = group.when_idle();
    }
    /* The worker lets go of the exception first: ThreadSanitizer cannot see libstdc++'s count. */
    pool.wait_idle();
    assert_mishap(1, idle.get());
}
