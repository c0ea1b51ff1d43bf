#include <cfenv>
#include <cmath>

#include "emulator/engine/instructions/halves.hpp"
#include "emulator/engine/instructions/integer_types.hpp"

namespace gantry::emulator {
namespace {

template <class T>
void add_orderings(instruction_table& t) {
  constexpr linearity rule = std::is_integral_v<T> ? linearity::ordering : linearity::none;
  const auto add = [&](std::string_view name, std::string_view unsigned_name,
                       const lane_function& function) {
    t.add(name, type_name<T>(), function);
    if (std::is_unsigned_v<T>) t.add(unsigned_name, type_name<T>(), function);
  };
  add("setp.lt", "setp.lo", vector_if_common<T>([](T a, T b) { return a < b; }, rule));
  add("setp.le", "setp.ls", vector_if_common<T>([](T a, T b) { return a <= b; }, rule));
  add("setp.gt", "setp.hi", vector_if_common<T>([](T a, T b) { return a > b; }, rule));
  add("setp.ge", "setp.hs", vector_if_common<T>([](T a, T b) { return a >= b; }, rule));
}

template <class U>
void add_integers(instruction_table& t, std::string_view types) {
  t.add("setp.eq", types, vector([](U a, U b) { return a == b; }));
  t.add("setp.ne", types, vector([](U a, U b) { return a != b; }));
  add_orderings<U>(t);
  add_orderings<std::make_signed_t<U>>(t);
}

template <class F>
void add_floats(instruction_table& t) {
  const std::string_view type = type_name<F>();
  add_orderings<F>(t);
  t.add("setp.eq", type, vector([](F a, F b) { return a == b; }));
  t.add("setp.ne", type, vector([](F a, F b) { return std::islessgreater(a, b); }));
  t.add("setp.equ", type, vector([](F a, F b) { return !std::islessgreater(a, b); }));
  t.add("setp.neu", type, vector([](F a, F b) { return a != b; }));
  t.add("setp.ltu", type, vector([](F a, F b) { return !(a >= b); }));
  t.add("setp.leu", type, vector([](F a, F b) { return !(a > b); }));
  t.add("setp.gtu", type, vector([](F a, F b) { return !(a <= b); }));
  t.add("setp.geu", type, vector([](F a, F b) { return !(a < b); }));
  t.add("setp.num", type, scalar([](F a, F b) { return !std::isunordered(a, b); }));
  t.add("setp.nan", type, scalar([](F a, F b) { return std::isunordered(a, b); }));
}

/// What `set` gives for true, in each element of its result.
u32 take_truth(instruction_reader& in, bool pair) {
  const std::string_view type = in.take_last();
  if (type == "f32" && !pair) return to_cell(1.0F);
  if (type == "u32" || type == "s32") return pair ? 0xFFFF : ~u32{0};
  if (type == "u16" || type == "s16") return 0xFFFF;
  const std::optional<small_type> small = find_small_type(type);
  if (!small || !small->is_half() || small->pair != pair) in.unsupported();
  return encode_small(1, small->format);
}

/// `setp.cmp[.op] p[|q], a, b[, c]`, and `set`, which gives a number in place of p.
void lower_compare(builder& out, instruction_reader& in) {
  const bool ftz = in.take("ftz");
  const std::string combine{in.take_any({"and", "or", "xor"})};
  const std::string_view type = in.take_last();
  const std::optional<small_type> half = find_small_type(type);
  if (half && !half->is_half()) in.unsupported();
  const bool pair = half && half->pair;
  const u32 truth = in.opcode() == "set" ? take_truth(in, pair) : 0;
  const lane_function& compare = in.take_form("setp", half ? "f32" : type);
  const auto operands = in.operands(combine.empty() ? 3 : 4);
  const auto targets = parts_of(operands[0], ptx::operand_kind::pair);
  const slot first = out.destination(targets[0], width::narrow);
  if (combine.empty() && targets.size() == 1 && truth == 0 && !half)
    return emit_form(out, first, compare, operands.subspan(1), ftz, FE_TONEAREST);

  // q is the opposite of p, or for a pair of halves, the outcome of the upper one.
  std::array outcomes{out.scratch(width::narrow), out.scratch(width::narrow)};
  for (u32 h = 0; half && h < half->count(); ++h) {
    const auto widened = [&](const ptx::operand& source) {
      return widen_small(out, out.source(source, width::narrow), half->format, h, ftz);
    };
    out.apply(outcomes[h], compare, {widened(operands[1]), widened(operands[2])});
  }
  if (!half) emit_form(out, outcomes[0], compare, operands.subspan(1), ftz, FE_TONEAREST);
  if (!pair && targets.size() == 2) out.apply(outcomes[1], "not.pred", {outcomes[0]});
  const std::span used{outcomes.data(), pair ? 2 : targets.size()};
  for (slot& outcome : used) {
    if (!combine.empty())
      outcome = out.apply(combine + ".pred", {outcome, out.source(operands[3], width::narrow)});
    if (truth != 0)
      outcome = out.apply("selp.b32", {out.constant(truth, width::narrow),
                                       out.constant(0, width::narrow), outcome});
  }
  if (truth != 0) return pack_elements(out, first, used, 16);
  for (std::size_t i = 0; i < targets.size(); ++i)
    out.apply(out.destination(targets[i], width::narrow), "mov.pred", {outcomes[i]});
}

template <class U>
void add_selections(instruction_table& t, std::initializer_list<std::string_view> types) {
  for (const std::string_view type : types) {
    const std::string by_sign = std::string{"slct."}.append(type);
    t.add("selp", type, vector([](U a, U b, u32 first) { return first != 0 ? a : b; }));
    t.add(by_sign, "s32", scalar([](U a, U b, s32 c) { return c >= 0 ? a : b; }));
    t.add(by_sign, "f32", scalar([](U a, U b, float c) { return c >= 0 ? a : b; }));
  }
}

}  // namespace

void add_comparison_instructions(instruction_table& t) {
  add_integers<u16>(t, "b16 u16 s16");
  add_integers<u32>(t, "b32 u32 s32");
  add_integers<u64>(t, "b64 u64 s64");
  add_floats<float>(t);
  add_floats<double>(t);
  add_selections<u32>(t, {"b16", "u16", "s16", "b32", "u32", "s32", "f32"});
  add_selections<u64>(t, {"b64", "u64", "s64", "f64"});
  t.add("setp", lower_compare);
  t.add("set", lower_compare);
}

}  // namespace gantry::emulator
