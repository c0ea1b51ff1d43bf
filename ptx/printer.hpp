#pragma once

#include <string>

#include "ptx/ir.hpp"

namespace gantry::ptx {

/// PTX text that parses back to the same unit.
[[nodiscard]] std::string print(const unit& source);

/// One line with no semicolon, for messages.
[[nodiscard]] std::string print(const instruction& source);

}  // namespace gantry::ptx
