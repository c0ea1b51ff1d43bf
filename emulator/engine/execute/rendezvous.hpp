#pragma once

#include <array>

#include "emulator/engine/execute/lane_scheduler.hpp"

namespace gantry::emulator {

/// What the lanes of one warp bring to a collective, and take from it. The values live here and
/// not in registers, because lanes may meet from different instructions.
struct warp_exchange {
  /// Sets `result` and `flag` in the lanes `members`.
  using collective = void (*)(warp_exchange&, u32 members);

  std::array<std::array<u64, warp_size>, 3> inputs;
  std::array<u32, warp_size> member_masks;
  std::array<collective, warp_size> awaited;
  std::array<u32, warp_size> result;
  std::array<u32, warp_size> flag;
};

/// The places where lanes wait for each other: warp collectives and the block's barriers.
class rendezvous {
 public:
  static constexpr u32 barrier_count = 16;

  struct arrival {
    u32 barrier = 0;
    u32 expected_threads = 0;  ///< Zero for all that have not exited.
    u32 warp = 0;
    u32 lanes = 0;
    u32 votes = 0;  ///< The lanes whose predicate is true.
    bool waits = true;
  };

  std::array<warp_exchange, max_warps> exchanges;

  void reset();

  // The next three return the lanes that may go on.

  /// `arriving` have filled in their exchanges.
  [[nodiscard]] lane_mask join_collectives(const selection& arriving, const lane_mask& live);

  /// On completion, each waiter's `result` counts the true votes, and `flag` says that all were.
  [[nodiscard]] lane_mask arrive(const arrival& arriving, const lane_mask& live);

  /// Nobody waits for a lane that has exited.
  [[nodiscard]] lane_mask after_exit(const lane_mask& live);

 private:
  struct barrier {
    lane_mask arrived;
    lane_mask waiting;
    u32 expected_threads = 0;
    u32 true_votes = 0;
    bool unanimous = true;
  };

  u32 settle_warp(u32 warp, u32 live);
  lane_mask settle_barrier(u32 index, const lane_mask& live);

  lane_mask in_collective_;
  std::array<barrier, barrier_count> barriers_;
  u32 open_barriers_ = 0;  ///< One bit for each that has an arrival.
};

}  // namespace gantry::emulator
