#pragma once

#include <cstdint>

namespace gantry::ptx {

/// The memory that a pointer leads to.
enum class space : std::uint8_t {
  global,  ///< Buffers and pinned arrays, which all threads see.
  shared,  ///< One block's.
  local,   ///< One thread's.
};

}  // namespace gantry::ptx
