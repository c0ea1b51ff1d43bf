#pragma once

#include "emulator/engine/decode/builder.hpp"

namespace gantry::emulator {

/// The handler for a call to a function that the driver supplies, such as vprintf. Its `immediate`
/// must be the call site. Null if there is none of that name which fits the call.
[[nodiscard]] handler find_built_in(builder& out, std::string_view name, const call_layout& site);

}  // namespace gantry::emulator
