#pragma once

#include <string>

#include "runtime/driver/table.hpp"

namespace gantry::detail {

struct driver_choice {
  const driver* api;
  /// Why `auto` took the emulator, if it did.
  std::string fallback_reason;
};

/// Loads what GANTRY_DRIVER names. Throws no_device or driver_error. Thread-safe.
driver_choice choose_driver();

}  // namespace gantry::detail
