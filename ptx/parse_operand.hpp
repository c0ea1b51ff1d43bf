#pragma once

#include <cstdint>

#include "ptx/ir.hpp"
#include "ptx/lexer.hpp"

namespace gantry::ptx {

/// An instruction's operand or an initialiser. Constant expressions are folded.
[[nodiscard]] operand parse_operand(lexer& in);

/// A call's operand, where parentheses hold a list and not an expression.
[[nodiscard]] operand parse_call_operand(lexer& in);

/// One integer literal, of at most `limit`.
[[nodiscard]] std::uint64_t parse_count(lexer& in, std::uint64_t limit);

}  // namespace gantry::ptx
