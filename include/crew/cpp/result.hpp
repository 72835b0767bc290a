/* How things go wrong: the exception, and the values that stand for it where nothing is thrown. */
#ifndef CREW_CPP_RESULT_HPP
#define CREW_CPP_RESULT_HPP

#include <crew/crew.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

namespace crew {

/* A status other than CREW_OK, as an exception. what() is its crew_status_text. */
class error : public std::runtime_error {
public:
    explicit error(crew_status status, int code = 0)
        : std::runtime_error(crew_status_text(status)), status_(status), code_(code)
    {
    }

    /* Why the call was refused, or how the job ended. */
    crew_status status() const noexcept { return status_; }

    /* errno with CREW_SYSTEM, and the job's own code with CREW_FAILED. Otherwise 0. */
    int code() const noexcept { return code_; }

    /* True for CREW_EXPIRED (the job never started) and for CREW_TIMEOUT (it gave up). */
    bool timed_out() const noexcept { return status_ == CREW_EXPIRED || status_ == CREW_TIMEOUT; }

private:
    crew_status status_;
    int code_;
};

/* Why there is no value: a status, or any exception. */
class failure {
public:
    /* CREW_FAILED, with no code. */
    failure() = default;

    /* Stands for crew::error(status, code). CREW_OK becomes CREW_FAILED. */
    explicit failure(crew_status status, int code = 0) noexcept
        : status_(status == CREW_OK ? CREW_FAILED : status), code_(code)
    {
    }

    /* Holds an exception. */
    explicit failure(std::exception_ptr thrown) noexcept
    {
        thrown_ = std::move(thrown);
        if (thrown_)
            visit<error>([this](const error &found) {
                status_ = found.status() == CREW_OK ? CREW_FAILED : found.status();
                code_ = found.code();
            });
    }

    /* As in crew::error. Any other exception is CREW_FAILED, with a code of 0. */
    crew_status status() const noexcept { return status_; }
    int code() const noexcept { return code_; }
    bool timed_out() const noexcept { return status_ == CREW_EXPIRED || status_ == CREW_TIMEOUT; }

    /* Would `catch (const Exception &)` catch it? */
    template <class Exception> bool is() const
    {
        return thrown_ ? visit<Exception>([](const Exception &) {})
                       : std::is_base_of_v<Exception, error>;
    }

    /* The exception's what(), or else the status in words. */
    std::string message() const
    {
        std::string text = crew_status_text(status_);
        if (thrown_)
            visit<std::exception>([&text](const std::exception &found) { text = found.what(); });
        return text;
    }

    /* Throws the exception, or else a crew::error. With -fno-exceptions it prints and aborts. */
    [[noreturn]] void rethrow() const
    {
#ifdef __cpp_exceptions
        if (thrown_)
            std::rethrow_exception(thrown_);
        throw error(status_, code_);
#else
        std::fprintf(stderr, "crew: cannot throw \"%s\" (code %d) without exceptions\n",
                     crew_status_text(status_), code_);
        std::abort();
#endif
    }

private:
    template <class Exception, class Fn> bool visit([[maybe_unused]] Fn fn) const
    {
#ifdef __cpp_exceptions
        try {
            std::rethrow_exception(thrown_);
        } catch (const Exception &found) {
            fn(found);
            return true;
        } catch (...) {
        }
#endif
        return false;
    }

    crew_status status_ = CREW_FAILED;
    int code_ = 0;
    std::exception_ptr thrown_;
};

/* T, with std::monostate in place of void. */
template <class T> using storable_t = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

/* A value or a failure. Either converts to it, and `return {};` makes a good result<void>. */
template <class T> class [[nodiscard]] result {
    /* `return CREW_FAILED;` does not compile, or it would be a good result<int>. */
    template <class U, class Plain = std::decay_t<U>>
    using is_value = std::conjunction<
        std::bool_constant<!std::is_same_v<Plain, result> && !std::is_same_v<Plain, failure> &&
                           (!std::is_same_v<Plain, crew_status> || std::is_same_v<T, crew_status>)>,
        std::is_convertible<U, storable_t<T>>>;

public:
    template <class U = T, std::enable_if_t<std::is_void_v<U>, int> = 0>
    result() : value_(std::in_place)
    {
    }

    template <class U = storable_t<T>, std::enable_if_t<is_value<U>::value, int> = 0>
    result(U &&value) // NOLINT(bugprone-forwarding-reference-overload): it is constrained
        : value_(std::in_place, std::forward<U>(value))
    {
    }

    result(failure why) noexcept : why_(std::move(why)) {}

    /* Is there a value? */
    explicit operator bool() const noexcept { return value_.has_value(); }

    /* CREW_OK if there is a value. Otherwise the failure's status. */
    crew_status status() const noexcept { return value_ ? CREW_OK : why_.status(); }

    /* The failure. It means nothing if there is a value. */
    const failure &why() const noexcept { return why_; }

    /* The value. If there is none, each of these throws the failure. */
    storable_t<T> &operator*() & { return require(), *value_; }
    const storable_t<T> &operator*() const & { return require(), *value_; }
    storable_t<T> operator*() && { return std::move(**this); }
    storable_t<T> *operator->() { return std::addressof(**this); }
    const storable_t<T> *operator->() const { return std::addressof(**this); }

    /* Moves the value out, or throws the failure. */
    T get()
    {
        require();
        if constexpr (!std::is_void_v<T>)
            return std::move(*value_);
    }

private:
    void require() const
    {
        if (!value_)
            why_.rethrow();
    }

    std::optional<storable_t<T>> value_;
    failure why_;
};

namespace detail {

/* The `error` of a job that failed in C++. Its `value` then points to an outcome_base. */
inline constexpr int failed_in_cpp = INT_MIN;

/* What a job leaves for its future. */
struct outcome_base {
    failure why;
    std::atomic<bool> cancels_source{false}; /* set by future::cancel, read by a continuation */
};

template <class T> struct outcome : outcome_base {
    std::optional<storable_t<T>> value;
};

inline bool has_outcome(crew_result ended) noexcept
{
    return ended.status == CREW_FAILED && ended.error == failed_in_cpp && ended.value;
}

template <class T> T &value_in(crew_result ended) noexcept
{
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a success has an outcome
    return *static_cast<outcome<T> *>(static_cast<outcome_base *>(ended.value))->value;
}

template <class T> storable_t<T> take_value([[maybe_unused]] crew_result ended)
{
    if constexpr (std::is_void_v<T>)
        return {};
    else
        return std::move(detail::value_in<T>(ended));
}

/* The statuses from CREW_TIMEOUT up belong to the call that waited, not to the job. */
inline bool is_refusal(crew_status status) noexcept { return status >= CREW_TIMEOUT; }

inline failure refusal(crew_status status) noexcept
{
    return failure(status, status == CREW_SYSTEM ? errno : 0);
}

[[noreturn]] inline void refuse(crew_status status) { detail::refusal(status).rethrow(); }

inline result<void> to_result(crew_status status) noexcept
{
    return status == CREW_OK ? result<void>() : detail::refusal(status);
}

/* Calls fn, and returns true. If fn throws, stores that in `why` and returns false. */
template <class Fn> bool guard([[maybe_unused]] failure &why, Fn &&fn) noexcept
{
#ifdef __cpp_exceptions
    try {
        fn();
    } catch (...) {
        why = failure(std::current_exception());
        return false;
    }
#else
    fn();
#endif
    return true;
}

} // namespace detail

/* The failure in a C result that is not CREW_OK. In on_unread_failure, it gives the exception. */
inline failure failure_of(crew_result ended) noexcept
{
    const auto *outcome = static_cast<detail::outcome_base *>(ended.value);
    if (outcome && detail::has_outcome(ended))
        return outcome->why;
    if (ended.status != CREW_FAILED)
        return detail::refusal(ended.status);
    return ended.error == CREW_TIMEOUT ? failure(CREW_TIMEOUT) : failure(CREW_FAILED, ended.error);
}

/* Throws crew::error unless the status is CREW_OK. Use it on C calls too.
 * crew always calls it by its full name, since a program may have a check() of its own. */
inline void check(crew_status status)
{
    if (status != CREW_OK)
        detail::refuse(status);
}

} // namespace crew

#endif
