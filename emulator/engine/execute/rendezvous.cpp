#include "emulator/engine/execute/rendezvous.hpp"

namespace gantry::emulator {

void rendezvous::reset() {
  if (!in_collective_.empty()) in_collective_ = {};
  for_each_bit(std::exchange(open_barriers_, 0), [&](u32 index) { barriers_[index] = {}; });
}

lane_mask rendezvous::join_collectives(const selection& arriving, const lane_mask& live) {
  in_collective_ |= arriving.mask;
  lane_mask freed;
  for (u32 w = arriving.first_warp(); w < arriving.end_warp(); ++w) {
    freed.warps[w] = settle_warp(w, live.warps[w]);
  }
  return freed;
}

lane_mask rendezvous::arrive(const arrival& arriving, const lane_mask& live) {
  barrier& target = barriers_[arriving.barrier];
  open_barriers_ |= 1U << arriving.barrier;
  target.arrived.warps[arriving.warp] |= arriving.lanes;
  if (arriving.waits) target.waiting.warps[arriving.warp] |= arriving.lanes;
  target.expected_threads = arriving.expected_threads;
  target.true_votes += std::popcount(arriving.votes);
  target.unanimous = target.unanimous && arriving.votes == arriving.lanes;
  return settle_barrier(arriving.barrier, live);
}

lane_mask rendezvous::after_exit(const lane_mask& live) {
  lane_mask freed;
  for (u32 w = 0; w < max_warps; ++w) freed.warps[w] = settle_warp(w, live.warps[w]);
  for_each_bit(open_barriers_, [&](u32 index) { freed |= settle_barrier(index, live); });
  return freed;
}

u32 rendezvous::settle_warp(u32 warp, u32 live) {
  warp_exchange& exchange = exchanges[warp];
  u32& waiting = in_collective_.warps[warp];
  u32 freed = 0;
  for (u32 unseen = waiting; unseen != 0;) {
    const int leader = std::countr_zero(unseen);
    const u32 named = exchange.member_masks[leader];
    u32 present = 0;
    for_each_bit(unseen, [&](u32 lane) {
      if (exchange.member_masks[lane] == named &&
          exchange.awaited[lane] == exchange.awaited[leader])
        present |= 1U << lane;
    });
    unseen &= ~present;
    if ((named & live & ~present) != 0) continue;
    exchange.awaited[leader](exchange, present);
    freed |= present;
  }
  waiting &= ~freed;
  return freed;
}

lane_mask rendezvous::settle_barrier(u32 index, const lane_mask& live) {
  barrier& target = barriers_[index];
  // A barrier counts in warps: one is there when all its live lanes are.
  lane_mask present;
  if (target.expected_threads == 0) {
    if (!(live - target.arrived).empty()) return {};
    present = target.arrived;
  } else {
    u32 threads = 0;
    for (u32 w = 0; w < max_warps; ++w) {
      const u32 arrived = target.arrived.warps[w];
      if (arrived == 0 || (live.warps[w] & ~arrived) != 0) continue;
      present.warps[w] = arrived;
      threads += warp_size;
    }
    if (threads < target.expected_threads) return {};
  }
  const lane_mask freed = target.waiting & present;
  freed.for_each([&](u32 lane) {
    exchanges[lane / warp_size].result[lane % warp_size] = target.true_votes;
    exchanges[lane / warp_size].flag[lane % warp_size] = target.unanimous ? 1 : 0;
  });
  target = {target.arrived - present, target.waiting - present, target.expected_threads};
  if (target.arrived.empty()) open_barriers_ &= ~(1U << index);
  return freed;
}

}  // namespace gantry::emulator
