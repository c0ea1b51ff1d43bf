#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <source_location>
#include <type_traits>
#include <utility>

namespace gantry {

namespace detail {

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

}  // namespace detail

/// The size of a grid in blocks, or of a block in threads.
struct extent {
  constexpr extent(detail::wide_count width = 1, detail::wide_count height = 1,
                   detail::wide_count depth = 1) noexcept
      : x{width.value}, y{height.value}, z{depth.value} {}
  template <class N>
    requires(std::is_integral_v<N> || std::is_enum_v<N>)
  constexpr extent(N width) noexcept : extent{width, 1} {}
  /// From CUDA's dim3, or its like.
  template <class Dim3>
    requires requires(const Dim3& size) { size.x + size.y + size.z; }
  constexpr extent(const Dim3& size) noexcept : extent{size.x, size.y, size.z} {}

  friend constexpr bool operator==(const extent&, const extent&) = default;

  std::int64_t x, y, z;
};

/// How a kernel is launched. It remembers where it was written, for error messages.
struct shape {
  extent grid{};
  extent block{};
  /// Dynamic shared memory for each block.
  std::size_t shared_bytes = 0;
  /// Whether a grid of no blocks is a launch that does nothing, and not a mistake.
  bool may_be_empty = false;
  std::source_location site = std::source_location::current();
};

/// At least `count` threads, in blocks of 256. A count of zero launches nothing.
constexpr shape cover(detail::wide_count count,
                      std::source_location site = std::source_location::current()) noexcept {
  constexpr int threads = 256;
  return {
      .grid = {count.blocks_of(threads)}, .block = {threads}, .may_be_empty = true, .site = site};
}

/// At least `width` by `height` threads, in blocks of 32 by 8.
constexpr shape cover(detail::wide_count width, detail::wide_count height,
                      std::source_location site = std::source_location::current()) noexcept {
  constexpr extent threads{32, 8};
  return {.grid = {width.blocks_of(threads.x), height.blocks_of(threads.y)},
          .block = threads,
          .may_be_empty = true,
          .site = site};
}

}  // namespace gantry
