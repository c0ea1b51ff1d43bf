#pragma once

#include <gantry/ptx/pressure.hpp>

#include "ptx/analysis/liveness.hpp"

namespace gantry::ptx::analysis {

struct pressure_finding {
  register_pressure peaks;
  location worst;  ///< Where the total peaks.
};

[[nodiscard]] pressure_finding find_pressure(const flow& code, const liveness& live);

}  // namespace gantry::ptx::analysis
