#include <algorithm>

#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/instructions/accesses.hpp"

namespace gantry::emulator {
namespace {

/// The sources are the address and the size, and `immediate` is the kind of access.
void check_access(block& state, const operation& op) {
  const memory_access access{op.space, static_cast<access_kind>(op.immediate),
                             static_cast<u32>(state[op.sources[1]].base)};
  state.lanes.active.for_each([&](u32 lane) {
    static_cast<void>(state.memory.locate_noted(access, state[op.sources[0]].at(lane), lane));
  });
}

/// What ld and st have in common. A 128-bit value moves as two of 64.
struct transfer {
  static constexpr std::size_t most_at_once = 4;

  bool is_128;
  ptx::scalar_type type;
  u32 bytes;
  ordering order;
  address_operand address;
  std::optional<address_operand> barrier;  ///< Of st.async.
  const ptx::operand* whole;
  std::span<const ptx::operand> values;

  transfer(builder& out, instruction_reader& in, access_kind kind)
      : is_128{in.take("b128")},
        type{is_128 ? ptx::scalar_type::b64 : in.take_type()},
        bytes{ptx::size_of(type)},
        order{take_ordering(in)} {
    if (in.take("cv")) order = ordering::acquire_release;
    const u32 count = is_128 ? 2 : take_vector_size(in);
    const memory_space space = take_space(in);
    const std::size_t hints = take_cache_hints(in);
    const bool signals = kind == access_kind::write && take_async_completion(in);
    in.require_all_taken();
    const auto operands = in.operands((signals ? 3 : 2) + hints);
    if (signals) barrier = out.address(operands.back(), space);
    const std::size_t value_index = kind == access_kind::read ? 0 : 1;
    address = out.address(operands[1 - value_index], space);
    whole = &operands[value_index];
    values = out.elements_of(*whole, count);
    if (count > most_at_once) address = checked_address(out, address, kind, count * bytes);
  }

  [[nodiscard]] bool is_atomic_128() const { return is_128 && order != ordering::weak; }

  /// Calls `emit(transfer)` for each piece that fits one operation.
  template <class Emit>
  void for_each_piece(Emit emit) const {
    for (std::size_t done = 0; done < values.size(); done += most_at_once) {
      transfer piece = *this;
      piece.values = values.subspan(done, std::min(values.size(), most_at_once));
      piece.address.offset += done * bytes;
      emit(piece);
    }
  }

  [[nodiscard]] u32 count() const { return static_cast<u32>(values.size()); }
};

void emit_load(builder& out, const transfer& load) {
  const width size = width_of(load.bytes);
  const auto widens = [&](u32 i) { return size == width::narrow && out.is_wide(load.values[i]); };
  std::array<slot, 4> results{};
  for (u32 i = 0; i < load.count(); ++i)
    results[i] = widens(i) ? out.scratch(size) : out.destination(load.values[i], size);
  operation& op =
      emit_access(out, load_handler(load.bytes, load.count(), load.order), load.address);
  op.results = results;
  op.result_count = static_cast<u8>(load.count());

  const bool is_signed = ptx::class_of(load.type) == ptx::type_class::signed_integer;
  for (u32 i = 0; i < load.count(); ++i) {
    if (is_signed && load.bytes < 4)
      out.apply(results[i], load.bytes == 1 ? "#extend.s8" : "#extend.s16", {results[i]});
    if (widens(i))
      out.apply(out.destination(load.values[i], width::wide),
                is_signed ? "#widen.s32" : "#widen.u32", {results[i]});
  }
}

void emit_store(builder& out, const transfer& store) {
  std::array<slot, 5> sources{store.address.base};
  for (u32 i = 0; i < store.count(); ++i)
    sources[i + 1] = out.truncated_source(store.values[i], width_of(store.bytes));
  operation& op =
      emit_access(out, store_handler(store.bytes, store.count(), store.order), store.address);
  op.sources = sources;
  op.source_count = static_cast<u8>(store.count() + 1);
}

void lower_load(builder& out, instruction_reader& in) {
  const transfer load{out, in, access_kind::read};
  if (load.is_atomic_128()) return emit_atomic_128(out, load.address, load.whole, nullptr, nullptr);
  load.for_each_piece([&](const transfer& piece) { emit_load(out, piece); });
}

void lower_store(builder& out, instruction_reader& in) {
  const transfer store{out, in, access_kind::write};
  if (store.is_atomic_128())
    return emit_atomic_128(out, store.address, nullptr, store.whole, nullptr);
  store.for_each_piece([&](const transfer& piece) { emit_store(out, piece); });
  if (store.barrier) emit_bytes_complete(out, *store.barrier, store.count() * store.bytes);
}

u64 window_of(instruction_reader& in) {
  switch (take_space(in)) {
    case memory_space::global: return 0;
    case memory_space::cluster:
    case memory_space::shared: return shared_window;
    case memory_space::local: return local_window;
    case memory_space::param: return param_window;
    default: in.unsupported();
  }
}

void lower_convert_address(builder& out, instruction_reader& in) {
  const bool to_space = in.take("to");
  const u64 base = window_of(in);
  if (!in.take("u64")) in.unsupported();
  const auto operands = in.operands(2);
  out.apply(out.destination(operands[0], width::wide), to_space ? "sub.u64" : "add.u64",
            {out.source(operands[1], width::wide), out.constant(base, width::wide)});
}

void is_constant(block& state, const operation& op) {
  const std::map<u64, u64>& starts = state.kernel->program->constant_memory;
  state.open(state[op.results[0]], op.in_place);
  state.lanes.active.for_each([&](u32 lane) {
    const u64 address = state[op.sources[0]].at(lane);
    const auto found = starts.upper_bound(address);
    state[op.results[0]].set(lane, found != starts.end() && found->second <= address ? 1 : 0);
  });
}

void lower_is_space(builder& out, instruction_reader& in) {
  const auto operands = in.operands(2);
  const slot address = out.source(operands[1], width::wide);
  const slot result = out.destination(operands[0], width::narrow);
  if (in.take("const")) {
    out.emit(is_constant, {result}, {address});
    return;
  }
  const bool whole_cluster = in.take("shared::cluster");
  const u64 base = whole_cluster ? shared_window : window_of(in);
  const u64 size = base == shared_window && !whole_cluster ? cluster_stride : window_bytes;
  const slot offset = out.apply("sub.u64", {address, out.constant(base, width::wide)});
  out.apply(result, "setp.lt.u64",
            {offset, out.constant(base == 0 ? shared_window : size, width::wide)});
  if (base != 0) return;
  const slot constant = out.scratch(width::narrow);
  out.emit(is_constant, {constant}, {address});
  out.apply(result, "and.pred", {result, out.apply("not.pred", {constant})});
}

}  // namespace

memory_space take_space(instruction_reader& in) {
  if (!in.take_any({"global", "const"}).empty()) return memory_space::global;
  if (!in.take_any({"shared", "shared::cta"}).empty()) return memory_space::shared;
  if (in.take("shared::cluster")) return memory_space::cluster;
  if (!in.take_any({"param", "param::entry", "param::func"}).empty()) return memory_space::param;
  return in.take("local") ? memory_space::local : memory_space::generic;
}

std::size_t take_cache_hints(instruction_reader& in) {
  in.take("nc");
  in.take_any({"ca", "cg", "cs", "lu", "wb", "wt"});
  in.take_any({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
               "L1::no_allocate"});
  in.take_any({"L2::evict_normal", "L2::evict_first", "L2::evict_last"});
  in.take_any({"L2::64B", "L2::128B", "L2::256B"});
  return in.take("L2::cache_hint") ? 1 : 0;
}

ordering take_ordering(instruction_reader& in) {
  in.take_any({"cta", "cluster", "gpu", "sys"});
  in.take_any({"weak", "mmio"});
  return in.take_any({"volatile", "relaxed", "acquire", "release", "acq_rel", "sc"}).empty()
             ? ordering::weak
             : ordering::acquire_release;
}

operation& emit_access(builder& out, handler execute, const address_operand& address) {
  operation& op = out.emit(execute, {}, {address.base});
  op.immediate = address.offset;
  op.space = address.space;
  return op;
}

u32 take_vector_size(instruction_reader& in) {
  const std::string_view size = in.take_any({"v2", "v4", "v8"});
  return size.empty() ? 1 : static_cast<u32>(size[1] - '0');
}

address_operand checked_address(builder& out, address_operand address, access_kind kind,
                                u32 bytes) {
  const slot copy = out.scratch(width::wide);
  out.copy(copy, out.value_of(address));
  operation& op = out.emit(check_access, {}, {copy, out.constant(bytes, width::narrow)});
  op.space = address.space;
  op.immediate = static_cast<u8>(kind);
  return {copy, 0, address.space};
}

void add_memory_instructions(instruction_table& t) {
  t.add("ld", lower_load);
  t.add("ldu", lower_load);
  t.add("st", lower_store);
  t.add("cvta", lower_convert_address);
  t.add("isspacep", lower_is_space);
}

}  // namespace gantry::emulator
