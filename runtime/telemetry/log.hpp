#pragma once

#include <string_view>

namespace gantry::detail {

/// Writes a line to standard error. Safe on any thread, and at process exit.
void log_warning(std::string_view message) noexcept;

}  // namespace gantry::detail
