#pragma once

#include <cstddef>
#include <string>

#include <gantry/ptx/validate.hpp>

namespace gantry::ptx {

// The emulator's log and the runtime's errors list findings alike, so that the runtime can leave
// out those that the log has.

inline constexpr std::size_t most_findings_listed = 20;
inline constexpr const char* more_findings_line = "and more, which gantry::ptx::validate lists";

[[nodiscard]] inline std::string finding_line(const diagnostic& found) {
  return "line " + std::to_string(found.line) + ", column " + std::to_string(found.column) +
         (found.severity == severity::error ? ": error: " : ": warning: ") + found.message;
}

}  // namespace gantry::ptx
