#include <span>

#include "ptx/validate/findings.hpp"
#include "ptx/validate/operands.hpp"

namespace gantry::ptx {
namespace {

bool is_open_array(const variable& declared) {
  return !declared.dimensions.empty() && declared.dimensions.front() == 0;
}

/// Completes "argument 1 of f ...".
std::string check_argument(const operand& given, const variable& formal, bool is_result,
                           const symbol_table& symbols) {
  if (is_result && given.name == "_") return {};
  const operand_type wanted = find_operand_type(name_of(formal.type)).value();
  if (given.kind != operand_kind::symbol) {
    if (is_result) return "must be a register or a .param variable";
    return formal.dimensions.empty() ? "" : "must be a .param array";
  }
  const symbol found = symbols.find(given.name);
  const auto* actual = found.as<variable>();
  if (actual == nullptr) return {};
  if (actual->space != state_space::reg && actual->space != state_space::param) {
    return sentence({"must be a register or a .param variable, and ", given.name, " is neither"});
  }
  if (actual->space == state_space::param && found.is_input) {
    return sentence({"cannot be the parameter ", given.name, ": copy it first"});
  }
  const bool is_part = given.name.find('.') != std::string::npos;
  const bool fits = actual->dimensions.empty() == formal.dimensions.empty() &&
                    (is_part || is_open_array(formal) || actual->size() == formal.size()) &&
                    holds(actual->type, wanted, false);
  if (fits) return {};
  return sentence(
      {"must be ", describe_type(formal), ", but ", given.name, " is ", describe_type(*actual)});
}

std::string check_list(std::span<const operand> given, std::span<const variable> formal,
                       std::string_view noun, std::string_view callee,
                       const symbol_table& symbols) {
  const bool omits_open_array = given.size() + 1 == formal.size() && is_open_array(formal.back());
  if (given.size() != formal.size() && !omits_open_array) {
    return sentence({callee, " has ", std::to_string(formal.size()), " ", noun,
                     formal.size() == 1 ? "" : "s", ", and the call has ",
                     std::to_string(given.size())});
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    const std::string problem = check_argument(given[i], formal[i], noun == "result", symbols);
    if (!problem.empty()) {
      return sentence({noun, " ", std::to_string(i + 1), " of ", callee, " "}) + problem;
    }
  }
  return {};
}

}  // namespace

std::string check_call(const instruction& source, const symbol_table& symbols) {
  std::span<const operand> rest = source.operands;
  const auto take = [&](operand_kind kind) -> const operand* {
    if (rest.empty() || rest.front().kind != kind) return nullptr;
    const operand* taken = &rest.front();
    rest = rest.subspan(1);
    return taken;
  };
  const auto take_list = [&] {
    const operand* list = take(operand_kind::list);
    return list != nullptr ? std::span{list->elements} : std::span<const operand>{};
  };
  const auto results = take_list();
  const operand* callee = take(operand_kind::symbol);
  const auto arguments = take_list();
  const operand* signature = take(operand_kind::symbol);
  if (callee == nullptr || !rest.empty()) return "a call is (results), function, (arguments)";

  const auto against = [&](const auto& declared) {
    std::string problem = check_list(results, declared.results, "result", declared.name, symbols);
    if (!problem.empty()) return problem;
    return check_list(arguments, declared.parameters, "argument", declared.name, symbols);
  };
  const symbol called = symbols.find(callee->name);
  if (const auto* direct = called.as<function>()) {
    if (!direct->is_kernel) return against(*direct);
    return sentence({callee->name, " is a kernel, and only a .func can be called"});
  }
  const auto* pointer = called.as<variable>();
  if (pointer == nullptr || pointer->space != state_space::reg) {
    return sentence({callee->name, " is neither a function nor a register"});
  }
  if (signature == nullptr)
    return "a call through a register needs a prototype or a list of targets";
  const auto* declared = symbols.find(signature->name).as<prototype>();
  return declared != nullptr ? against(*declared) : "";
}

}  // namespace gantry::ptx
