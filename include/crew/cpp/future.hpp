/* A future: one typed result, now or later. */
#ifndef CREW_CPP_FUTURE_HPP
#define CREW_CPP_FUTURE_HPP

#include <crew/cpp/options.hpp>

#include <memory>
#include <vector>

namespace crew {

class queue_ref;
template <class T> class future;

namespace detail {

struct release_future {
    void operator()(crew_future *handle) const noexcept { crew_release(handle); }
};

using future_handle = std::unique_ptr<crew_future, release_future>;
using joiner = crew_result (*)(crew_future *);

struct combination;

/* What ties a future to others. Most futures have no such tie, and skip all the work for it. */
struct future_links {
    std::shared_ptr<combination> parts;  /* of a combined future */
    std::weak_ptr<combination> upstream; /* that, or the one at the start of this chain */
    bool is_passed_on = false;           /* a continuation or a combination gets the value */
};

/* The part of a future that does not depend on its type. */
struct future_core {
    future_handle handle;
    outcome_base *job = nullptr; /* inside the job's record. Null if it is not a job's */
    std::optional<future_links> links;

    bool is_passed_on() const noexcept { return links && links->is_passed_on; }
    bool is_valid() const noexcept { return handle && !is_passed_on(); }
    combination *parts() const noexcept { return links ? links->parts.get() : nullptr; }

    /* A second handle, for whoever the value is passed on to. */
    future_core share() const noexcept
    {
        return {future_handle(crew_retain(handle.get())), job, links};
    }

    void pass_on() noexcept { (links ? *links : links.emplace()).is_passed_on = true; }

    void clear() noexcept
    {
        handle.reset();
        links.reset();
    }

    /* Waits without a deadline, and reads no failure. */
    crew_status wait() const;

    /* Waits, and returns the result. With CREW_OK, its value is the outcome. */
    crew_result read(joiner join = crew_join) const
    {
        crew_result ended = links ? join_linked(join) : join(handle.get());
        if (ended.status == CREW_OK && !ended.value)
            ended.value = job;
        return ended;
    }

    crew_result join_linked(joiner join) const;
    bool cancel() const noexcept;
};

/* Empties a future once its value has been moved out, even if that throws. */
struct clear_on_exit {
    future_core &core;
    ~clear_on_exit() { core.clear(); }
};

/* The inputs of a combined future. The C library only says when it is ready. Its value is put
 * together by whoever reads it, so a combination needs no queue. */
struct combination {
    future_handle combined;
    std::vector<future_core> inputs;
    bool needs_all = false;

    virtual ~combination() = default;

    /* Turns the combined future's C result into its real one. */
    virtual crew_result collect(crew_result ended) = 0;

    /* A wait inside a job can run an input, but cannot look through the combined future. */
    crew_status wait() const
    {
        crew_status status = needs_all ? CREW_OK : crew_wait_settled(combined.get(), {});
        for (const future_core &input : inputs) {
            if (needs_all && status == CREW_OK)
                status = input.wait();
            else if (!needs_all && status == CREW_DEADLOCK && input.wait() == CREW_OK)
                status = crew_wait_settled(combined.get(), {});
        }
        return status == CREW_OK ? crew_wait_settled(combined.get(), {}) : status;
    }
};

inline void adopt(future_core &out, crew_future *handle,
                  const std::shared_ptr<combination> &parts) noexcept
{
    parts->combined.reset(crew_retain(handle));
    out.handle.reset(handle);
    out.links = {parts, parts};
}

inline crew_status future_core::wait() const
{
    if (parts())
        return parts()->wait();
    crew_status status = crew_wait_settled(handle.get(), {});
    if (status != CREW_DEADLOCK || !links)
        return status;
    if (auto start = links->upstream.lock(); start && start->wait() == CREW_OK)
        return crew_wait_settled(handle.get(), {});
    return crew_is_settled(handle.get()) ? CREW_OK : status;
}

inline crew_result future_core::join_linked(joiner join) const
{
    if (is_passed_on())
        return {CREW_INVALID, 0, nullptr};
    if (parts()) {
        crew_status status = parts()->wait();
        return status == CREW_OK ? parts()->collect(crew_join(handle.get()))
                                 : crew_result{status, 0, nullptr};
    }
    crew_result ended = join(handle.get());
    return ended.status == CREW_DEADLOCK && wait() == CREW_OK ? join(handle.get()) : ended;
}

inline bool future_core::cancel() const noexcept
{
    if (handle && job)
        job->cancels_source = true;
    if (!parts() || parts()->inputs.empty())
        return crew_cancel(handle.get());
    bool none_will_run = true;
    for (const future_core &input : parts()->inputs)
        none_will_run = input.cancel() && none_will_run;
    return none_will_run;
}

template <class T> result<T> take_result(crew_result ended)
{
    if (ended.status != CREW_OK)
        return crew::failure_of(ended);
    return detail::take_value<T>(ended);
}

[[noreturn]] inline void throw_from(future_core &core, crew_result ended)
{
    failure why = crew::failure_of(ended);
    if (!detail::is_refusal(ended.status))
        core.clear();
    why.rethrow();
}

inline void *outcome_or_throw(future_core &core, crew_result ended)
{
    if (ended.status != CREW_OK)
        detail::throw_from(core, ended);
    return ended.value ? ended.value : core.job;
}

template <class T> future_core &core_of(future<T> &owner) noexcept { return owner.core_; }

} // namespace detail

/* The result of one job, now or later. It can be moved, and may outlive its pool.
 * Destroying it neither waits for the job nor cancels it. */
template <class T> class future {
public:
    using value_type = T;

    /* An empty future. get() on it throws error(CREW_INVALID). */
    future() = default;

    /* ---- Waiting ----
     *
     * Inside a job, a wait with no time limit may run the awaited job itself. See future.h. */

    /* Waits, and returns the job's value or throws the job's exception. Throws crew::error if the
     * job was cancelled, expired or timed out. The future is then empty.
     * If the wait itself is refused, as with CREW_DEADLOCK, it throws and the future stays. */
    T get() { return finish(crew_join); }

    result<T> try_get()
    {
        crew_result ended = core_.read();
        if (detail::is_refusal(ended.status))
            return detail::refusal(ended.status);
        detail::clear_on_exit emptied{core_};
        return detail::take_result<T>(ended);
    }

    /* get(), but it may run the job out of turn on a limited queue too. See crew_join_helping. */
    T get_helping() { return finish(crew_join_helping); }

    /* Waits until the job has ended. A failure stays for get(), or else for on_unread_failure. */
    void wait() const { crew::check(core_.wait()); }

    /* wait(), but false if the time passes first. The job then goes on. */
    wait_status wait_for(detail::nanoseconds time) const
    {
        return wait_status(wait_until(crew::after(time)));
    }

    template <class Clock, class Duration>
    wait_status wait_until(std::chrono::time_point<Clock, Duration> time) const
    {
        return wait_status(wait_until(deadline(time).native()));
    }

    bool wait_until(crew_deadline time) const
    {
        return detail::waited(time.ns ? crew_wait_settled(native(), time) : core_.wait());
    }

    /* ---- Continuing ----
     *
     * Each of these adds a job that runs on `queue` once this future is ready, and returns that
     * job's future. It never waits. The value is passed on, so this future is no longer valid(),
     * though it can still wait and cancel. If the call is refused, the future stays as it was.
     * The options cannot have a key or a period. See crew_then. */

    /* Runs fn(value), or fn() for a future<void>. If there is no value, fn is skipped, and the
     * exception, cancel or timeout passes on to the new future.
     * Several attempts need the value intact. So they are CREW_INVALID unless fn takes a const T &,
     * or T is trivial to copy. */
    template <class Fn> auto then(queue_ref queue, Fn &&fn, const job_options &options = {});
    template <class Fn> auto try_then(queue_ref queue, Fn &&fn, const job_options &options = {});

    /* Runs fn(const crew::failure &) only if there is no value. fn returns a T to use instead, or
     * throws. A value passes on to the new future. */
    template <class Fn> future recover(queue_ref queue, Fn &&fn, const job_options &options = {});

    /* Runs fn(crew::result<T>), however this future ends. Several attempts are CREW_INVALID. */
    template <class Fn> auto finally(queue_ref queue, Fn &&fn, const job_options &options = {});

    /* ---- The rest ---- */

    /* Is there a result to get? There is none once it has been taken or passed on. */
    bool valid() const noexcept { return core_.is_valid(); }

    /* Has the job ended? */
    bool ready() const noexcept { return crew_is_settled(native()); }

    /* Returns true if the job will now never run. A running job is asked to stop. The futures that
     * were passed on to this one are cancelled too, so this stops a whole chain or fan-out. */
    bool cancel() noexcept { return core_.cancel(); }

    /* The C handle, or null if the future is empty. Do not take or release it. */
    crew_future *native() const noexcept { return core_.handle.get(); }

private:
    friend detail::future_core &detail::core_of<T>(future &) noexcept;

    T finish(detail::joiner join)
    {
        [[maybe_unused]] void *outcome =
            core_.links ? detail::outcome_or_throw(core_, core_.read(join))
                        : detail::outcome_or_throw(core_, join(native())); /* the usual case */
        detail::clear_on_exit emptied{core_};
        if constexpr (!std::is_void_v<T>)
            return detail::take_value<T>({CREW_OK, 0, outcome});
    }

    detail::future_core core_;
};

} // namespace crew

#endif
