#include <chrono>

#include "emulator/engine/execute/grid.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

u64 along(extent value, u64 axis) {
  return std::array{value.x, value.y, value.z}[axis];
}

u64 thread_index(const block& state, u32 lane, u64 axis) {
  const extent shape = state.config.block;
  if (shape.x == state.threads) return axis == 0 ? lane : 0;
  if (axis == 0) return lane % shape.x;
  return axis == 1 ? lane / shape.x % shape.y : lane / (shape.x * shape.y);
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
  std::string_view name;  ///< One that ends with a dot takes x, y or z as its argument.
  varies scope;
  decltype(preset::read) read;
  u64 argument = 0;
};

using enum varies;

constexpr auto special_registers = std::to_array<special_register>({
    {"%tid.", by_lane, thread_index},
    {"%ntid.", by_launch,
     [](const block& b, u32, u64 axis) { return along(b.config.block, axis); }},
    {"%ctaid.", by_block, [](const block& b, u32, u64 axis) { return along(b.index, axis); }},
    {"%nctaid.", by_launch,
     [](const block& b, u32, u64 axis) { return along(b.config.grid, axis); }},
    {"%laneid", by_lane, [](const block&, u32 lane, u64) -> u64 { return lane % warp_size; }},
    {"%warpid", by_lane, [](const block&, u32 lane, u64) -> u64 { return lane / warp_size; }},
    {"%nwarpid", by_launch, nullptr, max_warps},
    {"%smid", by_block,
     [](const block& b, u32, u64) {
       return number_in(b.config.grid, b.index) % b.config.multiprocessors;
     }},
    {"%nsmid", by_launch, [](const block& b, u32, u64) -> u64 { return b.config.multiprocessors; }},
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
    {"%clusterid.", by_block,
     [](const block& b, u32, u64 axis) {
       return along(b.index, axis) / along(b.owner->cluster_shape, axis);
     }},
    {"%nclusterid.", by_launch,
     [](const block& b, u32, u64 axis) { return along(b.owner->clusters, axis); }},
    {"%cluster_ctaid.", by_block,
     [](const block& b, u32, u64 axis) {
       return along(b.index, axis) % along(b.owner->cluster_shape, axis);
     }},
    {"%cluster_nctaid.", by_launch,
     [](const block& b, u32, u64 axis) { return along(b.owner->cluster_shape, axis); }},
    {"%cluster_ctarank", by_launch, [](const block& b, u32, u64) -> u64 { return b.rank; }},
    {"%cluster_nctarank", by_launch,
     [](const block& b, u32, u64) { return b.owner->cluster_shape.count(); }},
    {"%is_explicit_cluster", by_launch,
     [](const block& b, u32, u64) -> u64 { return b.config.cluster.has_value(); }},
    // The halves of a cooperative grid's workspace address. cooperative_groups traps if it is null.
    {"%envreg1", by_launch,
     [](const block& b, u32, u64) { return b.config.cooperative ? workspace_window >> 32 : 0; }},
    {"%envreg2", by_launch,
     [](const block& b, u32,
        u64) { return b.config.cooperative ? workspace_window % window_bytes : 0; }},
});

/// Nanoseconds, shifted right by `immediate`. The cycle counters tick at that rate too.
void read_clock(block& state, const operation& op) {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  state.assign(state[op.results[0]], static_cast<u64>(now.count()) >> op.immediate);
  state.spins.observe(0, 0);
}

}  // namespace

std::optional<slot> read_special_register(builder& out, std::string_view name) {
  u64 axis = 0;
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    axis = static_cast<u64>(name.back() - 'x');
    name.remove_suffix(1);
  }
  for (const special_register& known : special_registers) {
    if (known.name != name) continue;
    out.function.uses_system_shared |= known.read == system_shared;
    return out.preset_slot({{}, known.scope, known.read, known.argument + axis}, width::narrow);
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
