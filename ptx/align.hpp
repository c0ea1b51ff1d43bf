#pragma once

#include <cstdint>

namespace gantry::ptx {

/// The least multiple of `alignment` that is not below `value`.
constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) noexcept {
  return (value + alignment - 1) / alignment * alignment;
}

}  // namespace gantry::ptx
