#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/instructions/grids.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

/// Lets `freed` go on. The running group parks first, unless it is exactly those lanes.
void wait_unless_freed(lane_scheduler& lanes, const lane_mask& freed) {
  if (freed.warps == lanes.active.mask.warps) return;
  lanes.park();
  lanes.release(freed);
}

/// The last source is the member mask, and those before it are the collective's inputs.
template <warp_exchange::collective Collective>
void meet(block& state, const operation& op) {
  const u32 inputs = op.source_count - 1;
  const auto* masks = static_cast<const u32*>(state.row_of(state[op.sources[inputs]]));
  state.lanes.active.for_each([&](u32 lane) {
    warp_exchange& exchange = state.meetings.exchanges[lane / warp_size];
    const u32 bit = lane % warp_size;
    if ((masks[lane] >> bit & 1) == 0) {
      throw lane_fault{fault_kind::illegal_instruction, lane,
                       "this thread is not in the member mask of its warp instruction"};
    }
    for (u32 i = 0; i < inputs; ++i) exchange.inputs[i][bit] = state[op.sources[i]].at(lane);
    exchange.member_masks[bit] = masks[lane];
    exchange.awaited[bit] = Collective;
  });
  wait_unless_freed(state.lanes,
                    state.meetings.join_collectives(state.lanes.active, state.lanes.live.mask));
}

template <auto Field>
void collect(block& state, const operation& op) {
  lane_register& out = state[op.results[0]];
  state.open(out);
  state.lanes.active.for_each([&](u32 lane) {
    out.set(lane, (state.meetings.exchanges[lane / warp_size].*Field)[lane % warp_size]);
  });
}

constexpr handler collect_result = collect<&warp_exchange::result>;
constexpr handler collect_flag = collect<&warp_exchange::flag>;

void only_meet(warp_exchange& /*exchange*/, u32 /*members*/) {}

void meet_whole_warps(block& state, const operation& op) {
  const selection& active = state.lanes.active;
  if (active.count != active.warp_count * warp_size) meet<only_meet>(state, op);
}

enum class shuffle_mode : u8 { up, down, butterfly, index };

template <shuffle_mode Mode>
void shuffle(warp_exchange& exchange, u32 members) {
  const auto& [values, selectors, controls] = exchange.inputs;
  for_each_bit(members, [&](u32 bit) {
    const auto lane = static_cast<int>(bit);
    const auto selector = static_cast<int>(selectors[bit] & 31);
    const auto clamp = static_cast<int>(controls[bit] & 31);
    const auto segment = static_cast<int>(controls[bit] >> 8 & 31);
    const int limit = (lane & segment) | (clamp & ~segment);
    int from = (lane & segment) | (selector & ~segment);
    if (Mode == shuffle_mode::up) from = lane - selector;
    if (Mode == shuffle_mode::down) from = lane + selector;
    if (Mode == shuffle_mode::butterfly) from = lane ^ selector;
    const bool in_range = Mode == shuffle_mode::up ? from >= limit : from <= limit;
    if (!in_range) from = lane;
    // The value of a lane that does not take part is undefined.
    exchange.result[bit] = (members >> from & 1) != 0 ? static_cast<u32>(values[from]) : 0;
    exchange.flag[bit] = in_range ? 1 : 0;
  });
}

enum class vote_mode : u8 { all, any, uniform, ballot };

template <vote_mode Mode>
void vote(warp_exchange& exchange, u32 members) {
  u32 ballot = 0;
  for_each_bit(members, [&](u32 bit) { ballot |= u32{exchange.inputs[0][bit] != 0} << bit; });
  u32 result = ballot;
  if (Mode == vote_mode::all) result = u32{ballot == members};
  if (Mode == vote_mode::any) result = u32{ballot != 0};
  if (Mode == vote_mode::uniform) result = u32{ballot == 0 || ballot == members};
  for_each_bit(members, [&](u32 bit) { exchange.result[bit] = result; });
}

template <bool All>
void match(warp_exchange& exchange, u32 members) {
  const auto& values = exchange.inputs[0];
  for_each_bit(members, [&](u32 bit) {
    u32 same = 0;
    for_each_bit(members, [&](u32 other) { same |= u32{values[other] == values[bit]} << other; });
    exchange.flag[bit] = u32{same == members};
    exchange.result[bit] = All && same != members ? 0 : same;
  });
}

/// The second input is the address of a lane function, which combines two values.
void reduce_lanes(warp_exchange& exchange, u32 members) {
  const int first = std::countr_zero(members);
  const auto* combine = reinterpret_cast<const lane_function*>(exchange.inputs[1][first]);
  u64 result = exchange.inputs[0][first];
  for_each_bit(members & (members - 1),
               [&](u32 bit) { result = combine->one(result, exchange.inputs[0][bit], 0, 0); });
  for_each_bit(members, [&](u32 bit) { exchange.result[bit] = static_cast<u32>(result); });
}

void elect(warp_exchange& exchange, u32 members) {
  const auto leader = static_cast<u32>(std::countr_zero(members));
  for_each_bit(members, [&](u32 bit) {
    exchange.result[bit] = leader;
    exchange.flag[bit] = u32{bit == leader};
  });
}

void active_mask(block& state, const operation& op) {
  lane_register& out = state[op.results[0]];
  const selection& active = state.lanes.active;
  state.open(out);
  active.for_each([&](u32 lane) { out.set(lane, active.mask.warps[lane / warp_size]); });
}

enum class barrier_mode : u8 { sync, arrive, reduce };

/// The sources are the barrier's number, the thread count and the predicate.
template <barrier_mode Mode>
void barrier(block& state, const operation& op) {
  lane_scheduler& lanes = state.lanes;
  const lane_register& number = state[op.sources[0]];
  const lane_register& count = state[op.sources[1]];
  if (Mode == barrier_mode::sync && lanes.converged() && op.sources[1] == slot::zero &&
      number.uniform() && number.base < rendezvous::barrier_count) {
    return;
  }
  const lane_mask votes = state.where(state[op.sources[2]]);
  lane_mask freed;
  for (u32 w = lanes.active.first_warp(); w < lanes.active.end_warp(); ++w) {
    const u32 present = lanes.active.mask.warps[w];
    if (present == 0) continue;
    const u32 lane = w * warp_size + std::countr_zero(present);
    if (number.at(lane) >= rendezvous::barrier_count) {
      throw lane_fault{fault_kind::illegal_instruction, lane,
                       "there is no barrier " + std::to_string(number.at(lane))};
    }
    if (count.at(lane) % warp_size != 0) {
      throw lane_fault{fault_kind::illegal_instruction, lane,
                       "a barrier's thread count must be a multiple of 32, and is " +
                           std::to_string(count.at(lane))};
    }
    freed |=
        state.meetings.arrive({static_cast<u32>(number.at(lane)), static_cast<u32>(count.at(lane)),
                               w, present, votes.warps[w], Mode != barrier_mode::arrive},
                              lanes.live.mask);
  }
  if (Mode == barrier_mode::arrive) freed |= lanes.active.mask;
  wait_unless_freed(lanes, freed);
}

/// Takes the modifier that selects one of `choices`.
handler take_mode(instruction_reader& in,
                  std::initializer_list<std::pair<std::string_view, handler>> choices) {
  for (const auto& [name, execute] : choices) {
    if (in.take(name)) return execute;
  }
  in.unsupported();
}

/// Collects `d` or `d|p`.
void emit_collection(builder& out, const ptx::operand& operand) {
  const auto targets = parts_of(operand, ptx::operand_kind::pair);
  out.emit(collect_result, {out.destination(targets[0], width::narrow)}, {});
  if (targets.size() == 2) out.emit(collect_flag, {out.destination(targets[1], width::narrow)}, {});
}

/// The operand after the first `count`. The old forms without .sync take the active lanes.
slot take_members(builder& out, instruction_reader& in, std::size_t count) {
  if (in.take("sync")) return out.source(in.operands(count + 1).back(), width::narrow);
  static_cast<void>(in.operands(count));
  const slot members = out.scratch(width::narrow);
  out.emit(active_mask, {members}, {});
  return members;
}

void lower_shuffle(builder& out, instruction_reader& in) {
  using enum shuffle_mode;
  if (!in.take("b32")) in.unsupported();
  const handler execute = take_mode(in, {{"up", meet<shuffle<up>>},
                                         {"down", meet<shuffle<down>>},
                                         {"bfly", meet<shuffle<butterfly>>},
                                         {"idx", meet<shuffle<index>>}});
  const slot members = take_members(out, in, 4);
  const auto operands = in.operands(4, 5);
  const auto source = [&](std::size_t i) { return out.source(operands[i], width::narrow); };
  out.emit(execute, {}, {source(1), source(2), source(3), members}).control = flow::switches;
  emit_collection(out, operands[0]);
}

void lower_vote(builder& out, instruction_reader& in) {
  using enum vote_mode;
  if (in.take_any({"pred", "b32"}).empty()) in.unsupported();
  const handler execute = take_mode(in, {{"all", meet<vote<all>>},
                                         {"any", meet<vote<any>>},
                                         {"uni", meet<vote<uniform>>},
                                         {"ballot", meet<vote<ballot>>}});
  const slot members = take_members(out, in, 2);
  const auto operands = in.operands(2, 3);
  out.emit(execute, {}, {out.source(operands[1], width::narrow), members}).control = flow::switches;
  emit_collection(out, operands[0]);
}

void lower_match(builder& out, instruction_reader& in) {
  const std::string_view type = in.take_any({"b32", "b64"});
  if (type.empty() || !in.take("sync")) in.unsupported();
  const handler execute = take_mode(in, {{"any", meet<match<false>>}, {"all", meet<match<true>>}});
  const auto operands = in.operands(3);
  out.emit(execute, {},
           {out.source(operands[1], type == "b64" ? width::wide : width::narrow),
            out.source(operands[2], width::narrow)})
      .control = flow::switches;
  emit_collection(out, operands[0]);
}

void lower_reduce_lanes(builder& out, instruction_reader& in) {
  const std::string_view name = in.take_any({"add", "min", "max", "and", "or", "xor"});
  if (name.empty() || !in.take("sync") || !in.last().ends_with("32")) in.unsupported();
  const auto operands = in.operands(3);
  slot value = out.source(operands[1], width::narrow);
  if (in.last() == "f32" && in.take("abs")) value = out.apply("abs.f32", {value});
  const auto combine = reinterpret_cast<std::uintptr_t>(&in.take_form(name));
  out.emit(meet<reduce_lanes>, {},
           {value, out.constant(combine, width::wide), out.source(operands[2], width::narrow)})
      .control = flow::switches;
  emit_collection(out, operands[0]);
}

void lower_elect(builder& out, instruction_reader& in) {
  if (!in.take("sync")) in.unsupported();
  const auto operands = in.operands(2);
  out.emit(meet<elect>, {}, {out.source(operands[1], width::narrow)}).control = flow::switches;
  emit_collection(out, operands[0]);
}

void lower_barrier(builder& out, instruction_reader& in) {
  using enum barrier_mode;
  const auto source = [&](const ptx::operand& operand) {
    return out.source(operand, width::narrow);
  };
  if (in.take("cluster")) return lower_cluster_barrier(out, in);
  if (in.take("warp")) {
    if (!in.take("sync")) in.unsupported();
    out.emit(meet<only_meet>, {}, {source(in.operands(1)[0])}).control = flow::switches;
    return;
  }
  in.take("cta");
  in.take("aligned");
  if (!in.take("red")) {
    const handler execute = take_mode(in, {{"sync", barrier<sync>}, {"arrive", barrier<arrive>}});
    in.require_all_taken();
    const auto operands = in.operands(1, 2);
    out.emit(execute, {},
             {source(operands[0]), operands.size() == 2 ? source(operands[1]) : slot::zero})
        .control = flow::switches;
    return;
  }
  const std::string_view reduction = in.take_any({"popc", "and", "or"});
  if (reduction.empty() || !in.take(reduction == "popc" ? "u32" : "pred")) in.unsupported();
  const auto operands = in.operands(3, 4);
  out.emit(barrier<reduce>, {},
           {source(operands[1]), operands.size() == 4 ? source(operands[2]) : slot::zero,
            source(operands.back())})
      .control = flow::switches;
  // Any count but zero reads as true, which is the result of .or.
  out.emit(reduction == "and" ? collect_flag : collect_result,
           {out.destination(operands[0], width::narrow)}, {});
}

}  // namespace

void emit_warp_meeting(builder& out) {
  out.emit(meet_whole_warps, {}, {out.constant(whole_warp, width::narrow)}).control =
      flow::switches;
}

void add_collective_instructions(instruction_table& t) {
  t.add("shfl", lower_shuffle);
  t.add("vote", lower_vote);
  t.add("match", lower_match);
  t.add("redux", lower_reduce_lanes);
  t.add("elect", lower_elect);
  t.add("bar", lower_barrier);
  t.add("barrier", lower_barrier);
  t.add("activemask", [](builder& out, instruction_reader& in) {
    in.take("b32");
    out.emit(active_mask, {out.destination(in.operands(1)[0], width::narrow)}, {});
  });
}

}  // namespace gantry::emulator
