#pragma once

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

/// Gives faster handlers to plain loads whose values are used once, by the arithmetic just after
/// them. No operation moves, and each handler falls back on the one that it replaces.
void add_shortcuts(function_code& code);

}  // namespace gantry::emulator
