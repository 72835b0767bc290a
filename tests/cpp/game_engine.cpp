/* A game engine's build: no exceptions, no RTTI, and a count of every allocation. */
#include "support.hpp"

#include <array>
#include <csignal>
#ifndef _WIN32
#include <sys/wait.h>
#endif
#include <unistd.h>

static std::atomic<int> allocations{0};

/* Kept out of line, or gcc takes the malloc for a mismatch with `delete`. */
[[gnu::noinline]] void *operator new(size_t size) { return allocations++, std::malloc(size); }
[[gnu::noinline]] void operator delete(void *block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void *block, size_t) noexcept { std::free(block); }

TEST(small_lambdas_and_their_results_need_no_allocation_on_a_warm_pool)
{
    crew_allocator counting = {[](size_t size, void *) { return allocations++, malloc(size); },
                               [](void *block, void *) { free(block); }, nullptr};
    crew_pool_options options{};
    options.workers = 1;
    options.allocator = &counting;
    std::atomic<int> destroyed{0};
    crew::pool pool(options);
    crew::group group;
    auto retried = crew::job_options().attempts(2).key("short");
    std::array<int64_t, 8> bytes{};
    std::array<int64_t, 7> fewer{1};
    auto round = [&] {
        pool.pause();
        pool.post([&] { destroyed++; });
        pool.post([capture = counted(destroyed)] {});
        group.submit(pool, [&] { return counted(destroyed); });
        auto largest = pool.submit([bytes] { return bytes; }, retried);
        auto first = pool.submit([capture = counted(destroyed)] { return 1; });
        auto chain = first.then(pool, [fewer](int n) { return n + fewer[0]; });
        pool.resume();
        pool.wait_idle();
        return largest.get()[0] + chain.get();
    };
    for (int i = 0; i < 200; i++)
        round();
    int64_t before = allocations.exchange(0), total = 0;
    for (int i = 0; i < 200; i++)
        total += round();
    ck_assert_int_eq(allocations, 0);
    ck_assert(before > 0 && total == 400 && destroyed == 1600);
}

TEST(a_job_fails_and_is_retried_by_returning_a_failure)
{
    crew::pool pool(1);
    auto job = []() -> crew::result<int> {
        if (crew::attempt() < 3)
            return crew::failure(CREW_FAILED, EAGAIN);
        return 3;
    };
    auto add_one = [](int n) { return n + 1; };
    auto run = [&](int attempts) {
        auto options = crew::job_options().attempts(attempts);
        return pool.submit(job, options).then(pool, add_one).try_get();
    };
    ck_assert_int_eq(*run(3), 4);
    crew::result<int> failed = run(2);
    ck_assert(failed.status() == CREW_FAILED && failed.why().code() == EAGAIN);
}

TEST(a_job_gives_up_by_returning_its_cancel)
{
    crew::pool pool(1);
    crew::group group;
    auto nap = [] { return crew::try_sleep_for(1h); };
    group.submit(pool, nap, crew::job_options().run_for(1ms));
    ck_assert_int_eq(group.try_wait().status(), CREW_TIMEOUT);
}

TEST(a_refusal_can_be_checked)
{
    crew::pool pool(1);
    crew::stream<void> stream(pool);
    auto nothing = [](auto...) {};
    auto future = pool.try_submit(nothing);
    ck_assert(future && stream.try_push(nothing) && stream.next());
    pool.close();
    int items[] = {1};
    for (crew_status status :
         {pool.try_submit(nothing).status(), pool.try_post(nothing).status(),
          future->try_then(pool, nothing).status(), stream.try_push(nothing).status(),
          pool.try_map(items, nothing).status(), pool.try_for_each(1, nothing).status(),
          pool.try_together(1, nothing).status()})
        ck_assert_int_eq(status, CREW_CLOSED);
}

#ifndef _WIN32
TEST(a_call_that_would_have_thrown_says_why_and_aborts)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        crew::pool pool(-1);
        _exit(0);
    }
    close(ends[1]);
    char said[200] = "";
    ck_assert_int_gt(read(ends[0], said, sizeof said - 1), 0);
    ck_assert_str_eq(said, "crew: cannot throw \"invalid argument\" (code 0) without exceptions\n");
    int ended = 0;
    waitpid(child, &ended, 0);
    ck_assert(WIFSIGNALED(ended) && WTERMSIG(ended) == SIGABRT);
}
#endif
