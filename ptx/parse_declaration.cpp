#include "ptx/parse_declaration.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "ptx/parse_operand.hpp"
#include "ptx/parser.hpp"

namespace gantry::ptx {
namespace {

constexpr std::uint64_t max_count = std::numeric_limits<std::int32_t>::max();
constexpr std::uint64_t max_variable_bytes = std::uint64_t{1} << 48;

constexpr auto header_directives = std::to_array<std::string_view>(
    {".maxnreg", ".maxntid", ".reqntid", ".minnctapersm", ".maxnctapersm", ".noreturn",
     ".explicitcluster", ".reqnctapercluster", ".maxclusterrank", ".blocksareclusters",
     ".abi_preserve", ".abi_preserve_control", ".pragma"});

std::string_view dotted_name(const lexer& in) {
  return in.at(token_kind::dotted) ? in.peek().text.substr(1) : std::string_view{};
}

std::uint32_t read_alignment(lexer& in) {
  const location where = in.peek().where;
  const auto alignment = static_cast<std::uint32_t>(parse_count(in, max_count));
  if (!std::has_single_bit(alignment)) {
    throw parse_error{where, "an alignment must be a power of two"};
  }
  return alignment;
}

pointee read_pointee(lexer& in) {
  const pointee result{.space = find_space(dotted_name(in))};
  if (result.space) in.take();
  return in.accept(".align") ? pointee{result.space, read_alignment(in)} : result;
}

/// Everything before the name.
variable read_qualifiers(lexer& in) {
  const std::optional<state_space> space = find_space(dotted_name(in));
  if (!space) in.fail_expecting("a state space such as .param");
  in.take();
  variable result{.space = *space};
  bool typed = false;
  while (in.at(token_kind::dotted)) {
    if (const std::optional<scalar_type> type = find_type(dotted_name(in)); type && !typed) {
      result.type = *type;
      typed = true;
      in.take();
    } else if (in.at(".v2") || in.at(".v4") || in.at(".v8")) {
      result.vector_width = in.take().text[2] - '0';
    } else if (in.accept(".align")) {
      result.declared_alignment = read_alignment(in);
    } else if (in.accept(".ptr")) {
      result.points_to = read_pointee(in);
    } else if (in.at(".attribute")) {
      result.attribute = parse_attribute(in);
    } else {
      break;
    }
  }
  if (!typed) in.fail_expecting("a type such as .b32");
  return result;
}

/// `{ filter_mode = nearest }`, for a texture, sampler or surface. Each setting is kept as a name.
operand read_settings(lexer& in) {
  operand settings{.kind = operand_kind::vector};
  in.expect("{");
  do {
    std::string text{in.expect(token_kind::identifier, "a setting").text};
    in.expect("=");
    if (!in.at(token_kind::identifier) && !in.at(token_kind::number)) in.fail_expecting("a value");
    settings.elements.push_back({.name = text.append(" = ").append(in.take().text)});
  } while (in.accept(","));
  in.expect("}");
  return settings;
}

variable read_declarator(lexer& in, variable result) {
  result.where = in.peek().where;
  result.name = in.expect(token_kind::identifier, "a name").text;
  if (in.accept("<")) {
    result.range = static_cast<std::uint32_t>(parse_count(in, max_count));
    in.expect(">");
  }
  while (in.accept("[")) {
    const operand length = in.at("]") ? operand{.kind = operand_kind::integer} : parse_operand(in);
    if (length.kind != operand_kind::integer) {
      throw parse_error{result.where, "the length of " + result.name + " is not an integer"};
    }
    result.dimensions.push_back(length.value);
    in.expect("]");
  }
  if (in.accept("=")) {
    const bool is_opaque = class_of(result.type) == type_class::opaque;
    result.initialiser = is_opaque ? read_settings(in) : parse_operand(in);
  }
  if (result.size() > max_variable_bytes) {
    throw parse_error{result.where, result.name + " is too large"};
  }
  return result;
}

/// Arguments as text, for as long as `more` holds.
template <class Predicate>
std::vector<std::string> read_arguments(lexer& in, Predicate more) {
  std::vector<std::string> arguments;
  while (!in.at(token_kind::end) && more()) {
    const token next = in.take();
    if (arguments.empty()) arguments.emplace_back();
    if (next.text == ",") {
      arguments.emplace_back();
      continue;
    }
    if (next.spaced && !arguments.back().empty()) arguments.back() += ' ';
    arguments.back() += next.text;
  }
  return arguments;
}

/// A line of debug data, whose values may be the names of sections, or .loc or .file.
bool continues_line(const lexer& in, const directive& line) {
  if (in.peek().where.line != line.where.line || in.at("}")) return false;
  if (!in.at(token_kind::dotted)) return !in.at("{") && !in.at("@");
  return line.name != "loc" && line.name != "file" && !find_type(dotted_name(in));
}

}  // namespace

bool at_variables(const lexer& in) {
  return find_space(dotted_name(in)).has_value();
}

std::vector<variable> parse_variables(lexer& in, linkage link) {
  variable common = read_qualifiers(in);
  common.linkage = link;
  std::vector<variable> declared;
  do {
    declared.push_back(read_declarator(in, common));
  } while (in.accept(","));
  in.expect(";");
  return declared;
}

std::vector<variable> parse_parameters(lexer& in) {
  std::vector<variable> parameters;
  if (!in.accept("(") || in.accept(")")) return parameters;
  do {
    parameters.push_back(read_declarator(in, read_qualifiers(in)));
  } while (in.accept(","));
  in.expect(")");
  return parameters;
}

std::string parse_attribute(lexer& in) {
  constexpr std::size_t longest = 256;
  std::string text;
  if (!in.accept(".attribute")) return text;
  in.expect("(");
  for (unsigned open = 0; open > 0 || !in.at(")"); text += in.take().text) {
    if (in.at(token_kind::end) || text.size() > longest) in.fail_expecting("')'");
    if (in.at("(")) ++open;
    if (in.at(")")) --open;
  }
  in.take();
  return text;
}

std::vector<directive> parse_header_directives(lexer& in) {
  std::vector<directive> directives;
  while (std::ranges::find(header_directives, in.peek().text) != header_directives.end()) {
    if (in.at(".pragma")) {
      directives.push_back(parse_directive(in));
      continue;
    }
    directive next{.name = std::string{dotted_name(in)}, .where = in.peek().where};
    in.take();
    if (in.at(token_kind::number)) {
      do {
        next.arguments.push_back(std::to_string(parse_count(in, max_count)));
      } while (in.accept(","));
    }
    directives.push_back(std::move(next));
  }
  return directives;
}

directive parse_directive(lexer& in) {
  directive result{.name = std::string{dotted_name(in)}, .where = in.peek().where};
  in.take();
  if (result.name == "pragma" || result.name == "alias") {
    const token_kind kind = result.name == "pragma" ? token_kind::string : token_kind::identifier;
    result.arguments = read_arguments(in, [&] { return in.at(kind) || in.at(","); });
    in.expect(";");
  } else {
    result.arguments = read_arguments(in, [&] { return continues_line(in, result); });
  }
  if (result.arguments.empty()) throw parse_error{result.where, result.name + " needs a value"};
  return result;
}

}  // namespace gantry::ptx
