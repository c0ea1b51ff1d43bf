#include "ptx/parser.hpp"

#include <charconv>
#include <utility>

#include "ptx/lexer.hpp"
#include "ptx/parse_declaration.hpp"
#include "ptx/parse_operand.hpp"

namespace gantry::ptx {
namespace {

std::string read_name(lexer& in, std::string_view description) {
  return std::string{in.expect(token_kind::identifier, description).text};
}

isa_version read_version(lexer& in) {
  if (!in.accept(".version")) in.fail_expecting("'.version', which starts every PTX file");
  const std::string_view text = in.peek().text;
  isa_version version;
  const auto major = std::from_chars(text.begin(), text.end(), version.major);
  if (major.ec == std::errc{} && major.ptr != text.end() && *major.ptr == '.') {
    const auto minor = std::from_chars(major.ptr + 1, text.end(), version.minor);
    if (minor.ec == std::errc{} && minor.ptr == text.end()) {
      in.take();
      return version;
    }
  }
  in.fail_expecting("a version such as 8.0");
}

/// Judges the form alone, so that a target newer than `known_targets` still parses.
bool is_target_name(std::string_view name) {
  if (!name.starts_with("sm_") && !name.starts_with("compute_")) return false;
  name.remove_prefix(name.find('_') + 1);
  if (name.ends_with('a') || name.ends_with('f')) name.remove_suffix(1);
  return name.size() >= 2 && name.find_first_not_of("0123456789") == std::string_view::npos;
}

unit read_header(lexer& in) {
  unit result{.version_at = in.peek().where};
  result.version = read_version(in);
  in.expect(".target");
  do {
    result.target_at = in.peek().where;
    if (!is_target_name(in.peek().text)) in.fail_expecting("a target such as sm_75");
    result.target = in.take().text;
    while (in.accept(",")) result.target_options.push_back(read_name(in, "a target option"));
  } while (in.accept(".target"));
  result.address_size = 32;  // PTX's own default.
  if (in.accept(".address_size")) {
    if (!in.at("32") && !in.at("64")) in.fail_expecting("32 or 64");
    result.address_size = static_cast<std::uint32_t>(parse_count(in, 64));
  }
  return result;
}

void finish_instruction(lexer& in, instruction& result) {
  constexpr std::size_t usual_count = 3;
  result.modifiers.reserve(usual_count);
  result.operands.reserve(usual_count);
  while (in.at(token_kind::dotted)) result.modifiers.emplace_back(in.take().text.substr(1));
  if (!in.at(";")) {
    const bool is_call = result.opcode == "call";
    do {
      result.operands.push_back(is_call ? parse_call_operand(in) : parse_operand(in));
    } while (in.accept(","));
  }
  in.expect(";");
}

/// What follows "name:".
statement read_labelled(lexer& in, std::string name, location where) {
  if (in.accept(".callprototype")) {
    prototype result{.name = std::move(name), .results = parse_parameters(in), .where = where};
    in.expect("_");
    result.parameters = parse_parameters(in);
    result.directives = parse_header_directives(in);
    in.expect(";");
    return result;
  }
  if (!in.at(".branchtargets") && !in.at(".calltargets")) return label{std::move(name), where};
  target_list result{std::move(name), in.take().text == ".calltargets", {}, where};
  do {
    result.targets.push_back(read_name(in, "a label or a function"));
  } while (in.accept(","));
  in.expect(";");
  return result;
}

statement read_instruction_or_label(lexer& in) {
  instruction result{.where = in.peek().where};
  if (in.accept("@")) {
    result.guard_negated = in.accept("!");
    result.guard = read_name(in, "a predicate");
  }
  result.opcode = read_name(in, "an instruction, a declaration or '}'");
  if (result.guard.empty() && in.accept(":")) {
    return read_labelled(in, std::move(result.opcode), result.where);
  }
  finish_instruction(in, result);
  return result;
}

linkage read_linkage(lexer& in) {
  if (in.accept(".visible")) return linkage::visible;
  if (in.accept(".extern")) return linkage::external;
  if (in.accept(".weak")) return linkage::weak;
  if (in.accept(".common")) return linkage::common;
  return linkage::internal;
}

function read_signature(lexer& in, linkage link) {
  function result{.is_kernel = in.at(".entry"), .linkage = link, .where = in.take().where};
  result.attribute = parse_attribute(in);
  if (!result.is_kernel) result.results = parse_parameters(in);
  result.name = read_name(in, "a function's name");
  result.parameters = parse_parameters(in);
  result.directives = parse_header_directives(in);
  return result;
}

/// A function that is declared in the body goes to `items`, ahead of the body's owner.
std::vector<statement> read_body(lexer& in, std::vector<item>& items) {
  std::vector<statement> body;
  unsigned depth = 0;
  while (true) {
    if (in.accept("}")) {
      if (depth-- == 0) return body;
      body.emplace_back(scope_end{});
    } else if (in.at("{")) {
      if (++depth > max_nesting) throw parse_error{in.peek().where, "scopes are nested too deeply"};
      in.take();
      body.emplace_back(scope_begin{});
    } else if (in.at(".loc") || in.at(".pragma")) {
      body.emplace_back(parse_directive(in));
    } else if (in.at(token_kind::dotted)) {
      const linkage link = read_linkage(in);
      if (in.at(".func")) {
        items.emplace_back(read_signature(in, link));
        continue;
      }
      for (variable& declared : parse_variables(in, link)) body.emplace_back(std::move(declared));
    } else if (!in.accept(";")) {
      body.push_back(read_instruction_or_label(in));
    }
  }
}

function read_function(lexer& in, linkage link, std::vector<item>& items) {
  function result = read_signature(in, link);
  if (in.accept("{")) {
    result.body = read_body(in, items);
  } else if (!in.accept(";")) {
    in.fail_expecting("'{' or ';'");
  }
  return result;
}

section read_section(lexer& in) {
  section result{std::string{in.expect(token_kind::dotted, "a section's name").text.substr(1)}};
  in.expect("{");
  while (!in.accept("}")) {
    if (in.at(".b8") || in.at(".b16") || in.at(".b32") || in.at(".b64")) {
      result.lines.emplace_back(parse_directive(in));
      continue;
    }
    const location where = in.peek().where;
    result.lines.emplace_back(label{read_name(in, "debug data or '}'"), where});
    in.expect(":");
  }
  return result;
}

void read_item(lexer& in, std::vector<item>& items) {
  if (in.accept(".section")) {
    items.emplace_back(read_section(in));
    return;
  }
  if (in.at(".file") || in.at(".pragma") || in.at(".alias")) {
    items.emplace_back(parse_directive(in));
    return;
  }
  const linkage link = read_linkage(in);
  if (in.at(".entry") || in.at(".func")) {
    items.emplace_back(read_function(in, link, items));
    return;
  }
  if (!at_variables(in)) in.fail_expecting("a kernel, a function or a variable");
  for (variable& declared : parse_variables(in, link)) items.emplace_back(std::move(declared));
}

}  // namespace

unit parse(std::string_view text) {
  if (text.size() > max_source_bytes) {
    throw parse_error{{1, 1},
                      "the input has " + std::to_string(text.size()) + " bytes, and the limit is " +
                          std::to_string(max_source_bytes)};
  }
  lexer in{text};
  unit result = read_header(in);
  while (!in.at(token_kind::end)) {
    if (!in.accept(";")) read_item(in, result.items);
  }
  return result;
}

}  // namespace gantry::ptx
