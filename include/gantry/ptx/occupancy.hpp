#pragma once

#include <cstdint>

#include <gantry/ptx/target.hpp>

namespace gantry::ptx {

/// What one block takes from a multiprocessor.
struct block_needs {
  std::uint32_t threads = 0;
  std::uint32_t registers = 0;     ///< For each thread.
  std::uint64_t shared_bytes = 0;  ///< Static and dynamic.
  std::uint32_t barriers = 1;
};

enum class occupancy_limit { warps, blocks, registers, shared_memory, barriers };

struct occupancy {
  std::uint32_t threads = 0;  ///< In a block.
  std::uint32_t blocks = 0;   ///< On a multiprocessor at once. Zero if not even one fits.
  double fraction = 0;        ///< Their share of the warps that it can hold.
  occupancy_limit limited_by = occupancy_limit::warps;
};

/// Needs no driver. Throws `errc::invalid_argument` for no threads, or a target before sm_75.
[[nodiscard]] occupancy estimate_occupancy(const target& device, const block_needs& block);

}  // namespace gantry::ptx
