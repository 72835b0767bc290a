/* A group: jobs that are waited for and cancelled together. */
#ifndef CREW_CPP_GROUP_HPP
#define CREW_CPP_GROUP_HPP

#include <crew/cpp/queue.hpp>

namespace crew {

/* The first job to fail cancels the rest. Declare a group after the variables that its jobs use: no
 * job outlives it, and nor does a result whose future was dropped. It cannot be moved. */
class group {
public:
    /* An empty group. If the job that creates it is asked to stop, the group is cancelled. */
    explicit group() : group(crew_group_options{CREW_CANCEL_WITH_CALLER, {}}) {}

    /* The same, with a timeout for all of its jobs. A duration counts from now. */
    template <class Time, std::enable_if_t<std::is_convertible_v<Time, deadline>, int> = 0>
    explicit group(Time timeout)
        : group(crew_group_options{CREW_CANCEL_WITH_CALLER, deadline(timeout).native()})
    {
    }

    /* An empty group with just these options. With empty ones, it can clean up in a stopped job. */
    explicit group(const crew_group_options &options) : handle_(create(options), crew_group_release)
    {
    }

    /* Waits for the jobs, as crew_group_finish does. It first cancels them if an exception is
     * passing, or if the last wait timed out. A failure that nobody read goes to on_unread_failure.
     * An endless or repeating job needs a cancel(). */
    ~group()
    {
        if (timed_out_ || std::uncaught_exceptions() > exceptions_at_start_)
            cancel();
        crew_group_finish(native());
    }

    group(const group &) = delete;
    group &operator=(const group &) = delete;

    /* queue_ref::submit, as a job of this group. You need not keep the future. */
    template <class Fn> future<detail::value_t<Fn>> submit(queue_ref queue, Fn &&fn)
    {
        crew_job_options options{};
        options.group = native();
        future<detail::value_t<Fn>> job;
        crew::check(detail::start(job, nullptr, queue.native_queue(), std::forward<Fn>(fn),
                                  detail::run_once(), &options));
        return job;
    }

    template <class Fn, class Options = crew_job_options>
    future<detail::value_t<Fn>> submit(queue_ref queue, Fn &&fn, const Options &options)
    {
        return try_submit(queue, std::forward<Fn>(fn), options).get();
    }

    template <class Fn>
    result<future<detail::value_t<Fn>>> try_submit(queue_ref queue, Fn &&fn,
                                                   job_options options = {})
    {
        return queue.try_submit(std::forward<Fn>(fn), options.in(*this));
    }

    /* Waits for every job, and throws the first exception that one threw. Throws crew::error if
     * the group or a job was cancelled, expired or timed out. Inside a job, it may run the group's
     * jobs itself. */
    void wait() { try_wait().get(); }
    result<void> try_wait() { return note(crew_group_wait(native())); }

    /* wait(), but it may run jobs out of turn on a limited queue too. */
    void wait_helping() { note(crew_group_wait_helping(native())).get(); }

    /* wait(), but false if the time passes first. The jobs then go on. */
    wait_status wait_for(detail::nanoseconds time)
    {
        return wait_status(wait_until(crew::after(time)));
    }

    template <class Clock, class Duration>
    wait_status wait_until(std::chrono::time_point<Clock, Duration> time)
    {
        return wait_status(wait_until(deadline(time).native()));
    }

    bool wait_until(crew_deadline time)
    {
        crew_result ended = crew_group_wait_until(native(), time);
        result<void> waited = note(ended);
        if (ended.status != CREW_TIMEOUT)
            waited.get();
        return ended.status != CREW_TIMEOUT;
    }

    /* A future that ends as wait() would, for a thread that cannot block. Call it after the
     * submits, since an empty group is idle at once. */
    future<void> when_idle() const
    {
        auto parts = std::make_shared<idle_notice>();
        crew_future *handle = nullptr;
        crew::check(crew_group_when_idle(native(), &handle));
        parts->jobs = handle_;
        future<void> made;
        detail::adopt(detail::core_of(made), handle, parts);
        return made;
    }

    /* Drops the jobs that have not started, and asks the running ones to stop. It does not wait. */
    void cancel() noexcept { crew_group_cancel(native()); }

    /* Has it been cancelled, by a call, by a failure or with the job that created it? */
    bool is_cancelled() const noexcept { return crew_group_is_cancelled(native()); }

    /* The C handle. Do not release it. */
    crew_group *native() const noexcept { return handle_.get(); }

private:
    /* The C future has only the status. The exception stays with the group. */
    struct idle_notice final : detail::combination {
        std::shared_ptr<crew_group> jobs;

        crew_result collect(crew_result ended) override
        {
            if (ended.status != CREW_FAILED)
                return ended;
            crew_result first = crew_group_wait_until(jobs.get(), crew_now());
            return first.status == CREW_FAILED ? first : ended;
        }
    };

    static crew_group *create(const crew_group_options &options)
    {
        crew_group *handle = nullptr;
        crew::check(crew_group_create(&options, &handle));
        return handle;
    }

    result<void> note(crew_result ended)
    {
        timed_out_ = ended.status == CREW_TIMEOUT;
        return detail::take_result<void>(ended);
    }

    std::shared_ptr<crew_group> handle_;
    std::atomic<bool> timed_out_{false};
    int exceptions_at_start_ = std::uncaught_exceptions();
};

inline job_options &job_options::in(group &jobs) { return set(native_.group, jobs.native()); }

} // namespace crew

#endif
