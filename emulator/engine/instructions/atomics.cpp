#include <cmath>
#include <cstring>
#include <mutex>

#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/instructions/accesses.hpp"
#include "emulator/engine/instructions/integer_types.hpp"

namespace gantry::emulator {
namespace {

/// Not every host has 128-bit atomics, so these take a lock. The sources are the address, a value
/// to store, and the value that memory must hold for that; either value may be missing.
void update_128_bits(block& state, const operation& op) {
  static std::mutex lock;
  const access_kind kind = op.source_count == 1 ? access_kind::read : access_kind::update;
  state.stalls.note_hope();
  for (u32 i = 0; i < op.result_count; ++i) state.open(state[op.results[i]], op.in_place);
  state.lanes.active.for_each([&](u32 lane) {
    const auto source = [&](u32 i) { return state[op.sources[i]].at(lane); };
    state.memory.note(op.space, op.source_count == 1 ? touch::poll : touch::atomic, source(0), 16);
    std::byte* host = state.memory.locate_noted({op.space, kind, 16}, source(0), lane);
    const std::array value{source(1), source(2)};
    std::array<u64, 2> old{};
    const std::scoped_lock held{lock};
    std::memcpy(old.data(), host, sizeof old);
    if (op.source_count == 3 || (op.source_count == 5 && old == std::array{source(3), source(4)}))
      std::memcpy(host, value.data(), sizeof value);
    if (op.result_count != 0) state.spins.observe(source(0), old[0] ^ old[1]);
    for (u32 i = 0; i < op.result_count; ++i) state[op.results[i]].set(lane, old[i]);
  });
}

/// atom, and red, which has no result. Each element of a vector is an atomic of its own.
void lower_atomic(builder& out, instruction_reader& in) {
  const memory_space space = take_space(in);
  take_ordering(in);
  const std::size_t hints = take_cache_hints(in);
  const std::size_t results = in.opcode() == "atom" ? 1 : 0;
  if (results != 0 && in.take("b128")) {
    const bool compares = in.take("cas");
    if (!compares && !in.take("exch")) in.unsupported();
    const auto operands = in.operands((compares ? 4 : 3) + hints);
    return emit_atomic_128(out, out.address(operands[1], space), &operands[0],
                           &operands[compares ? 3 : 2], compares ? &operands[2] : nullptr);
  }
  const bool signals = results == 0 && take_async_completion(in);
  const ptx::scalar_type type = in.take_type();
  const u32 bytes = ptx::size_of(type);
  const u32 count = take_vector_size(in);
  const bool keeps_subnormals = space != memory_space::generic && space != memory_space::global &&
                                type == ptx::scalar_type::f32;
  const lane_function& function =
      in.take_form(keeps_subnormals ? "#shared_atom" : "#atom", ptx::name_of(type));
  const auto operands = in.operands(results + function.arity + hints + (signals ? 1 : 0));
  const width size = function.result.size;
  address_operand address = out.address(operands[results], space);
  if (count > 1) address = checked_address(out, address, access_kind::update, count * bytes);
  const auto values = out.elements_of(operands[results + 1], count);
  const bool keeps = results != 0 && operands[0].name != "_";
  const auto targets = keeps ? out.elements_of(operands[0], count) : values.first(0);
  std::vector<slot> olds;
  for (u32 i = 0; i < count; ++i) {
    std::array<slot, 5> sources{address.base, out.source(values[i], size)};
    if (function.arity == 3) sources[2] = out.source(operands[results + 2], size);
    if (keeps) olds.push_back(count == 1 ? out.destination(targets[i], size) : out.scratch(size));
    operation& op = emit_access(out, atomic_handler(bytes), address);
    op.function = &function;
    op.sources = sources;
    op.source_count = function.arity;
    if (keeps) op.results[op.result_count++] = olds[i];
    address.offset += bytes;
  }
  for (u32 i = 0; keeps && count > 1 && i < count; ++i)
    out.copy(out.destination(targets[i], size), olds[i]);
  if (signals) emit_bytes_complete(out, out.address(operands.back(), space), count * bytes);
}

float flush_subnormal(float value) {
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

void emit_atomic_128(builder& out, const address_operand& address, const ptx::operand* old,
                     const ptx::operand* value, const ptx::operand* expected) {
  operation made{.sources = {out.value_of(address)}, .source_count = 1};
  for (const ptx::operand* source : {value, expected}) {
    if (source == nullptr) continue;
    for (const ptx::operand& half : out.elements_of(*source, 2))
      made.sources[made.source_count++] = out.source(half, width::wide);
  }
  if (old != nullptr && old->name != "_") {
    for (const ptx::operand& half : out.elements_of(*old, 2))
      made.results[made.result_count++] = out.destination(half, width::wide);
  }
  made.execute = update_128_bits;
  made.space = address.space;
  made.line = out.line;
  out.function.code.operations.push_back(made);
}

void add_atomic_instructions(instruction_table& t) {
  t.add("atom", lower_atomic);
  t.add("red", lower_atomic);
  add_atomics<u32>(t, "b32");
  add_atomics<u64>(t, "b64");
  t.add("#atom.cas", "b16",
        scalar([](u16 old, u16 expected, u16 value) { return old == expected ? value : old; }));
  t.add("#atom.inc", "u32", scalar([](u32 old, u32 limit) { return old >= limit ? 0 : old + 1; }));
  t.add("#atom.dec", "u32",
        scalar([](u32 old, u32 limit) { return old == 0 || old > limit ? limit : old - 1; }));
  t.add("#atom.add", "f32", scalar([](float old, float value) {
          return flush_subnormal(flush_subnormal(old) + flush_subnormal(value));
        }));
  t.add("#shared_atom.add", "f32", t.function("add.f32"));
  t.add("#atom.add", "f64", t.function("add.f64"));
}

}  // namespace gantry::emulator
