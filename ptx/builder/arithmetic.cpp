#include <algorithm>

#include "ptx/builder/body_writer.hpp"

namespace gantry::ptx::detail {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::string mnemonic_for(std::string_view opcode, type of) {
  const std::string code{opcode};
  const std::string name = name_in_registers(of);
  if (is_among(opcode, {"and", "or", "xor", "not", "shl", "popc", "clz"})) {
    return code + "." + bits_name(of);
  }
  if (is_float(of)) {
    if (opcode == "floor") return "cvt.rmi." + name + "." + name;
    if (opcode == "ceil") return "cvt.rpi." + name + "." + name;
    // A stated rounding also keeps ptxas from fusing.
    const bool rounds = is_among(opcode, {"add", "sub", "mul", "div", "fma", "sqrt"});
    return code + (rounds ? ".rn." : ".") + name;
  }
  if (opcode == "neg") return "neg.s" + name.substr(1);
  if (opcode == "fma") return "mad.lo." + name;
  return code + (opcode == "mul" ? ".lo." : ".") + name;
}

term one_of_type(type of) {
  if (of == type::f32) return {of, 0x3f80'0000};
  return {of, of == type::f64 ? 0x3ff0'0000'0000'0000U : 1U};
}

}  // namespace

term compute(std::string_view opcode, std::initializer_list<term> operands) {
  body_writer& body = body_writer::current();
  const type of = operands.begin()->of;
  std::vector<operand> sources;
  // ptxas refuses some instructions on constants alone, and a division by a constant zero.
  for (const term& each : operands) {
    const bool as_register =
        sources.empty() || (each.bits == 0 && is_among(opcode, {"div", "rem"}));
    sources.push_back(as_register ? body.in_register(each) : body.use(each));
  }
  return body.add_giving(is_among(opcode, {"popc", "clz"}) ? type::u32 : of,
                         mnemonic_for(opcode, of), std::move(sources));
}

term compare(std::string_view relation, term a, term b) {
  body_writer& body = body_writer::current();
  if (a.of == type::pred) {
    const term differ = compute("xor", {a, b});
    return relation == "ne" ? differ : compute("not", {differ});
  }
  // As in C++, a NaN differs from everything.
  const std::string test{relation == "ne" && is_float(a.of) ? "neu" : relation};
  return body.add_giving(type::pred, "setp." + test + "." + name_in_registers(a.of),
                         {body.in_register(a), body.use(b)});
}

term select(term condition, term a, term b) {
  body_writer& body = body_writer::current();
  if (a.of == type::pred) {
    return compute(
        "or", {compute("and", {condition, a}), compute("and", {compute("not", {condition}), b})});
  }
  const std::string name = is_small_float(a.of) ? bits_name(a.of) : name_in_registers(a.of);
  return body.add_giving(a.of, "selp." + name, {body.use(a), body.use(b), body.use(condition)});
}

term convert(type to, term from) {
  body_writer& body = body_writer::current();
  if (to == from.of) return from;
  if (from.of == type::pred) return select(from, one_of_type(to), {to, 0});
  if (to == type::pred) return compare("ne", from, {from.of, 0});
  // A bfloat16 is the top of a float, on any target.
  if (from.of == type::bf16) return pack(to, {type::u16, 0}, from);

  std::string rounding;
  if (is_float(from.of) && !is_float(to)) {
    rounding = "rzi.";
  } else if (is_float(to) && (!is_float(from.of) || bytes_of(to) < bytes_of(from.of))) {
    rounding = "rn.";
  }
  return body.add_giving(to, "cvt." + rounding + exact_name(to) + "." + exact_name(from.of),
                         {body.in_register(from)});
}

term reinterpret(type to, term from) {
  body_writer& body = body_writer::current();
  // Registers of bits hold any type of their size.
  if (from.scope != 0 && is_real(to) == is_real(from.of)) return {to, from.bits, from.scope};
  return body.add_giving(to, "mov." + bits_name(to), {body.in_register(from)});
}

term pack(type to, term low, term high) {
  body_writer& body = body_writer::current();
  return body.add_giving(to, "mov." + bits_name(to), {body.in_registers(std::array{low, high})});
}

term unpack(type to, term pair, bool high) {
  body_writer& body = body_writer::current();
  const operand whole = body.in_register(pair);
  const std::array parts{body.fresh(to), body.fresh(to)};
  body.add("mov." + bits_name(pair.of), {body.in_registers(parts), whole});
  return parts[high ? 1 : 0];
}

term copy(term from) {
  const term made = body_writer::current().fresh(from.of);
  assign(made, from);
  return made;
}

void assign(term to, term from) {
  body_writer& body = body_writer::current();
  body.add(move_of(to.of), {body.use(to), body.use(from)});
}

void perform(std::string_view mnemonic, std::initializer_list<term> operands) {
  body_writer& body = body_writer::current();
  std::vector<operand> sources;
  for (const term& each : operands) sources.push_back(body.use(each));
  body.add(mnemonic, std::move(sources));
}

}  // namespace gantry::ptx::detail
