#pragma once

#include <cstdint>
#include <string>

namespace gantry::ptx {

/// How grave a diagnostic is.
enum class severity {
  warning,  ///< The code may still load.
  error,    ///< The code is wrong, or not for this target.
};

/// One finding about PTX.
struct diagnostic {
  ptx::severity severity = ptx::severity::error;  ///< Only an error makes the code invalid.
  std::uint32_t line = 0;    ///< From 1, or zero for code that came from no text.
  std::uint32_t column = 0;  ///< The same, in bytes.
  std::string message;       ///< For people, without the place.
};

}  // namespace gantry::ptx
