/* Asio's caller does not wait for its handlers, so it has scenes of its own. In each, a program
 * with sockets, a timer and a strand must give the text that it gives on Asio's own threads. */
#include "asio_executor.hpp"
#include "support.hpp"

#include <asio/bind_executor.hpp>
#include <asio/local/connect_pair.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/read.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>
#include <asio/write.hpp>
#include <string>

enum { LINES = 200, HANDLERS = LINES + 3 };

/* Writes lines on a strand, waits for a timer, and sends the lines through a socket. */
class program {
public:
    program(const asio::any_io_executor &executor, crew_pool *pool)
        : pool_(pool), strand_(executor), timer_(executor), sender_(executor), receiver_(executor)
    {
        asio::local::connect_pair(sender_, receiver_);
    }

    void start()
    {
        asio::async_read(receiver_, asio::dynamic_buffer(received),
                         [this](std::error_code, size_t) { count_handler(); });
        for (int line = 0; line < LINES; line++)
            asio::post(strand_, [this, line] { write_line(line); });
    }

    std::string received;
    std::atomic<int> handlers_on_pool{0};

private:
    void write_line(int line)
    {
        count_handler();
        lines_ += std::to_string(line) + '\n';
        if (line < LINES - 1)
            return;
        timer_.expires_after(std::chrono::milliseconds(1));
        timer_.async_wait([this](std::error_code) { send(); });
    }

    void send()
    {
        count_handler();
        asio::async_write(sender_, asio::buffer(lines_), [this](std::error_code, size_t) {
            count_handler();
            sender_.close();
        });
    }

    void count_handler() { handlers_on_pool += pool_ && crew_worker_index(pool_) >= 0; }

    crew_pool *pool_;
    asio::strand<asio::any_io_executor> strand_;
    asio::steady_timer timer_;
    asio::local::stream_protocol::socket sender_, receiver_;
    std::string lines_;
};

static std::string text_on_own_threads()
{
    asio::thread_pool threads(2);
    program own(threads.get_executor(), nullptr);
    own.start();
    threads.join();
    ck_assert_uint_gt(own.received.size(), LINES);
    return own.received;
}

struct scene {
    explicit scene(int workers, crew_queue_options options = {})
        : pool(new_pool(workers)), queue(new_queue(pool, options))
    {
    }

    void start_in_a_job()
    {
        auto start = [](void *arg) {
            static_cast<program *>(arg)->start();
            return crew_ok(nullptr);
        };
        crew_future *job;
        assert_ok(crew_submit(queue, start, &on_crew, &job));
        assert_ok(crew_join(job).status);
        crew_release(job);
    }

    /* Returns how many handlers ran on the pool. */
    int finish()
    {
        io.join();
        ck_assert(on_crew.received == text_on_own_threads());
        assert_ok(crew_pool_destroy(pool));
        return on_crew.handlers_on_pool;
    }

    crew_pool *pool;
    crew_queue *queue;
    asio::thread_pool io{1};
    asio_executor executor{queue, io.get_executor()};
    program on_crew{executor, pool};
};

TEST(an_idle_pool_runs_every_handler)
{
    scene s(2);
    s.on_crew.start();
    ck_assert_int_eq(s.finish(), HANDLERS);
}

TEST(the_only_worker_may_start_it)
{
    scene s(1);
    s.start_in_a_job();
    ck_assert_int_eq(s.finish(), HANDLERS);
}

TEST(it_runs_while_the_other_worker_is_stuck)
{
    scene s(2);
    meeting release;
    auto stick = [](void *arg) { static_cast<meeting *>(arg)->attend(); };
    assert_ok(crew_post(s.queue, stick, &release));
    s.start_in_a_job();
    s.io.join();
    release.attend();
    ck_assert_int_eq(s.finish(), HANDLERS);
}

TEST(a_full_queue_loses_no_handler)
{
    crew_queue_options one_job{};
    one_job.capacity = 1;
    scene s(2, one_job);
    s.start_in_a_job();
    ck_assert_int_lt(s.finish(), HANDLERS);
}

TEST(a_closed_queue_loses_no_handler)
{
    scene s(2);
    crew_queue_close(s.queue);
    s.on_crew.start();
    ck_assert_int_eq(s.finish(), 0);
}

TEST(cancelling_the_queue_loses_no_handler)
{
    scene s(2);
    crew_queue_pause(s.queue);
    s.on_crew.start();
    crew_queue_cancel_all(s.queue);
    crew_queue_resume(s.queue);
    ck_assert_int_eq(s.finish(), HANDLERS);
}

TEST(a_refused_handler_does_not_run_inside_its_post)
{
    scene s(1);
    crew_queue_close(s.queue);
    meeting after_the_post;
    asio::post(s.executor, [&] { after_the_post.attend(); });
    after_the_post.attend();
    s.io.join();
    assert_ok(crew_pool_destroy(s.pool));
}

TEST(a_join_waits_for_a_handler_bound_to_the_executor)
{
    scene s(1);
    asio::thread_pool elsewhere(1);
    asio::steady_timer timer(elsewhere, std::chrono::milliseconds(20));
    int worker = -1;
    timer.async_wait(asio::bind_executor(
        s.executor, [&](std::error_code) { worker = crew_worker_index(s.pool); }));
    s.io.join();
    ck_assert_int_eq(worker, 0);
    elsewhere.join();
    assert_ok(crew_pool_destroy(s.pool));
}
