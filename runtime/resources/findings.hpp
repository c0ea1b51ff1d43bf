#pragma once

#include <string>

#include "ptx/ir.hpp"

namespace gantry::detail {

/// The lines to add to the driver's refusal of `source`: what the validator finds for its own
/// target, and for the device. Empty if it finds nothing.
std::string describe_findings(const ptx::unit& source, int compute_capability);

}  // namespace gantry::detail
