/* An event loop: jobs and continuations on the caller's own thread. */
#ifndef CREW_CPP_LOOP_HPP
#define CREW_CPP_LOOP_HPP

#include <crew/cpp/queue.hpp>

namespace crew {

/* Owns a loop, and acts as its queue. Any thread may give it work. That work runs on the thread
 * that drives it, inside run, await, poll or the destructor. It cannot be moved. See loop.h. */
class loop : public queue_ref {
public:
    loop() : loop(create()) {}

    /* Runs what is ready, and cancels the timers and continuations that are still waiting. A loop
     * cannot be destroyed by its own job: it would be left open. */
    ~loop() { crew_loop_destroy(handle_); }

    loop(const loop &) = delete;
    loop &operator=(const loop &) = delete;

    /* Drives the loop until it has no job left, counting timers and continuations. With a limit,
     * it is false if that passes first. */
    void run() { crew::check(crew_loop_run(handle_)); }
    bool run(deadline limit)
    {
        return detail::waited(crew_loop_run_until(handle_, limit.native()));
    }

    /* Drives the loop until the future is ready, and then does its get(). On the loop's thread, use
     * this for a future that needs the loop, since get() drives nothing.
     * If the limit passes first, it throws error(CREW_TIMEOUT) and the future stays. */
    template <class Future> auto await(Future &&awaited, deadline limit = {})
    {
        return try_await(awaited, limit).get();
    }

    template <class Future>
    auto try_await(Future &&awaited, deadline limit = {}) -> decltype(awaited.try_get())
    {
        crew_status status =
            crew_loop_await_until(handle_, awaited.native(), limit.native()).status;
        if (detail::is_refusal(status))
            return detail::refusal(status);
        return awaited.try_get();
    }

    /* As post, but fn runs before the loop's next job. It costs an allocation. */
    template <class Fn> void microtask(Fn &&fn)
    {
        using stored = std::decay_t<Fn>;
        auto run_and_delete = [](void *arg) {
            detail::run_posted(*std::unique_ptr<stored>(static_cast<stored *>(arg)));
        };
        auto own = std::make_unique<stored>(std::forward<Fn>(fn));
        crew::check(crew_loop_microtask(handle_, run_and_delete, own.get()));
        own.release(); // NOLINT(bugprone-unused-return-value): the microtask owns it now
    }

    /* ---- Inside another event loop, such as Qt's or libuv's ----
     *
     * Call poll() when fd() is readable, and when timeout_ms() has passed. The descriptor alone
     * does not fire for a timer. */

    /* Runs what is ready, and never waits. */
    void poll() { crew::check(crew_loop_poll(handle_)); }

    /* The descriptor to watch for reading. Do not read it or close it. */
    int fd() const noexcept { return crew_loop_fd(handle_); }

    /* How long the host may wait before the next poll(), or -1 for no limit. */
    int timeout_ms() const noexcept { return crew_loop_timeout_ms(handle_); }

    /* The C handle. Do not destroy it. */
    crew_loop *native() const noexcept { return handle_; }

private:
    explicit loop(crew_loop *handle) : queue_ref(crew_loop_queue(handle)), handle_(handle) {}

    static crew_loop *create()
    {
        crew_loop *handle = nullptr;
        crew::check(crew_loop_create(&handle));
        return handle;
    }

    crew_loop *handle_;
};

} // namespace crew

#endif
