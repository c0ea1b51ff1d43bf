#include "ptx/builder/unit_writer.hpp"

#include <algorithm>
#include <atomic>

#include <gantry/error.hpp>

#include "ptx/builder/body_writer.hpp"
#include "ptx/printer.hpp"
#include "ptx/spelling.hpp"
#include "ptx/validate/validate.hpp"

namespace gantry::ptx::detail {
namespace {

constexpr std::size_t longest_name = 1024;

bool is_identifier_character(char c) noexcept {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// Adds the names that a body calls or takes the address of.
void collect_mentions(const function& code, std::set<std::string_view>& names) {
  for (const statement& each : *code.body) {
    const auto* step = std::get_if<instruction>(&each);
    if (!step || (step->opcode != "call" && step->opcode != "mov")) continue;
    for (const operand& part : step->operands) {
      if (!part.name.starts_with('%')) names.insert(part.name);
    }
  }
}

void insert_comments(const routine& source, function& code) {
  if (source.comments.empty()) return;
  std::vector<statement> merged;
  auto next = source.comments.begin();
  for (std::size_t i = 0; i < code.body->size(); ++i) {
    for (; next != source.comments.end() && next->first == i; ++next) {
      merged.emplace_back(directive{std::string{comment_directive}, {next->second}});
    }
    merged.push_back(std::move((*code.body)[i]));
  }
  code.body = std::move(merged);
}

}  // namespace

void refuse_misuse(const std::string& why) {
  throw error{errc::invalid_argument, why};
}

std::uint64_t unique_number() noexcept {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

void require_identifier(std::string_view what, std::string_view name) {
  const auto refuse = [&](const std::string& why) {
    refuse_misuse("the name of " + std::string{what} + ", '" + excerpt(name) + "', " + why);
  };
  if (name.size() > longest_name) refuse("has more than 1024 characters");
  if (name.empty() || (name[0] >= '0' && name[0] <= '9') ||
      !std::ranges::all_of(name, is_identifier_character)) {
    refuse("must be made of ASCII letters, digits and _, and not start with a digit");
  }
}

variable parameter_for(const slot& passed, std::string name, bool of_kernel) {
  variable declared{.name = std::move(name), .space = state_space::param};
  if (of_kernel && (passed.is == slot::form::scalar || passed.is == slot::form::global_pointer)) {
    declared.type = *find_type(memory_name(passed.of));
  } else {
    declared.type = scalar_type::b8;
    declared.declared_alignment = passed.alignment;
    declared.dimensions = {passed.size};
  }
  return declared;
}

std::string routine::label() const {
  return (code.is_kernel ? "kernel '" : "function '") + code.name + "'";
}

unit_writer::unit_writer(const target& chosen) : target_{chosen}, id_{unique_number()} {}

symbol unit_writer::add(routine declared) {
  const std::string& name = declared.code.name;
  require_identifier(declared.code.is_kernel ? "a kernel" : "a function", name);
  constexpr std::array keywords{"_", "A7", "WARP_SZ", "function_name", "inlined_at"};
  if (std::ranges::count(keywords, name) > 0 || name.starts_with("__cuda")) {
    refuse_misuse("the name of " + declared.label() + " is reserved in PTX");
  }
  if (!names_.insert(name).second) {
    refuse_misuse("this builder already has a kernel or function called '" + name + "'");
  }
  // Validation gives no more than a location, so the line says whose a finding is.
  declared.code.where.line = static_cast<std::uint32_t>(routines_.size() + 1);
  for (variable& each : declared.code.parameters) each.where = declared.code.where;
  routines_.push_back(std::move(declared));
  return {id_, routines_.size() - 1};
}

void unit_writer::withdraw(std::size_t index) {
  routines_[index].withdrawn = true;
  names_.erase(routines_[index].code.name);
}

routine& unit_writer::find(symbol wanted) {
  if (wanted.builder != id_) refuse_misuse("this kernel or function belongs to another builder");
  return routines_[wanted.index];
}

unit unit_writer::assemble() const {
  std::set<std::string_view> mentioned;
  for (const routine& each : routines_) {
    if (each.withdrawn) continue;
    if (!each.code.body)
      throw error{errc::invalid_ptx, each.label() + " is declared but not defined"};
    collect_mentions(each.code, mentioned);
  }
  unit whole{.version = target_.least_isa, .target = std::string{target_.name}};
  for (function& external : device_runtime_declarations()) {
    if (mentioned.contains(external.name)) whole.items.emplace_back(std::move(external));
  }
  if (mentioned.contains(dynamic_shared_name)) {
    whole.items.emplace_back(variable{.name = std::string{dynamic_shared_name},
                                      .space = state_space::shared,
                                      .type = scalar_type::b8,
                                      .linkage = linkage::external,
                                      .declared_alignment = 16,
                                      .dimensions = {0}});
  }
  for (const routine& each : routines_) {
    if (each.withdrawn || !mentioned.contains(each.code.name)) continue;
    const function& code = each.code;
    whole.items.emplace_back(function{code.name,
                                      code.is_kernel,
                                      code.linkage,
                                      {},
                                      code.results,
                                      code.parameters,
                                      code.directives,
                                      {},
                                      code.where});
  }
  for (const routine& each : routines_) {
    if (!each.withdrawn) whole.items.emplace_back(each.code);
  }
  return whole;
}

std::string unit_writer::text() const {
  unit whole = assemble();
  whole.version = std::max(whole.version, least_requirements(whole).least_isa);
  std::set<std::string> findings;
  for (const diagnostic& found : validate(whole)) {
    if (found.severity != severity::error) continue;
    const bool placed = found.line > 0 && found.line <= routines_.size();
    findings.insert((placed ? routines_[found.line - 1].label() + ": " : "") + found.message);
  }
  if (!findings.empty()) {
    std::string all;
    for (const std::string& each : findings) all += (all.empty() ? "" : "\n") + each;
    throw error{errc::invalid_ptx, all};
  }
  for (item& each : whole.items) {
    auto* code = std::get_if<function>(&each);
    if (code && code->body) insert_comments(routines_[code->where.line - 1], *code);
  }
  return print(whole);
}

}  // namespace gantry::ptx::detail
