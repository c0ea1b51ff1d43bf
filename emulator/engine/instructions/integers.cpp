#include <algorithm>
#include <cfenv>
#include <limits>

#include "emulator/engine/instructions/integer_types.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

template <class T>
T high_half(T a, T b) {
  return static_cast<T>((twice<T>{a} * b) >> bits_in<T>);
}

template <class T>
T negate(T a) {
  return static_cast<T>(-to_cell(a));
}

s32 saturate(s64 value) {
  return static_cast<s32>(
      std::clamp<s64>(value, std::numeric_limits<s32>::min(), std::numeric_limits<s32>::max()));
}

/// The low 24 bits, extended as `T` is.
template <class T>
s64 low_24(T a) {
  return static_cast<T>(to_cell(a) << 8) >> 8;
}

/// The forms whose low bits do not depend on the sign. Narrow types share the 32-bit ones.
template <class U>
void add_wrapping(instruction_table& t, std::string_view types) {
  t.add("add", types, vector([](U a, U b) { return a + b; }, linearity::always));
  t.add("sub", types, vector([](U a, U b) { return a - b; }, linearity::always));
  t.add("neg", types, vector([](U a) { return -a; }, linearity::always));
  t.add("mul.lo", types, vector([](U a, U b) { return a * b; }, linearity::product));
  t.add("mad.lo", types, vector([](U a, U b, U c) { return a * b + c; }, linearity::product));
  t.add("#carry", types,
        scalar([](U a, U b, bool carry) { return (twice<U>{a} + b + carry) >> bits_in<U> != 0; }));
  t.add("#addc", types, scalar([](U a, U b, bool carry) -> U { return a + b + carry; }));
}

template <class T>
void add_integer_forms(instruction_table& t) {
  using U = cell<T>;
  const std::string_view type = type_name<T>();
  t.add("min", type, vector_if_common<T>([](T a, T b) { return a < b ? a : b; }));
  t.add("max", type, vector_if_common<T>([](T a, T b) { return a < b ? b : a; }));
  t.add("mul.hi", type, scalar([](T a, T b) { return high_half(a, b); }));
  t.add("mad.hi", type, scalar([](T a, T b, U c) { return to_cell(high_half(a, b)) + c; }));
  t.add("sad", type, scalar([](T a, T b, U c) {
          return c + to_cell(std::max(a, b)) - to_cell(std::min(a, b));
        }));
  // PTX leaves division by zero unspecified, and it must not trap.
  t.add("div", type, scalar([](T a, T b) {
          if (std::is_signed_v<T> && b == T(-1)) return negate(a);
          return static_cast<T>(b == 0 ? -1 : a / b);
        }));
  t.add("rem", type, scalar([](T a, T b) {
          if (std::is_signed_v<T> && b == T(-1)) return T{0};
          return static_cast<T>(b == 0 ? -1 : a % b);
        }));
  if constexpr (std::is_signed_v<T>) {
    t.add("abs", type, vector_if_common<T>([](T a) { return a < 0 ? negate(a) : a; }));
  }
  if constexpr (sizeof(T) < 8) {
    using W = twice<T>;
    t.add("mul.wide", type,
          vector_if_common<T>([](T a, T b) { return W{a} * b; }, linearity::widening));
    t.add("mad.wide", type,
          vector_if_common<T>([](T a, T b, cell<W> c) { return to_cell(W{a} * b) + c; },
                              linearity::widening));
  }
  if constexpr (sizeof(T) == 4) {
    t.add("mul24.lo", type, scalar([](T a, T b) { return U(low_24(a) * low_24(b)); }));
    t.add("mul24.hi", type, scalar([](T a, T b) { return U(low_24(a) * low_24(b) >> 16); }));
    t.add("mad24.lo", type, scalar([](T a, T b, U c) { return U(low_24(a) * low_24(b)) + c; }));
    t.add("mad24.hi", type,
          scalar([](T a, T b, U c) { return U(low_24(a) * low_24(b) >> 16) + c; }));
  }
}

template <class A, class B>
u32 dot_two(u32 halves, u32 bytes, u32 sum) {
  using half = std::conditional_t<std::is_signed_v<A>, s16, u16>;
  return sum + static_cast<u32>(half(halves) * B(bytes) + half(halves >> 16) * B(bytes >> 8));
}

template <class A, class B>
void add_dot_product(instruction_table& t, std::string_view types) {
  t.add("dp2a.lo", types, scalar([](u32 a, u32 b, u32 c) { return dot_two<A, B>(a, b, c); }));
  t.add("dp2a.hi", types, scalar([](u32 a, u32 b, u32 c) { return dot_two<A, B>(a, b >> 16, c); }));
  t.add("dp4a", types, scalar([](u32 a, u32 b, u32 sum) {
          for (u32 at = 0; at < 32; at += 8) sum += static_cast<u32>(A(a >> at) * B(b >> at));
          return sum;
        }));
}

template <class T, class F>
lane_function on_both_halves(F /*lambda*/) {
  return scalar([](u32 a, u32 b) {
    const auto half = [&](u32 at) -> u32 { return static_cast<u16>(F{}(T(a >> at), T(b >> at))); };
    return half(0) | half(16) << 16;
  });
}

void add_packed_and_clamped(instruction_table& t) {
  const auto least = [](s32 a, s32 b) { return std::min(a, b); };
  const auto most = [](s32 a, s32 b) { return std::max(a, b); };
  const auto least_or_zero = [](s32 a, s32 b) { return std::max(std::min(a, b), 0); };
  const auto most_or_zero = [](s32 a, s32 b) { return std::max({a, b, 0}); };
  t.add("add", "u16x2 s16x2", on_both_halves<u16>(std::plus<>{}));
  t.add("min", "u16x2", on_both_halves<u16>(least));
  t.add("min", "s16x2", on_both_halves<s16>(least));
  t.add("max", "u16x2", on_both_halves<u16>(most));
  t.add("max", "s16x2", on_both_halves<s16>(most));
  t.add("min.relu", "s16x2", on_both_halves<s16>(least_or_zero));
  t.add("max.relu", "s16x2", on_both_halves<s16>(most_or_zero));
  t.add("min.relu", "s32", scalar(least_or_zero));
  t.add("max.relu", "s32", scalar(most_or_zero));
}

/// add, sub and mad, which may read the carry flag (addc) and may write it (.cc).
void lower_carrying(builder& out, instruction_reader& in) {
  const bool reads = in.opcode().ends_with('c');
  const bool writes = in.take("cc");
  if (!reads && !writes) return lower_form(out, in);
  const bool multiplies = in.opcode().starts_with("mad");
  const bool subtracts = in.opcode().starts_with("sub");
  const lane_function& first = in.take_form(multiplies ? "mul" : "add");
  const width size = first.result.size;
  if (first.sources[0].size != size || first.result.is_f32) in.unsupported();
  const auto operands = in.operands(multiplies ? 4 : 3);
  const slot a = multiplies ? out.scratch(size) : out.source(operands[1], size);
  if (multiplies) emit_form(out, a, first, operands.subspan(1), false, FE_TONEAREST);
  // A GPU subtracts by adding the complement, so its flag then means "no borrow". nvcc's 128-bit
  // division reads that flag with addc.
  slot b = out.source(operands.back(), size);
  if (subtracts) b = out.apply(size == width::wide ? "not.b64" : "not.b32", {b});
  const slot flag = out.carry_flag();
  const slot carry = reads ? out.apply("mov.b32", {flag}) : out.constant(subtracts, width::narrow);
  const std::string type = size == width::wide ? ".u64" : ".u32";
  if (writes) out.apply(flag, "#carry" + type, {a, b, carry});
  out.apply(out.destination(operands[0], size), "#addc" + type, {a, b, carry});
}

}  // namespace

void add_integer_instructions(instruction_table& t) {
  add_wrapping<u32>(t, "u16 s16 u32 s32");
  add_wrapping<u64>(t, "u64 s64");
  add_integer_forms<u16>(t);
  add_integer_forms<s16>(t);
  add_integer_forms<u32>(t);
  add_integer_forms<s32>(t);
  add_integer_forms<u64>(t);
  add_integer_forms<s64>(t);
  t.add("add.sat", "s32", scalar([](s32 a, s32 b) { return saturate(s64{a} + b); }));
  t.add("sub.sat", "s32", scalar([](s32 a, s32 b) { return saturate(s64{a} - b); }));
  t.add("mad.hi.sat", "s32",
        scalar([](s32 a, s32 b, s32 c) { return saturate(s64{high_half(a, b)} + c); }));
  t.add("mad24.hi.sat", "s32",
        scalar([](s32 a, s32 b, s32 c) { return saturate((low_24(a) * low_24(b) >> 16) + c); }));
  add_packed_and_clamped(t);
  add_dot_product<u8, u8>(t, "u32.u32");
  add_dot_product<u8, s8>(t, "u32.s32");
  add_dot_product<s8, u8>(t, "s32.u32");
  add_dot_product<s8, s8>(t, "s32.s32");
  for (const char* opcode : {"add", "addc", "sub", "subc", "mad", "madc"})
    t.add(opcode, lower_carrying);
}

}  // namespace gantry::emulator
