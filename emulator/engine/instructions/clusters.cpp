#include "emulator/engine/execute/grid.hpp"
#include "emulator/engine/instructions/grids.hpp"

namespace gantry::emulator {
namespace {

void arrive_at_cluster(block& state, const operation& /*op*/) {
  block::barrier_phase& own = state.cluster_barrier;
  const lane_mask& arriving = state.lanes.active.mask;
  for (const lane_mask& again : {arriving & own.arrived, arriving & own.cleared}) {
    if (again.empty()) continue;
    throw lane_fault{fault_kind::illegal_instruction, again.lowest(),
                     "this thread arrives at the cluster's barrier twice, with no wait between"};
  }
  own.arrived |= arriving;
}

// The cluster opens the barrier between its blocks' turns.
void wait_for_cluster(block& state, const operation& /*op*/) {
  block::barrier_phase& own = state.cluster_barrier;
  const lane_mask passing = state.lanes.active.mask & own.cleared;
  own.cleared -= passing;
  own.waiting |= state.lanes.active.mask - passing;
  state.lanes.park();
  state.lanes.release(passing);
}

constexpr u64 rank_bits = window_bytes - cluster_stride;

/// Sets the result to `compute(lane)`, once for all lanes if the sources are uniform.
template <class Compute>
void for_each_address(block& state, const operation& op, Compute compute) {
  lane_register& result = state[op.results[0]];
  if (state[op.sources[0]].uniform() && state[op.sources[1]].uniform())
    return state.assign(result, compute(state.lanes.active.begin));
  state.open(result, op.in_place);
  state.lanes.active.for_each([&](u32 lane) { result.set(lane, compute(lane)); });
}

u64 shared_address(const block& state, const operation& op, u32 lane) {
  const u64 address = state[op.sources[0]].at(lane);
  if (address - op.immediate >= window_bytes)
    throw lane_fault{fault_kind::illegal_address, lane, "this address is not in shared memory"};
  return address;
}

void map_address(block& state, const operation& op) {
  for_each_address(state, op, [&](u32 lane) {
    const u64 rank = state[op.sources[1]].at(lane);
    if (rank >= state.owner->cluster_shape.count()) {
      throw lane_fault{fault_kind::illegal_address, lane,
                       "the cluster has no block of rank " + std::to_string(rank)};
    }
    const u64 own = shared_address(state, op, lane) & ~rank_bits;
    return rank == state.rank ? own : own + (rank + 1) * cluster_stride;
  });
}

void rank_of_address(block& state, const operation& op) {
  for_each_address(state, op, [&](u32 lane) {
    const u64 mark = (shared_address(state, op, lane) & rank_bits) / cluster_stride;
    return mark == 0 ? state.rank : mark - 1;
  });
}

/// mapa, and getctarank, which has no rank among its sources.
void lower_cluster_address(builder& out, instruction_reader& in) {
  const bool maps = in.opcode() == "mapa";
  const bool generic = !in.take("shared::cluster");
  const bool wide = in.take("u64");
  if (!wide && (generic || !in.take("u32"))) in.unsupported();
  const width size = wide ? width::wide : width::narrow;
  const auto operands = in.operands(maps ? 3 : 2);
  const slot address = out.source(operands[1], size);
  const slot rank = maps ? out.source(operands[2], width::narrow) : slot::zero;
  const slot result = out.destination(operands[0], maps ? size : width::narrow);
  out.emit(maps ? map_address : rank_of_address, {result}, {address, rank}).immediate =
      generic ? shared_window : 0;
}

}  // namespace

void lower_cluster_barrier(builder& out, instruction_reader& in) {
  in.take("aligned");
  in.require_no_operands();
  if (in.take("arrive")) {
    in.take_any({"release", "relaxed"});
    out.emit(arrive_at_cluster, {}, {});
    return;
  }
  if (!in.take("wait")) in.unsupported();
  in.take("acquire");
  out.emit(wait_for_cluster, {}, {}).control = flow::switches;
}

void add_cluster_instructions(instruction_table& t) {
  t.add("mapa", lower_cluster_address);
  t.add("getctarank", lower_cluster_address);
}

}  // namespace gantry::emulator
