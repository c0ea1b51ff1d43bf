#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

namespace gantry::detail {

/// Any integer, kept wide enough that a wrong one reaches the launch's checks unwrapped.
struct wide_count {
  template <std::integral I>
  constexpr wide_count(I count) noexcept
      : value{std::in_range<std::int64_t>(+count) ? static_cast<std::int64_t>(count)
                                                  : std::numeric_limits<std::int64_t>::max()} {}

  template <class E>
    requires(std::is_enum_v<E> && std::is_convertible_v<E, std::int64_t>)
  constexpr wide_count(E count) noexcept : wide_count{+count} {}

  /// The blocks of `threads` that cover it. A negative count stays as it is, to be refused.
  [[nodiscard]] constexpr std::int64_t blocks_of(std::int64_t threads) const noexcept {
    return value <= 0 ? value : (value - 1) / threads + 1;
  }

  std::int64_t value;
};

}  // namespace gantry::detail
