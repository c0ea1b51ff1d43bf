#pragma once

#include <cstdint>

#include <gantry/ptx/target.hpp>

namespace gantry::ptx {

/// What one block takes from a multiprocessor.
struct block_needs {
  std::uint32_t threads = 0;       ///< Over all three axes.
  std::uint32_t registers = 0;     ///< For each thread.
  std::uint64_t shared_bytes = 0;  ///< Static and dynamic.
  std::uint32_t barriers = 1;      ///< The named barriers that it uses.
};

/// What a multiprocessor runs out of first.
enum class occupancy_limit {
  warps,          ///< Its places for warps.
  blocks,         ///< Its places for blocks, which small blocks use up first.
  registers,      ///< Its register file.
  shared_memory,  ///< Its shared memory, with what the driver reserves for each block.
  barriers,       ///< Its named barriers.
};

/// How well blocks of one size fill a multiprocessor.
struct occupancy {
  std::uint32_t threads = 0;  ///< In a block.
  std::uint32_t blocks = 0;   ///< On a multiprocessor at once. Zero if not even one fits.
  double fraction = 0;        ///< Their share of the warps that it can hold.
  occupancy_limit limited_by = occupancy_limit::warps;  ///< Why no more fit.
};

/// Works it out by the CUDA Toolkit's rules, with no driver. Throws invalid_argument for no
/// threads, or a target before sm_75.
[[nodiscard]] occupancy estimate_occupancy(const target& device, const block_needs& block);

}  // namespace gantry::ptx
