#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

#include "emulator/engine/instructions/integer_types.hpp"
#include "emulator/engine/instructions/lowering.hpp"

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
      out.apply(result, out.width_of(value) == width::wide ? "mov.b64" : "mov.b32", {value});
    }
  }
};

void lower_convert(builder& out, instruction_reader& in) {
  const scalar_type from = in.take_type();
  const scalar_type to = in.take_type();
  if (!(is_float(from) || is_integer(from)) || !(is_float(to) || is_integer(to))) in.unsupported();
  const bool ftz = in.take("ftz");
  const bool saturate = in.take("sat");
  const int rounding = in.take_rounding();
  const auto operands = in.operands(2);
  pipeline value{out, out.truncated_source(operands[1], width_of(ptx::size_of(from)))};

  if (ftz && from == scalar_type::f32) value.step("#flush");
  if (is_float(from)) {
    const std::string_view integral = in.take_any({"rni", "rzi", "rmi", "rpi"});
    if (!integral.empty()) value.step(form(std::string{"#"}.append(integral), from));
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

}  // namespace

void add_conversion_instructions(instruction_table& t) {
  add_float<float, u8, s8, u16, s16, u32, s32, u64, s64>(t);
  add_float<double, u8, s8, u16, s16, u32, s32, u64, s64>(t);
  t.add("#to.f32", "f64", vector([](double a) { return static_cast<float>(a); }));
  t.add("#to.f64", "f32", vector([](float a) { return double{a}; }));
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
