#pragma once

#include <cstdint>
#include <map>
#include <mutex>

namespace gantry::emulator {

/// Shares out a range of global memory to kernels' malloc and free. Thread-safe.
class device_heap {
 public:
  struct piece {
    std::uint64_t base = 0;
    std::uint64_t size = 0;
  };

  /// Also the least gap after an allocation, so that an overrun does not land in the next.
  static constexpr std::uint64_t alignment = 16;

  explicit device_heap(piece whole) : whole_{whole}, free_{{whole.base, whole.size}} {}

  [[nodiscard]] bool spans(std::uint64_t address) const {
    return address - whole_.base < whole_.size;
  }

  /// Zero if there is no room.
  [[nodiscard]] std::uint64_t allocate(std::uint64_t bytes);

  /// False if `address` is not that of a live allocation.
  [[nodiscard]] bool release(std::uint64_t address);

  /// The live allocation that holds `address`. Empty if there is none.
  [[nodiscard]] piece find(std::uint64_t address);

 private:
  const piece whole_;
  std::mutex lock_;
  std::map<std::uint64_t, std::uint64_t> free_;  ///< Sizes by address. No two touch.
  std::map<std::uint64_t, std::uint64_t> used_;  ///< The sizes that were asked for.
};

}  // namespace gantry::emulator
