#pragma once

// The floating-point formats that are narrower than f32. A double holds each of their values.

#include <optional>
#include <string_view>

#include "emulator/engine/lane_function.hpp"

namespace gantry::emulator {

enum class small_float : u8 { f16, bf16, tf32, e5m2, e4m3, e3m2, e2m3, e2m1, ue8m0 };

enum class round_to : u8 { nearest_even, nearest_away, zero, down, up };

/// One value of a format, or two side by side, as in "f16x2".
struct small_type {
  small_float format{};
  bool pair = false;

  [[nodiscard]] u32 count() const { return pair ? 2 : 1; }
  [[nodiscard]] bool is_half() const { return format <= small_float::bf16; }
};

[[nodiscard]] std::optional<small_type> find_small_type(std::string_view name);

/// The bits that one value takes in a register, padding included.
[[nodiscard]] u32 storage_bits(small_float format);

/// Ignores the bits above the value.
[[nodiscard]] double decode_small(u32 bits, small_float format);

/// Rounds once. With `finite`, or in a format that has no infinity, overflow gives the largest
/// value.
[[nodiscard]] u32 encode_small(double value, small_float format,
                               round_to mode = round_to::nearest_even, bool finite = false);

}  // namespace gantry::emulator
