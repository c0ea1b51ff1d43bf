#include <algorithm>
#include <cfenv>

#include "emulator/engine/instructions/integer_types.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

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
void add_field_forms(instruction_table& t) {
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
  t.add("not", with_narrower, vector([](U a) { return ~a; }, linearity::always));
  t.add(
      "shl", with_narrower,
      vector([](U a, u32 count) { return count < bits_in<U> ? a << count : 0; }, linearity::shift));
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

/// The selectors of prmt's modes, for each value of the two lowest bits of its last source.
constexpr std::array<std::pair<std::string_view, u64>, 6> permute_modes{{
    {"f4e", 0x6543'5432'4321'3210},
    {"b4e", 0x0123'7012'6701'5670},
    {"rc8", 0x3333'2222'1111'0000},
    {"ecl", 0x3333'3222'3211'3210},
    {"ecr", 0x3210'2210'1110'0000},
    {"rc16", 0x3232'1010'3232'1010},
}};

void lower_permute(builder& out, instruction_reader& in) {
  for (const auto& [mode, selectors] : permute_modes) {
    if (!in.take(mode)) continue;
    const auto operands = in.operands(4);
    const auto source = [&](std::size_t i) { return out.source(operands[i], width::narrow); };
    out.apply(out.destination(operands[0], width::narrow), in.take_form("#prmt_by_mode"),
              {source(1), source(2), source(3), out.constant(selectors, width::wide)});
    return;
  }
  lower_form(out, in);
}

/// lop3, which may also combine `d != 0` with a predicate.
void lower_look_up(builder& out, instruction_reader& in) {
  const std::string combine{in.take_any({"and", "or"})};
  if (combine.empty()) return lower_form(out, in);
  const auto operands = in.operands(6);
  const auto targets = parts_of(operands[0], ptx::operand_kind::pair);
  if (targets.size() != 2) out.fail("expected a register and a predicate, as in d|p");
  const slot result = out.destination(targets[0], width::narrow);
  emit_form(out, result, in.take_form("lop3"), operands.subspan(1), false, FE_TONEAREST);
  out.apply(out.destination(targets[1], width::narrow), combine + ".pred",
            {result, out.source(operands[5], width::narrow)});
}

template <class T>
T extend_low_bits(T a, u32 count) {
  return count == 0 ? T{0} : static_cast<T>(to_cell(a) << (32 - count)) >> (32 - count);
}

/// Reads all the sources before it writes.
void move_elements(builder& out, std::span<const ptx::operand> operands, u32 count, width size) {
  std::vector<slot> values;
  for (const ptx::operand& part : out.elements_of(operands[1], count))
    out.copy(values.emplace_back(out.scratch(size)), out.source(part, size));
  auto value = values.begin();
  for (const ptx::operand& part : out.elements_of(operands[0], count))
    out.copy(out.destination(part, size), *value++);
}

/// Both sides of a mov.b128 become two 64-bit halves.
void move_128_bits(builder& out, std::span<const ptx::operand> operands) {
  const auto sources = out.elements_of(operands[1]);
  const auto targets = out.elements_of(operands[0]);
  if (sources.size() != 4 && targets.size() != 4)
    return move_elements(out, operands, 2, width::wide);
  const auto number = [&](u32 value) { return out.constant(value, width::narrow); };
  const bool packs = sources.size() == 4;
  const auto halves = out.elements_of(operands[packs ? 0 : 1], 2);
  for (std::size_t i = 0; i < 2; ++i) {
    if (packs) {
      const slot low = out.apply("#widen.u32", {out.source(sources[2 * i], width::narrow)});
      out.apply(out.destination(halves[i], width::wide), "#pack.b64",
                {low, out.source(sources[2 * i + 1], width::narrow), number(~u32{0}), number(32)});
      continue;
    }
    for (u32 part = 0; part < 2; ++part) {
      out.apply(out.destination(targets[2 * i + part], width::narrow), "#part",
                {out.source(halves[i], width::wide), number(32 * part)});
    }
  }
}

/// mov, which also moves vectors, packs a vector into one register and unpacks it.
void lower_move(builder& out, instruction_reader& in) {
  const auto operands = in.operands(2);
  if (in.take("b128")) return move_128_bits(out, operands);
  if (const u32 count = take_vector_size(in); count > 1)
    return move_elements(out, operands, count, width_of(ptx::size_of(in.take_type())));
  const auto is_vector = [&](const ptx::operand& operand) {
    return operand.kind == ptx::operand_kind::vector || out.elements_of(operand).size() > 1;
  };
  const bool packs = is_vector(operands[1]);
  if (!packs && !is_vector(operands[0])) return lower_form(out, in);
  const u32 bytes = ptx::size_of(in.take_type());
  const auto parts = out.elements_of(operands[packs ? 1 : 0]);
  if (parts.size() == 1) return move_elements(out, operands, 1, width_of(bytes));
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
  add_field_forms<u32>(t);
  add_field_forms<s32>(t);
  add_field_forms<u64>(t);
  add_field_forms<s64>(t);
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
  t.add("#prmt_by_mode", "b32", scalar([](u32 a, u32 b, u32 c, u64 selectors) {
          return permute(a, b, static_cast<u32>(selectors >> c % 4 * 16));
        }));
  t.add("prmt", lower_permute);
  t.add("szext.wrap", "u32", scalar([](u32 a, u32 n) { return extend_low_bits(a, n % 32); }));
  t.add("szext.wrap", "s32", scalar([](s32 a, u32 n) { return extend_low_bits(a, n % 32); }));
  t.add("szext.clamp", "u32",
        scalar([](u32 a, u32 n) { return extend_low_bits(a, std::min(n, 32U)); }));
  t.add("szext.clamp", "s32",
        scalar([](s32 a, u32 n) { return extend_low_bits(a, std::min(n, 32U)); }));
  t.add("lop3", lower_look_up);
  t.add("lop3", "b32",
        scalar([](u32 a, u32 b, u32 c, u32 table) { return look_up(a, b, c, table); }));

  t.add("and", "pred", vector([](u32 a, u32 b) { return u32{a != 0} & u32{b != 0}; }));
  t.add("or", "pred", vector([](u32 a, u32 b) { return (a | b) != 0; }));
  t.add("xor", "pred", vector([](u32 a, u32 b) { return (a != 0) != (b != 0); }));
  t.add("not", "pred", vector([](u32 a) { return a == 0; }));

  t.add("mov", "pred b16 u16 s16 b32 u32 s32 f32",
        vector([](u32 a) { return a; }, linearity::always));
  t.add("mov", "b64 u64 s64 f64", vector([](u64 a) { return a; }, linearity::always));
  t.add("#part", "", vector([](u64 a, u32 at) { return u32(a >> at % 64); }));
  t.add("#pack", "b32",
        vector([](u32 a, u32 part, u32 kept, u32 at) { return a | (part & kept) << at % 32; }));
  t.add("#pack", "b64",
        vector([](u64 a, u32 part, u32 kept, u32 at) { return a | u64{part & kept} << at % 64; }));
  t.add("mov", lower_move);
}

}  // namespace gantry::emulator
