#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "emulator/engine/execute/lane_scheduler.hpp"

namespace gantry::emulator {

/// Notices a block whose threads all wait on mbarriers that nobody arrives at. Such a wait is a
/// loop, which may have a timeout of its own, so only time can tell that it will never end.
class stall_watch {
 public:
  struct place {
    frame* home = nullptr;
    u32 pc = 0;
    u32 lane = 0;
  };

  void reset() {
    if (last_wait.home != nullptr) *this = {};
  }

  void note_failed_wait(const lane_scheduler& lanes, u32 lane) {
    if (waiting_.empty()) last_wait = {lanes.current, lanes.pc, lane};
    waiting_.warps[lane / warp_size] |= 1U << lane % warp_size;
  }

  /// Something changed, or a thread looked at what others may change.
  void note_hope() { hopeful_ = true; }

  /// Called when every lane has had a turn.
  [[nodiscard]] bool has_lasted(const lane_scheduler& lanes, std::chrono::milliseconds patience) {
    if (last_wait.home == nullptr) return false;
    lane_mask busy = lanes.live.mask - std::exchange(waiting_, {});
    for (const lane_group& group : lanes.parked()) busy -= group.lanes;
    if (std::exchange(hopeful_, false) || !busy.empty()) {
      since_.reset();
      return false;
    }
    const auto now = std::chrono::steady_clock::now();
    if (since_) return now - *since_ >= patience;
    since_ = now;
    return false;
  }

  place last_wait;  ///< The first to fail in the last round that had one.

 private:
  lane_mask waiting_;
  bool hopeful_ = false;
  std::optional<std::chrono::steady_clock::time_point> since_;
};

}  // namespace gantry::emulator
