#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include <gantry/detail/milestone.hpp>

namespace gantry::detail {

/// Which positions somebody holds a future for, in fixed space and with no lock.
///
/// An operation that shared an event with later ones could be reported done only with them, and a
/// program that waits for it before it lets the later ones end would hang. So `next` never
/// misses a position. It may report one too many, which only costs an event.
class observers {
 public:
  void add(position at) noexcept { slot(at).fetch_add(entry(at), std::memory_order_relaxed); }
  void remove(position at) noexcept { slot(at).fetch_sub(entry(at), std::memory_order_relaxed); }

  /// The first position from `first` on that is held, or `end` if there is none before it.
  [[nodiscard]] position next(position first, position end) const noexcept {
    for (position at = first; at < first + slots_.size() && at < end; ++at) {
      const std::uint64_t sum = slots_[at % slots_.size()].load(std::memory_order_relaxed);
      const auto count = static_cast<std::uint32_t>(sum);
      const position ahead = static_cast<std::uint32_t>((sum >> 32) - at);
      if (count > 0) end = std::min(end, count == 1 ? at + ahead : at);
    }
    return end;
  }

 private:
  /// A slot's low half counts its entries. Its high half sums their positions, which tells a lone
  /// entry from the other positions that share the slot.
  static std::uint64_t entry(position at) noexcept { return at << 32 | 1; }
  std::atomic<std::uint64_t>& slot(position at) noexcept { return slots_[at % slots_.size()]; }

  std::array<std::atomic<std::uint64_t>, 8> slots_{};
};

}  // namespace gantry::detail
