#pragma once

#include <cuda_runtime.h>

#include <type_traits>

namespace gantry {

namespace detail {

/// Any integer. One that 32 bits do not hold is past every limit, and never wraps to a small one.
struct child_count {
  template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
  __host__ __device__ constexpr child_count(T count)
      : value{static_cast<unsigned long long>(count) >> 32 ? 0xffff'ffff
                                                           : static_cast<unsigned>(count)} {}

  __host__ __device__ constexpr operator unsigned() const { return value; }

  unsigned value;
};

}  // namespace detail

/// The size of a child's grid in blocks, or of its block in threads.
struct child_extent {
  /// Takes integers of any type. One that is negative or too large fails the launch.
  __host__ __device__ constexpr child_extent(detail::child_count width = 1,
                                             detail::child_count height = 1,
                                             detail::child_count depth = 1)
      : x{width.value}, y{height.value}, z{depth.value} {}
  /// Lets one number stand for an extent.
  template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
  __host__ __device__ constexpr child_extent(T width) : child_extent{width, 1} {}
  /// From CUDA's dim3, or its like.
  template <class T, class = decltype(T::z), class = void>
  __host__ __device__ constexpr child_extent(const T& size) : x{size.x}, y{size.y}, z{size.z} {}

  unsigned x;  ///< The width.
  unsigned y;  ///< The height.
  unsigned z;  ///< The depth.
};

/// How a child is launched. A grid with no blocks launches nothing, and counts as a success.
struct child_shape {
  /// In blocks.
  child_extent grid{};
  /// In threads.
  child_extent block{};
  /// Dynamic shared memory for each block: at most 48 KiB.
  detail::child_count shared_bytes = 0;
};

}  // namespace gantry
