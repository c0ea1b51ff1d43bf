#include "ptx/constant.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <optional>
#include <utility>

#include "ptx/parser.hpp"

namespace gantry::ptx {
namespace {

constexpr auto precedences = std::to_array<std::pair<std::string_view, int>>({
    {"+", additive_precedence},
    {"-", additive_precedence},
    {"*", 10},
    {"/", 10},
    {"%", 10},
    {"<<", 8},
    {">>", 8},
    {"<", 7},
    {">", 7},
    {"<=", 7},
    {">=", 7},
    {"==", 6},
    {"!=", 6},
    {"&", 5},
    {"^", 4},
    {"|", 3},
    {"&&", 2},
    {"||", 1},
});

term integer_term(std::uint64_t value, bool is_unsigned = false) {
  return {{.kind = operand_kind::integer, .value = value}, is_unsigned};
}

template <class T>
std::optional<bool> compare_values(T a, std::string_view operation, T b) {
  if (operation == "<") return a < b;
  if (operation == ">") return a > b;
  if (operation == "<=") return a <= b;
  if (operation == ">=") return a >= b;
  if (operation == "==") return a == b;
  if (operation == "!=") return a != b;
  return std::nullopt;
}

term fold_integers(const term& left, std::string_view operation, const term& right,
                   location where) {
  const std::uint64_t a = left.value.value;
  const std::uint64_t b = right.value.value;
  const auto signed_a = static_cast<std::int64_t>(a);
  const auto signed_b = static_cast<std::int64_t>(b);
  const bool is_unsigned = left.is_unsigned || right.is_unsigned;
  if (operation == "+") return integer_term(a + b, is_unsigned);
  if (operation == "-") return integer_term(a - b, is_unsigned);
  if (operation == "*") return integer_term(a * b, is_unsigned);
  if (operation == "/" || operation == "%") {
    if (b == 0) throw parse_error{where, "this constant divides by zero"};
    if (operation == "%") return integer_term(a % b, true);
    if (is_unsigned) return integer_term(a / b, true);
    return integer_term(signed_b == -1 ? -a : static_cast<std::uint64_t>(signed_a / signed_b));
  }
  if (operation == "<<") return integer_term(a << (b % 64), left.is_unsigned);
  if (operation == ">>") {
    if (left.is_unsigned) return integer_term(a >> (b % 64), true);
    return integer_term(static_cast<std::uint64_t>(signed_a >> (b % 64)));
  }
  if (operation == "&") return integer_term(a & b, is_unsigned);
  if (operation == "^") return integer_term(a ^ b, is_unsigned);
  if (operation == "|") return integer_term(a | b, is_unsigned);
  if (operation == "&&") return integer_term(a != 0 && b != 0 ? 1 : 0);
  if (operation == "||") return integer_term(a != 0 || b != 0 ? 1 : 0);
  const std::optional<bool> truth =
      is_unsigned ? compare_values(a, operation, b) : compare_values(signed_a, operation, signed_b);
  return integer_term(truth.value() ? 1 : 0);
}

term fold_floats(double a, std::string_view operation, double b, location where) {
  const auto real = [](double value) {
    return term{{.kind = operand_kind::f64, .value = std::bit_cast<std::uint64_t>(value)}};
  };
  if (operation == "+") return real(a + b);
  if (operation == "-") return real(a - b);
  if (operation == "*") return real(a * b);
  if (operation == "/") {
    if (b == 0) throw parse_error{where, "this constant divides by zero"};
    return real(a / b);
  }
  if (const auto truth = compare_values(a, operation, b)) return integer_term(*truth ? 1 : 0);
  throw parse_error{where, std::string{operation} + " does not apply to floats"};
}

}  // namespace

int precedence_of(std::string_view text) noexcept {
  for (const auto& [operation, precedence] : precedences) {
    if (operation == text) return precedence;
  }
  return 0;
}

term read_literal(std::string_view text, location where) {
  const std::string_view whole = text;
  const auto convert = [&](std::string_view digits, auto value, auto format) {
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.begin(), end, value, format);
    if (error != std::errc{} || stop != end) {
      throw parse_error{where,
                        std::string{whole.substr(0, 40)} + " is not a number that fits in 64 bits"};
    }
    return std::bit_cast<std::uint64_t>(value);
  };
  const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | ' ' : 0;
  if (prefix == 'f' && text.size() == 10) {
    return {{.kind = operand_kind::f32, .value = convert(text.substr(2), std::uint64_t{}, 16)}};
  }
  if (prefix == 'd' && text.size() == 18) {
    return {{.kind = operand_kind::f64, .value = convert(text.substr(2), std::uint64_t{}, 16)}};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    return {{.kind = operand_kind::f64, .value = convert(text, 0.0, std::chars_format::general)}};
  }
  const bool marked = text.ends_with('U');
  if (marked) text.remove_suffix(1);
  int base = text[0] == '0' ? 8 : 10;
  if (prefix == 'x' || prefix == 'b') {
    base = prefix == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  const std::uint64_t value = convert(text, std::uint64_t{}, base);
  return integer_term(value, marked || value >> 63 != 0);
}

term fold(const term& left, std::string_view operation, const term& right, location where) {
  if (left.value.kind == operand_kind::integer) return fold_integers(left, operation, right, where);
  return fold_floats(std::bit_cast<double>(left.value.value), operation,
                     std::bit_cast<double>(right.value.value), where);
}

}  // namespace gantry::ptx
