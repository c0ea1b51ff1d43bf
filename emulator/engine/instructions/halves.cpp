#include "emulator/engine/instructions/halves.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>

namespace gantry::emulator {
namespace {

// The four common conversions are written as selections, so that they vectorise.

constexpr u16 half_nan = 0x7FFF;

float f16_to_float(u16 half) {
  const u32 magnitude = half & 0x7FFFU;
  const u32 normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 0x7000'0000 : 0x3800'0000);
  const u32 subnormal = to_cell(static_cast<float>(static_cast<s32>(magnitude)) * 0x1p-24F);
  return from_cell<float>((magnitude < 0x400 ? subnormal : normal) | (half & 0x8000U) << 16);
}

u32 float_to_f16(float value) {
  const u32 magnitude = to_cell(value) & 0x7FFF'FFFF;
  const u32 normal = (magnitude - 0x3800'0000 + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  // The last bit of a half is worth as much as a subnormal f16's, so this sum does the rounding.
  const u32 subnormal = to_cell(from_cell<float>(magnitude) + 0.5F) - to_cell(0.5F);
  const u32 rounded = magnitude < 0x3880'0000 ? subnormal : std::min(normal, 0x7C00U);
  return magnitude > 0x7F80'0000 ? half_nan : rounded | (to_cell(value) >> 16 & 0x8000);
}

u32 float_to_bf16(float value) {
  const u32 bits = to_cell(value);
  return std::isnan(value) ? half_nan : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

/// a * b + c, with the last bit set if it is inexact, so that a second rounding does no harm.
float fused_to_odd(float a, float b, float c) {
  const double product = double{a} * b;
  const double sum = product + c;
  const double from_c = sum - product;
  const double lost = (product - (sum - from_c)) + (c - from_c);
  const auto nearest = static_cast<float>(sum);
  const double error = (sum - nearest) + lost;
  if (!std::isfinite(nearest) || error == 0 || to_cell(nearest) % 2 != 0) return nearest;
  return std::nextafter(nearest, error > 0 ? INFINITY : -INFINITY);
}

struct narrowing {
  small_float format;
  round_to mode;
  u16 finite;
};

/// add, sub and fma with an f32 result, whose last source is an f32 too.
void lower_mixed(builder& out, instruction_reader& in, small_type type) {
  const bool saturate = in.take("sat");
  const int rounding = in.take_rounding();
  const lane_function& function = in.take_form(in.opcode(), "f32");
  if (type.pair || function.arity < 2) in.unsupported();
  const auto operands = in.operands(function.arity + 1);
  std::array<slot, 4> sources{};
  for (u32 i = 0; i < function.arity; ++i) {
    sources[i] = out.source(operands[i + 1], width::narrow);
    if (i + 1 < function.arity) sources[i] = widen_small(out, sources[i], type.format, 0);
  }
  const slot result = out.destination(operands[0], width::narrow);
  set_rounding(out.apply(result, function, sources), rounding);
  if (saturate) out.apply(result, "#saturate.f32", {result});
}

template <small_float Format, class Combine>
lane_function on_each_half() {
  return scalar([](u32 a, u32 b) {
    const auto half = [&](u32 at) {
      return encode_small(Combine{}(decode_small(a >> at, Format), decode_small(b >> at, Format)),
                          Format);
    };
    return half(0) | half(16) << 16;
  });
}

template <small_float Format>
void add_half_atomics(instruction_table& t, std::string_view types) {
  constexpr auto least = [](double a, double b) {
    return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b);
  };
  constexpr auto most = [](double a, double b) {
    return a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b);
  };
  t.add("#atom.add.noftz", types, on_each_half<Format, std::plus<>>());
  t.add("#atom.min.noftz", types, on_each_half<Format, decltype(least)>());
  t.add("#atom.max.noftz", types, on_each_half<Format, decltype(most)>());
}

}  // namespace

slot widen_small(builder& out, slot packed, small_float format, u32 index, bool ftz) {
  const auto number = [&](u32 value) { return out.constant(value, width::narrow); };
  if (index != 0) packed = out.apply("shr.u32", {packed, number(index * storage_bits(format))});
  if (format == small_float::f16)
    return out.apply("#widen.f16", {ftz ? out.apply("#flush.f16", {packed}) : packed});
  const slot value = format == small_float::bf16
                         ? out.apply("shl.b32", {packed, number(16)})
                         : out.apply("#widen.small", {packed, number(static_cast<u8>(format))});
  return ftz ? out.apply("#flush", {value}) : value;
}

slot narrow_small(builder& out, slot value, small_float format, round_to mode, bool finite) {
  if (out.width_of(value) == width::narrow) {
    if (small_type{format}.is_half() && mode == round_to::nearest_even && !finite)
      return out.apply(format == small_float::f16 ? "#narrow.f16" : "#narrow.bf16", {value});
    value = out.apply("#to.f64.f32", {value});
  }
  const auto how = std::bit_cast<u32>(narrowing{format, mode, finite});
  return out.apply("#narrow.small", {value, out.constant(how, width::narrow)});
}

void pack_elements(builder& out, slot result, std::span<const slot> elements, u32 bits) {
  if (elements.size() == 1) return out.copy(result, elements[0]);
  out.apply(result, "#pack.b32",
            {elements[0], elements[1], out.constant((1U << bits) - 1, width::narrow),
             out.constant(bits, width::narrow)});
}

void lower_half(builder& out, instruction_reader& in, small_type type) {
  constexpr std::array opcodes{"add", "sub", "mul", "fma",  "neg",
                               "abs", "min", "max", "tanh", "ex2"};
  if (!type.is_half() || std::ranges::count(opcodes, in.opcode()) == 0) in.unsupported();
  if (in.take("f32")) return lower_mixed(out, in, type);
  const bool ftz = in.take("ftz");
  const bool saturate = in.take("sat");
  const bool relu = in.take("relu");
  in.take_any({"rn", "approx"});
  // An f32 has over twice the bits of a half, so only fma could suffer from rounding twice.
  const lane_function& function =
      in.take_form(in.opcode() == "fma" ? "#fma_to_odd" : in.opcode(), "f32");
  const auto operands = in.operands(function.arity + 1);
  std::array<slot, 2> halves{};
  for (u32 h = 0; h < type.count(); ++h) {
    std::array<slot, 4> sources{};
    for (u32 i = 0; i < function.arity; ++i)
      sources[i] =
          widen_small(out, out.source(operands[i + 1], width::narrow), type.format, h, ftz);
    slot value = out.scratch(width::narrow);
    out.apply(value, function, sources);
    if (saturate) value = out.apply("#saturate.f32", {value});
    if (relu) value = out.apply("#relu.f32", {value});
    if (ftz && type.format == small_float::bf16) value = out.apply("#flush", {value});
    value = narrow_small(out, value, type.format);
    halves[h] = ftz && type.format == small_float::f16 ? out.apply("#flush.f16", {value}) : value;
  }
  pack_elements(out, out.destination(operands[0], width::narrow), {halves.data(), type.count()},
                16);
}

void add_half_instructions(instruction_table& t) {
  t.add("#widen", "f16", vector([](u16 a) { return f16_to_float(a); }));
  t.add("#narrow", "f16", vector([](float a) { return float_to_f16(a); }));
  t.add("#narrow", "bf16", vector([](float a) { return float_to_bf16(a); }));
  t.add("#flush", "f16", scalar([](u16 a) { return (a & 0x7C00) == 0 ? a & 0x8000 : a; }));
  t.add("#widen", "small", scalar([](u32 a, u8 format) {
          return static_cast<float>(decode_small(a, static_cast<small_float>(format)));
        }));
  t.add("#narrow", "small", scalar([](double a, u32 bits) {
          const auto how = std::bit_cast<narrowing>(bits);
          return encode_small(a, how.format, how.mode, how.finite != 0);
        }));
  t.add("#relu", "f32", scalar([](float a) { return a <= 0 ? 0.0F : a; }));
  t.add("#fma_to_odd", "f32",
        scalar([](float a, float b, float c) { return fused_to_odd(a, b, c); }));
  add_half_atomics<small_float::f16>(t, "f16 f16x2");
  add_half_atomics<small_float::bf16>(t, "bf16 bf16x2");
}

}  // namespace gantry::emulator
