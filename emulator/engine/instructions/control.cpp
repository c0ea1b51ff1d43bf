#include <chrono>
#include <thread>

#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

u32 target_of(const block& state, const operation& op) {
  return state.lanes.current->code->labels[op.immediate];
}

/// Moves the running group. Every loop passes here, so this is where a wait is noticed.
void jump(block& state, const operation& op) {
  const u32 target = target_of(state, op);
  const bool backward = target < state.lanes.pc;
  if (backward) state.throw_if_aborted();
  state.lanes.pc = target;
  if (backward && state.spins.should_give_way()) state.lanes.rest();
}

template <bool When>
void branch(block& state, const operation& op) {
  lane_scheduler& lanes = state.lanes;
  lane_register& predicate = state[op.sources[0]];
  if (predicate.uniform() || lanes.active.count == 1) {
    if ((predicate.at(lanes.active.begin) != 0) == When) jump(state, op);
    return;
  }
  lane_mask taken = state.where(predicate);
  lane_mask staying = lanes.active.mask - taken;
  if (!When) std::swap(taken, staying);
  if (taken.empty()) return;
  if (!staying.empty()) lanes.split_off(staying);
  jump(state, op);
}

void exit_threads(block& state, const operation& /*op*/) {
  lane_scheduler& lanes = state.lanes;
  lanes.retire();
  if (!lanes.parked().empty()) lanes.release(state.meetings.after_exit(lanes.live.mask));
}

void trap(block& state, const operation& /*op*/) {
  throw lane_fault{fault_kind::trap, state.lanes.active.begin, "the kernel executed a trap"};
}

void bad_branch_index(block& state, const operation& /*op*/) {
  throw lane_fault{fault_kind::illegal_instruction, state.lanes.active.begin,
                   "the index of an indirect branch is outside its list"};
}

void sleep(block& state, const operation& op) {
  // PTX allows any time from none to twice the request, up to a millisecond. The host cannot sleep
  // for as little as most requests.
  using namespace std::chrono_literals;
  const std::chrono::nanoseconds request(state[op.sources[0]].at(state.lanes.active.begin));
  if (request >= 50us)
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(request, 1ms));
  state.spins.observe(0, 0);
}

void lower_indirect_branch(builder& out, instruction_reader& in) {
  if (!in.take("idx")) in.unsupported();
  in.take("uni");
  const auto operands = in.operands(2);
  const slot index = out.source(operands[0], width::narrow);
  u64 position = 0;
  for (const std::string& name :
       out.find(operands[1], symbol_kind::target_list, "target list").targets->targets) {
    const symbol* target = out.find(name);
    if (target == nullptr || target->kind != symbol_kind::label)
      out.fail("undefined label " + name);
    emit_branch(out, static_cast<label_id>(target->value),
                out.apply("setp.eq.u32", {index, out.constant(position++, width::narrow)}));
  }
  out.emit(bad_branch_index, {}, {});
}

void lower_end(builder& out, instruction_reader& in) {
  in.take("uni");
  in.require_no_operands();
  if (in.opcode() == "exit" || out.function.code.is_kernel) return emit_exit(out);
  emit_branch(out, out.epilogue);
}

}  // namespace

void emit_branch(builder& out, label_id target, std::optional<slot> predicate, bool when) {
  operation& op = predicate ? out.emit(when ? branch<true> : branch<false>, {}, {*predicate})
                            : out.emit(jump, {}, {});
  op.immediate = static_cast<u32>(target);
  op.control = flow::switches;
}

void emit_exit(builder& out) {
  out.emit(exit_threads, {}, {}).control = flow::exits;
}

void add_control_instructions(instruction_table& t) {
  t.add("brx", lower_indirect_branch);
  t.add("ret", lower_end);
  t.add("exit", lower_end);
  // With no debugger, a breakpoint is a trap.
  for (const char* opcode : {"trap", "brkpt"})
    t.add(opcode, [](builder& out, instruction_reader& /*in*/) { out.emit(trap, {}, {}); });
  t.add("nanosleep", [](builder& out, instruction_reader& in) {
    in.take("u32");
    out.emit(sleep, {}, {out.source(in.operands(1)[0], width::narrow)});
  });
}

}  // namespace gantry::emulator
