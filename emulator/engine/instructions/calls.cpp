#include <algorithm>
#include <cstring>

#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/execute/transfer.hpp"
#include "emulator/engine/instructions/grids.hpp"
#include "emulator/engine/instructions/lowering.hpp"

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
  if (index >= functions.size() || !state.kernel->callable.contains(static_cast<u32>(index))) {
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
           const lane_mask& lanes) {
  frame& caller = *state.lanes.current;
  const auto overflow = [&](u32 lane) {
    return lane_fault{fault_kind::stack_overflow, lane,
                      "the stack overflows in a call to " + code.name};
  };
  if (caller.depth == max_call_depth) throw overflow(lanes.lowest());
  frame& callee = state.frames.get(state, code, caller.depth + 1);
  const u64 return_address = u64{caller.index} << 32 | state.lanes.pc;
  const auto base_of = [&](u32 lane) {
    const u64 base = align_up(caller[slot::stack_base].at(lane) + caller.code->stack_bytes,
                              code.stack_alignment);
    if (base + code.stack_bytes > max_local_bytes) throw overflow(lane);
    state.memory.grow_local(static_cast<u32>(base + code.stack_bytes));
    return base;
  };
  if (caller[slot::stack_base].uniform() && (state.lanes.live.mask - lanes).empty()) {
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
    enter(state, find_callee(state, address, site, lanes.lowest()), site, lanes);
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

/// One lane's view of the arguments of a call to a built-in function.
struct arguments {
  block& state;
  const call_layout& site;
  u32 lane;

  [[nodiscard]] u64 number(std::size_t index) const {
    const stack_range where = site.parameters[index];
    u64 value = 0;
    const u64 offset = state[slot::stack_base].at(lane) + where.offset;
    std::memcpy(&value, state.memory.local(lane, offset),
                std::min<std::size_t>(where.size, sizeof value));
    return value;
  }

  [[nodiscard]] std::string text(std::size_t index) const {
    constexpr std::size_t longest = 1024;
    std::string result;
    for (u64 address = number(index); result.size() < longest; ++address) {
      const auto c = static_cast<char>(
          *state.memory.locate({memory_space::generic, access_kind::read, 1}, address, lane));
      if (c == '\0') break;
      result += c;
    }
    return result;
  }
};

void assert_fail(block& state, const operation& op) {
  const arguments in{state, state.lanes.current->code->call_sites[op.immediate],
                     state.lanes.active.begin};
  throw lane_fault{fault_kind::assert_failed, in.lane,
                   in.text(1) + ":" + std::to_string(in.number(2)) + ": " + in.text(3) +
                       ": assertion `" + in.text(0) + "` failed"};
}

/// An external function that the device's own runtime would supply.
struct built_in {
  std::string_view name;
  std::size_t parameters;
  handler execute;
};

constexpr std::array built_ins{built_in{"__assertfail", 5, assert_fail}};

/// Where an argument or a result of a call lies. A register or a literal gets a home of its own.
stack_range home_of(builder& out, const ptx::operand& value) {
  const symbol* named = out.find(value.name);
  if (named != nullptr && named->kind == symbol_kind::stack) {
    return {static_cast<u32>(named->value), static_cast<u32>(named->declaration->size())};
  }
  const bool narrow = named != nullptr ? named->kind == symbol_kind::reg && !out.is_wide(value)
                                       : value.kind == ptx::operand_kind::f32;
  return reserve_register_home(out, narrow ? 4 : 8);
}

bool is_on_stack(builder& out, const ptx::operand& value) {
  const symbol* named = out.find(value.name);
  return named != nullptr && named->kind == symbol_kind::stack;
}

operation& emit_call(builder& out, const ptx::operand& target, const call_layout& site) {
  const symbol* named = out.find(target.name);
  if (named != nullptr && named->kind == symbol_kind::reg) {
    out.function.calls_indirectly = true;
    return out.emit(call, {}, {out.source(target, width::wide)});
  }
  if (named != nullptr && named->kind == symbol_kind::external) {
    if (const handler runtime = find_device_runtime_call(out, target.name, site))
      return out.emit(runtime, {}, {});
    const auto* known = std::ranges::find(built_ins, target.name, &built_in::name);
    if (known == built_ins.end() || known->parameters != site.parameters.size()) {
      out.fail("unsupported call to the external function " + target.name);
    }
    return out.emit(known->execute, {}, {});
  }
  const u64 index = out.find(target, symbol_kind::function, "function").value;
  out.function.callees.push_back(static_cast<u32>(index));
  return out.emit(call, {}, {out.constant(function_window + index, width::wide)});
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
    if (!is_on_stack(out, value)) store_to_stack(out, out.source(value, width_of(home.size)), home);
  }
  for (const ptx::operand& value : results) site.results.push_back(home_of(out, value));
  operation& op = emit_call(out, target, site);
  op.control = flow::switches;
  op.immediate = out.function.code.call_sites.size();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const stack_range home = site.results[i];
    if (!is_on_stack(out, results[i]))
      load_from_stack(out, out.destination(results[i], width_of(home.size)), home);
  }
  out.function.code.call_sites.push_back(std::move(site));
}

}  // namespace

stack_range reserve_register_home(builder& out, u64 bytes) {
  const u32 size = width_of(bytes) == width::wide ? 8 : 4;
  return out.reserve_stack(size, size);
}

void store_to_stack(builder& out, slot value, stack_range home) {
  operation& op =
      out.emit(store_handler(home.size, 1, ordering::weak), {}, {slot::stack_base, value});
  op.immediate = home.offset;
  op.space = memory_space::local;
}

void load_from_stack(builder& out, slot value, stack_range home) {
  operation& op = out.emit(load_handler(home.size, 1, ordering::weak), {value}, {slot::stack_base});
  op.immediate = home.offset;
  op.space = memory_space::local;
}

void emit_function_end(builder& out) {
  if (out.function.code.is_kernel) return emit_exit(out);
  out.emit(return_to_caller, {}, {}).control = flow::switches;
}

void add_call_instructions(instruction_table& t) {
  t.add("call", lower_call);
}

}  // namespace gantry::emulator
