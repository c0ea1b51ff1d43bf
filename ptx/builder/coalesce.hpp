#pragma once

#include <vector>

#include "ptx/ir.hpp"

namespace gantry::ptx::detail {

/// Takes out the moves that reading and assigning a var leave, where that is plainly safe, so that
/// analyses see a load reach its store. Gives the old indices of those moves, in order.
std::vector<std::size_t> coalesce_moves(std::vector<statement>& body);

}  // namespace gantry::ptx::detail
