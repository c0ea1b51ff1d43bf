#pragma once

#include <vector>

#include "ptx/analysis/flow.hpp"

namespace gantry::ptx::analysis {

/// For each register, the shared variable that it always points into, or null. As in C++, an
/// address plus an offset is taken to stay within its variable.
[[nodiscard]] std::vector<const variable*> find_origins(const flow& code);

}  // namespace gantry::ptx::analysis
