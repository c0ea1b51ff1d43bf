#pragma once

#include <cstdint>

// The small floats, as they lie in memory.
namespace gantry::ptx {

/// An IEEE 754 float of 16 bits, laid out as CUDA's `__half`.
struct half {
  std::uint16_t bits;  ///< A sign, 5 bits of exponent and 10 of fraction.
};

/// The upper half of a float, laid out as CUDA's `__nv_bfloat16`.
struct bfloat16 {
  std::uint16_t bits;  ///< A sign, 8 bits of exponent and 7 of fraction.
};

/// Two halves in one register.
struct half2 {
  std::uint32_t bits;  ///< The first is in the low 16.
};

/// Two bfloat16 values in one register.
struct bfloat16x2 {
  std::uint32_t bits;  ///< The first is in the low 16.
};

}  // namespace gantry::ptx
