#pragma once

#include "emulator/engine/decode/symbols.hpp"

namespace gantry::emulator {

/// Writes a module variable's initial value, with zeros where it has none. Every name that the
/// initialiser may use must be in `module` already. Throws `load_error`.
void initialise(const ptx::variable& declared, const region& storage, module_symbols& module);

}  // namespace gantry::emulator
