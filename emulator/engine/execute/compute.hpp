#pragma once

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

/// Applies the operation's lane function to the active lanes, in the cheapest way that is right.
void compute(block& state, const operation& op);

/// The same, under the <cfenv> rounding mode in `immediate`.
void compute_rounded(block& state, const operation& op);

}  // namespace gantry::emulator
