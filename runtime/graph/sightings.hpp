#pragma once

#include <array>
#include <cstdint>

namespace gantry::detail {

/// Counts how often each hash has been seen lately, in fixed space. A newer hash may push out an
/// older.
class sightings {
 public:
  /// True, and the count starts again, once `hash` has been seen `times` times.
  bool seen(std::uint64_t hash, unsigned times) noexcept {
    entry& slot = entries_[hash % entries_.size()];
    if (slot.hash != hash) slot = {hash, 0};
    if (++slot.count < times) return false;
    slot.count = 0;
    return true;
  }

 private:
  struct entry {
    std::uint64_t hash;
    unsigned count;
  };

  std::array<entry, 256> entries_{};
};

}  // namespace gantry::detail
