#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <gantry/future.hpp>

namespace gantry {

namespace detail {

milestone join_all(std::vector<milestone> goals);
future<std::size_t> join_any(std::vector<milestone> goals);

template <class T>
std::vector<milestone> goals_of(const std::vector<future<T>>& futures) {
  std::vector<milestone> goals;
  goals.reserve(futures.size());
  for (const future<T>& each : futures) goals.push_back(access::state(each).goal);
  return goals;
}

template <class F>
auto computed_future(milestone goal, F compute) {
  return access::make<future<std::invoke_result_t<F&>>>(
      std::move(goal), make_ref<computed_result<F>>(std::move(compute)));
}

template <class T>
auto value_as_tuple(const future<T>& ended) {
  if constexpr (std::is_void_v<T>) {
    return std::tuple<>{};
  } else {
    return std::tuple<T>{access::state(ended).take()};
  }
}

}  // namespace detail

// NOLINTBEGIN(performance-unnecessary-value-param): futures that have values are moved on

/// Ends when every future has ended, with their values in order. If any failed, so does this: with
/// the first error that is not a cancellation, if there is one.
template <class T>
[[nodiscard]] auto when_all(std::vector<future<T>> futures) {
  detail::milestone all = detail::join_all(detail::goals_of(futures));
  if constexpr (std::is_void_v<T>) {
    return detail::access::make<future<>>(std::move(all));
  } else {
    return detail::computed_future(std::move(all), [futures = std::move(futures)] {
      std::vector<T> values;
      values.reserve(futures.size());
      for (const future<T>& each : futures) values.push_back(detail::access::state(each).take());
      return values;
    });
  }
}

/// The same for a fixed list. The value is a tuple of the values that are not void, if any are.
template <class... T>
[[nodiscard]] auto when_all(future<T>... futures) {
  detail::milestone all = detail::join_all({detail::access::state(futures).goal...});
  if constexpr ((std::is_void_v<T> && ...)) {
    return detail::access::make<future<>>(std::move(all));
  } else {
    return detail::computed_future(std::move(all), [... futures = std::move(futures)] {
      return std::tuple_cat(detail::value_as_tuple(futures)...);
    });
  }
}

// NOLINTEND(performance-unnecessary-value-param)

/// Ends with the index of the first future to succeed, or with the first error, whichever comes
/// first. Cancelled futures are passed over unless all are cancelled. The futures keep their
/// values, and their work goes on. Throws invalid_argument for an empty list.
template <class T>
[[nodiscard]] future<std::size_t> when_any(const std::vector<future<T>>& futures) {
  return detail::join_any(detail::goals_of(futures));
}

template <class... T>
  requires(sizeof...(T) > 0)
[[nodiscard]] future<std::size_t> when_any(const future<T>&... futures) {
  return detail::join_any({detail::access::state(futures).goal...});
}

}  // namespace gantry
