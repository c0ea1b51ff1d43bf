#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string>

namespace gantry::emulator {

/// An address, for a fault's report.
inline std::string to_hex(std::uint64_t address) {
  std::array<char, 16> digits{};
  return std::string{"0x"}.append(digits.data(),
                                  std::to_chars(digits.begin(), digits.end(), address, 16).ptr);
}

}  // namespace gantry::emulator
