/* A stream: parallel jobs whose results come back in order, in bounded memory. */
#ifndef CREW_CPP_STREAM_HPP
#define CREW_CPP_STREAM_HPP

#include <crew/cpp/queue.hpp>

namespace crew {
namespace detail {

/* A stream hands its values over and keeps no record, so its jobs are on the heap. Each is owned by
 * the library's `arg`, and by each result that points to it. */
template <class T> struct stream_outcome : outcome<T> {
    std::atomic<int> owners{1};

    virtual ~stream_outcome() = default;

    static void release(void *value) noexcept
    {
        auto &self = static_cast<stream_outcome &>(*static_cast<outcome_base *>(value));
        if (--self.owners == 0)
            delete &self;
    }
};

/* `arg` is the retry_policy and the value is the outcome. They differ, so both are released. */
template <class T, class Fn> struct stream_job final : stream_outcome<T>, retry_policy {
    std::optional<Fn> fn;

    static stream_job &from(void *arg) noexcept
    {
        return static_cast<stream_job &>(*static_cast<retry_policy *>(arg));
    }

    static crew_result run(void *arg) noexcept
    {
        stream_job &self = from(arg);
        crew_result ended = detail::produce<T>(self, &self, *self.fn);
        if (ended.status != CREW_CANCELLED) {
            self.owners++;
            ended.value = static_cast<outcome_base *>(&self);
        }
        return ended;
    }

    static void end(void *arg) noexcept
    {
        from(arg).fn.reset();
        stream_outcome<T>::release(static_cast<outcome_base *>(&from(arg)));
    }
};

} // namespace detail

/* Owns a stream of T. Declare it after its queue, and after the variables that its jobs use. It
 * cannot be moved. Any threads may push and take. See stream.h. */
template <class T> class stream {
public:
    /* What next() gives: the value, or nothing at the end. */
    using item = std::optional<storable_t<T>>;

    /* The jobs run on `queue`. At most `window` of them are pushed and not yet taken. A window of 0
     * means twice the number of workers. */
    explicit stream(queue_ref queue, size_t window = 0) : window_(window)
    {
        crew::check(crew_stream_create(queue.native_queue(), window, &handle_));
        if (window == 0)
            window_ =
                2 * static_cast<size_t>(crew_pool_workers(crew_queue_pool(queue.native_queue())));
    }

    /* Cancels the jobs that are left, waits for the running ones, and drops their results. Where
     * that would deadlock, as in the stream's own job, it aborts: jobs would outlive their data. */
    ~stream()
    {
        if (crew_stream_destroy(handle_) == CREW_DEADLOCK) {
            std::fputs("crew: a stream was destroyed where it cannot wait for its jobs\n", stderr);
            std::abort();
        }
    }

    stream(const stream &) = delete;
    stream &operator=(const stream &) = delete;

    /* Adds a job that returns a T, at the cost of one allocation. While the window is full, it
     * waits for another thread to take a result. The options cannot have a period or a group. */
    template <class Fn> void push(Fn &&fn, const job_options &options = {})
    {
        try_push(std::forward<Fn>(fn), options).get();
    }

    template <class Fn> result<void> try_push(Fn &&fn, const job_options &options = {})
    {
        using made = detail::stream_job<T, std::decay_t<Fn>>;
        detail::settings given(options);
        if (given.native.free_arg || given.native.free_value || given.native.group)
            return failure(CREW_INVALID);
        given.native.free_arg = made::end;
        given.native.free_value = made::release;
        auto job = std::make_unique<made>();
        job->fn.emplace(std::forward<Fn>(fn));
        detail::retry_policy *arg = job.get();
        *arg = given.retries;
        held_++; /* first, since a taker may destroy the stream as soon as the job is in it */
        crew_status status = crew_stream_push(handle_, made::run, arg, &given.native);
        if (status != CREW_OK) {
            held_--;
            return detail::refusal(status);
        }
        job.release(); // NOLINT(bugprone-unused-return-value): the library owns it now
        return {};
    }

    /* Is the window full? A thread that both pushes and takes calls next() first if it is. */
    bool full() const noexcept { return held_ >= static_cast<std::ptrdiff_t>(window_); }

    /* Waits for the next result in the order of the pushes. Returns its value, or throws as
     * future::get does. Either way the stream goes on. It is empty once the stream is closed and
     * every result is taken. If the limit passes first, it throws error(CREW_TIMEOUT). */
    item next(deadline limit = {}) { return try_next(limit).get(); }

    result<item> try_next(deadline limit = {})
    {
        crew_result ended = crew_stream_next_until(handle_, limit.native());
        if (ended.status == CREW_CLOSED)
            return item();
        if (!detail::is_refusal(ended.status))
            held_--;
        std::unique_ptr<void, void (*)(void *)> taken(ended.value,
                                                      detail::stream_outcome<T>::release);
        if (ended.status != CREW_OK)
            return crew::failure_of(ended);
        return item(std::in_place, detail::take_value<T>(ended));
    }

    /* Refuses new pushes. The results of earlier ones can still be taken. */
    void close() noexcept { crew_stream_close(handle_); }

    /* The C handle. Do not push to it, take from it or destroy it. */
    crew_stream *native() const noexcept { return handle_; }

private:
    crew_stream *handle_ = nullptr;
    size_t window_;
    std::atomic<std::ptrdiff_t> held_{0}; /* may be out of date while other threads push or take */
};

} // namespace crew

#endif
