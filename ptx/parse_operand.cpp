#include "ptx/parse_operand.hpp"

#include <utility>

#include "ptx/constant.hpp"
#include "ptx/parser.hpp"

namespace gantry::ptx {
namespace {

int next_precedence(const lexer& in) {
  if (!in.at(token_kind::punctuation) || in.at(",") || in.at(";")) return 0;
  return precedence_of(in.peek().text);
}

term read_expression(lexer& in, unsigned depth, int least_precedence = 1);

operand read_group(lexer& in, operand_kind kind, std::string_view close, unsigned depth) {
  operand group{.kind = kind};
  if (kind == operand_kind::address || !in.at(close)) {
    do {
      group.elements.push_back(read_expression(in, depth + 1).value);
    } while (in.accept(","));
  }
  in.expect(close);
  if (kind == operand_kind::address && in.at(".unified")) group.name = in.take().text;
  return group;
}

operand read_symbol(lexer& in, unsigned depth) {
  if (in.accept("WARP_SZ")) return {.kind = operand_kind::integer, .value = 32};
  operand symbol{.name = std::string{in.take().text}};
  if (symbol.name == "generic" && in.accept("(")) {
    symbol.kind = operand_kind::generic;
    symbol.name = in.expect(token_kind::identifier, "a variable").text;
    in.expect(")");
    return symbol;
  }
  if (in.accept("[")) {
    symbol.kind = operand_kind::list;
    symbol.elements.push_back(read_expression(in, depth + 1).value);
    in.expect("]");
    return symbol;
  }
  while (in.at(token_kind::dotted) && !in.peek().spaced) symbol.name += in.take().text;
  return symbol;
}

term apply_unary(const token& sign, term inner) {
  const char c = sign.text[0];
  operand& value = inner.value;
  const bool is_bare =
      value.kind == operand_kind::symbol && !value.has_offset && !value.name.starts_with('-');
  if (value.kind == operand_kind::integer) {
    if (c == '-') value.value = -value.value;
    if (c == '~') value.value = ~value.value;
    if (c == '!') value.value = value.value == 0 ? 1 : 0;
    if (c == '~' || c == '!') inner.is_unsigned = c == '~';
  } else if (c == '-' && (value.kind == operand_kind::f32 || value.kind == operand_kind::f64)) {
    value.value ^= std::uint64_t{1} << (value.kind == operand_kind::f32 ? 31 : 63);
  } else if (c == '!' && is_bare) {
    value.negated = !value.negated;
  } else if (c == '-' && is_bare && !value.negated) {
    value.name.insert(value.name.begin(), '-');  // vmad negates registers.
  } else if (c != '+') {
    throw parse_error{sign.where, std::string{"'"} + c + "' does not apply to this operand"};
  }
  return inner;
}

term read_primary(lexer& in, unsigned depth) {
  if (depth > max_nesting) throw parse_error{in.peek().where, "this operand is nested too deeply"};
  if (in.at(token_kind::identifier)) return {read_symbol(in, depth)};
  if (in.at(token_kind::number)) {
    const token text = in.take();
    term number = read_literal(text.text, text.where);
    if (number.value.kind == operand_kind::integer && in.accept("(")) {
      number.value.kind = operand_kind::masked;
      number.value.elements.push_back(read_expression(in, depth + 1).value);
      in.expect(")");
    }
    return number;
  }
  if (in.accept("[")) return {read_group(in, operand_kind::address, "]", depth)};
  if (in.accept("{")) return {read_group(in, operand_kind::vector, "}", depth)};
  if (in.accept("(")) {
    if (in.at(".s64") || in.at(".u64")) {
      const token cast = in.take();
      in.expect(")");
      term inner = read_primary(in, depth + 1);
      if (inner.value.kind != operand_kind::integer) {
        throw parse_error{cast.where, "only an integer constant can be cast"};
      }
      return {std::move(inner.value), cast.text == ".u64"};
    }
    term inner = read_expression(in, depth + 1);
    in.expect(")");
    return inner;
  }
  if (!in.at("-") && !in.at("+") && !in.at("!") && !in.at("~")) in.fail_expecting("an operand");
  const token sign = in.take();
  return apply_unary(sign, read_primary(in, depth + 1));
}

term combine(term left, const token& operation, term right) {
  const operand_kind first = left.value.kind;
  const operand_kind second = right.value.kind;
  if (first == second && (first == operand_kind::integer || first == operand_kind::f64)) {
    return fold(left, operation.text, right, operation.where);
  }
  const bool named = first == operand_kind::symbol || first == operand_kind::generic;
  if (named && second == operand_kind::integer &&
      precedence_of(operation.text) == additive_precedence) {
    left.value.value += operation.text == "+" ? right.value.value : -right.value.value;
    left.value.has_offset = true;
    return left;
  }
  if (operation.text != "|" || second != operand_kind::symbol ||
      (first != operand_kind::symbol && first != operand_kind::vector)) {
    throw parse_error{operation.where,
                      std::string{operation.text} + " does not apply to these operands"};
  }
  operand pair{.kind = operand_kind::pair};
  pair.elements.push_back(std::move(left.value));
  pair.elements.push_back(std::move(right.value));
  return {std::move(pair)};
}

term read_expression(lexer& in, unsigned depth, int least_precedence) {
  term left = read_primary(in, depth);
  for (int precedence = next_precedence(in); precedence >= least_precedence;
       precedence = next_precedence(in)) {
    const token operation = in.take();
    left = combine(std::move(left), operation, read_expression(in, depth + 1, precedence + 1));
  }
  if (least_precedence == 1 && left.value.kind == operand_kind::integer && in.accept("?")) {
    term if_true = read_expression(in, depth + 1);
    in.expect(":");
    term if_false = read_expression(in, depth + 1);
    return std::move(left.value.value != 0 ? if_true : if_false);
  }
  return left;
}

}  // namespace

operand parse_operand(lexer& in) {
  return read_expression(in, 0).value;
}

operand parse_call_operand(lexer& in) {
  return in.accept("(") ? read_group(in, operand_kind::list, ")", 0) : parse_operand(in);
}

std::uint64_t parse_count(lexer& in, std::uint64_t limit) {
  const token text = in.expect(token_kind::number, "a number");
  const operand number = read_literal(text.text, text.where).value;
  if (number.kind != operand_kind::integer || number.value > limit) {
    throw parse_error{text.where, "expected an integer of at most " + std::to_string(limit)};
  }
  return number.value;
}

}  // namespace gantry::ptx
