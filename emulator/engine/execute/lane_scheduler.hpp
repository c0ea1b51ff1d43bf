#pragma once

#include <vector>

#include "emulator/engine/execute/frame.hpp"

namespace gantry::emulator {

/// Lanes that are at the same operation of the same frame.
struct lane_group {
  frame* home = nullptr;
  u32 pc = 0;
  lane_mask lanes;
};

/// Chooses which lanes of a block run. The group that is furthest behind goes first, and stops
/// where another waits, so lanes that a branch has split meet again.
class lane_scheduler {
 public:
  // The running group. It executes for as long as `pc < stop`.
  frame* current = nullptr;
  u32 pc = 0;
  u32 stop = 0;
  selection active;

  selection all;
  selection live;  ///< The lanes that have not exited.

  void start(frame& entry, u32 threads);

  /// Makes the best ready group the running one. False if none is ready.
  bool switch_group();

  [[nodiscard]] bool converged() const { return active.count == live.count; }

  void make_ready(frame& home, u32 at, const lane_mask& lanes) { join(ready_, {&home, at, lanes}); }

  /// Leaves some of the running group's lanes where they are. The rest may still move, or rest,
  /// before the next group is chosen.
  void split_off(const lane_mask& lanes);

  // Each of these ends the running group's turn.
  void leave();   ///< Its lanes have been given to `make_ready`.
  void retire();  ///< Its lanes exit.
  void park();    ///< Its lanes wait for `release`.
  void rest();    ///< Its lanes wait for `wake`, since they spin on something that others must do.

  void release(const lane_mask& lanes);

  /// False if no group was resting.
  bool wake();

  [[nodiscard]] const std::vector<lane_group>& parked() const { return parked_; }

 private:
  static void join(std::vector<lane_group>& groups, const lane_group& arriving);

  std::vector<lane_group> ready_;
  std::vector<lane_group> parked_;
  std::vector<lane_group> resting_;
  u32 warp_limit_ = 0;
};

}  // namespace gantry::emulator
