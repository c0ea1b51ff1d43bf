#pragma once

#include <string_view>
#include <vector>

#include <gantry/ptx/diagnostic.hpp>
#include <gantry/ptx/target.hpp>

namespace gantry::ptx {

/// What is wrong with PTX text, in the order of its lines: at most 100 findings, and then one that
/// says so. A syntax error is a finding too, and then the only one. Needs no driver.
[[nodiscard]] std::vector<diagnostic> validate(std::string_view text);

/// The same, as if the text named `instead` in its `.target`.
[[nodiscard]] std::vector<diagnostic> validate(std::string_view text, const target& instead);

}  // namespace gantry::ptx
