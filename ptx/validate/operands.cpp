#include "ptx/validate/operands.hpp"

#include "ptx/validate/findings.hpp"
#include "ptx/validate/words.hpp"

namespace gantry::ptx {
namespace {

bool is_integer_class(type_class kind) {
  return kind == type_class::signed_integer || kind == type_class::unsigned_integer;
}

bool is_constant(const operand& given) {
  return given.kind == operand_kind::integer || given.kind == operand_kind::f32 ||
         given.kind == operand_kind::f64;
}

/// How many elements `%v` or `%v.x` has.
unsigned width_of(const operand& given, const variable& declared) {
  return given.name.find('.') == std::string::npos ? declared.vector_width : 1;
}

/// One operand against one rule. Each answer completes "operand 2 of add.s32 ...".
class operand_check {
 public:
  operand_check(const instruction& source, const match& against, std::size_t index,
                const symbol_table& symbols)
      : source_{source},
        match_{against},
        rule_{against.row->operands[index]},
        type_{against.types[index]},
        symbols_{symbols} {}

  [[nodiscard]] std::string judge(const operand& given) const {
    switch (rule_.role) {
      case operand_role::value: return paired(given);
      case operand_role::address: return address(given);
      case operand_role::constant: return constant(given);
      case operand_role::pack: return pack(given);
      case operand_role::label:
        return symbols_.find(given.name).as<label>() != nullptr ? "" : "must be a label";
      case operand_role::labels: {
        const auto* list = symbols_.find(given.name).as<target_list>();
        return list != nullptr && !list->for_calls ? "" : "must be a .branchtargets list";
      }
    }
    return {};
  }

 private:
  [[nodiscard]] std::string paired(const operand& given) const {
    if (given.kind != operand_kind::pair) return value(given);
    if (!rule_.may_be_paired) return "cannot be a pair";
    std::string problem = value(given.elements[0]);
    if (!problem.empty() || given.elements[1].name == "_") return problem;
    return scalar(given.elements[1], {"pred", 1, type_class::predicate});
  }

  [[nodiscard]] std::string value(const operand& given) const {
    const unsigned length =
        rule_.length == operand_rule::by_modifier ? match_.vector_length : rule_.length;
    const bool unchecked = type_.size == 0 && length == 0;
    if (given.kind != operand_kind::vector) {
      if (given.name == "_") return rule_.may_discard ? "" : "cannot be discarded";
      const unsigned width = length == operand_rule::any_length || unchecked ? 0 : length;
      return scalar(given, type_, length == 0 && !unchecked ? 1 : width);
    }
    if (rule_.length == 0 && !unchecked) return "cannot be a vector";
    const std::size_t wanted = std::max(length, 1U);
    if (!unchecked && length != operand_rule::any_length && given.elements.size() != wanted) {
      return sentence({"must have ", std::to_string(wanted), wanted == 1 ? " element" : " elements",
                       ", not ", std::to_string(given.elements.size())});
    }
    // Within braces, ptxas lets integer registers carry floats.
    operand_type element = type_;
    if (element.kind == type_class::floating || counts_as_bits(given))
      element.kind = type_class::bits;
    for (const operand& part : given.elements) {
      if (part.name == "_" || (!rule_.written && is_known_early(part))) continue;
      if (std::string problem = scalar(part, element); !problem.empty()) return problem;
    }
    return {};
  }

  /// ptxas takes a vector as untyped if it has a .b register, and no integer next to a float.
  [[nodiscard]] bool counts_as_bits(const operand& vector) const {
    if (!is_integer_class(type_.kind)) return false;
    bool has_bits = false;
    type_class previous = type_class::bits;
    for (const operand& part : vector.elements) {
      const auto* declared = symbols_.find(part.name).as<variable>();
      if (declared == nullptr) continue;
      const type_class kind = class_of(declared->type);
      has_bits |= kind == type_class::bits;
      if (kind != type_class::bits && previous != type_class::bits &&
          is_integer_class(kind) != is_integer_class(previous)) {
        return false;
      }
      previous = kind;
    }
    return has_bits;
  }

  /// A constant, an address or a special register. Within braces, any instruction can read these.
  [[nodiscard]] bool is_known_early(const operand& given) const {
    const symbol found = symbols_.find(given.name);
    const auto* declared = found.as<variable>();
    return is_constant(given) || found.as<special_register>() != nullptr ||
           (declared != nullptr && declared->space != state_space::reg);
  }

  /// An operand without braces. It may name a vector register; a `width` of zero allows any.
  [[nodiscard]] std::string scalar(const operand& given, const operand_type& wanted,
                                   unsigned width = 1) const {
    if (is_constant(given)) {
      if (rule_.written) return "must be a register";
      if (width > 1) return "must be a vector";
      if (constant_fits(given.kind, wanted)) return {};
      return sentence({"must be .", wanted.name, ", but this constant is ",
                       given.kind == operand_kind::integer ? "an integer" : "a float"});
    }
    if (given.kind == operand_kind::list && !rule_.written) return {};
    if (given.kind != operand_kind::symbol) return "must be a register or a constant";
    const symbol found = symbols_.find(given.name);
    const variable* declared = found.as<variable>();
    bool may_be_wider = rule_.may_be_wider;
    if (const auto* special = found.as<special_register>()) {
      if (rule_.written) return sentence({"is written, but ", given.name, " is read-only"});
      if (!rule_.may_be_special) return sentence({"cannot be ", given.name, ": mov it first"});
      declared = &special->declared;
      may_be_wider |= special->may_be_narrowed;
    } else if (declared == nullptr || declared->space != state_space::reg) {
      const bool has_address = declared != nullptr || found.as<function>() != nullptr;
      const bool allowed = (rule_.may_be_address || given.has_offset) && !rule_.written;
      if (has_address && allowed && wanted.kind != type_class::floating) return {};
      return sentence({"must be a register, and ", given.name, " is not one"});
    }
    if (std::string problem = decoration(given, *declared); !problem.empty()) return problem;
    if (holds(declared->type, wanted, may_be_wider) &&
        (width == 0 || width_of(given, *declared) == width)) {
      return {};
    }
    return sentence({"must be ", width > 1 ? ".v" + std::to_string(width) : "", ".", wanted.name,
                     ", but ", given.name, " is ", describe_type(*declared)});
  }

  /// What may be put around a register's name.
  [[nodiscard]] std::string decoration(const operand& given, const variable& declared) const {
    if (given.negated && declared.type != scalar_type::pred) return "has a ! but is no predicate";
    if (rule_.written && (given.negated || given.has_offset)) return "must be a plain register";
    if (given.name.starts_with('-') && source_.opcode != "vmad") return "cannot be negated";
    const std::size_t dot = given.name.find('.');
    if (dot == std::string::npos) return {};
    const std::string_view part = std::string_view{given.name}.substr(dot + 1);
    const bool is_element = declared.vector_width > 1 && part.size() == 1 &&
                            part.find_first_of("xyzwrgba") != std::string_view::npos;
    const bool is_video = source_.opcode.starts_with('v') && source_.opcode != "vote";
    return is_element || is_video ? "" : sentence({"has no part .", part});
  }

  [[nodiscard]] std::string pack(const operand& given) const {
    if (given.kind != operand_kind::vector) {
      const auto* declared = symbols_.find(given.name).as<variable>();
      const bool fits =
          declared != nullptr && width_of(given, *declared) > 1 && declared->size() == type_.size;
      return fits ? "" : "must be a vector";
    }
    const std::size_t count = given.elements.size();
    if ((count != 1 && count != 2 && count != 4) || count > type_.size) {
      return sentence({"cannot split .", type_.name, " into ", std::to_string(count), " parts"});
    }
    const auto size = static_cast<unsigned>(type_.size / count);
    const std::string name = std::string{"b"}.append(std::to_string(8 * size));
    for (const operand& part : given.elements) {
      if (rule_.written ? part.name == "_" : is_known_early(part)) continue;
      if (std::string problem = scalar(part, {name, size}); !problem.empty()) return problem;
    }
    return {};
  }

  [[nodiscard]] std::string constant(const operand& given) const {
    if (given.kind != operand_kind::integer) return "must be an integer constant";
    std::string allowed;
    for (std::string_view rest = rule_.detail; !rest.empty();) {
      const std::string_view choice = take_until(rest, '|');
      if (leading_number(choice) == given.value) return {};
      allowed.append(allowed.empty() ? "must be " : " or ").append(choice);
    }
    return allowed;
  }

  [[nodiscard]] std::string address(const operand& given) const {
    const bool indexed = given.kind == operand_kind::list;
    if (given.kind != operand_kind::address && !indexed) return "must be an address in brackets";
    const operand& base = indexed ? given : given.elements.front();
    std::optional<state_space> space;
    const std::size_t position = rule_.detail == "R" ? 1 : 0;
    if (position < match_.spaces.size()) space = match_.spaces[position];
    if (base.kind == operand_kind::integer) {
      const bool allowed = rule_.detail.empty() || space == state_space::local;
      return allowed ? "" : "is a constant address, which only .local memory has";
    }
    const symbol found = symbols_.find(base.name);
    const auto* declared = found.as<variable>();
    if (declared == nullptr) return "must be the address of a variable, or one in a register";
    if (rule_.detail.empty()) return {};
    if (declared->space == state_space::reg) {
      const type_class kind = class_of(declared->type);
      if ((kind == type_class::bits || is_integer_class(kind)) && size_of(declared->type) <= 8) {
        return {};
      }
      return sentence({"needs an integer, but ", base.name, " is ", describe_type(*declared)});
    }
    if (declared->space == state_space::param && found.is_input && source_.opcode == "st") {
      return sentence({"is written, but the parameter ", base.name, " is read-only"});
    }
    const bool has_generic_address =
        declared->space != state_space::constant && declared->space != state_space::param;
    if (space ? *space == declared->space : has_generic_address) return {};
    return sentence({"must be ", space ? "in ." : "generic", space ? name_of(*space) : "", ", but ",
                     base.name, " is in .", name_of(declared->space)});
  }

  const instruction& source_;
  const match& match_;
  const operand_rule& rule_;
  const operand_type& type_;
  const symbol_table& symbols_;
};

}  // namespace

bool holds(scalar_type declared, const operand_type& wanted, bool may_be_wider) {
  if (wanted.size == 0) return true;
  const type_class kind = class_of(declared);
  if (kind == type_class::predicate || wanted.kind == type_class::predicate) {
    return kind == wanted.kind;
  }
  const unsigned size = size_of(declared);
  if (size < wanted.size || (size > wanted.size && !may_be_wider)) return false;
  if (kind == type_class::bits || wanted.kind == type_class::bits) return true;
  // ptxas counts .f16x2 among the integers too.
  if (is_integer_class(wanted.kind))
    return is_integer_class(kind) || declared == scalar_type::f16x2;
  return name_of(declared) == wanted.name;
}

bool constant_fits(operand_kind kind, const operand_type& wanted) {
  if (wanted.size == 0) return true;
  if (kind == operand_kind::integer) return wanted.kind != type_class::floating;
  if (wanted.kind == type_class::bits) return wanted.size == (kind == operand_kind::f32 ? 4 : 8);
  return wanted.name == "f32" || wanted.name == "f64";
}

std::string describe_type(const variable& declared) {
  std::string text;
  if (declared.vector_width > 1) text.append(".v").append(std::to_string(declared.vector_width));
  text.append(".").append(name_of(declared.type));
  for (const std::uint64_t length : declared.dimensions) {
    text.append("[").append(length == 0 ? "" : std::to_string(length)).append("]");
  }
  return text;
}

std::string check_operands(const instruction& source, const match& against,
                           const symbol_table& symbols) {
  const form& row = *against.row;
  const std::size_t count = source.operands.size();
  if (!row.takes(count)) {
    std::string wanted = std::to_string(row.least_operands);
    if (row.open_ended) {
      wanted += " or more";
    } else if (row.operands.size() > row.least_operands) {
      wanted.append(" to ").append(std::to_string(row.operands.size()));
    }
    return sentence({source.mnemonic(), " takes ", wanted, wanted == "1" ? " operand" : " operands",
                     ", not ", std::to_string(count)});
  }
  for (std::size_t i = 0; i < std::min(count, row.operands.size()); ++i) {
    const std::string problem =
        operand_check{source, against, i, symbols}.judge(source.operands[i]);
    if (!problem.empty()) {
      return sentence({"operand ", std::to_string(i + 1), " of ", source.mnemonic(), " "}) +
             problem;
    }
  }
  return {};
}

}  // namespace gantry::ptx
