#pragma once

#include <ostream>
#include <string>

#include <gantry/ptx/inspect.hpp>

namespace gantry::cli {

/// All but the diagnostics.
void print_report(std::ostream& out, const std::string& path, const ptx::report& found);

/// One `file:line:column: severity: message` for each.
void print_diagnostics(std::ostream& out, const std::string& path, const ptx::report& found);

[[nodiscard]] std::string name_of(ptx::isa_version version);
[[nodiscard]] const char* name_of(ptx::severity severity);
[[nodiscard]] const char* name_of(ptx::occupancy_limit limit);

}  // namespace gantry::cli
