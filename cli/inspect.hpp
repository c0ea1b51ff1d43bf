#pragma once

#include <optional>
#include <string>

namespace gantry::cli {

struct inspect_options {
  std::string path;
  std::optional<std::string> target;
  bool json = false;
  bool rewrite_copies = false;
};

/// Prints the report, and says whether it is free of errors. Throws gantry::error for a bad target
/// or file.
[[nodiscard]] bool inspect(const inspect_options& options);

}  // namespace gantry::cli
