#include <algorithm>
#include <atomic>
#include <cmath>

#include "emulator/engine/execute/transfer.hpp"
#include "emulator/engine/instructions/integer_types.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

/// Every scope and every strong order gets the strongest treatment.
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

/// What ld and st have in common.
struct transfer {
  ptx::scalar_type type;
  u32 bytes;
  ordering order;
  address_operand address;
  std::span<const ptx::operand> values;

  transfer(builder& out, instruction_reader& in, std::size_t value_index)
      : type{in.take_type()}, bytes{ptx::size_of(type)}, order{take_ordering(in)} {
    if (in.take("cv")) order = ordering::acquire_release;
    const std::string_view vector = in.take_any({"v2", "v4"});
    const memory_space space = take_space(in);
    const std::size_t hints = take_cache_hints(in);
    in.require_all_taken();
    const auto operands = in.operands(2 + hints);
    address = out.address(operands[1 - value_index], space);
    values = parts_of(operands[value_index], ptx::operand_kind::vector);
    if (values.size() != (vector.empty() ? 1U : static_cast<u32>(vector[1] - '0'))) {
      out.fail("the number of registers does not match the instruction's vector size");
    }
  }

  [[nodiscard]] u32 count() const { return static_cast<u32>(values.size()); }
};

void lower_load(builder& out, instruction_reader& in) {
  const transfer load{out, in, 0};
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

void lower_store(builder& out, instruction_reader& in) {
  const transfer store{out, in, 1};
  std::array<slot, 5> sources{store.address.base};
  for (u32 i = 0; i < store.count(); ++i)
    sources[i + 1] = out.truncated_source(store.values[i], width_of(store.bytes));
  operation& op =
      emit_access(out, store_handler(store.bytes, store.count(), store.order), store.address);
  op.sources = sources;
  op.source_count = static_cast<u8>(store.count() + 1);
}

/// atom, and red, which has no result.
void lower_atomic(builder& out, instruction_reader& in) {
  const ptx::scalar_type type = in.take_type();
  const memory_space space = take_space(in);
  take_ordering(in);
  const std::size_t hints = take_cache_hints(in);
  const bool keeps_subnormals = space == memory_space::shared && type == ptx::scalar_type::f32;
  const lane_function& function =
      in.take_form(keeps_subnormals ? "#shared_atom" : "#atom", ptx::name_of(type));
  const std::size_t results = in.opcode() == "atom" ? 1 : 0;
  const auto operands = in.operands(results + function.arity + hints);
  const width size = function.result.size;
  const address_operand address = out.address(operands[results], space);
  std::array<slot, 5> sources{address.base};
  for (std::size_t i = 1; i < function.arity; ++i)
    sources[i] = out.source(operands[results + i], size);
  const slot result = results != 0 ? out.destination(operands[0], size) : slot::zero;
  operation& op = emit_access(out, atomic_handler(ptx::size_of(type)), address);
  op.function = &function;
  op.sources = sources;
  op.source_count = function.arity;
  op.results[0] = result;
  op.result_count = static_cast<u8>(results);
}

u64 window_of(instruction_reader& in) {
  switch (take_space(in)) {
    case memory_space::global: return 0;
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

void lower_is_space(builder& out, instruction_reader& in) {
  // Constant memory cannot be told from global memory here.
  if (in.take("const")) in.unsupported();
  const u64 base = window_of(in);
  const auto operands = in.operands(2);
  const slot offset =
      out.apply("sub.u64", {out.source(operands[1], width::wide), out.constant(base, width::wide)});
  out.apply(out.destination(operands[0], width::narrow), "setp.lt.u64",
            {offset, out.constant(base == 0 ? shared_window : window_bytes, width::wide)});
}

void fence(block& /*state*/, const operation& /*op*/) {
  // An update and not a std::atomic_thread_fence, which ThreadSanitizer does not follow.
  static std::atomic<u32> fences;
  fences.fetch_add(1);
}

void lower_fence(builder& out, instruction_reader& in) {
  take_ordering(in);
  in.take("gl");
  in.require_no_operands();
  out.emit(fence, {}, {});
}

/// A hint with no effect on results. Its address must still name something.
void lower_prefetch(builder& out, instruction_reader& in) {
  in.take_any({"L1", "L2"});
  take_cache_hints(in);
  out.address(in.operands(1)[0], take_space(in));
}

float flush(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

template <class U>
void add_atomics(instruction_table& t, std::string_view bits) {
  using S = std::make_signed_t<U>;
  for (const char* name : {"and", "or", "xor"}) {
    t.add(std::string{"#atom."} + name, bits,
          t.function(std::string{name}.append(".").append(bits)));
  }
  for (const char* name : {"add", "min", "max"}) {
    for (const char* type : {type_name<U>(), type_name<S>()}) {
      t.add(std::string{"#atom."} + name, type,
            t.function(std::string{name}.append(".").append(type)));
    }
  }
  t.add("#atom.exch", bits, scalar([](U /*old*/, U value) { return value; }));
  t.add("#atom.cas", bits,
        scalar([](U old, U expected, U value) { return old == expected ? value : old; }));
}

}  // namespace

memory_space take_space(instruction_reader& in) {
  if (!in.take_any({"global", "const"}).empty()) return memory_space::global;
  if (!in.take_any({"shared", "shared::cta"}).empty()) return memory_space::shared;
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

void add_memory_instructions(instruction_table& t) {
  t.add("ld", lower_load);
  t.add("ldu", lower_load);
  t.add("st", lower_store);
  t.add("atom", lower_atomic);
  t.add("red", lower_atomic);
  t.add("cvta", lower_convert_address);
  t.add("isspacep", lower_is_space);
  t.add("fence", lower_fence);
  t.add("membar", lower_fence);
  t.add("prefetch", lower_prefetch);

  add_atomics<u32>(t, "b32");
  add_atomics<u64>(t, "b64");
  t.add("#atom.cas", "b16",
        scalar([](u16 old, u16 expected, u16 value) { return old == expected ? value : old; }));
  t.add("#atom.inc", "u32", scalar([](u32 old, u32 limit) { return old >= limit ? 0 : old + 1; }));
  t.add("#atom.dec", "u32",
        scalar([](u32 old, u32 limit) { return old == 0 || old > limit ? limit : old - 1; }));
  t.add("#atom.add", "f32",
        scalar([](float old, float value) { return flush(flush(old) + flush(value)); }));
  t.add("#shared_atom.add", "f32", t.function("add.f32"));
  t.add("#atom.add", "f64", t.function("add.f64"));
}

}  // namespace gantry::emulator
