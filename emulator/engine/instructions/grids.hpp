#pragma once

// What reaches beyond one block: clusters and the device runtime.

#include "emulator/engine/instructions/lowering.hpp"

namespace gantry::emulator {

/// `barrier.cluster`, with that modifier already taken.
void lower_cluster_barrier(builder& out, instruction_reader& in);

/// The handler for a call to the device runtime, whose `immediate` must be the call site. Null if
/// `name` is none of its functions.
[[nodiscard]] handler find_device_runtime_call(builder& out, const std::string& name,
                                               const call_layout& site);

}  // namespace gantry::emulator
