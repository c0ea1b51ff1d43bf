#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <gantry/ptx/diagnostic.hpp>
#include <gantry/ptx/target.hpp>

namespace gantry::ptx {

/// What is wrong with PTX text, for its own target or for `instead`. The findings are in the order
/// of their lines: at most 100, and then one that says so. A syntax error is a finding too, and
/// then the only one. Needs no driver.
[[nodiscard]] std::vector<diagnostic> validate(std::string_view text,
                                               const std::optional<target>& instead = {});

}  // namespace gantry::ptx
