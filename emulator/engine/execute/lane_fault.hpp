#pragma once

#include <string>

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

/// Thrown by an operation. `run` catches it, and adds the kernel, the line and the block.
struct lane_fault {
  fault_kind kind;
  u32 lane;
  std::string cause;
};

}  // namespace gantry::emulator
