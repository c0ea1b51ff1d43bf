#pragma once

#include "ptx/analysis/flow.hpp"

namespace gantry::ptx::analysis {

/// Cuts the steps into basic blocks, and links those.
void find_blocks(flow& code);

[[nodiscard]] inline bool is_branch(const instruction& source) {
  return source.opcode == "bra" || source.opcode == "brx";
}

}  // namespace gantry::ptx::analysis
