/* How a function becomes a job or a batch. Nothing here is public. */
#ifndef CREW_CPP_JOB_HPP
#define CREW_CPP_JOB_HPP

#include <crew/cpp/future.hpp>
#include <crew/cpp/stop.hpp>

#include <cstddef>
#include <mutex>
#include <new>

namespace crew::detail {

/* ---- One run ---- */

template <class Returned> struct unwrapped {
    using type = Returned;
};

template <class T> struct unwrapped<result<T>> {
    using type = T;
};

/* The type of the future of a job that calls Fn. */
template <class Fn, class... Args>
using value_t = typename unwrapped<returned_t<Fn, Args...>>::type;

inline crew_deadline next_attempt_at(const retry_policy &retries) noexcept
{
    auto pause = static_cast<long double>(retries.first_pause_ns);
    int64_t ns = detail::to_ns(nanoseconds(std::ldexp(pause, crew_attempt() - 1)));
    return ns ? crew_in_ns(ns < retries.longest_pause_ns ? ns : retries.longest_pause_ns)
              : crew_never();
}

/* The result of a run whose failure is in `out`. */
inline crew_result end_failed_run(outcome_base &out, const retry_policy *retries) noexcept
{
    bool stopped = detail::gave_up(out.why);
    bool again = retries != nullptr;
    if (again && retries->accepts) {
        auto ask = [&] { again = retries->accepts(stopped ? failure(CREW_TIMEOUT) : out.why); };
        if (!detail::guard(out.why, ask))
            again = stopped = false;
    }
    /* This only marks the run. The library knows whether attempts remain, and whether a stop came
     * from run_for, which allows another attempt, or from a cancel, which does not. */
    if (again)
        crew_retry(failed_in_cpp, detail::next_attempt_at(*retries));
    if (!stopped)
        return {CREW_FAILED, failed_in_cpp, &out};
    out.why = failure();
    return {CREW_CANCELLED, 0, nullptr};
}

/* Runs fn(args...), and leaves its value or its failure in `out`. The result points to `out` only
 * if something there needs destroying, since the library has less to do otherwise. */
template <class T, class Fn, class... Args>
crew_result produce(outcome<T> &out, const retry_policy *retries, Fn &fn, Args &&...args) noexcept
{
    bool has_value = false;
    detail::guard(out.why, [&] {
        if constexpr (std::is_same_v<returned_t<Fn, Args...>, value_t<Fn, Args...>>) {
            out.value.emplace(detail::call(fn, std::forward<Args>(args)...));
            has_value = true;
        } else if (auto returned = detail::call(fn, std::forward<Args>(args)...)) {
            out.value.emplace(std::move(*returned));
            has_value = true;
        } else {
            out.why = returned.why();
        }
    });
    if (!has_value)
        return detail::end_failed_run(out, retries);
    outcome_base *base = &out;
    return {CREW_OK, 0, std::is_trivially_destructible_v<storable_t<T>> ? nullptr : base};
}

/* ---- Plans: what a job does with its function. Continuations have theirs in compose.hpp ---- */

struct run_once {
    template <class T, class Fn> crew_result run(outcome<T> &out, Fn &fn)
    {
        return detail::produce(out, nullptr, fn);
    }
    void end(outcome_base &) noexcept {}
};

struct run_with_retries {
    retry_policy retries;

    template <class T, class Fn> crew_result run(outcome<T> &out, Fn &fn)
    {
        return detail::produce(out, &retries, fn);
    }
    void end(outcome_base &) noexcept {}
};

/* ---- Jobs that live in the library's record ---- */

/* The record is aligned as malloc's blocks are. A job that needs more is placed further in. */
template <class Job>
inline constexpr size_t slack = alignof(Job) > alignof(std::max_align_t) ? alignof(Job) - 1 : 0;

template <class Job> void *place_in(void *copy) noexcept
{
    return static_cast<char *>(copy) + (-reinterpret_cast<uintptr_t>(copy) & slack<Job>);
}

template <class Job> Job &job_in(void *copy) noexcept
{
    return *std::launder(static_cast<Job *>(detail::place_in<Job>(copy)));
}

/* Carries a function into the library's call, which builds the job where it will stay.
 *
 * Building cannot refuse the job. So if copying the function throws, the job is accepted without
 * one and does nothing, and the caller gets the exception afterwards. */
template <class Job, class Fn, class Plan> struct builder {
    using stored = std::decay_t<Fn>;
    static constexpr bool may_throw = !std::is_nothrow_constructible_v<stored, Fn>;
    static constexpr bool is_plain = std::is_trivially_constructible_v<stored, Fn>;

    Fn &&fn;
    Plan &plan;
    Job *built = nullptr;
    std::conditional_t<may_throw, std::optional<failure>, std::monostate> thrown{};

    static void build(void *copy, void *arg) noexcept // NOLINT(bugprone-exception-escape): guarded
    {
        auto &self = *static_cast<builder *>(arg);
        self.built = ::new (detail::place_in<Job>(copy)) Job(std::move(self.plan));
        auto store = [&self] { self.built->fn.emplace(std::forward<Fn>(self.fn)); };
        if constexpr (!may_throw)
            store();
        else if (failure why; !detail::guard(why, store))
            self.thrown = std::move(why);
    }
};

/* The function goes before the job settles. The outcome stays until the last handle goes. */
template <class T, class Fn, class Plan> struct job : outcome<T>, Plan {
    std::optional<Fn> fn;

    explicit job(Plan &&plan) noexcept : Plan(std::move(plan)) {}

    static crew_result run_job(void *copy) noexcept // NOLINT(bugprone-exception-escape): guarded
    {
        job &self = detail::job_in<job>(copy);
        return self.fn ? self.run(self, *self.fn) : crew_result{CREW_OK, 0, nullptr};
    }

    static crew_result run_continuation(crew_result, void *copy) { return run_job(copy); }

    static void end_job(void *copy) noexcept
    {
        job &self = detail::job_in<job>(copy);
        self.fn.reset();
        self.end(self);
    }

    static void destroy(void *copy) noexcept { detail::job_in<job>(copy).~job(); }

    static constexpr bool needs_end =
        !std::is_trivially_destructible_v<Fn> || !std::is_trivially_destructible_v<Plan>;
};

/* A cancelled group refuses a job. A throw would hide what cancelled the group, so the caller gets
 * a cancelled future instead. */
inline crew_status make_cancelled(crew_future **handle) noexcept
{
    crew_promise *unkept = nullptr;
    crew_status status = crew_promise_create(&unkept, handle);
    if (status == CREW_OK)
        crew_promise_settle(unkept, {CREW_CANCELLED, 0, nullptr});
    return status;
}

/* Submits a job, or a continuation of `source` if that is not null. It fills `out` on CREW_OK. */
template <class T, class Fn, class Plan>
crew_status start(future<T> &out, crew_future *source, crew_queue *queue, Fn &&fn, Plan plan,
                  const crew_job_options *options)
{
    using made = job<T, std::decay_t<Fn>, Plan>;
    using carrier = builder<made, Fn, Plan>;
    static constexpr crew_arg_type type = {sizeof(made) + slack<made>, carrier::build,
                                           made::needs_end ? made::end_job : nullptr, made::destroy,
                                           carrier::is_plain};
    carrier parcel{std::forward<Fn>(fn), plan};
    crew_future *handle; /* both calls set it, whatever they return */
    crew_status status = source ? crew_then_typed(source, queue, made::run_continuation, &parcel,
                                                  &type, options, sizeof *options, &handle)
                                : crew_submit_typed(queue, made::run_job, &parcel, &type, options,
                                                    sizeof *options, &handle);
    if (options && status == CREW_CANCELLED) {
        status = detail::make_cancelled(&handle);
        parcel.built = nullptr;
    }
    detail::core_of(out).job = parcel.built;
    detail::core_of(out).handle.reset(handle);
    if constexpr (carrier::may_throw) {
        if (parcel.thrown) {
            if (source || (options && (options->start_at.ns || options->repeat_ns)))
                crew_cancel(handle); /* or the empty job would keep its queue busy */
            parcel.thrown->rethrow();
        }
    }
    return status;
}

/* ---- Posts ---- */

/* An exception has nowhere to go, so it terminates. But a post may give up, like any job. */
template <class Fn> void run_posted(Fn &fn) noexcept // NOLINT(bugprone-exception-escape)
{
#ifdef __cpp_exceptions
    try {
        static_cast<void>(detail::call(fn));
    } catch (const error &thrown) {
        if (!detail::gave_up(failure(thrown.status())))
            std::terminate();
    }
#else
    static_cast<void>(detail::call(fn));
#endif
}

template <class Fn> struct posted {
    std::optional<Fn> fn;

    explicit posted(run_once) noexcept {}

    static void run(void *copy) noexcept
    {
        if (auto &own = detail::job_in<posted>(copy).fn)
            detail::run_posted(*own);
        destroy(copy);
    }

    static void destroy(void *copy) noexcept { detail::job_in<posted>(copy).~posted(); }
};

template <class Fn> crew_status post(crew_queue *queue, Fn &&fn)
{
    using stored = std::decay_t<Fn>;
    if constexpr (std::is_trivially_copyable_v<stored> && sizeof(stored) <= 64 && !slack<stored>) {
        stored bytes(std::forward<Fn>(fn));
        auto run = [](void *copy) { detail::run_posted(*static_cast<stored *>(copy)); };
        return crew_post_copy(queue, run, std::addressof(bytes), sizeof bytes);
    } else {
        using made = posted<stored>;
        using carrier = builder<made, Fn, run_once>;
        static constexpr crew_arg_type type = {sizeof(made) + slack<made>, carrier::build,
                                               made::destroy, nullptr, carrier::is_plain};
        run_once plan;
        carrier parcel{std::forward<Fn>(fn), plan};
        crew_status status = crew_post_typed(queue, made::run, &parcel, &type);
        if constexpr (carrier::may_throw)
            if (parcel.thrown)
                parcel.thrown->rethrow();
        return status;
    }
}

/* ---- Batches, teams and splits, which live in the caller's frame ---- */

/* Keeps the exception of the lowest index. A part that only gave up ranks after every real
 * exception, since one of those may be what stopped it. */
class first_failure {
public:
    bool is_set() const noexcept { return is_set_.load(std::memory_order_relaxed); }

    void offer(size_t index, failure why) noexcept
    {
        std::pair<bool, size_t> rank(detail::gave_up(why), index);
        std::lock_guard<std::mutex> hold(lock_);
        if (!is_set_.exchange(true) || rank < rank_) {
            std::swap(why_, why);
            rank_ = rank;
        }
    }

    result<void> or_else(crew_status status) const
    {
        return is_set() ? why_ : detail::to_result(status);
    }

private:
    std::atomic<bool> is_set_{false};
    std::mutex lock_; /* guards the fields below while the batch runs */
    failure why_;
    std::pair<bool, size_t> rank_;
};

template <class Body> struct batch {
    Body &body;
    first_failure &failed;

    template <class... Args> bool run(size_t index, Args... args) noexcept
    {
        failure why;
        if (detail::guard(why, [&] { static_cast<void>(detail::call(body, args...)); }))
            return true;
        failed.offer(index, std::move(why));
        return false;
    }

    static crew_result run_item(size_t index, void *context) noexcept
    {
        bool ok = static_cast<batch *>(context)->run(index, index);
        return {ok ? CREW_OK : CREW_FAILED, 0, nullptr};
    }

    /* A range or a member cannot fail in C, so after an exception it stops the others itself. */
    static void run_range(size_t begin, size_t end, int slot, void *context) noexcept
    {
        auto &self = *static_cast<batch *>(context);
        if (!self.failed.is_set() && !self.run(begin, begin, end, slot))
            crew_stop_self();
    }

    static void run_member(int rank, int size, void *context) noexcept
    {
        if (!static_cast<batch *>(context)->run(static_cast<size_t>(rank), rank, size))
            crew_stop_self();
    }
};

/* Calls fn(token..., index) over one range. The inner loop reads no flag, so it can be vectorised.
 */
template <class Fn, class... Token>
void visit_range(Fn &fn, size_t begin, size_t end, const first_failure &failed, Token... token)
{
    constexpr size_t items_between_looks = 128;
    while (begin < end && !failed.is_set()) {
        size_t stop = end - begin > items_between_looks ? begin + items_between_looks : end;
        for (size_t index = begin; index < stop; index++)
            fn(token..., index);
        begin = stop;
    }
}

/* One half of a split. */
template <class Fn> struct half {
    Fn &fn;
    std::optional<storable_t<returned_t<Fn>>> value{};
    failure why{};

    static void run(void *arg) noexcept
    {
        auto &self = *static_cast<half *>(arg);
        detail::guard(self.why, [&self] { self.value.emplace(detail::call(self.fn)); });
    }
};

} // namespace crew::detail

#endif
