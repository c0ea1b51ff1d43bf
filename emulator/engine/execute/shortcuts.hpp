#pragma once

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

/// Gives faster handlers to moves, sums, parameters, and to plain loads whose one use is the
/// arithmetic just after them. No operation moves, and each handler falls back on the one that it
/// replaces.
void add_shortcuts(function_code& code);

}  // namespace gantry::emulator
