#pragma once

#include <cuda.h>

#include <span>
#include <string_view>

namespace gantry::emulator {

/// One form of a function, as cuGetProcAddress finds it.
struct entry_point {
  std::string_view name;
  int since;
  void* legacy;
  void* per_thread;  ///< Null if it is the same.
};

/// The forms that the emulator lacks. Each logs its name and gives CUDA_ERROR_NOT_SUPPORTED.
std::span<const entry_point> missing_entry_points();

}  // namespace gantry::emulator
