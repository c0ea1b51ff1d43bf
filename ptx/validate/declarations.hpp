#pragma once

#include "ptx/validate/findings.hpp"
#include "ptx/validate/symbols.hpp"

// What can be judged of a declaration by itself.
namespace gantry::ptx {

void check_header(const unit& source, findings& out);

/// A register, parameter or variable, before it is itself declared.
void check_variable(const variable& declared, const symbol_table& symbols, findings& out);

/// Its linkage and directives, and the size of a kernel's parameters.
void check_signature(const function& declared, findings& out);

void check_directive(const directive& entry, const symbol_table& symbols, findings& out);

[[nodiscard]] bool same_signature(const function& first, const function& second);

}  // namespace gantry::ptx
