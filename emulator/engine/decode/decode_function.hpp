#pragma once

#include "emulator/engine/decode/builder.hpp"

namespace gantry::emulator {

/// `source` has a body. Throws `load_error`.
[[nodiscard]] decoded_function decode_function(const ptx::function& source, module_symbols& module);

}  // namespace gantry::emulator
