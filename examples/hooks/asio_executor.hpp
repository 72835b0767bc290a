/* An Asio executor that runs handlers on a crew queue:
 *
 *     asio::thread_pool io(1);
 *     asio_executor executor(queue, io.get_executor());
 *     asio::steady_timer timer(executor, std::chrono::seconds(1));
 *     timer.async_wait(handler);
 *     io.join();
 *
 * `io` watches the sockets and timers. A handler on the queue counts as its work, so io.join()
 * waits for those too. Call it before `io` is destroyed.
 *
 * Asio cannot be told that a handler was refused, and asio::post must not run one on the spot. So
 * `io` also runs the handlers that a closed or full queue refuses. */
#ifndef EXAMPLES_ASIO_EXECUTOR_HPP
#define EXAMPLES_ASIO_EXECUTOR_HPP

#include "post_task.hpp"

#include <asio/any_io_executor.hpp>
#include <asio/post.hpp>
#include <utility>

class asio_executor {
    using work = asio::execution::outstanding_work_t;

public:
    asio_executor(crew_queue *queue, asio::any_io_executor io) : queue_(queue), io_(std::move(io))
    {
    }

    template <class Handler> void execute(Handler handler) const
    {
        auto task = std::make_unique<counted<Handler>>(
            counted<Handler>{asio::prefer(io_, work::tracked), std::move(handler)});
        if (!post_task(queue_, task))
            asio::post(io_, [refused = std::move(task)] { (*refused)(); });
    }

    asio::execution_context &query(asio::execution::context_t) const noexcept
    {
        return asio::query(io_, asio::execution::context);
    }

    static constexpr asio::execution::blocking_t query(asio::execution::blocking_t) noexcept
    {
        return asio::execution::blocking_t::never;
    }

    asio_executor require(work::tracked_t tracked) const
    {
        return {queue_, asio::prefer(io_, tracked)};
    }

    asio_executor require(work::untracked_t untracked) const
    {
        return {queue_, asio::prefer(io_, untracked)};
    }

    bool operator==(const asio_executor &other) const noexcept
    {
        return queue_ == other.queue_ && io_ == other.io_;
    }

    bool operator!=(const asio_executor &other) const noexcept { return !(*this == other); }

private:
    template <class Handler> struct counted {
        asio::any_io_executor keeps_io_running; /* first, so that it outlives the handler */
        Handler handler;
        void operator()() { handler(); }
    };

    crew_queue *queue_;
    asio::any_io_executor io_;
};

#endif
