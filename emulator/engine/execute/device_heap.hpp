#pragma once

#include <map>
#include <mutex>

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

/// The memory behind a program's malloc and free. Thread-safe.
class device_heap {
 public:
  /// CUDA's default for `cudaLimitMallocHeapSize`.
  static constexpr u64 size = u64{8} << 20;
  static constexpr u64 alignment = 16;

  explicit device_heap(const region& storage) : storage_{storage}, free_{{0, size}} {}

  /// Zero if there is no room. The bytes are poisoned.
  [[nodiscard]] u64 allocate(u64 bytes);

  /// False if `address` is not that of a live allocation.
  [[nodiscard]] bool release(u64 address);

 private:
  std::mutex lock_;
  region storage_;
  std::map<u64, u64> free_;  ///< Sizes by offset. No two touch.
  std::map<u64, u64> used_;
};

}  // namespace gantry::emulator
