#pragma once

#include <cstdint>
#include <string_view>

#include "ptx/ir.hpp"

// PTX's constant expressions. Those that throw, throw `parse_error`.
namespace gantry::ptx {

/// An operand within an expression, where the sign of an integer still matters.
struct term {
  operand value;
  bool is_unsigned = false;
};

inline constexpr int additive_precedence = 9;

/// Higher binds tighter. Zero for what is no binary operator.
[[nodiscard]] int precedence_of(std::string_view text) noexcept;

[[nodiscard]] term read_literal(std::string_view text, location where);

/// Both are integers, or both are floats.
[[nodiscard]] term fold(const term& left, std::string_view operation, const term& right,
                        location where);

}  // namespace gantry::ptx
