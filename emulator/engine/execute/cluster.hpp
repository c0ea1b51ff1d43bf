#pragma once

#include <memory>
#include <vector>

#include <chrono>
#include <optional>
#include "emulator/engine/execute/block.hpp"

namespace gantry::emulator {

/// Blocks that are resident together, and take turns on one host thread at a time. A launch with
/// no cluster has clusters of one block. One object serves cluster after cluster of its grid.
class cluster {
 public:
  struct recycler {
    void operator()(cluster* used) const noexcept;
  };
  using pointer = std::unique_ptr<cluster, recycler>;

  /// Reuses the storage of one that this thread has dropped.
  static pointer make(grid& owner);

  /// Becomes the grid's cluster of that number.
  void start(u64 number);

  /// Never gives `blocked`. Throws `fault`.
  block_state resume();

 private:
  block_state resume_each();
  bool open_barrier();
  void check_for_stall();
  std::vector<std::unique_ptr<block>> blocks_;  ///< By rank.
  std::vector<memory_map*> memories_;
  const block* running_ = nullptr;
  std::optional<std::chrono::steady_clock::time_point> stalled_since_;
};

/// The position of the element `number` in a box, with x varying fastest.
constexpr extent position_in(extent box, u64 number) {
  if (number < box.x) return {static_cast<u32>(number), 0, 0};
  return {static_cast<u32>(number % box.x), static_cast<u32>(number / box.x % box.y),
          static_cast<u32>(number / box.x / box.y)};
}

/// The other way round.
constexpr u64 number_in(extent box, extent position) {
  return (u64{position.z} * box.y + position.y) * box.x + position.x;
}
}  // namespace gantry::emulator
