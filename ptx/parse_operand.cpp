#include "ptx/parse_operand.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <utility>

#include "ptx/parser.hpp"

namespace gantry::ptx {
namespace {

using u64 = std::uint64_t;
using s64 = std::int64_t;

struct binary_operator {
  std::string_view text;
  int precedence;
  u64 (*apply)(u64, u64);
};

constexpr int additive = 9;

// clang-format off
constexpr auto operators = std::to_array<binary_operator>({
    {"*", 10, [](u64 a, u64 b) { return a * b; }},
    {"/", 10, [](u64 a, u64 b) { return s64(b) == -1 ? -a : u64(s64(a) / s64(b)); }},
    {"%", 10, [](u64 a, u64 b) { return a % b; }},
    {"+", additive, [](u64 a, u64 b) { return a + b; }},
    {"-", additive, [](u64 a, u64 b) { return a - b; }},
    {"<<", 8, [](u64 a, u64 b) { return a << (b % 64); }},
    {">>", 8, [](u64 a, u64 b) { return u64(s64(a) >> (b % 64)); }},
    {"<", 7, [](u64 a, u64 b) { return u64{s64(a) < s64(b)}; }},
    {">", 7, [](u64 a, u64 b) { return u64{s64(a) > s64(b)}; }},
    {"<=", 7, [](u64 a, u64 b) { return u64{s64(a) <= s64(b)}; }},
    {">=", 7, [](u64 a, u64 b) { return u64{s64(a) >= s64(b)}; }},
    {"==", 6, [](u64 a, u64 b) { return u64{a == b}; }},
    {"!=", 6, [](u64 a, u64 b) { return u64{a != b}; }},
    {"&", 5, [](u64 a, u64 b) { return a & b; }},
    {"^", 4, [](u64 a, u64 b) { return a ^ b; }},
    {"|", 3, [](u64 a, u64 b) { return a | b; }},
    {"&&", 2, [](u64 a, u64 b) { return u64{a != 0 && b != 0}; }},
    {"||", 1, [](u64 a, u64 b) { return u64{a != 0 || b != 0}; }},
});
// clang-format on

const binary_operator* find_operator(const lexer& in) {
  if (!in.at(token_kind::punctuation) || in.at(",") || in.at(";")) return nullptr;
  for (const binary_operator& candidate : operators) {
    if (in.at(candidate.text)) return &candidate;
  }
  return nullptr;
}

operand read_number(const token& number) {
  const auto convert = [&](std::string_view digits, auto value, auto format) {
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.begin(), end, value, format);
    if (error != std::errc{} || stop != end) {
      throw parse_error{number.where, std::string{number.text.substr(0, 40)} +
                                          " is not a number that fits in 64 bits"};
    }
    return std::bit_cast<u64>(value);
  };
  std::string_view text = number.text;
  const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | ' ' : 0;
  if (prefix == 'f' && text.size() == 10) {
    return {.kind = operand_kind::f32, .value = convert(text.substr(2), u64{}, 16)};
  }
  if (prefix == 'd' && text.size() == 18) {
    return {.kind = operand_kind::f64, .value = convert(text.substr(2), u64{}, 16)};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    return {.kind = operand_kind::f64, .value = convert(text, 0.0, std::chars_format::general)};
  }
  if (text.ends_with('U')) text.remove_suffix(1);
  int base = text[0] == '0' ? 8 : 10;
  if (prefix == 'x' || prefix == 'b') {
    base = prefix == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  return {.kind = operand_kind::integer, .value = convert(text, u64{}, base)};
}

operand read_expression(lexer& in, unsigned depth, int least_precedence = 0);

operand read_group(lexer& in, operand_kind kind, std::string_view close, unsigned depth) {
  operand group{.kind = kind};
  if (kind == operand_kind::address || !in.at(close)) {
    do {
      group.elements.push_back(read_expression(in, depth + 1));
    } while (in.accept(","));
  }
  in.expect(close);
  return group;
}

operand read_symbol(lexer& in) {
  operand symbol{.name = std::string{in.take().text}};
  if (symbol.name == "generic" && in.accept("(")) {
    symbol.kind = operand_kind::generic;
    symbol.name = in.expect(token_kind::identifier, "a variable").text;
    in.expect(")");
  }
  while (in.at(token_kind::dotted) && !in.peek().spaced) symbol.name += in.take().text;
  return symbol;
}

operand apply_unary(const token& sign, operand inner) {
  const char c = sign.text[0];
  if (inner.kind == operand_kind::integer) {
    if (c == '-') inner.value = -inner.value;
    if (c == '~') inner.value = ~inner.value;
    if (c == '!') inner.value = u64{inner.value == 0};
  } else if (c == '-' && (inner.kind == operand_kind::f32 || inner.kind == operand_kind::f64)) {
    inner.value ^= u64{1} << (inner.kind == operand_kind::f32 ? 31 : 63);
  } else if (c == '!' && inner.kind == operand_kind::symbol) {
    inner.negated = !inner.negated;
  } else if (c != '+') {
    throw parse_error{sign.where, std::string{"'"} + c + "' does not apply to this operand"};
  }
  return inner;
}

operand read_primary(lexer& in, unsigned depth) {
  if (depth > max_nesting) throw parse_error{in.peek().where, "this operand is nested too deeply"};
  if (in.at(token_kind::identifier)) return read_symbol(in);
  if (in.at(token_kind::number)) {
    operand number = read_number(in.take());
    if (number.kind == operand_kind::integer && in.accept("(")) {
      number.kind = operand_kind::masked;
      number.elements.push_back(read_expression(in, depth + 1));
      in.expect(")");
    }
    return number;
  }
  if (in.accept("[")) return read_group(in, operand_kind::address, "]", depth);
  if (in.accept("{")) return read_group(in, operand_kind::vector, "}", depth);
  if (in.accept("(")) {
    operand inner = read_expression(in, depth + 1);
    in.expect(")");
    return inner;
  }
  if (!in.at("-") && !in.at("+") && !in.at("!") && !in.at("~")) in.fail_expecting("an operand");
  const token sign = in.take();
  return apply_unary(sign, read_primary(in, depth + 1));
}

operand combine(operand left, const binary_operator& op, operand right, location where) {
  const bool named = left.kind == operand_kind::symbol || left.kind == operand_kind::generic;
  if (right.kind == operand_kind::integer &&
      (left.kind == operand_kind::integer || (named && op.precedence == additive))) {
    if (right.value == 0 && (op.text == "/" || op.text == "%")) {
      throw parse_error{where, "this constant divides by zero"};
    }
    left.value = op.apply(left.value, right.value);
    left.has_offset = named;
    return left;
  }
  if (op.text != "|" || right.kind != operand_kind::symbol ||
      (left.kind != operand_kind::symbol && left.kind != operand_kind::vector)) {
    throw parse_error{where, std::string{op.text} + " does not apply to these operands"};
  }
  operand pair{.kind = operand_kind::pair};
  pair.elements.push_back(std::move(left));
  pair.elements.push_back(std::move(right));
  return pair;
}

operand read_expression(lexer& in, unsigned depth, int least_precedence) {
  operand left = read_primary(in, depth);
  for (const binary_operator* op = find_operator(in);
       op != nullptr && op->precedence >= least_precedence; op = find_operator(in)) {
    const location where = in.take().where;
    left = combine(std::move(left), *op, read_expression(in, depth + 1, op->precedence + 1), where);
  }
  if (least_precedence == 0 && left.kind == operand_kind::integer && in.accept("?")) {
    operand if_true = read_expression(in, depth + 1);
    in.expect(":");
    operand if_false = read_expression(in, depth + 1);
    return left.value != 0 ? std::move(if_true) : std::move(if_false);
  }
  return left;
}

}  // namespace

operand parse_operand(lexer& in) {
  return read_expression(in, 0);
}

operand parse_call_operand(lexer& in) {
  return in.accept("(") ? read_group(in, operand_kind::list, ")", 0) : parse_operand(in);
}

std::uint64_t parse_count(lexer& in, std::uint64_t limit) {
  const token text = in.expect(token_kind::number, "a number");
  const operand number = read_number(text);
  if (number.kind != operand_kind::integer || number.value > limit) {
    throw parse_error{text.where, "expected an integer of at most " + std::to_string(limit)};
  }
  return number.value;
}

}  // namespace gantry::ptx
