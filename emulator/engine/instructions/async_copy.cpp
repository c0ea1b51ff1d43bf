#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

/// The sources are the two addresses, and how many of the `immediate` bytes to read.
void start_copy(block& state, const operation& op) {
  const auto size = static_cast<u8>(op.immediate);
  state.lanes.active.for_each([&](u32 lane) {
    const u64 from = state[op.sources[1]].at(lane);
    const u64 read = state[op.sources[2]].at(lane);
    if (read > size) {
      throw lane_fault{fault_kind::illegal_instruction, lane,
                       "a cp.async of " + std::to_string(size) + " bytes has a source size of " +
                           std::to_string(read)};
    }
    async_copies::copy request{.size = size, .source_size = static_cast<u8>(read)};
    request.target = state.memory.locate({memory_space::shared, access_kind::write, size},
                                         state[op.sources[0]].at(lane), lane);
    if (read != 0) {
      // The source is aligned to the whole size, but only the bytes that are read need exist.
      if (from % size != 0)
        state.memory.refuse({memory_space::global, access_kind::read, size}, from, lane);
      const memory_access byte{memory_space::global, access_kind::read, 1};
      request.source = state.memory.locate(byte, from, lane);
      static_cast<void>(state.memory.locate(byte, from + read - 1, lane));
    }
    state.copies.start(lane, request);
  });
}

void commit_copies(block& state, const operation& /*op*/) {
  state.lanes.active.for_each([&](u32 lane) { state.copies.commit(lane); });
}

void wait_for_copies(block& state, const operation& op) {
  state.lanes.active.for_each([&](u32 lane) { state.copies.wait(lane, op.immediate); });
}

/// `cp.async.ca.shared.global [target], [source], size [, source size or ignore-source]`
void lower_start_copy(builder& out, instruction_reader& in) {
  const std::string_view level = in.take_any({"ca", "cg"});
  if (level.empty() || !in.take("global") || take_space(in) != memory_space::shared)
    in.unsupported();
  const std::size_t hints = take_cache_hints(in);
  const auto operands = in.operands(3 + hints, 4 + hints);
  const u64 size = out.literal(operands[2]);
  if (size != 16 && (level == "cg" || (size != 4 && size != 8)))
    out.fail("cp.async." + std::string{level} + " cannot copy " + std::to_string(size) + " bytes");
  slot read = out.constant(size, width::narrow);
  if (operands.size() == 4 + hints) {
    const slot given = out.source(operands[3], width::narrow);
    read = out.is_predicate(operands[3])
               ? out.apply("selp.b32", {out.constant(0, width::narrow), read, given})
               : given;
  }
  const slot target = out.value_of(out.address(operands[0], memory_space::shared));
  const slot source = out.value_of(out.address(operands[1], memory_space::global));
  out.emit(start_copy, {}, {target, source, read}).immediate = size;
}

void lower_copy(builder& out, instruction_reader& in) {
  if (!in.take("async") || in.take("bulk")) in.unsupported();
  if (in.take("wait_group")) {
    const u64 newest = out.literal(in.operands(1)[0]);
    out.emit(wait_for_copies, {}, {}).immediate = newest;
    return;
  }
  const std::string_view step = in.take_any({"commit_group", "wait_all"});
  if (step.empty()) return lower_start_copy(out, in);
  in.require_no_operands();
  out.emit(commit_copies, {}, {});
  if (step == "wait_all") out.emit(wait_for_copies, {}, {});
}

}  // namespace

void add_async_copy_instructions(instruction_table& t) {
  t.add("cp", lower_copy);
}

}  // namespace gantry::emulator
