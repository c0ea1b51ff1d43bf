#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include <gantry/detail/milestone.hpp>

namespace gantry::detail {

/// Which positions somebody holds a future for, in fixed space and with no lock.
///
/// An operation that shared an event with later ones could be reported done only with them, and a
/// program that waits for it before it lets the later ones end would hang. So `contains` never
/// misses a position. It may report one too many, which only costs an event.
class observers {
 public:
  void add(position at) noexcept { slot(at).fetch_add(entry(at), std::memory_order_relaxed); }
  void remove(position at) noexcept { slot(at).fetch_sub(entry(at), std::memory_order_relaxed); }

  [[nodiscard]] bool contains(position at) noexcept {
    const std::uint64_t sum = slot(at).load(std::memory_order_relaxed);
    return sum == entry(at) || static_cast<std::uint32_t>(sum) > 1;
  }

 private:
  /// A slot's low half counts its entries. Its high half sums their positions, which tells a lone
  /// entry from the other positions that share the slot.
  static std::uint64_t entry(position at) noexcept { return at << 32 | 1; }
  std::atomic<std::uint64_t>& slot(position at) noexcept { return slots_[at % slots_.size()]; }

  std::array<std::atomic<std::uint64_t>, 8> slots_{};
};

}  // namespace gantry::detail
