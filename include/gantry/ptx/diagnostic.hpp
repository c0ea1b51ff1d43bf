#pragma once

#include <cstdint>
#include <string>

namespace gantry::ptx {

enum class severity { warning, error };

/// One finding about PTX. Lines and columns count from 1, columns in bytes. Both are zero for code
/// that came from no text.
struct diagnostic {
  ptx::severity severity;
  std::uint32_t line, column;
  std::string message;
};

}  // namespace gantry::ptx
