#pragma once

#include <utility>

#include "emulator/engine/lane_function.hpp"

namespace gantry::emulator {

/// Tells a loop that waits for someone else from one that works. It only guides scheduling, so a
/// wrong answer costs time and nothing more.
class spin_detector {
 public:
  /// Notes a read of something that another lane, stream or the host may change.
  void observe(u64 address, u64 value) {
    polled_ = true;
    seen_ = seen_ * 31 + (address ^ value);
  }

  /// Called on each backward branch: whether these lanes should let others run.
  bool should_give_way() {
    // Even a loop of plain loads may be waiting, as with a fence or `ld.cg` in place of volatile.
    if (!std::exchange(polled_, false)) return ++rounds_ % longest_plain_turn == 0;
    const bool unchanged = seen_ == seen_before_;
    seen_before_ = std::exchange(seen_, 0);
    // A loop may see changes of its own making, such as a retry counter, and still be waiting.
    return unchanged || ++rounds_ % longest_turn == 0;
  }

 private:
  static constexpr u32 longest_turn = 256;
  static constexpr u32 longest_plain_turn = 1 << 14;

  bool polled_ = false;
  u64 seen_ = 0;
  u64 seen_before_ = 0;
  u32 rounds_ = 0;
};

}  // namespace gantry::emulator
