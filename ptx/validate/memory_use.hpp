#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/validate/findings.hpp"
#include "ptx/validate/symbols.hpp"

namespace gantry::ptx {

/// For each function with a body, by name: the shared variables and the functions that it uses.
using use_graph = std::unordered_map<std::string_view, std::vector<symbol>>;

/// Each kernel's static shared memory, with that of all it calls, and the unit's constant memory.
/// Padding is not counted, because ptxas may order variables as it likes.
void check_memory_use(const unit& source, const use_graph& uses, findings& out);

}  // namespace gantry::ptx
