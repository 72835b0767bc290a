/* Pools and queues, and the work that they take. */
#ifndef CREW_CPP_QUEUE_HPP
#define CREW_CPP_QUEUE_HPP

#include <crew/cpp/job.hpp>

#include <iterator>

namespace crew {

/* A queue that someone else owns. crew::pool, crew::queue and crew::loop have all of its functions,
 * and convert to it. Pass it by value. */
class queue_ref {
public:
    /* Refers to a C queue. */
    explicit queue_ref(crew_queue *handle) noexcept : queue_(handle) {}

    /* ---- Jobs ----
     *
     * A function and its result share the job's own record, so on a warm pool they need no
     * allocation. Together they may have 128 bytes, or 64 in a continuation. Larger ones cost one
     * allocation, and so does a std::stop_token. */

    /* Moves or copies fn into a job, and returns a future of what fn() returns. The job's captures
     * are destroyed before the future is ready, whether it ran or not. */
    template <class Fn> future<detail::value_t<Fn>> submit(Fn &&fn) const
    {
        future<detail::value_t<Fn>> job;
        crew::check(
            detail::start(job, nullptr, queue_, std::forward<Fn>(fn), detail::run_once(), nullptr));
        return job;
    }

    /* The same, with a job_options or a crew_job_options. A cancelled group gives a cancelled
     * future. */
    template <class Fn, class Options = crew_job_options>
    future<detail::value_t<Fn>> submit(Fn &&fn, const Options &options) const
    {
        return try_submit(std::forward<Fn>(fn), options).get();
    }

    template <class Fn>
    result<future<detail::value_t<Fn>>> try_submit(Fn &&fn, const job_options &options = {}) const
    {
        detail::settings given(options);
        future<detail::value_t<Fn>> job;
        crew_status status = detail::start(job, nullptr, queue_, std::forward<Fn>(fn),
                                           detail::run_with_retries{given.retries}, given.get());
        if (status != CREW_OK)
            return detail::refusal(status);
        return job;
    }

    /* A cheaper submit, with no future. Nobody could catch an exception from fn, so one calls
     * std::terminate, as in a std::thread. Giving up after a stop request only ends the job. */
    template <class Fn> void post(Fn &&fn) const
    {
        crew::check(detail::post(queue_, std::forward<Fn>(fn)));
    }

    template <class Fn> result<void> try_post(Fn &&fn) const
    {
        return detail::to_result(detail::post(queue_, std::forward<Fn>(fn)));
    }

    /* ---- Parallel calls ----
     *
     * Each returns when all of its work has ended. If several parts throw, it throws the exception
     * of the lowest index. A part that only gave up never hides another's exception. */

    /* Calls fn(item) in parallel for each item of a random-access range. Returns the results in a
     * std::vector, in the items' order, or nothing if fn returns void.
     * After an exception no more items start, unless the options have keep_going. */
    template <class Range, class Fn>
    auto map(Range &&items, Fn &&fn, const crew_map_options &options = {}) const
    {
        return try_map(items, fn, options).get();
    }

    template <class Range, class Fn>
    auto try_map(Range &&items, Fn &&fn, const crew_map_options &options = {}) const
    {
        auto first = std::begin(items);
        using value = detail::returned_t<Fn, decltype(*first)>;
        std::vector<std::optional<storable_t<value>>> places(std::size(items));
        auto body = [&](size_t index) {
            places[index].emplace(detail::call(fn, first[static_cast<std::ptrdiff_t>(index)]));
        };
        detail::first_failure failed;
        detail::batch<decltype(body)> work{body, failed};
        result<void> ended = failed.or_else(
            crew_map(queue_, places.size(), work.run_item, &work, &options, nullptr).status);
        if constexpr (std::is_void_v<value>) {
            return ended;
        } else {
            if (!ended)
                return result<std::vector<value>>(ended.why());
            std::vector<value> values;
            values.reserve(places.size());
            for (auto &place : places)
                values.push_back(std::move(*place));
            return result<std::vector<value>>(std::move(values));
        }
    }

    /* Calls fn(begin, end, slot) in parallel, for ranges that cover [0, count). See crew_for.
     * After an exception no more ranges start, and the running ones are asked to stop. */
    template <class Fn>
    void for_ranges(size_t count, Fn &&fn, const crew_for_options &options = {}) const
    {
        try_for_ranges(count, fn, options).get();
    }

    template <class Fn>
    result<void> try_for_ranges(size_t count, Fn &&fn, const crew_for_options &options = {}) const
    {
        detail::first_failure failed;
        return run_ranges(count, fn, failed, options);
    }

    /* for_ranges, calling fn(index) for each index. After an exception each thread stops within 256
     * items. */
    template <class Fn>
    void for_each(size_t count, Fn &&fn, const crew_for_options &options = {}) const
    {
        try_for_each(count, fn, options).get();
    }

    template <class Fn>
    result<void> try_for_each(size_t count, Fn &&fn, const crew_for_options &options = {}) const
    {
        detail::first_failure failed;
        if constexpr (detail::takes_token<Fn, size_t &>) {
            auto body = [&](auto token, size_t begin, size_t end, int) {
                detail::visit_range(fn, begin, end, failed, token);
            };
            return run_ranges(count, body, failed, options);
        } else {
            auto body = [&](size_t begin, size_t end, int) {
                detail::visit_range(fn, begin, end, failed);
            };
            return run_ranges(count, body, failed, options);
        }
    }

    /* Calls both functions, in parallel if a worker is idle. Returns their results as a std::pair,
     * with std::monostate for void. It allocates nothing. See crew_both.
     * Both run even if one throws. If both throw, the first one's exception is thrown. */
    template <class First, class Second> auto both(First &&first, Second &&second) const
    {
        detail::half<First> left{first};
        detail::half<Second> right{second};
        crew::check(crew_both(queue_, left.run, &left, right.run, &right));
        if (!left.value || !right.value)
            (left.value ? right.why : left.why).rethrow();
        return std::pair(std::move(*left.value), std::move(*right.value));
    }

    /* Calls fn(rank, size) on `size` threads at the same time, so they may wait for each other.
     * Throws error(CREW_TIMEOUT) if the team has not started by gather_by. See crew_together.
     * After an exception the other members are asked to stop. A barrier does not see that, so a
     * member that may throw should leave the barrier first. */
    template <class Fn> void together(int size, Fn &&fn, deadline gather_by = {}) const
    {
        try_together(size, fn, gather_by).get();
    }

    template <class Fn> result<void> try_together(int size, Fn &&fn, deadline gather_by = {}) const
    {
        detail::first_failure failed;
        detail::batch<Fn> team{fn, failed};
        return failed.or_else(
            crew_together_until(queue_, size, team.run_member, &team, gather_by.native()));
    }

    /* ---- Waiting ---- */

    /* Waits until this queue has no job left. With a limit, it is false if that passes first. */
    void wait_idle() const { crew::check(crew_queue_wait_idle(queue_)); }
    bool wait_idle(deadline limit) const
    {
        return detail::waited(crew_queue_wait_idle_until(queue_, limit.native()));
    }

    /* A future that is ready once this queue has no job left. */
    future<void> when_idle() const { return notice(crew_queue_when_idle); }

    /* A future that is ready once a submit would not have to wait. It reserves nothing. */
    future<void> when_room() const { return notice(crew_queue_when_room); }

    /* ---- Changing a live queue. Each is the crew_queue_ function of the same name ---- */

    void pause() const noexcept { crew_queue_pause(queue_); }
    void resume() const noexcept { crew_queue_resume(queue_); }
    void set_limit(int limit) const { crew::check(crew_queue_set_limit(queue_, limit)); }
    void set_capacity(size_t jobs) const { crew::check(crew_queue_set_capacity(queue_, jobs)); }
    void set_rate(double per_second, int burst = 0) const
    {
        crew::check(crew_queue_set_rate(queue_, per_second, burst));
    }

    /* Refuses new jobs for good. Accepted jobs still run. */
    void close() const noexcept { crew_queue_close(queue_); }

    /* Each drops the jobs that have not started, and returns their number. cancel_all also asks the
     * running jobs to stop. */
    size_t cancel_all() const noexcept { return crew_queue_cancel_all(queue_); }
    size_t cancel_pending() const noexcept { return crew_queue_cancel_pending(queue_); }

    /* ---- Watching ---- */

    /* How many jobs are running now, and how many are waiting for their turn. */
    size_t running() const noexcept { return crew_queue_running(queue_); }
    size_t pending() const noexcept { return crew_queue_pending(queue_); }

    /* One consistent snapshot of the queue's counts and times. */
    crew_stats stats() const
    {
        crew_stats snapshot;
        crew::check(crew_queue_stats(queue_, &snapshot));
        return snapshot;
    }

    /* The queue's present settings, with the defaults filled in. */
    crew_queue_options get_options() const
    {
        crew_queue_options present;
        crew::check(crew_queue_get_options(queue_, &present));
        return present;
    }

    /* The C handle of the queue. Do not destroy it. */
    crew_queue *native_queue() const noexcept { return queue_; }

private:
    template <class Body>
    result<void> run_ranges(size_t count, Body &body, detail::first_failure &failed,
                            const crew_for_options &options) const
    {
        detail::batch<Body> work{body, failed};
        return failed.or_else(crew_for_with(queue_, count, work.run_range, &work, &options));
    }

    future<void> notice(crew_status (*make)(crew_queue *, crew_future **)) const
    {
        crew_future *handle = nullptr;
        crew::check(make(queue_, &handle));
        future<void> made;
        detail::core_of(made).handle.reset(handle);
        return made;
    }

    crew_queue *queue_;
};

/* queue_ref::both on the queue of the calling job, batch or split. Use it to recurse.
 * Outside those, both functions run on the calling thread. */
template <class First, class Second> auto both(First &&first, Second &&second)
{
    return queue_ref(nullptr).both(first, second);
}

/* Owns a pool, and acts as its main queue. Jobs may refer to it, so it cannot be moved. */
class pool : public queue_ref {
public:
    /* Starts this many workers. 0 means one for each CPU. */
    explicit pool(int workers = 0) : pool(with_workers(workers)) {}

    /* Starts the workers as the options say. */
    explicit pool(const crew_pool_options &options) : queue_ref(create(options)) {}

    /* Finishes the work as crew_pool_destroy does. A pool cannot be destroyed by its own job: it
     * would be left running. */
    ~pool() { crew_pool_destroy(native()); }

    pool(const pool &) = delete;
    pool &operator=(const pool &) = delete;

    /* The number of workers. */
    int workers() const noexcept { return crew_pool_workers(native()); }

    /* The calling thread's index among the workers, or -1 if it is not one of them. */
    int worker_index() const noexcept { return crew_worker_index(native()); }

    /* What one worker is doing now. */
    crew_activity activity(int worker) const
    {
        crew_activity now;
        crew::check(crew_pool_activity(native(), worker, &now));
        return now;
    }

    /* As in queue_ref, but for every queue of the pool. */
    void close() const noexcept { crew_pool_close(native()); }
    size_t cancel_all() const noexcept { return crew_pool_cancel_all(native()); }
    void wait_idle() const { crew::check(crew_pool_wait_idle(native())); }
    bool wait_idle(deadline limit) const
    {
        return detail::waited(crew_pool_wait_idle_until(native(), limit.native()));
    }

    /* Takes no more work from outside, and lets the rest finish. At finish_by it cancels what is
     * left, and waits for that until give_up_by. Durations count from this call.
     *   CREW_OK         The work finished by itself.
     *   CREW_CANCELLED  finish_by passed. The pool is idle now.
     *   CREW_TIMEOUT    give_up_by passed too. Jobs are left, and ~pool will wait for them.
     * It throws any other status of crew_pool_shutdown. */
    crew_status shutdown(deadline finish_by, deadline give_up_by = {}) const
    {
        crew_status status = crew_pool_shutdown(native(), finish_by.native(), give_up_by.native());
        if (status != CREW_CANCELLED && status != CREW_TIMEOUT)
            crew::check(status);
        return status;
    }

    /* The C handle. Do not destroy it. */
    crew_pool *native() const noexcept { return crew_queue_pool(native_queue()); }

private:
    static crew_pool_options with_workers(int workers)
    {
        crew_pool_options options{};
        options.workers = workers;
        return options;
    }

    static crew_queue *create(const crew_pool_options &options)
    {
        crew_pool *handle = nullptr;
        crew::check(crew_pool_create(&options, &handle));
        return crew_pool_queue(handle);
    }
};

/* Owns one more queue of a pool. It must be destroyed before that pool, and cannot be moved. */
class queue : public queue_ref {
public:
    /* Creates a queue as the options say. */
    explicit queue(pool &workers, const crew_queue_options &options = {})
        : queue_ref(create(workers, options))
    {
    }

    /* Finishes the work as crew_queue_destroy does. Where waiting would deadlock, as in the queue's
     * own job, the work finishes in the background. */
    ~queue()
    {
        if (crew_queue_destroy(native_queue()) == CREW_DEADLOCK)
            crew_queue_detach(native_queue());
    }

    queue(const queue &) = delete;
    queue &operator=(const queue &) = delete;

private:
    static crew_queue *create(pool &workers, const crew_queue_options &options)
    {
        crew_queue *handle = nullptr;
        crew::check(crew_queue_create(workers.native(), &options, &handle));
        return handle;
    }
};

} // namespace crew

#endif
