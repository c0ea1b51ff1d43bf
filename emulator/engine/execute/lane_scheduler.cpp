#include "emulator/engine/execute/lane_scheduler.hpp"

#include <algorithm>

namespace gantry::emulator {
namespace {

/// Lower goes first. Lanes about to exit lead, because the rest may then count as converged.
u64 rank(const lane_group& group) {
  if (group.home->code->operations[group.pc].control == flow::exits) return 0;
  return u64{~group.home->depth} << 32 | group.pc;
}

}  // namespace

void lane_scheduler::start(frame& entry, u32 threads) {
  ready_.clear();
  parked_.clear();
  resting_.clear();
  warp_limit_ = (threads + warp_size - 1) / warp_size;
  if (all.count != threads) all.assign(lane_mask::first(threads), warp_limit_);
  active = live = all;
  current = &entry;
  pc = 0;
  stop = ~u32{0};
}

bool lane_scheduler::switch_group() {
  if (active.count != 0) make_ready(*current, pc, active.mask);
  if (ready_.empty()) return false;
  const auto best = std::ranges::min_element(ready_, {}, rank);
  current = best->home;
  pc = best->pc;
  active.assign(best->lanes, warp_limit_);
  *best = ready_.back();
  ready_.pop_back();
  stop = ~u32{0};
  for (const lane_group& other : ready_) {
    if (other.home == current && other.pc > pc) stop = std::min(stop, other.pc);
  }
  return true;
}

void lane_scheduler::split_off(const lane_mask& lanes) {
  make_ready(*current, pc, lanes);
  active.mask -= lanes;
  stop = 0;
}

void lane_scheduler::leave() {
  active.count = 0;
  stop = 0;
}

void lane_scheduler::retire() {
  if (converged()) {
    live.mask -= active.mask;
    live.count = live.begin = live.end = live.warp_count = 0;
  } else {
    live.assign(live.mask - active.mask, warp_limit_);
  }
  leave();
}

void lane_scheduler::park() {
  join(parked_, {current, pc, active.mask});
  leave();
}

void lane_scheduler::rest() {
  join(resting_, {current, pc, active.mask});
  leave();
}

void lane_scheduler::release(const lane_mask& lanes) {
  for (lane_group& group : parked_) {
    const lane_mask freed = group.lanes & lanes;
    if (freed.empty()) continue;
    make_ready(*group.home, group.pc, freed);
    group.lanes -= freed;
  }
  std::erase_if(parked_, [](const lane_group& group) { return group.lanes.empty(); });
}

bool lane_scheduler::wake() {
  if (resting_.empty()) return false;
  for (const lane_group& group : resting_) join(ready_, group);
  resting_.clear();
  return true;
}

void lane_scheduler::join(std::vector<lane_group>& groups, const lane_group& arriving) {
  for (lane_group& group : groups) {
    if (group.home == arriving.home && group.pc == arriving.pc) {
      group.lanes |= arriving.lanes;
      return;
    }
  }
  groups.push_back(arriving);
}

}  // namespace gantry::emulator
