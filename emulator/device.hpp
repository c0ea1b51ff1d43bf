#pragma once

#include <cuda.h>

#include <cstdint>

namespace gantry::emulator {

struct device {
  CUdevice ordinal = 0;
  std::uint64_t total_bytes = 0;
  std::uint64_t free_bytes = 0;

  /// The same handle each time that the primary context becomes active.
  CUcontext primary = nullptr;
  unsigned primary_flags = 0;
  std::uint64_t primary_retains = 0;

  CUmemoryPool default_pool = nullptr;
  CUmemoryPool current_pool = nullptr;
};

}  // namespace gantry::emulator
