#pragma once

#include <cstddef>
#include <source_location>

#include <gantry/kernel.hpp>
#include <gantry/shape.hpp>

namespace gantry {

/// What a block needs, for by_occupancy and fill_device.
struct occupancy_options {
  /// Threads in a block. Zero means the number that keeps the most threads on the device.
  unsigned threads = 0;
  /// Dynamic shared memory for each block.
  std::size_t shared_bytes = 0;
  /// More of it for each of the block's threads.
  std::size_t shared_bytes_per_thread = 0;
  /// Where the options were written, for error messages.
  std::source_location site = std::source_location::current();
};

namespace detail {
shape by_occupancy(const loaded_kernel* kernel, wide_count count, const occupancy_options& options);
shape by_occupancy(const loaded_kernel* kernel, wide_count width, wide_count height,
                   const occupancy_options& options);
shape fill_device(const loaded_kernel* kernel, const occupancy_options& options);
}  // namespace detail

/// At least `count` threads, in the blocks that keep the most threads on the device. Small counts
/// get smaller blocks, to reach more multiprocessors.
///
/// The kernel caches the driver's answers, so only the first call may block. Throws invalid_launch
/// if no block fits. Thread-safe.
template <class Signature>
[[nodiscard]] shape by_occupancy(const kernel<Signature>& code, detail::wide_count count,
                                 const occupancy_options& options = {}) {
  return detail::by_occupancy(detail::access::state(code).get(), count, options);
}

/// At least `width` by `height` threads, in blocks one warp wide unless the area is thin. It blocks
/// and throws as the other by_occupancy does.
template <class Signature>
[[nodiscard]] shape by_occupancy(const kernel<Signature>& code, detail::wide_count width,
                                 detail::wide_count height, const occupancy_options& options = {}) {
  return detail::by_occupancy(detail::access::state(code).get(), width, height, options);
}

/// The most blocks that are on the device at once: for a cooperative launch or a grid-stride loop.
/// It blocks and throws as by_occupancy does.
template <class Signature>
[[nodiscard]] shape fill_device(const kernel<Signature>& code,
                                const occupancy_options& options = {}) {
  return detail::fill_device(detail::access::state(code).get(), options);
}

}  // namespace gantry
