#pragma once

#include <gantry/ptx/occupancy.hpp>

namespace gantry::ptx::analysis {

inline constexpr std::uint32_t most_registers = 255;
inline constexpr std::uint32_t most_threads = 1024;

[[nodiscard]] bool has_occupancy_limits(const target& device) noexcept;

/// The most registers that a thread may have if `blocks` blocks of `threads` are to fit at once.
[[nodiscard]] std::uint32_t register_budget(std::uint32_t threads, std::uint32_t blocks) noexcept;

}  // namespace gantry::ptx::analysis
