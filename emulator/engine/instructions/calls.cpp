#include <algorithm>

#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/instructions/accesses.hpp"
#include "emulator/engine/instructions/built_ins.hpp"
#include "emulator/engine/instructions/grids.hpp"

namespace gantry::emulator {
namespace {

constexpr u32 max_call_depth = 512;

/// Calls `visit(value, lanes)` for each value that a register has among the active lanes.
template <class Visit>
void for_each_value(const block& state, const lane_register& source, Visit visit) {
  if (source.uniform()) return visit(source.base, state.lanes.active.mask);
  for (lane_mask left = state.lanes.active.mask; !left.empty();) {
    const u64 value = source.at(left.lowest());
    lane_mask same;
    left.for_each([&](u32 lane) {
      if (source.at(lane) == value) same.insert(lane);
    });
    visit(value, same);
    left -= same;
  }
}

void copy_values(block& state, const lane_mask& lanes, frame& from,
                 const std::vector<stack_range>& sources, frame& to,
                 const std::vector<stack_range>& targets) {
  lanes.for_each([&](u32 lane) {
    std::byte* source = state.memory.local(lane, from[slot::stack_base].at(lane));
    std::byte* target = state.memory.local(lane, to[slot::stack_base].at(lane));
    for (std::size_t i = 0; i < sources.size(); ++i) {
      std::copy_n(source + sources[i].offset, std::min(sources[i].size, targets[i].size),
                  target + targets[i].offset);
    }
  });
}

const function_code& find_callee(const block& state, u64 address, const call_layout& site,
                                 u32 lane) {
  const std::vector<function_code>& functions = state.kernel->program->functions;
  const u64 index = address - function_window;
  const std::set<u32>& callable = state.kernel->callable;
  if (index >= functions.size() || functions[index].is_kernel ||
      (!callable.empty() && !callable.contains(static_cast<u32>(index)))) {
    throw lane_fault{fault_kind::illegal_instruction, lane,
                     "a call through a pointer to no function"};
  }
  const function_code& callee = functions[index];
  if (callee.signature.parameters.size() != site.parameters.size() ||
      callee.signature.results.size() != site.results.size()) {
    throw lane_fault{fault_kind::illegal_instruction, lane,
                     "this call does not match the parameters of " + callee.name};
  }
  return callee;
}

void enter(block& state, const function_code& code, const call_layout& site,
           const lane_register& allocated, const lane_mask& lanes) {
  frame& caller = *state.lanes.current;
  const auto overflow = [&](u32 lane) {
    return lane_fault{fault_kind::stack_overflow, lane,
                      "the stack overflows in a call to " + code.name};
  };
  if (caller.depth == max_call_depth) throw overflow(lanes.lowest());
  frame& callee = state.frames.get(state, code, caller.depth + 1);
  const u64 return_address = u64{caller.index} << 32 | state.lanes.pc;
  const auto base_of = [&](u32 lane) {
    const u64 base =
        align_up(caller[slot::stack_base].at(lane) + caller.code->stack_bytes + allocated.at(lane),
                 code.stack_alignment);
    if (base + code.stack_bytes > max_local_bytes) throw overflow(lane);
    state.memory.grow_local(static_cast<u32>(base + code.stack_bytes));
    return base;
  };
  if (caller[slot::stack_base].uniform() && allocated.uniform() &&
      (state.lanes.live.mask - lanes).empty()) {
    callee[slot::stack_base].become_linear(base_of(lanes.lowest()), 0);
    callee[slot::return_address].become_linear(return_address, 0);
  } else {
    for (const slot name : {slot::stack_base, slot::return_address}) state.open(callee[name], true);
    lanes.for_each([&](u32 lane) {
      callee[slot::stack_base].set(lane, base_of(lane));
      callee[slot::return_address].set(lane, return_address);
    });
  }
  copy_values(state, lanes, caller, site.parameters, callee, code.signature.parameters);
  state.lanes.make_ready(callee, 0, lanes);
}

void call(block& state, const operation& op) {
  state.throw_if_aborted();  // Recursion can run for ages with no backward branch.
  const call_layout& site = state.lanes.current->code->call_sites[op.immediate];
  for_each_value(state, state[op.sources[0]], [&](u64 address, const lane_mask& lanes) {
    enter(state, find_callee(state, address, site, lanes.lowest()), site, state[op.sources[1]],
          lanes);
  });
  state.lanes.leave();
}

void return_to_caller(block& state, const operation& /*op*/) {
  frame& callee = *state.lanes.current;
  for_each_value(state, callee[slot::return_address], [&](u64 address, const lane_mask& lanes) {
    frame& caller = state.frames[address >> 32];
    const auto pc = static_cast<u32>(address);
    const call_layout& site = caller.code->call_sites[caller.code->operations[pc - 1].immediate];
    copy_values(state, lanes, callee, callee.code->signature.results, caller, site.results);
    state.lanes.make_ready(caller, pc, lanes);
  });
  state.lanes.leave();
}

/// The sources are the bytes allocated so far, and the size. `immediate` is the alignment. The
/// results are the address, and the new total.
void allocate_on_stack(block& state, const operation& op) {
  for (const slot name : {op.results[0], op.results[1]}) state.open(state[name], true);
  state.lanes.active.for_each([&](u32 lane) {
    const u64 fixed_end = state[slot::stack_base].at(lane) + state.lanes.current->code->stack_bytes;
    const u64 start = align_up(fixed_end + state[op.sources[0]].at(lane), op.immediate);
    const u64 size = state[op.sources[1]].at(lane);
    if (start > max_local_bytes || size > max_local_bytes - start) {
      throw lane_fault{fault_kind::stack_overflow, lane,
                       "the stack overflows in an alloca of " + std::to_string(size) + " bytes"};
    }
    state.memory.grow_local(static_cast<u32>(start + size));
    state[op.results[0]].set(lane, start);
    state[op.results[1]].set(lane, start + size - fixed_end);
  });
}

void lower_stack(builder& out, instruction_reader& in) {
  const std::string_view type = in.take_any({"u32", "u64"});
  if (type.empty()) in.unsupported();
  const width size = type == "u64" ? width::wide : width::narrow;
  const slot total = out.allocated_bytes;
  if (in.opcode() == "alloca") {
    const auto operands = in.operands(2, 3);
    const u64 alignment = operands.size() == 3 ? out.literal(operands[2]) : 8;
    if (!std::has_single_bit(alignment) || alignment > max_local_bytes)
      out.fail("alloca cannot align to " + std::to_string(alignment) + " bytes");
    out.emit(allocate_on_stack, {out.destination(operands[0], size), total},
             {total, out.source(operands[1], size)})
        .immediate = std::max<u64>(alignment, 8);
  } else if (in.opcode() == "stacksave") {
    out.apply(out.destination(in.operands(1)[0], size), size == width::wide ? "mov.b64" : "#narrow",
              {total});
  } else if (const slot saved = out.source(in.operands(1)[0], size); total != slot::zero) {
    // Only ever shrinks, so that a wild value cannot move later frames out of bounds.
    out.apply(total, "min.u64",
              {total, size == width::wide ? saved : out.apply("#widen.u32", {saved})});
  }
}

/// Where an argument or a result of a call lies. A register or a literal gets a home of its own.
stack_range home_of(builder& out, const ptx::operand& value) {
  const symbol* named = out.find(value.name);
  if (named != nullptr && named->kind == symbol_kind::stack) {
    return {static_cast<u32>(named->value), static_cast<u32>(named->declaration->size())};
  }
  if (named != nullptr && named->kind == symbol_kind::reg)
    return reserve_register_home(out, *named);
  const u32 bytes = value.kind == ptx::operand_kind::f32 ? 4 : 8;
  return out.reserve_stack(bytes, bytes);
}

u32 cell_bytes(const builder& out, slot name) {
  return out.width_of(name) == width::wide ? 8 : 4;
}

/// The first slot of a register that is passed whole, or else a slot with the operand's value.
slot passed_value(builder& out, const ptx::operand& value, stack_range home, bool is_result) {
  const symbol* named = out.find(value.name);
  if (named != nullptr && named->parts() > 1) return static_cast<slot>(named->value);
  return is_result ? out.destination(value, width_of(home.size))
                   : out.source(value, width_of(home.size));
}

bool is_on_stack(builder& out, const ptx::operand& value) {
  const symbol* named = out.find(value.name);
  return named != nullptr && named->kind == symbol_kind::stack;
}

operation& emit_call(builder& out, const ptx::operand& target, const call_layout& site) {
  const symbol* named = out.find(target.name);
  if (named != nullptr && named->kind == symbol_kind::reg) {
    out.function.calls_indirectly = true;
    return out.emit(call, {}, {out.source(target, width::wide), out.allocated_bytes});
  }
  if (named != nullptr && named->kind == symbol_kind::external) {
    if (const handler runtime = find_device_runtime_call(out, target.name, site))
      return out.emit(runtime, {}, {});
    if (const handler supplied = find_built_in(out, target.name, site))
      return out.emit(supplied, {}, {});
    out.fail("the external function " + target.name +
             " is not defined, and the emulator does not supply it");
  }
  const u64 index = out.find(target, symbol_kind::function, "function").value;
  out.function.callees.push_back(static_cast<u32>(index));
  return out.emit(call, {},
                  {out.constant(function_window + index, width::wide), out.allocated_bytes});
}

/// `call [(results),] target [, (arguments)] [, prototype]`
void lower_call(builder& out, instruction_reader& in) {
  in.take("uni");
  auto operands = in.operands(1, 4);
  const auto take_list = [&]() -> std::span<const ptx::operand> {
    if (operands.empty() || operands[0].kind != ptx::operand_kind::list) return {};
    return std::exchange(operands, operands.subspan(1))[0].elements;
  };
  const auto results = take_list();
  if (operands.empty()) out.fail("this call names no function");
  const ptx::operand& target = std::exchange(operands, operands.subspan(1))[0];
  call_layout site;
  for (const ptx::operand& value : take_list()) {
    const stack_range home = site.parameters.emplace_back(home_of(out, value));
    if (!is_on_stack(out, value)) store_to_stack(out, passed_value(out, value, home, false), home);
  }
  for (const ptx::operand& value : results) site.results.push_back(home_of(out, value));
  operation& op = emit_call(out, target, site);
  op.control = flow::switches;
  op.immediate = out.function.code.call_sites.size();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const stack_range home = site.results[i];
    if (!is_on_stack(out, results[i]))
      load_from_stack(out, passed_value(out, results[i], home, true), home);
  }
  out.function.code.call_sites.push_back(std::move(site));
}

}  // namespace

stack_range reserve_register_home(builder& out, const symbol& named) {
  const u32 bytes = cell_bytes(out, static_cast<slot>(named.value));
  return out.reserve_stack(u64{bytes} * named.parts(), bytes);
}

void store_to_stack(builder& out, slot value, stack_range home) {
  const u32 bytes = cell_bytes(out, value);
  for (u32 i = 0; i < home.size / bytes; ++i) {
    operation& op = emit_access(out, store_handler(bytes, 1, ordering::weak),
                                {slot::stack_base, home.offset + i * bytes, memory_space::local});
    op.sources[op.source_count++] = static_cast<slot>(static_cast<u32>(value) + i);
  }
}

void load_from_stack(builder& out, slot value, stack_range home) {
  const u32 bytes = cell_bytes(out, value);
  for (u32 i = 0; i < home.size / bytes; ++i) {
    operation& op = emit_access(out, load_handler(bytes, 1, ordering::weak),
                                {slot::stack_base, home.offset + i * bytes, memory_space::local});
    op.results[op.result_count++] = static_cast<slot>(static_cast<u32>(value) + i);
  }
}

void emit_function_end(builder& out) {
  if (out.function.code.is_kernel) return emit_exit(out);
  out.emit(return_to_caller, {}, {}).control = flow::switches;
}

void add_call_instructions(instruction_table& t) {
  t.add("call", lower_call);
  for (const char* opcode : {"alloca", "stacksave", "stackrestore"}) t.add(opcode, lower_stack);
}

}  // namespace gantry::emulator
