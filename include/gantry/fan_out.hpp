#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <ranges>
#include <source_location>

#include <gantry/job.hpp>

namespace gantry {

/// A share of a range of indices.
struct part {
  std::size_t offset = 0;  ///< The first index.
  std::size_t count = 0;   ///< Never zero in a part that fan_out gives.
};

namespace detail {
future<> fan_out(job& parent, std::size_t count, const std::function<void(job&, part)>& body,
                 std::source_location site);
}

/// Splits the indices from 0 to `count` into one even part for each of the executor's streams, and
/// calls `body(branch, part)` for each, here and now, with a fork of `parent`. The rest of `parent`
/// is ordered after all the branches, they fail if it does, and it settles only after them.
///
/// If `body` or a fork throws, the branches are cancelled, and `parent` goes on once they settle.
template <std::invocable<job&, part> Body>
future<> fan_out(job& parent, std::size_t count, Body&& body,
                 std::source_location site = std::source_location::current()) {
  return detail::fan_out(parent, count, std::ref(body), site);
}

/// Splits a list in the same way, and calls `body(branch, item)` for each item, in order.
template <std::ranges::forward_range Items,
          std::invocable<job&, std::ranges::range_reference_t<Items>> Body>
future<> fan_out(job& parent, Items&& items, Body&& body,
                 std::source_location site = std::source_location::current()) {
  auto next = std::ranges::begin(items);
  const auto each = [&](job& branch, part share) {
    for (std::size_t i = 0; i < share.count; ++i, ++next) std::invoke(body, branch, *next);
  };
  return detail::fan_out(parent, static_cast<std::size_t>(std::ranges::distance(items)), each,
                         site);
}

}  // namespace gantry
