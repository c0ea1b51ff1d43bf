#pragma once

#include <optional>
#include <utility>

#include "emulator/engine/execute/lane_scheduler.hpp"

namespace gantry::emulator {

/// What a block did about mbarriers in one round, in which each lane of its cluster has a turn.
class stall_watch {
 public:
  struct place {
    frame* home;
    u32 pc;
    u32 lane;
  };

  void note_failed_wait(const lane_scheduler& lanes, u32 lane) {
    if (!first_wait_) first_wait_ = {lanes.current, lanes.pc, lane};
    waiting_.insert(lane);
  }

  /// Something changed, or a thread looked at what others may change.
  void note_hope() { hopeful_ = true; }

  [[nodiscard]] const std::optional<place>& first_wait() const { return first_wait_; }

  /// Whether nothing changed, and each live lane failed a wait or is at a barrier.
  [[nodiscard]] bool was_in_vain(const lane_scheduler& lanes) const {
    lane_mask busy = lanes.live.mask - waiting_;
    for (const lane_group& group : lanes.parked()) busy -= group.lanes;
    return !hopeful_ && busy.empty();
  }

  void begin_round() {
    hopeful_ = false;
    if (std::exchange(first_wait_, std::nullopt)) waiting_ = {};
  }

 private:
  std::optional<place> first_wait_;
  lane_mask waiting_;
  bool hopeful_ = false;
};

}  // namespace gantry::emulator
