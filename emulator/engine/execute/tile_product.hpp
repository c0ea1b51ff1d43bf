#pragma once

// The steps of a tiled product: each is two loads from shared memory, and a fused multiply-add of
// them to the last step's sum. In each run of lanes, one factor is the same and the other is a row
// of adjacent values. The multiply-add's `immediate` counts the steps from there on.

#include "emulator/engine/code.hpp"

namespace gantry::emulator {

inline constexpr u32 most_tile_steps = 32;

/// For a step's first load. It does all the steps at once and skips their operations, or else it
/// does only that load.
[[nodiscard]] handler tile_product_handler();

}  // namespace gantry::emulator
