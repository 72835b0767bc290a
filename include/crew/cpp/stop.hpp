/* Inside a job: seeing a stop request, and giving up.
 *
 * crew never kills a running job. A cancel or a timeout asks it to stop, and it gives up by letting
 * out a crew::error of CREW_CANCELLED. It then ends as cancelled, or as timed out. In a job that
 * nobody asked to stop, that exception is a failure like any other. */
#ifndef CREW_CPP_STOP_HPP
#define CREW_CPP_STOP_HPP

#include <crew/cpp/options.hpp>

#include <functional>
#if __cplusplus >= 202002L && __has_include(<stop_token>)
#include <stop_token>
#endif

namespace crew {
namespace detail {

/* Calls body() under crew_interruptible. Returns false if a stop request kept it from starting. */
template <class Body, class Interrupt> bool run_interruptibly(Body &body, Interrupt &interrupt)
{
    struct both_calls {
        Body &run;
        Interrupt &stop;
    } calls{body, interrupt};
    auto run = [](void *arg) noexcept {
        static_cast<both_calls *>(arg)->run();
        return crew_result{CREW_OK, 0, nullptr};
    };
    auto stop = [](void *arg) noexcept { // NOLINT(bugprone-exception-escape): it terminates
        static_cast<both_calls *>(arg)->stop();
    };
    return crew_interruptible(run, stop, &calls).status == CREW_OK;
}

#ifdef __cpp_lib_jthread
/* A function that can do without a token gets none. */
template <class Fn, class... Args>
inline constexpr bool takes_token =
    std::conjunction_v<std::negation<std::is_invocable<Fn &, Args...>>,
                       std::is_invocable<Fn &, std::stop_token, Args...>>;
template <class Fn, class... Args>
using invoke_with_token = std::invoke_result<Fn &, std::stop_token, Args...>;
#else
template <class Fn, class... Args> inline constexpr bool takes_token = false;
template <class Fn, class... Args> struct invoke_with_token;
#endif

/* What calling Fn gives, as a value. */
template <class Fn, class... Args>
using returned_t = std::decay_t<typename std::conditional_t<
    takes_token<std::decay_t<Fn>, Args...>, invoke_with_token<std::decay_t<Fn>, Args...>,
    std::invoke_result<std::decay_t<Fn> &, Args...>>::type>;

template <class Fn, class... Args> auto call_with_token(Fn &fn, Args &&...args);

/* Calls fn, with a stop token if it takes one. Gives std::monostate in place of void. */
template <class Fn, class... Args> storable_t<returned_t<Fn, Args...>> call(Fn &fn, Args &&...args)
{
    if constexpr (takes_token<Fn, Args...>) {
        return detail::call_with_token(fn, std::forward<Args>(args)...);
    } else if constexpr (std::is_void_v<returned_t<Fn, Args...>>) {
        std::invoke(fn, std::forward<Args>(args)...);
        return {};
    } else {
        return std::invoke(fn, std::forward<Args>(args)...);
    }
}

#ifdef __cpp_lib_jthread
/* gcc 12 at -Og wrongly warns of libstdc++'s constructor. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
inline std::stop_source make_stop_source() { return {}; }
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

template <class Fn, class... Args> auto call_with_token(Fn &fn, Args &&...args)
{
    std::stop_source source = detail::make_stop_source();
    outcome<returned_t<Fn, Args...>> out;
    auto stop = [&source] { source.request_stop(); };
    auto run = [&] {
        detail::guard(out.why, [&] {
            out.value.emplace(detail::call(fn, source.get_token(), std::forward<Args>(args)...));
        });
    };
    if (!detail::run_interruptibly(run, stop)) {
        stop(); /* and it still runs, as it would without a token */
        run();
    }
    if (!out.value)
        out.why.rethrow();
    return std::move(*out.value);
}
#endif

/* Is this failure the calling job's answer to a stop request? */
inline bool gave_up(const failure &why) noexcept
{
    return why.status() == CREW_CANCELLED && crew_cancel_requested();
}

} // namespace detail

/* Has the calling job been asked to stop? False outside a job. */
inline bool cancel_requested() noexcept { return crew_cancel_requested(); }

/* Gives up, by throwing error(CREW_CANCELLED), if the calling job has been asked to stop. */
inline void throw_if_cancelled()
{
    crew::check(crew_cancel_requested() ? CREW_CANCELLED : CREW_OK);
}

/* Sleeps. Gives up, by throwing error(CREW_CANCELLED), as soon as the job is asked to stop. */
inline void sleep_until(crew_deadline time) { crew::check(crew_sleep_until(time)); }

template <class Clock, class Duration>
void sleep_until(std::chrono::time_point<Clock, Duration> time)
{
    crew::sleep_until(deadline(time).native());
}

inline void sleep_for(detail::nanoseconds time) { crew::sleep_until(crew::after(time)); }

inline result<void> try_sleep_for(detail::nanoseconds time)
{
    return detail::to_result(crew_sleep_until(crew::after(time)));
}

/* Returns fn(), which may block. If the calling job is asked to stop meanwhile, interrupt() runs
 * once, on another thread. Its task is to make fn return: for example, it shuts a socket down. It
 * must not block or throw. See crew_interruptible.
 *
 * After an interrupt this gives up with CREW_CANCELLED, whatever fn returned or threw. So a read
 * that was cut short does not pass for the end of the input. If the job had already been asked to
 * stop, it gives up at once. */
template <class Fn, class Interrupt>
result<detail::returned_t<Fn>> try_interruptible(Fn &&fn, Interrupt &&interrupt)
{
    detail::outcome<detail::returned_t<Fn>> out;
    std::atomic<bool> interrupted{false};
    auto run = [&] { detail::guard(out.why, [&] { out.value.emplace(detail::call(fn)); }); };
    auto stop = [&] {
        interrupted = true;
        interrupt();
    };
    if (!detail::run_interruptibly(run, stop) || interrupted)
        return failure(CREW_CANCELLED);
    if (!out.value)
        return out.why;
    return std::move(*out.value);
}

template <class Fn, class Interrupt>
detail::returned_t<Fn> interruptible(Fn &&fn, Interrupt &&interrupt)
{
    return crew::try_interruptible(fn, interrupt).get();
}

/* Which attempt the calling job is in, from 1. It is 0 outside a job. */
inline int attempt() noexcept { return crew_attempt(); }

/* How long until a timeout asks the calling job to stop, if one will. It is never negative. Pass it
 * on to a library that has timeouts. */
inline std::optional<std::chrono::nanoseconds> time_left() noexcept
{
    int64_t end = crew_job_deadline().ns, now = crew_now().ns;
    if (end == 0)
        return std::nullopt;
    return std::chrono::nanoseconds(end > now ? end - now : 0);
}

} // namespace crew

#endif
