#pragma once

#include <cstdint>

namespace gantry::emulator {

/// Spreads nearby numbers over all 64 bits.
constexpr std::uint64_t scramble(std::uint64_t value) {
  for (int round = 0; round < 3; ++round) {
    value = (value + 1) * 0x9e37'79b9'7f4a'7c15;
    value ^= value >> 29;
  }
  return value;
}

}  // namespace gantry::emulator
