#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <type_traits>

#include <gantry/detail/wide_count.hpp>

namespace gantry {

/// The size of a grid in blocks, or of a block in threads.
struct extent {
  /// Takes integers of any type. One that is negative or too large is kept, for the launch to
  /// refuse.
  constexpr extent(detail::wide_count width = 1, detail::wide_count height = 1,
                   detail::wide_count depth = 1) noexcept
      : x{width.value}, y{height.value}, z{depth.value} {}
  /// Lets one number stand for an extent, as in `.block = 256`.
  template <class N>
    requires(std::is_integral_v<N> || std::is_enum_v<N>)
  constexpr extent(N width) noexcept : extent{width, 1} {}
  /// From CUDA's dim3, or its like.
  template <class Dim3>
    requires requires(const Dim3& size) { size.x + size.y + size.z; }
  constexpr extent(const Dim3& size) noexcept : extent{size.x, size.y, size.z} {}

  /// Whether all three axes agree.
  friend constexpr bool operator==(const extent&, const extent&) = default;

  std::int64_t x;  ///< The width.
  std::int64_t y;  ///< The height.
  std::int64_t z;  ///< The depth.
};

/// How a kernel is launched. It remembers where it was written, for error messages.
struct shape {
  /// In blocks.
  extent grid{};
  /// In threads.
  extent block{};
  /// Dynamic shared memory for each block.
  std::size_t shared_bytes = 0;
  /// Whether a grid of no blocks is a launch that does nothing, and not a mistake.
  bool may_be_empty = false;
  /// Where it was written. Leave it to its default, unless you wrap launches in calls of your own.
  std::source_location site = std::source_location::current();
};

/// At least `count` threads, in blocks of 256. A count of zero launches nothing.
[[nodiscard]] constexpr shape cover(
    detail::wide_count count,
    std::source_location site = std::source_location::current()) noexcept {
  constexpr int threads = 256;
  return {
      .grid = {count.blocks_of(threads)}, .block = {threads}, .may_be_empty = true, .site = site};
}

/// At least `width` by `height` threads, in blocks of 32 by 8.
[[nodiscard]] constexpr shape cover(
    detail::wide_count width, detail::wide_count height,
    std::source_location site = std::source_location::current()) noexcept {
  constexpr extent threads{32, 8};
  return {.grid = {width.blocks_of(threads.x), height.blocks_of(threads.y)},
          .block = threads,
          .may_be_empty = true,
          .site = site};
}

}  // namespace gantry
