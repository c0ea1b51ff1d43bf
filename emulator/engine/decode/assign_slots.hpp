#pragma once

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

/// Finds the registers whose value never outlives a straight run of operations, and lets them share
/// rows, which keeps a block's registers in the cache. Returns an estimate of the most 32-bit
/// registers that are in use at once.
u32 assign_slots(function_code& code);

}  // namespace gantry::emulator
