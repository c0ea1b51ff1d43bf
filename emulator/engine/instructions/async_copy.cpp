#include <functional>

#include "emulator/engine/instructions/lowering.hpp"
#include "emulator/engine/instructions/mbarrier.hpp"

namespace gantry::emulator {
namespace {

/// The host address of `size` bytes, which start at a multiple of `alignment`.
std::byte* locate_bytes(block& state, memory_access aligned, u64 address, u64 size, u32 lane) {
  if (address % aligned.bytes != 0) state.memory.refuse(aligned, address, lane);
  const memory_access byte{aligned.space, aligned.kind, 1};
  std::byte* first = state.memory.locate(byte, address, lane);
  const window found = state.memory.find(byte, address);
  if (!found.holds(address, size)) {
    throw lane_fault{fault_kind::illegal_address, lane,
                     "a copy of " + std::to_string(size) + " bytes runs " +
                         std::to_string(address + size - found.base - found.size) +
                         " past the end of its " +
                         (aligned.kind == access_kind::read ? "source" : "target")};
  }
  state.memory.note(aligned.space, touch_of(aligned.kind), address, size);
  return first;
}

/// The sources are the two addresses, and how many of the `immediate` bytes to read.
void start_copy(block& state, const operation& op) {
  const auto size = static_cast<u32>(op.immediate);
  state.lanes.active.for_each([&](u32 lane) {
    const u64 from = state[op.sources[1]].at(lane);
    const u64 read = state[op.sources[2]].at(lane);
    if (read > size) {
      throw lane_fault{fault_kind::illegal_instruction, lane,
                       "a cp.async of " + std::to_string(size) + " bytes has a source size of " +
                           std::to_string(read)};
    }
    async_copies::copy request{.size = size, .source_size = static_cast<u32>(read)};
    request.target = state.memory.locate({memory_space::shared, access_kind::write, size},
                                         state[op.sources[0]].at(lane), lane);
    if (read != 0)
      request.source =
          locate_bytes(state, {memory_space::global, access_kind::read, size}, from, read, lane);
    state.copies.start(lane, request);
  });
}

/// The sources are the two addresses, the size, and for a copy into shared memory, the mbarrier.
template <memory_space From>
void start_bulk_copy(block& state, const operation& op) {
  state.lanes.active.for_each([&](u32 lane) {
    const auto source = [&](u32 i) { return state[op.sources[i]].at(lane); };
    const auto size = static_cast<u32>(source(2));
    if (size % 16 != 0) {
      throw lane_fault{
          fault_kind::illegal_instruction, lane,
          "a bulk copy of " + std::to_string(size) + " bytes, which is not a multiple of 16"};
    }
    if (size == 0) return;
    const async_copies::copy request{
        locate_bytes(state, {op.space, access_kind::write, 16}, source(0), size, lane),
        locate_bytes(state, {From, access_kind::read, 16}, source(1), size, lane), size, size};
    if (op.space == memory_space::global) return state.bulk_stores.start(lane, request);
    mbarrier barrier{state, op.space, source(3), lane};
    const window own = state.memory.find({memory_space::shared, access_kind::read, 1}, 0);
    if (std::less_equal{}(own.host, request.target) &&
        std::less{}(request.target, own.host + own.size))
      return state.copies.promise_bytes(request, barrier.location());
    // The block that waits would not find a promise here.
    request.perform();
    barrier.expect_bytes(-s64{size});
  });
}

/// `immediate` says whether the mbarrier's count already allows for this arrival.
void arrive_after_copies(block& state, const operation& op) {
  state.lanes.active.for_each([&](u32 lane) {
    mbarrier barrier{state, op.space, state[op.sources[0]].at(lane), lane};
    if (op.immediate == 0) barrier.expect_arrival();
    state.copies.promise_arrival(lane, barrier.location());
  });
}

template <async_copies block::* Copies>
void commit_copies(block& state, const operation& /*op*/) {
  state.lanes.active.for_each([&](u32 lane) { (state.*Copies).commit(lane); });
}

template <async_copies block::* Copies>
void wait_for_copies(block& state, const operation& op) {
  state.lanes.active.for_each([&](u32 lane) { (state.*Copies).wait(lane, op.immediate); });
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

/// `cp.async.bulk.to.from.completion [target], [source], size [, [mbarrier]]`
void lower_bulk_copy(builder& out, instruction_reader& in) {
  if (in.take("prefetch")) {
    const std::size_t hints = take_cache_hints(in);
    if (!in.take("L2") || !in.take("global")) in.unsupported();
    out.address(in.operands(2 + hints)[0], memory_space::global);
    return;
  }
  const bool stores = in.take("bulk_group");
  if (!stores && !in.take("mbarrier::complete_tx::bytes")) in.unsupported();
  const std::size_t hints = take_cache_hints(in);
  const bool global = in.take("global");
  const memory_space from = stores || !global ? memory_space::shared : memory_space::global;
  if (from == memory_space::shared && !in.take("shared::cta")) in.unsupported();
  const memory_space to = stores && global ? memory_space::global : take_space(in);
  if (to == memory_space::generic) in.unsupported();
  in.require_all_taken();
  const auto operands = in.operands((stores ? 3 : 4) + hints);
  out.emit(from == memory_space::global ? start_bulk_copy<memory_space::global>
                                        : start_bulk_copy<memory_space::shared>,
           {},
           {out.value_of(out.address(operands[0], to)),
            out.value_of(out.address(operands[1], from)), out.source(operands[2], width::narrow),
            stores ? slot::zero : out.value_of(out.address(operands[3], to))})
      .space = to;
}

void lower_arrive_after_copies(builder& out, instruction_reader& in) {
  if (!in.take("arrive") || !in.take("b64")) in.unsupported();
  const address_operand address = out.address(in.operands(1)[0], take_space(in));
  operation& op = out.emit(arrive_after_copies, {}, {out.value_of(address)});
  op.space = address.space;
  op.immediate = in.take("noinc") ? 1 : 0;
}

void lower_copy(builder& out, instruction_reader& in) {
  if (!in.take("async")) in.unsupported();
  if (in.take("mbarrier")) return lower_arrive_after_copies(out, in);
  const bool bulk = in.take("bulk");
  const handler wait =
      bulk ? wait_for_copies<&block::bulk_stores> : wait_for_copies<&block::copies>;
  if (in.take("wait_group")) {
    if (bulk) in.take("read");
    const u64 newest = out.literal(in.operands(1)[0]);
    out.emit(wait, {}, {}).immediate = newest;
    return;
  }
  const std::string_view step = in.take_any({"commit_group", "wait_all"});
  if (step.empty()) return bulk ? lower_bulk_copy(out, in) : lower_start_copy(out, in);
  in.require_no_operands();
  out.emit(bulk ? commit_copies<&block::bulk_stores> : commit_copies<&block::copies>, {}, {});
  if (step == "wait_all") out.emit(wait, {}, {});
}

}  // namespace

void add_async_copy_instructions(instruction_table& t) {
  t.add("cp", lower_copy);
}

}  // namespace gantry::emulator
