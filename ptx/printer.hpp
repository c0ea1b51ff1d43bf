#pragma once

#include <string>

#include "ptx/ir.hpp"

namespace gantry::ptx {

/// A directive of this name prints as a comment. Its one argument must be printable ASCII.
inline constexpr std::string_view comment_directive = "//";

/// PTX text that parses back to the same unit.
[[nodiscard]] std::string print(const unit& source);

/// One line with no semicolon, for messages.
[[nodiscard]] std::string print(const instruction& source);

}  // namespace gantry::ptx
