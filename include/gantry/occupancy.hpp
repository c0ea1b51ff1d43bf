#pragma once

#include <cstddef>
#include <source_location>

#include <gantry/kernel.hpp>
#include <gantry/shape.hpp>

// Shapes from the driver's occupancy calls, whose answers each kernel caches. Thread-safe. All
// throw invalid_launch if no block fits, and may block the first time.
namespace gantry {

struct occupancy_options {
  /// Threads in a block. Zero means the number that keeps the most threads on the device.
  unsigned threads = 0;
  /// Dynamic shared memory: so much for a block, and so much more for each of its threads.
  std::size_t shared_bytes = 0;
  std::size_t shared_bytes_per_thread = 0;
  std::source_location site = std::source_location::current();
};

namespace detail {
shape by_occupancy(const loaded_kernel* kernel, wide_count count, const occupancy_options& options);
shape by_occupancy(const loaded_kernel* kernel, wide_count width, wide_count height,
                   const occupancy_options& options);
shape fill_device(const loaded_kernel* kernel, const occupancy_options& options);
}  // namespace detail

/// At least `count` threads. Small counts get smaller blocks, to reach more multiprocessors.
template <class Signature>
[[nodiscard]] shape by_occupancy(const kernel<Signature>& code, detail::wide_count count,
                                 const occupancy_options& options = {}) {
  return detail::by_occupancy(detail::access::state(code).get(), count, options);
}

/// At least `width` by `height` threads, in blocks one warp wide unless the area is thin.
template <class Signature>
[[nodiscard]] shape by_occupancy(const kernel<Signature>& code, detail::wide_count width,
                                 detail::wide_count height, const occupancy_options& options = {}) {
  return detail::by_occupancy(detail::access::state(code).get(), width, height, options);
}

/// The most blocks that are on the device at once: for a cooperative launch or a grid-stride loop.
template <class Signature>
[[nodiscard]] shape fill_device(const kernel<Signature>& code,
                                const occupancy_options& options = {}) {
  return detail::fill_device(detail::access::state(code).get(), options);
}

}  // namespace gantry
