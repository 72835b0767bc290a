/* The part of tests/support/support.h that the adapters' C++ tests use. That header needs C's
 * atomics, so it cannot serve here. */
#ifndef TEST_HOOKS_SUPPORT_HPP
#define TEST_HOOKS_SUPPORT_HPP

#include <atomic>
#include <check.h>
#include <crew/crew.h>
#include <thread>

#undef fail /* Check's macro would break the standard streams */

extern "C" {
void register_test(const TTest *test, int count);
crew_pool *new_pool(int workers);
crew_queue *new_queue(crew_pool *pool, crew_queue_options options);
}

#define TEST(name)                                                                                 \
    static void name(int);                                                                         \
    static const TTest name##_entry = {#name, name, __FILE__, __LINE__};                           \
    static const bool name##_registered = (register_test(&name##_entry, 1), true);                 \
    static void name(int)

#define assert_ok(status) ck_assert_int_eq(status, CREW_OK)

/* Holds its first two visitors until both have come, which takes two threads. */
class meeting {
public:
    void attend()
    {
        arrived_++;
        while (arrived_ < 2)
            std::this_thread::yield();
    }

private:
    std::atomic<int> arrived_{0};
};

#endif
