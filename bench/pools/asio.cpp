#include "adapter.h"
#include "stand_ins.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <unordered_map>

namespace {

namespace asio = boost::asio;
using strand = asio::strand<asio::thread_pool::executor_type>;

asio::thread_pool *pool;

void start(const pool_settings *settings)
{
    pool = new asio::thread_pool(static_cast<size_t>(settings->workers));
}

void post(task *job)
{
    asio::post(*pool, [job] { job->run(job); });
}

void *serial_queue() { return new strand(pool->get_executor()); }

void post_to(void *queue, task *job)
{
    asio::post(*static_cast<strand *>(queue), [job] { job->run(job); });
}

// The map has no lock, since one thread posts. Asio cannot tell when a strand is idle, so none is
// ever erased.
void post_with_key(uint64_t key, task *job)
{
    static std::unordered_map<uint64_t, strand> strands;
    post_to(&strands.try_emplace(key, pool->get_executor()).first->second, job);
}

struct errands {
    asio::io_context &home;
    task *job;
    bool (*on_result)();
    size_t outstanding;

    void send_out()
    {
        asio::post(*pool, [this] {
            job->run(job);
            asio::post(home, [this] { come_home(); });
        });
    }

    void come_home()
    {
        if (on_result())
            send_out();
        else if (--outstanding == 0)
            home.stop();
    }
};

void run_loop(size_t outstanding, task *job, bool (*on_result)())
{
    // It outlives the call, because a worker may still be inside its last post.
    static asio::io_context home(1);
    static auto keep_running = asio::make_work_guard(home);
    errands all{home, job, on_result, outstanding};
    for (size_t i = 0; i < outstanding; i++)
        all.send_out();
    home.run();
    home.restart();
}

} // namespace

void describe_asio(adapter *self)
{
    self->start = start;
    self->post = post;
    self->serial_queue = serial_queue;
    self->post_to = post_to;
    self->post_with_key = post_with_key;
    self->run_loop = run_loop;
    self->parallel_for = stand_in_parallel_for;
    self->stream = stand_in_stream;
    self->map = stand_in_map;
}
