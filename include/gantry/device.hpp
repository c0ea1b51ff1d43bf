#pragma once

#include <cstddef>
#include <source_location>
#include <string>

#include <gantry/buffer.hpp>
#include <gantry/detail/access.hpp>
#include <gantry/pinned.hpp>
#include <gantry/shape.hpp>

namespace gantry {

struct device_properties {
  std::string name;
  int ordinal = 0;
  /// The driver library that runs the device, and its CUDA version, such as 13000 for 13.0.
  std::string driver;
  int driver_version = 0;
  /// Such as 90 for sm_90.
  int compute_capability = 0;
  int multiprocessors = 0;
  int warp_size = 0;
  std::size_t memory_bytes = 0;
  extent max_grid;
  extent max_block;
  int max_threads_per_block = 0;
  /// Static and dynamic together. Static alone is limited to 48 KiB.
  std::size_t max_shared_bytes_per_block = 0;
};

/// A GPU, or the emulator's stand-in for one; GANTRY_DRIVER chooses the driver. It uses the
/// primary context, so it shares memory with CUDA-runtime code. Cheap to copy. Thread-safe.
class device {
 public:
  /// The first device. Throws no_device, or driver_error if the driver is there but broken.
  device() : device{0} {}
  explicit device(int ordinal);

  /// How many devices the driver has. Throws as the constructor does.
  static int count();

  [[nodiscard]] bool is_emulated() const noexcept;
  [[nodiscard]] const device_properties& properties() const noexcept;

  /// Uninitialised device memory. It may block, unlike job::allocate. Throws out_of_memory.
  template <detail::element T>
  [[nodiscard]] buffer<T> allocate(
      std::size_t count, std::source_location site = std::source_location::current()) const {
    return detail::access::make<buffer<T>>(
        detail::allocate_device(*state_, {count, sizeof(T), site}));
  }

  /// Uninitialised page-locked host memory. It may block. Throws out_of_memory.
  template <detail::element T>
  [[nodiscard]] pinned<T> allocate_pinned(
      std::size_t count, std::source_location site = std::source_location::current()) const {
    return detail::access::make<pinned<T>>(
        detail::allocate_pinned(*state_, {count, sizeof(T), site}));
  }

  friend bool operator==(const device&, const device&) = default;

 private:
  friend detail::access;

  detail::device_state* state_;  // Lives as long as the process.
};

}  // namespace gantry
