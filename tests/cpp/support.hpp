/* What the C++ tests share. tests/support/support.h needs C's atomics, so it cannot serve here. */
#ifndef TEST_CPP_SUPPORT_HPP
#define TEST_CPP_SUPPORT_HPP

#include <crew/crew.hpp>

#include <check.h>
#include <string>
#include <thread>

extern "C" void register_test(const TTest *test, int count);

#define TEST(name)                                                                                 \
    static void name(int);                                                                         \
    static const TTest name##_entry = {#name, name, __FILE__, __LINE__};                           \
    static const bool name##_registered = (register_test(&name##_entry, 1), true);                 \
    static void name(int)

using namespace std::chrono_literals;

/* Not a std::exception, so only catch (...) can carry it. */
struct mishap {
    int number;
};

/* Asserts that the statement throws this mishap, or a crew::error with this status. */
#define assert_mishap(expected, ...)                                                               \
    ck_assert_int_eq(thrown_by<mishap>([&] { __VA_ARGS__; }, __LINE__).number, expected)
#define assert_error(expected, ...)                                                                \
    ck_assert_int_eq(thrown_by<crew::error>([&] { __VA_ARGS__; }, __LINE__).status(), expected)

#ifdef __cpp_exceptions
template <class Exception, class Fn> Exception thrown_by(Fn fn, int line)
{
    try {
        fn();
    } catch (const Exception &thrown) {
        return thrown;
    }
    ck_abort_msg("line %d threw nothing", line);
    std::terminate();
}
#endif

/* Holds threads until it is opened. */
class gate {
public:
    void pass()
    {
        arrived_++;
        while (!open_)
            std::this_thread::yield();
    }
    void open() { open_ = true; }
    void await_arrivals(int count) const
    {
        while (arrived_ < count)
            std::this_thread::yield();
    }

private:
    std::atomic<bool> open_{false};
    std::atomic<int> arrived_{0};
};

/* Returns once a job of the queue is running, and held at the gate. */
inline void occupy(crew::queue_ref queue, gate &at)
{
    queue.post([&at] { at.pass(); });
    at.await_arrivals(1);
}

/* Collects the messages of a pool's unread failures. Declare it before the pool. */
class unread_log {
public:
    crew_pool_options pool_options(int workers)
    {
        crew_pool_options options{};
        options.workers = workers;
        options.context = this;
        options.on_unread_failure = [](crew_result ended, void *context) {
            auto &self = *static_cast<unread_log *>(context);
            std::lock_guard<std::mutex> hold(self.lock_);
            self.text_ += crew::failure_of(ended).message();
        };
        return options;
    }

    std::string text()
    {
        std::lock_guard<std::mutex> hold(lock_);
        return text_;
    }

private:
    std::mutex lock_;
    std::string text_;
};

/* A move-only capture or value that counts how often it is destroyed. */
inline auto counted(std::atomic<int> &destroyed)
{
    auto count = [](std::atomic<int> *counter) { ++*counter; };
    return std::unique_ptr<std::atomic<int>, decltype(count)>(&destroyed, count);
}

#endif
