#pragma once

#include <string>
#include <vector>

#include "ptx/ir.hpp"
#include "ptx/lexer.hpp"

namespace gantry::ptx {

[[nodiscard]] bool at_variables(const lexer& in);

/// One declaration, from its state space to its semicolon. It may name several variables.
[[nodiscard]] std::vector<variable> parse_variables(lexer& in, linkage link);

/// A list in parentheses, or nothing if none is next.
[[nodiscard]] std::vector<variable> parse_parameters(lexer& in);

/// The text inside `.attribute( )`, or nothing if none is next.
[[nodiscard]] std::string parse_attribute(lexer& in);

/// The directives that follow a function's or a prototype's parameters.
[[nodiscard]] std::vector<directive> parse_header_directives(lexer& in);

/// .pragma, .alias, .file, .loc, or a line of debug data.
[[nodiscard]] directive parse_directive(lexer& in);

}  // namespace gantry::ptx
