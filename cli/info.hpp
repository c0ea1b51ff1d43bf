#pragma once

#include <ostream>

namespace gantry::cli {

enum class format : bool { text, json };

/// Describes the driver, its devices and their limits. Throws gantry::error.
void print_info(std::ostream& out, format style);

}  // namespace gantry::cli
