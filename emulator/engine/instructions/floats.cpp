#include <cmath>

#include "emulator/engine/instructions/integer_types.hpp"
#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {
namespace {

// A NaN loses to a number, and -0 is less than +0. Written as selections, so that they vectorise.
template <class F>
F minimum(F a, F b) {
  const F unequal = a < b || std::isnan(b) ? a : b;
  return a == b ? from_cell<F>(to_cell(a) | to_cell(b)) : unequal;
}

template <class F>
F maximum(F a, F b) {
  const F unequal = a > b || std::isnan(b) ? a : b;
  return a == b ? from_cell<F>(to_cell(a) & to_cell(b)) : unequal;
}

float with_product_sign(float magnitude, float a, float b) {
  return std::signbit(a) == std::signbit(b) || std::isnan(magnitude) ? magnitude : -magnitude;
}

double flush_double(double a) {
  return std::fpclassify(a) == FP_SUBNORMAL ? std::copysign(0.0, a) : a;
}

/// min and max, which may have three f32 sources.
void lower_extreme(builder& out, instruction_reader& in) {
  const auto operands = in.operands(3, 4);
  if (operands.size() == 3) return lower_form(out, in);
  const bool ftz = in.take("ftz");
  const bool absolute = in.take("abs");
  if (in.last() != "f32") in.unsupported();
  const lane_function& function = in.take_form(in.opcode());
  std::array<slot, 3> values{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = out.source(operands[i + 1], width::narrow);
    if (ftz) values[i] = out.apply("#flush", {values[i]});
    if (absolute) values[i] = out.apply("abs.f32", {values[i]});
  }
  const slot first = out.scratch(width::narrow);
  out.apply(first, function, {values[0], values[1]});
  out.apply(out.destination(operands[0], width::narrow), function, {first, values[2]});
}

template <class F>
void add_float_forms(instruction_table& t) {
  const std::string_view type = type_name<F>();
  t.add("add", type, vector([](F a, F b) { return a + b; }));
  t.add("sub", type, vector([](F a, F b) { return a - b; }));
  t.add("mul", type, vector([](F a, F b) { return a * b; }));
  t.add("div", type, vector([](F a, F b) { return a / b; }));
  const lane_function fused = vector([](F a, F b, F c) { return std::fma(a, b, c); });
  t.add("fma", type, fused);
  t.add("mad", type, fused);
  t.add("neg", type, vector([](F a) { return -a; }));
  t.add("abs", type, vector([](F a) { return std::abs(a); }));
  t.add("min", type, vector([](F a, F b) { return minimum(a, b); }));
  t.add("max", type, vector([](F a, F b) { return maximum(a, b); }));
  t.add("copysign", type,
        vector([](F sign, F magnitude) { return std::copysign(magnitude, sign); }));
  t.add("rcp", type, vector([](F a) { return 1 / a; }));
  t.add("sqrt", type, vector([](F a) { return std::sqrt(a); }));
  t.add("rsqrt", type, vector([](F a) { return 1 / std::sqrt(a); }));
  t.add("testp.finite", type, scalar([](F a) { return std::isfinite(a); }));
  t.add("testp.infinite", type, scalar([](F a) { return std::isinf(a); }));
  t.add("testp.number", type, scalar([](F a) { return !std::isnan(a); }));
  t.add("testp.notanumber", type, scalar([](F a) { return std::isnan(a); }));
  t.add("testp.normal", type, scalar([](F a) { return std::isnormal(a) || a == 0; }));
  t.add("testp.subnormal", type, scalar([](F a) { return std::fpclassify(a) == FP_SUBNORMAL; }));
  t.add("#saturate", type, vector([](F a) { return a > 0 ? (a < 1 ? a : F{1}) : F{0}; }));
}

}  // namespace

void add_float_instructions(instruction_table& t) {
  add_float_forms<float>(t);
  add_float_forms<double>(t);
  t.add("min.NaN", "f32",
        scalar([](float a, float b) { return std::isunordered(a, b) ? NAN : minimum(a, b); }));
  t.add("max.NaN", "f32",
        scalar([](float a, float b) { return std::isunordered(a, b) ? NAN : maximum(a, b); }));
  t.add("min.xorsign.abs", "f32", scalar([](float a, float b) {
          return with_product_sign(minimum(std::abs(a), std::abs(b)), a, b);
        }));
  t.add("max.xorsign.abs", "f32", scalar([](float a, float b) {
          return with_product_sign(maximum(std::abs(a), std::abs(b)), a, b);
        }));
  t.add("min.NaN.xorsign.abs", "f32", scalar([](float a, float b) {
          return std::isunordered(a, b)
                     ? NAN
                     : with_product_sign(minimum(std::abs(a), std::abs(b)), a, b);
        }));
  t.add("max.NaN.xorsign.abs", "f32", scalar([](float a, float b) {
          return std::isunordered(a, b)
                     ? NAN
                     : with_product_sign(maximum(std::abs(a), std::abs(b)), a, b);
        }));
  t.add("min", lower_extreme);
  t.add("max", lower_extreme);
  t.add("rcp.ftz", "f64", scalar([](double a) { return flush_double(1 / flush_double(a)); }));
  t.add("rsqrt.ftz", "f64", scalar([](double a) { return 1 / std::sqrt(flush_double(a)); }));
  t.add("sin", "f32", scalar([](float a) { return std::sin(a); }));
  t.add("cos", "f32", scalar([](float a) { return std::cos(a); }));
  t.add("tanh", "f32", scalar([](float a) { return std::tanh(a); }));
  t.add("ex2", "f32", scalar([](float a) { return std::exp2(a); }));
  t.add("lg2", "f32", scalar([](float a) { return std::log2(a); }));
  t.add("#flush", "",
        vector([](u32 bits) { return (bits & 0x7F80'0000) == 0 ? bits & 0x8000'0000 : bits; }));
}

}  // namespace gantry::emulator
