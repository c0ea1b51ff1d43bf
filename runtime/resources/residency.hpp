#pragma once

#include "runtime/resources/kernel_state.hpp"

namespace gantry::detail {

/// How many blocks of this size one multiprocessor holds at once.
inline unsigned blocks_per_multiprocessor(const kernel_state& kernel, unsigned threads,
                                          std::size_t shared_bytes) {
  return kernel.remember({kernel_state::resident_blocks, threads, shared_bytes}, [&] {
    int blocks = 0;
    kernel.device.check(kernel.device.api.occupancy_blocks(&blocks, kernel.handle,
                                                           static_cast<int>(threads), shared_bytes),
                        "asking for the occupancy of kernel " + in_quotes(kernel.name));
    return static_cast<unsigned>(blocks);
  });
}

}  // namespace gantry::detail
