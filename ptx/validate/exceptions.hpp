#pragma once

#include "ptx/validate/findings.hpp"
#include "ptx/validate/symbols.hpp"

namespace gantry::ptx {

/// The rules that the table's notation cannot state, for an instruction that fits a row of it.
void check_exceptions(const instruction& source, const symbol_table& symbols, findings& out);

}  // namespace gantry::ptx
