#include <algorithm>

#include "emulator/engine/instructions/integer_types.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

using enum linearity;

template <class U>
U low_bits(u32 count) {
  return count >= bits_in<U> ? ~U{0} : (U{1} << count) - 1;
}

/// A count beyond the width shifts everything out.
template <class T>
T shift_right(T a, u32 count) {
  if constexpr (std::is_signed_v<T>) {
    return static_cast<T>(a >> std::min(count, bits_in<T> - 1));
  } else {
    return count < bits_in<T> ? static_cast<T>(a >> count) : T{0};
  }
}

template <class T>
cell<T> extract_field(T a, u32 position, u32 length) {
  position &= 0xFF;
  length &= 0xFF;
  if (length == 0) return 0;
  const auto kept = low_bits<cell<T>>(length);
  const cell<T> field = to_cell(shift_right(a, position)) & kept;
  const bool negative = std::is_signed_v<T> && (shift_right(a, position + length - 1) & 1) != 0;
  return negative ? field | ~kept : field;
}

/// How many bits there are below and including the highest that is not a sign bit.
template <class T>
u32 significant_bits(T a) {
  const cell<T> magnitude = std::cmp_less(a, 0) ? ~to_cell(a) : to_cell(a);
  return bits_in<T> - std::countl_zero(magnitude);
}

template <class T>
void add_typed(instruction_table& t) {
  const std::string_view type = type_name<T>();
  t.add("bfe", type,
        scalar([](T a, u32 position, u32 length) { return extract_field(a, position, length); }));
  t.add("bfind", type, scalar([](T a) { return significant_bits(a) - 1; }));
  t.add("bfind.shiftamt", type, scalar([](T a) {
          const u32 count = significant_bits(a);
          return count == 0 ? ~u32{0} : bits_in<T> - count;
        }));
}

template <class U>
void add_bitwise(instruction_table& t, std::string_view type, std::string_view with_narrower) {
  t.add("and", with_narrower, vector([](U a, U b) { return a & b; }));
  t.add("or", with_narrower, vector([](U a, U b) { return a | b; }));
  t.add("xor", with_narrower, vector([](U a, U b) { return a ^ b; }));
  t.add("not", with_narrower, vector([](U a) { return ~a; }, always));
  t.add("shl", with_narrower,
        vector([](U a, u32 count) { return count < bits_in<U> ? a << count : 0; }, shift));
  t.add("cnot", type, scalar([](U a) { return U{a == 0}; }));
  t.add("popc", type, scalar([](U a) { return std::popcount(a); }));
  t.add("clz", type, scalar([](U a) { return std::countl_zero(a); }));
  t.add("brev", type, scalar([](U a) {
          U reversed = 0;
          for (u32 i = 0; i < bits_in<U>; ++i) reversed = reversed << 1 | (a >> i & 1);
          return reversed;
        }));
  t.add("bfi", type, scalar([](U field, U into, u32 position, u32 length) {
          position &= 0xFF;
          if (position >= bits_in<U>) return into;
          const U replaced = low_bits<U>(length & 0xFF) << position;
          return (into & ~replaced) | (field << position & replaced);
        }));
}

u64 joined(u32 low, u32 high) {
  return u64{high} << 32 | low;
}

u32 permute(u32 a, u32 b, u32 selectors) {
  u32 result = 0;
  for (u32 i = 0; i < 4; ++i, selectors >>= 4) {
    u32 byte = joined(a, b) >> (selectors & 7) * 8 & 0xFF;
    if ((selectors & 8) != 0) byte = byte >= 0x80 ? 0xFF : 0;
    result |= byte << i * 8;
  }
  return result;
}

u32 look_up(u32 a, u32 b, u32 c, u32 truth_table) {
  u32 result = 0;
  for (u32 row = 0; row < 8; ++row) {
    const auto side = [&](u32 value, u32 bit) { return (row & bit) != 0 ? value : ~value; };
    if ((truth_table >> row & 1) != 0) result |= side(a, 4) & side(b, 2) & side(c, 1);
  }
  return result;
}

/// The position of the |count|th set bit from `start`, going down if `count` is negative.
u32 find_nth_set(u32 mask, u32 start, s32 count) {
  constexpr u32 none = ~u32{0};
  if (count == 0) return (shift_right(mask, start) & 1) != 0 ? start : none;
  const s32 step = count > 0 ? 1 : -1;
  for (u32 at = start; at < 32; at += step) {
    if ((mask >> at & 1) != 0) count -= step;
    if (count == 0) return at;
  }
  return none;
}

/// mov, which also packs a vector into one register and unpacks it.
void lower_move(builder& out, instruction_reader& in) {
  const auto operands = in.operands(2);
  const bool packs = operands[1].kind == ptx::operand_kind::vector;
  if (!packs && operands[0].kind != ptx::operand_kind::vector) return lower_form(out, in);
  const u32 bytes = ptx::size_of(in.take_type());
  const std::vector<ptx::operand>& parts = operands[packs ? 1 : 0].elements;
  if (parts.empty() || bytes % parts.size() != 0) in.unsupported();
  const width size = width_of(bytes);
  const u64 part_bits = u64{bytes} * 8 / parts.size();
  const width part_size = width_of(part_bits / 8);
  const bool wide = size == width::wide;
  const auto offset_of = [&](std::size_t i) { return out.constant(i * part_bits, width::narrow); };
  if (!packs) {
    const slot whole = out.apply(wide ? "mov.b64" : "mov.b32", {out.source(operands[1], size)});
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const slot part = out.destination(parts[i], part_size);
      if (part_size == width::wide) in.unsupported();
      out.apply(part, wide ? "#part" : "shr.u32", {whole, offset_of(i)});
    }
    return;
  }
  slot whole = out.constant(0, size);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const slot kept = out.constant(low_bits<u32>(static_cast<u32>(part_bits)), width::narrow);
    const slot next =
        i + 1 == parts.size() ? out.destination(operands[0], size) : out.scratch(size);
    out.apply(next, wide ? "#pack.b64" : "#pack.b32",
              {whole, out.source(parts[i], width::narrow), kept, offset_of(i)});
    whole = next;
  }
}

}  // namespace

void add_bit_instructions(instruction_table& t) {
  add_bitwise<u32>(t, "b32", "b16 b32");
  add_bitwise<u64>(t, "b64", "b64");
  add_typed<u32>(t);
  add_typed<s32>(t);
  add_typed<u64>(t);
  add_typed<s64>(t);
  t.add("cnot", "b16", scalar([](u16 a) { return a == 0; }));
  t.add("shr", "b16 u16", scalar([](u16 a, u32 count) { return shift_right(a, count); }));
  t.add("shr", "s16", scalar([](s16 a, u32 count) { return shift_right(a, count); }));
  t.add("shr", "b32 u32", vector([](u32 a, u32 count) { return shift_right(a, count); }));
  t.add("shr", "s32", vector([](s32 a, u32 count) { return shift_right(a, count); }));
  t.add("shr", "b64 u64", vector([](u64 a, u32 count) { return shift_right(a, count); }));
  t.add("shr", "s64", scalar([](s64 a, u32 count) { return shift_right(a, count); }));
  t.add("shf.l.wrap", "b32",
        vector([](u32 a, u32 b, u32 n) { return u32(joined(a, b) << n % 32 >> 32); }));
  t.add("shf.r.wrap", "b32",
        vector([](u32 a, u32 b, u32 n) { return u32(joined(a, b) >> n % 32); }));
  t.add("shf.l.clamp", "b32",
        scalar([](u32 a, u32 b, u32 n) { return u32(joined(a, b) << std::min(n, 32U) >> 32); }));
  t.add("shf.r.clamp", "b32",
        scalar([](u32 a, u32 b, u32 n) { return u32(joined(a, b) >> std::min(n, 32U)); }));
  t.add("bmsk.wrap", "b32", scalar([](u32 at, u32 n) { return low_bits<u32>(n % 32) << at % 32; }));
  t.add("bmsk.clamp", "b32",
        scalar([](u32 at, u32 n) { return at < 32 ? low_bits<u32>(n) << at : 0; }));
  t.add("fns", "b32", scalar([](u32 mask, u32 at, s32 n) { return find_nth_set(mask, at, n); }));
  t.add("prmt", "b32", scalar([](u32 a, u32 b, u32 c) { return permute(a, b, c); }));
  t.add("lop3", "b32",
        scalar([](u32 a, u32 b, u32 c, u32 table) { return look_up(a, b, c, table); }));

  t.add("and", "pred", vector([](u32 a, u32 b) { return u32{a != 0} & u32{b != 0}; }));
  t.add("or", "pred", vector([](u32 a, u32 b) { return (a | b) != 0; }));
  t.add("xor", "pred", vector([](u32 a, u32 b) { return (a != 0) != (b != 0); }));
  t.add("not", "pred", vector([](u32 a) { return a == 0; }));

  t.add("mov", "pred b16 u16 s16 b32 u32 s32 f32", vector([](u32 a) { return a; }, always));
  t.add("mov", "b64 u64 s64 f64", vector([](u64 a) { return a; }, always));
  t.add("#part", "", vector([](u64 a, u32 at) { return u32(a >> at % 64); }));
  t.add("#pack", "b32",
        vector([](u32 a, u32 part, u32 kept, u32 at) { return a | (part & kept) << at % 32; }));
  t.add("#pack", "b64",
        vector([](u64 a, u32 part, u32 kept, u32 at) { return a | u64{part & kept} << at % 64; }));
  t.add("mov", lower_move);
}

}  // namespace gantry::emulator
