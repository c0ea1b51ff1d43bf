#include "emulator/engine/execute/block.hpp"

#include "emulator/engine/execute/grid.hpp"

namespace gantry::emulator {

void block::begin_launch(grid& launched, u32 rank_in_cluster) {
  const kernel_code& code = launched.kernel;
  const launch& shape = launched.config;
  owner = &launched;
  rank = rank_in_cluster;
  paused_ = false;
  kernel = &code;
  config = shape;
  threads = shape.block.x * shape.block.y * shape.block.z;
  memory.reset(launched, shape.heap, shape.parameters,
               code.shared_bytes(shape.dynamic_shared_bytes), threads);
  memory.grow_local(code.entry->stack_bytes);
  frames.reset();
  frames.get(*this, *code.entry, 0);
}

void block::begin_block(extent block_index) {
  index = block_index;
  frames.enter_block(*this);
  meetings.reset();
  // Testing is cheaper than clearing, and few kernels use it.
  if (!cluster_barrier.arrived.empty() || !cluster_barrier.cleared.empty()) cluster_barrier = {};
  last_errors.clear();
  memory.poison();
  memory.buffers.reset();
  copies.reset();
  bulk_stores.reset();
  lanes.start(frames[0], threads);
}

block_state block::resume() {
  check_in();
  memory.running = true;
  do {
    const operation* code = lanes.current->code->operations.data();
    while (lanes.pc < lanes.stop) {
      const operation& next = code[lanes.pc++];
      next.execute(*this, next);
    }
    if (std::exchange(paused_, false)) return block_state::paused;
  } while (lanes.switch_group());
  memory.running = lanes.live.count != 0;
  if (!memory.running) return block_state::finished;
  return lanes.wake() ? block_state::waiting : block_state::blocked;
}

void block::check_in() {
  until_check_in_ = 64;
  if (!owner->check_in())
    throw lane_fault{fault_kind::aborted, lanes.active.begin, "the launch was aborted"};
}

void block::report_deadlock() {
  const lane_group& stuck = lanes.parked().front();
  lanes.current = stuck.home;
  lanes.pc = stuck.pc;
  throw lane_fault{fault_kind::barrier_deadlock, stuck.lanes.lowest(),
                   "this barrier or warp instruction can never complete: all " +
                       std::to_string(lanes.live.count) + " remaining threads are waiting"};
}

void block::report_stall() {
  const stall_watch::place wait = *stalls.first_wait();
  lanes.current = wait.home;
  lanes.pc = wait.pc;
  throw lane_fault{fault_kind::barrier_deadlock, wait.lane,
                   "this mbarrier does not complete: all remaining threads have waited for " +
                       std::to_string(config.patience.count()) + " ms"};
}

lane_mask block::where(lane_register& predicate) const {
  if (predicate.uniform()) return predicate.base != 0 ? lanes.active.mask : lane_mask{};
  row_of(predicate);
  return true_lanes(predicate, lanes.active);
}

void block::assign_masked(lane_register& target, u64 base, u64 stride) {
  if (target.linear && target.base == base && target.stride == stride) return;
  open(target);
  if (sparse())
    return lanes.active.for_each([&](u32 lane) { target.set(lane, base + stride * lane); });
  lane_register value{.row = &spare_row, .base = base, .stride = stride, .wide = target.wide};
  fill_row(value, lanes.active);
  blend_row(target, value.row, lanes.active);
}

}  // namespace gantry::emulator
