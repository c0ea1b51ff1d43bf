#pragma once

// Small floats are widened to f32, worked on there, and narrowed again.

#include "emulator/engine/instructions/lowering.hpp"
#include "emulator/engine/instructions/small_floats.hpp"

namespace gantry::emulator {

/// Element `index` of `packed`, as an f32. Element 0 is the lowest.
slot widen_small(builder& out, slot packed, small_float format, u32 index, bool ftz = false);

/// Rounds an f32 or an f64. The bits above the result are zero.
slot narrow_small(builder& out, slot value, small_float format,
                  round_to mode = round_to::nearest_even, bool finite = false);

/// Sets `result` to one element, or to two of `bits` each, the lowest first.
void pack_elements(builder& out, slot result, std::span<const slot> elements, u32 bits);

/// The arithmetic of f16 and bf16, whose type has been taken.
void lower_half(builder& out, instruction_reader& in, small_type type);

}  // namespace gantry::emulator
