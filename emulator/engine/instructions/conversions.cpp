#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

#include "emulator/engine/instructions/halves.hpp"
#include "emulator/engine/instructions/integer_types.hpp"

namespace gantry::emulator {
namespace {

using ptx::scalar_type;

/// Truncates and saturates.
template <class I, class F>
I to_integer(F value) {
  using limits = std::numeric_limits<I>;
  constexpr auto on_nan =
      static_cast<I>(sizeof(I) == 8 || sizeof(F) == 8 ? u64{1} << (bits_in<I> - 1) : 0);
  if (std::isnan(value)) return on_nan;
  if (value <= static_cast<F>(limits::min())) return limits::min();
  return value >= static_cast<F>(limits::max()) ? limits::max() : static_cast<I>(value);
}

template <class F, class... Integers>
void add_float(instruction_table& t) {
  const std::string type = type_name<F>();
  t.add("#rni", type, vector([](F a) { return std::nearbyint(a); }));
  t.add("#rzi", type, vector([](F a) { return std::trunc(a); }));
  t.add("#rmi", type, vector([](F a) { return std::floor(a); }));
  t.add("#rpi", type, vector([](F a) { return std::ceil(a); }));
  const auto add_integer = [&]<class I>(I) {
    t.add("#to." + type, type_name<I>(),
          vector_if_common<I>([](I a) { return static_cast<F>(a); }));
    t.add(std::string{"#to."} + type_name<I>(), type, scalar([](F a) { return to_integer<I>(a); }));
  };
  (add_integer(Integers{}), ...);
}

bool is_float(scalar_type type) {
  return type == scalar_type::f32 || type == scalar_type::f64;
}
bool is_signed(scalar_type type) {
  return ptx::class_of(type) == ptx::type_class::signed_integer;
}
bool is_integer(scalar_type type) {
  return is_signed(type) || ptx::class_of(type) == ptx::type_class::unsigned_integer;
}

std::string form(std::string_view stem, scalar_type type) {
  return std::string{stem}.append(".").append(ptx::name_of(type));
}

/// A value on its way through the steps of a conversion.
struct pipeline {
  builder& out;
  slot value;
  bool computed = false;

  void step(std::string_view name, int rounding = FE_TONEAREST) {
    value = out.apply(name, {value});
    set_rounding(out.function.code.operations.back(), rounding);
    computed = true;
  }

  void bound(std::string_view name, u64 limit) {
    value = out.apply(name, {value, out.constant(limit, width::wide)});
    computed = true;
  }

  /// Extends a value of `type` to the whole of a register of `size`.
  void extend(scalar_type type, width size) {
    if (ptx::size_of(type) < 4) step(form("#extend", type));
    if (size == width::wide && out.width_of(value) == width::narrow)
      step(is_signed(type) ? "#widen.s32" : "#widen.u32");
  }

  void convert_integer(scalar_type to, scalar_type from, bool saturate) {
    const width size = width_of(ptx::size_of(to));
    extend(from, saturate ? width::wide : size);
    if (saturate) {
      const u64 most = ~u64{0} >> (64 - 8 * ptx::size_of(to) + (is_signed(to) ? 1 : 0));
      if (is_signed(from)) bound("max.s64", is_signed(to) ? ~most : 0);
      bound(is_signed(from) && is_signed(to) ? "min.s64" : "min.u64", most);
    }
    if (size == width::narrow && out.width_of(value) == width::wide) step("#narrow");
  }

  void finish(slot result) const {
    if (computed) {
      out.function.code.operations.back().results[0] = result;
    } else {
      out.copy(result, value);
    }
  }
};

scalar_type take_number_type(instruction_reader& in) {
  const scalar_type type = in.take_type();
  if (!is_float(type) && !is_integer(type)) in.unsupported();
  return type;
}

/// The step for .rni, .rzi, .rmi or .rpi without its type, or nothing.
std::string take_integer_rounding(instruction_reader& in) {
  const std::string_view mode = in.take_any({"rni", "rzi", "rmi", "rpi"});
  return mode.empty() ? std::string{} : std::string{"#"}.append(mode);
}

round_to take_small_rounding(instruction_reader& in) {
  if (in.take("rna")) return round_to::nearest_away;
  switch (in.take_rounding()) {
    case FE_TOWARDZERO: return round_to::zero;
    case FE_DOWNWARD: return round_to::down;
    case FE_UPWARD: return round_to::up;
    default: return round_to::nearest_even;
  }
}

/// A cvt whose result is one small float, or a pair of them.
void lower_convert_to_small(builder& out, instruction_reader& in, small_type to) {
  const std::optional<small_type> small = find_small_type(in.last());
  if (small) in.take_last();
  const scalar_type from = small ? scalar_type::f32 : take_number_type(in);
  in.take_last();
  if (small ? small->pair != to.pair : to.pair && from != scalar_type::f32) in.unsupported();
  const bool ftz = in.take("ftz") && !small;
  const bool saturate = in.take("sat");
  const bool relu = from == scalar_type::f32 && in.take("relu");
  const bool finite = in.take("satfinite");
  const round_to mode = take_small_rounding(in);
  const std::string integral = is_float(from) ? take_integer_rounding(in) : std::string{};
  const auto operands = in.operands(small ? 2 : 1 + to.count());
  std::array<slot, 2> elements{};
  for (u32 i = 0; i < to.count(); ++i) {
    const ptx::operand& source = operands[small ? 1 : to.count() - i];
    pipeline value{out, out.truncated_source(source, width_of(ptx::size_of(from)))};
    if (small) value.value = widen_small(out, value.value, small->format, i);
    if (ftz && from == scalar_type::f32) value.step("#flush");
    if (!integral.empty()) value.step(form(integral, from));
    if (is_integer(from)) {
      value.extend(from, width::wide);
      value.step(is_signed(from) ? "#to_odd.s64" : "#to_odd.u64");
    }
    if (saturate) value.step(from == scalar_type::f32 ? "#saturate.f32" : "#saturate.f64");
    if (relu) value.step("#relu.f32");
    elements[i] = narrow_small(out, value.value, to.format, mode, finite);
  }
  const bool wide = out.is_wide(operands[0]);
  const slot result =
      wide ? out.scratch(width::narrow) : out.destination(operands[0], width::narrow);
  pack_elements(out, result, {elements.data(), to.count()}, storage_bits(to.format));
  if (wide) out.apply(out.destination(operands[0], width::wide), "#widen.u32", {result});
}

/// `cvt.pack.sat.type.s32[.b32] d, a, b[, c]`: c, then a, then b, from the top.
void lower_convert_and_pack(builder& out, instruction_reader& in) {
  const bool shifts_in = in.take("b32");
  const bool from_s32 = in.take("s32");
  const std::string_view type =
      shifts_in ? in.take_any({"u8", "s8", "u4", "s4", "u2", "s2"}) : in.take_any({"u16", "s16"});
  if (type.empty() || !from_s32 || !in.take("sat")) in.unsupported();
  const u32 bits = shifts_in ? static_cast<u32>(type[1] - '0') : 16;
  const u32 kept = (1U << bits) - 1;
  const u32 most = type[0] == 's' ? kept / 2 : kept;
  const auto number = [&](u32 value) { return out.constant(value, width::narrow); };
  const auto operands = in.operands(shifts_in ? 4 : 3);
  slot whole = shifts_in ? out.source(operands[3], width::narrow) : number(0);
  for (const ptx::operand& source : operands.subspan(1, 2)) {
    slot part = out.apply("min.s32", {out.source(source, width::narrow), number(most)});
    part = out.apply("max.s32", {part, number(most - kept)});
    whole = out.apply("#pack.b32",
                      {out.apply("shl.b32", {whole, number(bits)}), part, number(kept), number(0)});
  }
  out.apply(out.destination(operands[0], width::narrow), "mov.b32", {whole});
}

void lower_convert(builder& out, instruction_reader& in) {
  if (in.take("pack")) return lower_convert_and_pack(out, in);
  if (const std::optional<small_type> to = find_small_type(in.last(1)))
    return lower_convert_to_small(out, in, *to);
  const std::optional<small_type> half = find_small_type(in.last());
  if (half && (half->pair || !half->is_half())) in.unsupported();
  if (half) in.take_last();
  const scalar_type from = half ? scalar_type::f32 : take_number_type(in);
  const scalar_type to = take_number_type(in);
  const bool ftz = in.take("ftz");
  const bool saturate = in.take("sat");
  const int rounding = in.take_rounding();
  const auto operands = in.operands(2);
  pipeline value{out, out.truncated_source(operands[1], width_of(ptx::size_of(from)))};

  if (half) value.value = widen_small(out, value.value, half->format, 0);
  value.computed = half.has_value();
  if (ftz && from == scalar_type::f32) value.step("#flush");
  if (is_float(from)) {
    const std::string integral = take_integer_rounding(in);
    if (!integral.empty()) value.step(form(integral, from));
  }
  if (is_integer(from) && is_integer(to)) {
    value.convert_integer(to, from, saturate);
  } else if (from != to) {
    value.step(form(form("#to", to), from), is_float(to) ? rounding : FE_TONEAREST);
  }
  if (ftz && to == scalar_type::f32) value.step("#flush");
  if (saturate && is_float(to)) value.step(form("#saturate", to));
  value.extend(to, out.is_wide(operands[0]) ? width::wide : width::narrow);
  value.finish(out.destination(operands[0], out.width_of(value.value)));
}

/// Exact, or else with a low bit set, so that rounding it to a small float is right.
template <class I>
double to_odd_double(I value) {
  constexpr I low = 0x7FF;
  const auto nearest = static_cast<double>(value);
  if (std::abs(nearest) < 0x1p53 || (value & low) == 0) return nearest;
  return static_cast<double>((value & ~low) | (low + 1));
}

}  // namespace

void add_conversion_instructions(instruction_table& t) {
  add_float<float, u8, s8, u16, s16, u32, s32, u64, s64>(t);
  add_float<double, u8, s8, u16, s16, u32, s32, u64, s64>(t);
  t.add("#to.f32", "f64", vector([](double a) { return static_cast<float>(a); }));
  t.add("#to.f64", "f32", vector([](float a) { return double{a}; }));
  t.add("#to_odd", "u64", scalar([](u64 a) { return to_odd_double(a); }));
  t.add("#to_odd", "s64", scalar([](s64 a) { return to_odd_double(a); }));
  t.add("#extend", "u8", vector([](u8 a) { return a; }));
  t.add("#extend", "s8", vector([](s8 a) { return a; }));
  t.add("#extend", "u16", vector([](u16 a) { return a; }));
  t.add("#extend", "s16", vector([](s16 a) { return a; }));
  t.add("#widen", "u32", vector([](u32 a) { return u64{a}; }, linearity::widening));
  t.add("#widen", "s32", vector([](s32 a) { return s64{a}; }, linearity::widening));
  t.add("#narrow", "", vector([](u64 a) { return static_cast<u32>(a); }, linearity::always));
  t.add("cvt", lower_convert);
}

}  // namespace gantry::emulator
