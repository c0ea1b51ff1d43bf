#pragma once

#include "emulator/engine/execute/async_copies.hpp"
#include "emulator/engine/execute/frame.hpp"
#include "emulator/engine/execute/lane_fault.hpp"
#include "emulator/engine/execute/lane_scheduler.hpp"
#include "emulator/engine/execute/memory_map.hpp"
#include "emulator/engine/execute/rendezvous.hpp"
#include "emulator/engine/execute/spin_detector.hpp"
#include "emulator/engine/execute/stall_watch.hpp"

namespace gantry::emulator {

class grid;

enum class block_state : u8 {
  finished,
  blocked,  ///< Every live lane is at a barrier.
  waiting,  ///< Some lanes spin, on what others must do.
  paused,
};

/// All the state of one running block; none is on the host's stack, so a block can be put aside
/// and resumed. One object serves block after block, and launch after launch.
struct block {
  /// This block's part in its cluster's barrier.
  struct barrier_phase {
    lane_mask arrived;
    lane_mask waiting;
    lane_mask cleared;  ///< Arrived in a phase that has ended, and has yet to wait.
  };

  grid* owner = nullptr;
  const kernel_code* kernel = nullptr;
  launch config;
  u32 threads = 0;
  extent index;
  u32 rank = 0;  ///< In its cluster.

  lane_scheduler lanes;
  frame_pool frames;
  memory_map memory;
  rendezvous meetings;
  spin_detector spins;
  stall_watch stalls;
  barrier_phase cluster_barrier;
  std::vector<device_error> last_errors;  ///< By lane, from the first use.
  async_copies copies;
  async_copies bulk_stores;
  std::vector<u64> staged;  ///< The registers of a matrix instruction, while it runs.
  /// Where a masked result waits to be blended. A union, since it serves both widths.
  union alignas(64) {
    std::array<u32, max_lanes> narrow;
    std::array<u64, max_lanes> wide;
  } spare_row;

  void begin_launch(grid& launched, u32 rank_in_cluster);
  void begin_block(extent block_index);

  /// Runs until no lane can go on. Throws `lane_fault`.
  block_state resume();

  /// Makes `resume` return after this operation, which must be one that switches.
  void pause() {
    paused_ = true;
    lanes.stop = 0;
  }

  /// Every loop calls it, so that a block which runs for long can be stopped or get company.
  void throw_if_aborted() {
    if (--until_check_in_ == 0) check_in();
  }

  /// For a block that stays blocked.
  [[noreturn]] void report_deadlock();
  /// For a block with a failed wait in this round.
  [[noreturn]] void report_stall();
  [[nodiscard]] lane_register& operator[](slot name) const { return (*lanes.current)[name]; }

  /// The register's row, brought up to date.
  const void* row_of(lane_register& source) const {
    if (!source.filled) fill_row(source, source.temporary ? lanes.active : lanes.all);
    return source.row;
  }

  /// Whether a write may spoil the inactive lanes.
  [[nodiscard]] bool may_overwrite(const lane_register& target) const {
    return target.temporary || lanes.converged();
  }

  /// Prepares for the active lanes to be set one by one. `in_place` if they are still to be read.
  void open(lane_register& target, bool in_place = false) const {
    if (in_place || !may_overwrite(target)) row_of(target);
    target.become_row();
  }

  /// Sets the active lanes to `base + stride * lane`.
  void assign(lane_register& target, u64 base, u64 stride = 0) {
    if (may_overwrite(target)) return target.become_linear(base, stride);
    assign_masked(target, base, stride);
  }

  /// Whether so few lanes of each warp are active that a vector loop would be slower.
  [[nodiscard]] bool sparse() const { return lanes.active.count <= 2 * lanes.active.warp_count; }

  /// The active lanes in which a predicate is true.
  [[nodiscard]] lane_mask where(lane_register& predicate) const;

 private:
  void assign_masked(lane_register& target, u64 base, u64 stride);
  void check_in();
  u32 until_check_in_ = 0;
  bool paused_ = false;
};

}  // namespace gantry::emulator
