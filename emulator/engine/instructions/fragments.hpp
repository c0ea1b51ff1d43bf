#pragma once

// A matrix instruction has more registers than an operation holds. So its warp meets, copies them
// into the block's `staged` rows, works there, and copies the results back. No other lanes run
// in between.

#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {

/// The staged registers of one warp.
struct staged_warp {
  u64* cells;
  u32 row_length;
  u32 first_lane;

  [[nodiscard]] u64& at(u32 row, u32 lane) const { return cells[row * row_length + lane]; }
};

/// Makes room for `rows`, and calls `visit(staged_warp)` for each active warp.
template <class Visit>
void for_each_staged_warp(block& state, u32 rows, Visit visit) {
  if (state.staged.size() < std::size_t{rows} * state.threads)
    state.staged.resize(std::size_t{rows} * state.threads);
  const selection& active = state.lanes.active;
  for (u32 w = active.first_warp(); w < active.end_warp(); ++w) {
    const u32 lane = w * warp_size;
    if (active.mask.warps[w] != 0) visit(staged_warp{&state.staged[lane], state.threads, lane});
  }
}

/// Emits the copying for one instruction.
class stager {
 public:
  /// Waits for the whole warp, and faults if part of it is missing.
  explicit stager(builder& out);

  /// Each fills the next rows.
  void stage(slot value);
  void stage(const ptx::operand& registers, u32 count, width size);

  /// Takes the first rows.
  void unstage(const ptx::operand& registers, u32 count, width size);

 private:
  builder& out_;
  u32 rows_ = 0;
};

}  // namespace gantry::emulator
