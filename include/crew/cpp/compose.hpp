/* Promises, combined futures and continuations. */
#ifndef CREW_CPP_COMPOSE_HPP
#define CREW_CPP_COMPOSE_HPP

#include <crew/cpp/queue.hpp>

#include <tuple>

namespace crew {

/* The writing end of a future that is not a job. It can be moved. Any thread may settle it.
 * Destroying it unsettled cancels the future. */
template <class T> class promise {
public:
    promise()
    {
        crew_promise *made = nullptr;
        crew_future *handle = nullptr;
        crew::check(crew_promise_create(&made, &handle));
        promise_ = made;
        detail::core_of(future_).handle.reset(handle);
    }

    promise(promise &&other) noexcept
        : promise_(other.promise_.exchange(nullptr)), future_(std::move(other.future_))
    {
    }

    promise &operator=(promise &&other) noexcept
    {
        abandon(promise_.exchange(other.promise_.exchange(nullptr)));
        future_ = std::move(other.future_);
        return *this;
    }

    ~promise() { abandon(promise_); }

    /* Returns the future. A second call throws error(CREW_INVALID). */
    future<T> get_future()
    {
        crew::check(future_.valid() ? CREW_OK : CREW_INVALID);
        return std::move(future_);
    }

    /* Each of these settles the future. It returns false if another came first, or if the future
     * was cancelled. */
    template <class U = storable_t<T>> bool set_value(U &&value)
    {
        auto out = std::make_unique<detail::outcome<T>>();
        out->value.emplace(std::forward<U>(value));
        return settle(CREW_OK, 0, std::move(out));
    }

    template <class U = T, std::enable_if_t<std::is_void_v<U>, int> = 0> bool set_value()
    {
        return settle(CREW_OK, 0, nullptr);
    }

    bool set_failure(const failure &why)
    {
        auto out = std::make_unique<detail::outcome<T>>();
        out->why = why;
        return settle(CREW_FAILED, detail::failed_in_cpp, std::move(out));
    }

    bool set_exception(std::exception_ptr thrown)
    {
        return set_failure(failure(std::move(thrown)));
    }

private:
    static void abandon(crew_promise *unkept) noexcept
    {
        if (unkept)
            crew_promise_settle(unkept, {CREW_CANCELLED, 0, nullptr});
    }

    static void destroy(void *value) noexcept
    {
        delete static_cast<detail::outcome<T> *>(static_cast<detail::outcome_base *>(value));
    }

    bool settle(crew_status status, int code, std::unique_ptr<detail::outcome<T>> out) noexcept
    {
        crew_promise *own = promise_.exchange(nullptr);
        if (!own)
            return false;
        detail::outcome_base *value = out.release();
        // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the future owns it now
        return crew_promise_settle_owned(own, {status, code, value}, destroy);
    }

    std::atomic<crew_promise *> promise_{nullptr};
    future<T> future_;
};

namespace detail {

using combiner = crew_status (*)(crew_future *const *, size_t, crew_future **);
using input_list = std::vector<future_core>;

/* A combination whose value is make(inputs, the winner's index). */
template <class T, class Make> struct combined_value final : combination {
    Make make;
    outcome<T> out;

    explicit combined_value(Make how) : make(how) {}

    crew_result collect(crew_result ended) override
    {
        auto winner = static_cast<size_t>(reinterpret_cast<uintptr_t>(ended.value));
        if (ended.status == CREW_CANCELLED)
            return {CREW_CANCELLED, 0, nullptr};
        ended = needs_all ? first_failed_input() : inputs[winner].read();
        if (ended.status != CREW_OK)
            return ended;
        outcome_base *base = &out;
        if (!out.value && !detail::guard(out.why, [&] { out.value.emplace(make(inputs, winner)); }))
            return {CREW_FAILED, failed_in_cpp, base};
        return {CREW_OK, 0, base};
    }

    /* It reads no further than that, so later failures still reach on_unread_failure. */
    crew_result first_failed_input() const
    {
        crew_status status = CREW_OK;
        for (const future_core &input : inputs) {
            crew_result ended = input.read();
            if (ended.status == CREW_CANCELLED)
                status = CREW_CANCELLED;
            else if (ended.status != CREW_OK)
                return ended;
        }
        return {status, 0, nullptr};
    }
};

inline void join_inputs(future_core &out, combiner how, const std::vector<future_core *> &given,
                        const std::shared_ptr<combination> &parts)
{
    std::vector<crew_future *> handles;
    handles.reserve(given.size());
    parts->inputs.reserve(given.size());
    for (future_core *input : given) {
        if (!input->is_valid()) /* as it is the second time that it is given */
            break;
        handles.push_back(input->handle.get());
        parts->inputs.push_back(input->share());
        input->pass_on();
    }
    crew_future *handle = nullptr;
    crew_status status = handles.size() == given.size()
                             ? how(handles.data(), handles.size(), &handle)
                             : CREW_INVALID;
    for (size_t i = 0; status != CREW_OK && i < handles.size(); i++)
        given[i]->links->is_passed_on = false;
    crew::check(status);
    parts->needs_all = how == crew_all_settled;
    detail::adopt(out, handle, parts);
}

template <class T, class Make>
future<T> combine(combiner how, const std::vector<future_core *> &given, Make make)
{
    future<T> made;
    detail::join_inputs(detail::core_of(made), how, given,
                        std::make_shared<combined_value<T, Make>>(make));
    return made;
}

template <class T> std::vector<future_core *> cores_of(std::vector<future<T>> &futures)
{
    std::vector<future_core *> cores;
    cores.reserve(futures.size());
    for (future<T> &next : futures)
        cores.push_back(&detail::core_of(next));
    return cores;
}

template <class T> storable_t<T> value_from(const future_core &input)
{
    return detail::take_value<T>(input.read());
}

/* The T of a future<T>, and of a std::vector<future<T>>. Other types have none. */
template <class T> T *future_type(const future<T> &);
template <class T> T *futures_type(const std::vector<future<T>> &);
template <class Future>
using future_t = std::remove_pointer_t<decltype(detail::future_type(std::declval<Future>()))>;
template <class Futures>
using futures_t = std::remove_pointer_t<decltype(detail::futures_type(std::declval<Futures>()))>;

template <class... Ts, size_t... Indexes>
auto tuple_from([[maybe_unused]] const input_list &inputs, std::index_sequence<Indexes...>)
{
    return std::tuple<storable_t<Ts>...>(detail::value_from<Ts>(inputs[Indexes])...);
}

template <class Variant, size_t Index, class T, class... Rest>
Variant variant_from(const input_list &inputs, [[maybe_unused]] size_t winner)
{
    if constexpr (sizeof...(Rest) > 0)
        if (winner != Index)
            return detail::variant_from<Variant, Index + 1, Rest...>(inputs, winner);
    return Variant(std::in_place_index<Index>, detail::value_from<T>(inputs[Index]));
}

template <class... Ts> auto first_of(combiner how, future<Ts> &...futures)
{
    using value = std::variant<storable_t<Ts>...>;
    return detail::combine<value>(how, {&detail::core_of(futures)...},
                                  detail::variant_from<value, 0, Ts...>);
}

template <class T> auto first_of(combiner how, std::vector<future<T>> &futures)
{
    using value = std::pair<size_t, storable_t<T>>;
    auto make = [](const input_list &inputs, size_t winner) {
        return value(winner, detail::value_from<T>(inputs[winner]));
    };
    return detail::combine<value>(how, detail::cores_of(futures), make);
}

} // namespace detail

/* ---- Combining futures ----
 *
 * Each takes several futures of any types, or one std::vector of futures. Their values are passed
 * on, as in future::then, and a future<void> gives std::monostate. An input that is not valid(),
 * or is given twice, is CREW_INVALID. Cancelling the combined future cancels the inputs. */

/* A future of a std::tuple of all the values. It is ready when every input has ended, so no job is
 * still using the caller's variables. If any failed, it has the failure of the lowest index, and a
 * cancel counts last. To stop the others at the first failure, submit them in a group. */
template <class... Futures>
future<std::tuple<storable_t<detail::future_t<Futures>>...>> when_all(Futures &&...futures)
{
    using value = std::tuple<storable_t<detail::future_t<Futures>>...>;
    auto make = [](const detail::input_list &inputs, size_t) {
        return detail::tuple_from<detail::future_t<Futures>...>(
            inputs, std::index_sequence_for<Futures...>());
    };
    return detail::combine<value>(crew_all_settled, {&detail::core_of(futures)...}, make);
}

/* The same for a vector. It gives a std::vector of the values, or a future<void>. */
template <class Futures, class T = detail::futures_t<Futures>>
future<std::conditional_t<std::is_void_v<T>, void, std::vector<storable_t<T>>>>
when_all(Futures &&futures)
{
    using value = std::conditional_t<std::is_void_v<T>, void, std::vector<storable_t<T>>>;
    auto make = []([[maybe_unused]] const detail::input_list &inputs, size_t) {
        storable_t<value> values;
        if constexpr (!std::is_void_v<T>) {
            values.reserve(inputs.size());
            for (const detail::future_core &input : inputs)
                values.push_back(detail::value_from<T>(input));
        }
        return values;
    };
    return detail::combine<value>(crew_all_settled, detail::cores_of(futures), make);
}

/* A future of the first input to succeed, or of the last failure if none does. The others go on.
 * Several futures give a std::variant, whose index() is the winner's. A vector gives a std::pair of
 * the index and the value. An empty vector is CREW_INVALID. */
template <class... Futures> auto when_any(Futures &&...futures)
{
    return detail::first_of(crew_any, futures...);
}

/* As when_any, but the first input to end wins, even if it failed. */
template <class... Futures> auto race(Futures &&...futures)
{
    return detail::first_of(crew_race, futures...);
}

/* ---- Continuations. future.hpp describes them ---- */

namespace detail {

struct continuation {
    future_core source;
    retry_policy retries;

    void end(outcome_base &out) noexcept
    {
        if (out.cancels_source)
            source.cancel();
        source.clear();
    }

    /* Ends as the source did. That is not this job's own failure, so it is not retried. */
    static crew_result pass_on(outcome_base &out, crew_result ended) noexcept
    {
        if (!detail::has_outcome(ended))
            return {ended.status, ended.error, nullptr};
        out.why = crew::failure_of(ended);
        return {CREW_FAILED, failed_in_cpp, &out};
    }
};

template <class Source> struct on_value : continuation {
    template <class T, class Fn> crew_result run(outcome<T> &out, Fn &fn)
    {
        crew_result ended = source.read();
        if (ended.status != CREW_OK)
            return pass_on(out, ended);
        if constexpr (std::is_void_v<Source>) {
            return detail::produce(out, &retries, fn);
        } else if constexpr (std::is_trivially_copy_constructible_v<Source>) {
            Source copy = detail::value_in<Source>(ended); /* so that each attempt gets the same */
            return detail::produce(out, &retries, fn, std::move(copy));
        } else {
            return detail::produce(out, &retries, fn, std::move(detail::value_in<Source>(ended)));
        }
    }
};

struct on_failure : continuation {
    template <class T, class Fn> crew_result run(outcome<T> &out, Fn &fn)
    {
        crew_result ended = source.read();
        auto keep = [ended] { return detail::take_value<T>(ended); };
        if (ended.status == CREW_OK)
            return detail::produce(out, nullptr, keep);
        const failure why = crew::failure_of(ended);
        return detail::produce(out, &retries, fn, why);
    }
};

template <class Source> struct on_either : continuation {
    template <class T, class Fn> crew_result run(outcome<T> &out, Fn &fn)
    {
        auto step = [&] { return detail::call(fn, detail::take_result<Source>(source.read())); };
        return detail::produce(out, nullptr, step);
    }
};

template <class Fn, class Source> struct then_value {
    using type = value_t<Fn, Source>;
};

template <class Fn> struct then_value<Fn, void> {
    using type = value_t<Fn>;
};

/* Is the function's last parameter a const reference? A generic lambda counts as no. */
template <class Signature> struct borrows : std::false_type {
};
template <class R, class A> struct borrows<std::function<R(const A &)>> : std::true_type {
};
template <class R, class Token, class A>
struct borrows<std::function<R(Token, const A &)>> : std::true_type {
};
template <class Fn> auto borrows_value(Fn *fn) -> borrows<decltype(std::function(std::move(*fn)))>;
std::false_type borrows_value(...);

template <class T, class Plan, class Fn>
result<future<T>> continue_with(future_core &source, queue_ref queue, Fn &&fn,
                                const job_options &options, bool can_retry)
{
    settings given(options);
    if (!source.is_valid() || (given.native.attempts > 1 && !can_retry))
        return failure(CREW_INVALID);
    future<T> next;
    crew_status status =
        detail::start(next, source.handle.get(), queue.native_queue(), std::forward<Fn>(fn),
                      Plan{{source.share(), given.retries}}, given.get());
    if (status != CREW_OK)
        return detail::refusal(status);
    if (source.links)
        detail::core_of(next).links = {nullptr, source.links->upstream};
    source.pass_on();
    return next;
}

} // namespace detail

template <class T>
template <class Fn>
auto future<T>::try_then(queue_ref queue, Fn &&fn, const job_options &options)
{
    using borrows = decltype(detail::borrows_value(static_cast<std::decay_t<Fn> *>(nullptr)));
    bool can_retry = borrows::value || std::is_trivially_copy_constructible_v<storable_t<T>>;
    return detail::continue_with<typename detail::then_value<Fn, T>::type, detail::on_value<T>>(
        core_, queue, std::forward<Fn>(fn), options, can_retry);
}

template <class T>
template <class Fn>
auto future<T>::then(queue_ref queue, Fn &&fn, const job_options &options)
{
    return try_then(queue, std::forward<Fn>(fn), options).get();
}

template <class T>
template <class Fn>
future<T> future<T>::recover(queue_ref queue, Fn &&fn, const job_options &options)
{
    return detail::continue_with<T, detail::on_failure>(core_, queue, std::forward<Fn>(fn), options,
                                                        true)
        .get();
}

template <class T>
template <class Fn>
auto future<T>::finally(queue_ref queue, Fn &&fn, const job_options &options)
{
    return detail::continue_with<detail::value_t<Fn, result<T>>, detail::on_either<T>>(
               core_, queue, std::forward<Fn>(fn), options, false)
        .get();
}

} // namespace crew

#endif
