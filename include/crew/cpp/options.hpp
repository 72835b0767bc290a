/* Times, and the options of a job. */
#ifndef CREW_CPP_OPTIONS_HPP
#define CREW_CPP_OPTIONS_HPP

#include <crew/cpp/result.hpp>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace crew {

class group;
class job_options;

namespace detail {

using nanoseconds = std::chrono::duration<long double, std::nano>;

/* Rounds up, and saturates at `least` and at INT64_MAX. */
inline int64_t to_ns(nanoseconds time, int64_t least = 0) noexcept
{
    if (time.count() >= 9e18L)
        return INT64_MAX;
    return time.count() > 0 ? static_cast<int64_t>(std::ceil(time.count())) : least;
}

struct retry_policy {
    int64_t first_pause_ns = 0, longest_pause_ns = 0;
    bool (*accepts)(const failure &) = nullptr;
};

/* Options as the library takes them. They point into the job_options that they came from. */
struct settings {
    crew_job_options native;
    retry_policy retries;
    bool is_given; /* if not, the library gets NULL, which is cheaper */

    explicit settings(const job_options &options) noexcept;
    const crew_job_options *get() const noexcept { return is_given ? &native : nullptr; }
};

} // namespace detail

/* The C deadline that is this long from now. It saturates, so duration::max() is safe. */
template <class Rep, class Period> crew_deadline after(std::chrono::duration<Rep, Period> time)
{
    return crew_in_ns(detail::to_ns(time));
}

/* A time limit. A duration, a time point of any clock and a crew_deadline all convert to it. */
class deadline {
public:
    /* Never. */
    deadline() = default;

    deadline(crew_deadline time) noexcept : ns_(time.ns) {}

    /* The duration counts from each call that uses the deadline. */
    template <class Rep, class Period>
    deadline(std::chrono::duration<Rep, Period> time) : ns_(detail::to_ns(time)), from_now_(true)
    {
    }

    /* A later change to the clock does not move the deadline. */
    template <class Clock, class Duration> deadline(std::chrono::time_point<Clock, Duration> time)
    {
        detail::nanoseconds since_epoch = time.time_since_epoch();
#ifdef __linux__
        /* This is crew's own clock, so equal time points stay equal, and timers keep their order.
         */
        if constexpr (std::is_same_v<Clock, std::chrono::steady_clock>)
            ns_ = detail::to_ns(since_epoch, 1);
        else
#endif
            ns_ = crew::after(since_epoch - Clock::now().time_since_epoch()).ns;
    }

    /* The C deadline, as of now. */
    crew_deadline native() const noexcept
    {
        return from_now_ ? crew_in_ns(ns_) : crew_deadline{ns_};
    }

private:
    int64_t ns_ = 0;
    bool from_now_ = false;
};

/* What a timed wait returns. It is true if the wait ended in time. It also converts to, and
 * compares with, std::future_status. */
class wait_status {
    /* This spares every program the cost of including <future>. */
    template <class Status> using if_status = decltype(void(Status::deferred));

public:
    explicit wait_status(bool in_time) noexcept : in_time_(in_time) {}

    operator bool() const noexcept { return in_time_; }

    template <class Status, class = if_status<Status>> operator Status() const noexcept
    {
        return in_time_ ? Status::ready : Status::timeout;
    }

    template <class Status, class = if_status<Status>> bool operator==(Status other) const noexcept
    {
        return other == (in_time_ ? Status::ready : Status::timeout);
    }

    template <class Status, class = if_status<Status>> bool operator!=(Status other) const noexcept
    {
        return !(*this == other);
    }

    template <class Status, class = if_status<Status>>
    friend bool operator==(Status other, wait_status own) noexcept
    {
        return own.operator==(other);
    }

    template <class Status, class = if_status<Status>>
    friend bool operator!=(Status other, wait_status own) noexcept
    {
        return own.operator!=(other);
    }

private:
    bool in_time_;
};

/* The options of a job. job.h has the full rules, under the C names that the comments give.
 *
 *     auto patient = crew::job_options().timeout(2s).attempts(3).backoff(10ms);
 *
 * Durations count from each submit, so one object serves any number of jobs. */
class job_options {
public:
    job_options() = default;

    /* Starts from the C struct. A job that sets free_arg, free_value or arg_size there is refused
     * with CREW_INVALID, since the lambda is its argument. */
    job_options(const crew_job_options &native) noexcept
        : native_(native), admit_by_(native.admit_by), start_at_(native.start_at),
          start_by_(native.start_by), stop_by_(native.stop_by), is_given_(true)
    {
    }

    /* ---- Time ---- */

    /* A limit on the whole job: its wait in the queue, and all its attempts (stop_by). */
    job_options &timeout(deadline limit) { return set(stop_by_, limit); }

    /* A limit on each run, counted from the start of that run (run_for_ns). Not on a loop. */
    job_options &run_for(detail::nanoseconds limit)
    {
        return set(native_.run_for_ns, detail::to_ns(limit, 1));
    }

    /* Starts the job no earlier than this (start_at). */
    job_options &delay(deadline until) { return set(start_at_, until); }

    /* Drops the job as CREW_EXPIRED if its turn comes later than this (start_by). */
    job_options &start_by(deadline limit) { return set(start_by_, limit); }

    /* Waits no longer than this for room in a full queue, and then gives CREW_FULL (admit_by). */
    job_options &admit_by(deadline limit) { return set(admit_by_, limit); }

    /* Repeats the job with this period, until it fails or is cancelled (repeat_ns). */
    job_options &every(detail::nanoseconds period)
    {
        return set(native_.repeat_ns, detail::to_ns(period, 1));
    }

    /* A repeating job goes on after a failure, which goes to on_unread_failure (flags). */
    job_options &keep_going() { return set(native_.flags, native_.flags | CREW_KEEP_GOING); }

    /* ---- Retries ---- */

    /* Runs the job up to this many times. It runs again after it throws, returns a failure or gives
     * up at run_for. A cancel or the timeout ends it. The future gets the last result. */
    job_options &attempts(int most) { return set(native_.attempts, most); }

    /* Pauses for `first` before the second attempt, and then twice as long each time, up to
     * `longest`. A pause holds no worker. By default there is none. */
    job_options &backoff(detail::nanoseconds first,
                         detail::nanoseconds longest = std::chrono::nanoseconds::max())
    {
        retries_.longest_pause_ns = detail::to_ns(longest);
        return set(retries_.first_pause_ns, detail::to_ns(first));
    }

    /* Retries only the failures that this accepts. A run that gave up is CREW_TIMEOUT there. If it
     * throws, the job fails with that exception. */
    job_options &retry_if(bool (*accepts)(const failure &))
    {
        return set(retries_.accepts, accepts);
    }

    /* ---- Order and company ---- */

    /* Jobs of one queue with equal keys run one at a time, in order. The text is copied. */
    job_options &key(std::string_view text)
    {
        /* The library takes no empty key. */
        return set(key_, text.empty() ? std::string(1, '\0') : std::string(text));
    }

    /* The same as the number's decimal text. */
    template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
    job_options &key(Integer number)
    {
        return key(std::to_string(number));
    }

    /* Puts the job in this group. */
    job_options &in(group &jobs);

    /* How many permits the job holds while it runs. */
    job_options &weight(int permits) { return set(native_.weight, permits); }

    /* Shown by pool::activity and on_job_end. It is not copied, so use a literal. */
    job_options &label(const char *text) { return set(native_.label, text); }

private:
    friend struct detail::settings;

    template <class Field> job_options &set(Field &field, Field value)
    {
        field = std::move(value);
        is_given_ = true;
        return *this;
    }

    crew_job_options native_{};
    deadline admit_by_, start_at_, start_by_, stop_by_;
    detail::retry_policy retries_;
    std::string key_;
    bool is_given_ = false;
};

namespace detail {

inline settings::settings(const job_options &options) noexcept
    : native(options.native_), retries(options.retries_), is_given(options.is_given_)
{
    native.admit_by = options.admit_by_.native();
    native.start_at = options.start_at_.native();
    native.start_by = options.start_by_.native();
    native.stop_by = options.stop_by_.native();
    if (!options.key_.empty()) {
        native.key = options.key_.data();
        native.key_size = options.key_.size();
    }
    if (native.attempts <= 1)
        retries = {};
}

/* For a timed wait: false after CREW_TIMEOUT, true after CREW_OK, and otherwise it throws. */
inline wait_status waited(crew_status status)
{
    if (status != CREW_TIMEOUT)
        crew::check(status);
    return wait_status(status == CREW_OK);
}

} // namespace detail
} // namespace crew

#endif
