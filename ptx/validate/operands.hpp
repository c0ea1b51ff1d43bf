#pragma once

#include <string>

#include "ptx/validate/match.hpp"
#include "ptx/validate/symbols.hpp"

// Both return what is wrong, or nothing. Every name in the instruction must be declared.
namespace gantry::ptx {

[[nodiscard]] std::string check_operands(const instruction& source, const match& against,
                                         const symbol_table& symbols);

[[nodiscard]] std::string check_call(const instruction& source, const symbol_table& symbols);

/// PTX's rule: the sizes agree, and integers and floats mix only by way of a type of bits.
[[nodiscard]] bool holds(scalar_type declared, const operand_type& wanted, bool may_be_wider);

/// Whether a constant can stand where the type is wanted.
[[nodiscard]] bool constant_fits(operand_kind kind, const operand_type& wanted);

/// ".v2.f32", or ".b8[16]".
[[nodiscard]] std::string describe_type(const variable& declared);

}  // namespace gantry::ptx
