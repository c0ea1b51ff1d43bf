#include <chrono>

#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/instructions/grids.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

u64 component(extent value, u64 axis) {
  return std::array{value.x, value.y, value.z}[axis];
}

u64 thread_index(const block& state, u32 lane, u64 axis) {
  const extent shape = state.config.block;
  if (shape.x == state.threads) return axis == 0 ? lane : 0;
  if (axis == 0) return lane % shape.x;
  return axis == 1 ? lane / shape.x % shape.y : lane / (shape.x * shape.y);
}

u64 block_size(const block& state, u32 /*lane*/, u64 axis) {
  return component(state.config.block, axis);
}
u64 block_index(const block& state, u32 /*lane*/, u64 axis) {
  return component(state.index, axis);
}
u64 grid_size(const block& state, u32 /*lane*/, u64 axis) {
  return component(state.config.grid, axis);
}
u64 lane_in_warp(const block& /*state*/, u32 lane, u64 /*unused*/) {
  return lane % warp_size;
}
u64 warp_in_block(const block& /*state*/, u32 lane, u64 /*unused*/) {
  return lane / warp_size;
}

u64 shared_size(const block& state, u32 /*lane*/, u64 with_static) {
  return state.config.dynamic_shared_bytes + with_static * state.kernel->dynamic_shared_offset;
}

u64 system_shared(const block& state, u32 /*lane*/, u64 offset) {
  return state.kernel->system_shared_offset(state.config.dynamic_shared_bytes) + offset;
}

constexpr u64 below = 1;
constexpr u64 same = 2;
constexpr u64 above = 4;

u64 lanes_around(const block& /*state*/, u32 lane, u64 sides) {
  const u32 own = 1U << lane % warp_size;
  return ((sides & below) != 0 ? own - 1 : 0) | ((sides & same) != 0 ? own : 0) |
         ((sides & above) != 0 ? ~(own | (own - 1)) : 0);
}

struct special_register {
  std::string_view name;
  varies scope;
  decltype(preset::read) read;
  u64 argument = 0;
};

using enum varies;

constexpr auto special_registers = std::to_array<special_register>({
    {"%tid.x", by_lane, thread_index, 0},
    {"%tid.y", by_lane, thread_index, 1},
    {"%tid.z", by_lane, thread_index, 2},
    {"%ntid.x", by_launch, block_size, 0},
    {"%ntid.y", by_launch, block_size, 1},
    {"%ntid.z", by_launch, block_size, 2},
    {"%ctaid.x", by_block, block_index, 0},
    {"%ctaid.y", by_block, block_index, 1},
    {"%ctaid.z", by_block, block_index, 2},
    {"%nctaid.x", by_launch, grid_size, 0},
    {"%nctaid.y", by_launch, grid_size, 1},
    {"%nctaid.z", by_launch, grid_size, 2},
    {"%laneid", by_lane, lane_in_warp},
    {"%warpid", by_lane, warp_in_block},
    {"%lanemask_eq", by_lane, lanes_around, same},
    {"%lanemask_lt", by_lane, lanes_around, below},
    {"%lanemask_le", by_lane, lanes_around, below | same},
    {"%lanemask_gt", by_lane, lanes_around, above},
    {"%lanemask_ge", by_lane, lanes_around, above | same},
    {"%dynamic_smem_size", by_launch, shared_size, 0},
    {"%total_smem_size", by_launch, shared_size, 1},
    {"%reserved_smem_offset_begin", by_launch, system_shared, 0},
    {"%reserved_smem_offset_0", by_launch, system_shared, 0},
    {"%reserved_smem_offset_1", by_launch, system_shared, system_shared_bytes / 2},
    {"%reserved_smem_offset_end", by_launch, system_shared, system_shared_bytes},
    {"%reserved_smem_offset_cap", by_launch, nullptr, system_shared_bytes},
    {"%nwarpid", by_launch, nullptr, max_warps},
    // A launch runs its blocks one by one, as a single multiprocessor might.
    {"%smid", by_launch, nullptr, 0},
    {"%nsmid", by_launch, nullptr, 1},
});

/// Nanoseconds, shifted right by `immediate`. The cycle counters tick at that rate too.
void read_clock(block& state, const operation& op) {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  state.assign(state[op.results[0]], static_cast<u64>(now.count()) >> op.immediate);
  state.spins.observe(0, 0);
}

}  // namespace

std::optional<slot> read_special_register(builder& out, std::string_view name) {
  if (const std::optional<slot> found = read_grid_register(out, name)) return found;
  for (const special_register& known : special_registers) {
    if (known.name != name) continue;
    out.function.uses_system_shared |= known.read == system_shared;
    return out.preset_slot({{}, known.scope, known.read, known.argument}, width::narrow);
  }
  const bool high = name == "%clock_hi" || name == "%globaltimer_hi";
  if (!high && name != "%clock" && name != "%clock64" && name != "%globaltimer" &&
      name != "%globaltimer_lo")
    return std::nullopt;
  const slot time = out.scratch(width::wide);
  out.emit(read_clock, {time}, {}).immediate = high ? 32 : 0;
  return time;
}

}  // namespace gantry::emulator
