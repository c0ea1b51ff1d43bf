#pragma once

#include <optional>
#include <vector>

#include <gantry/ptx/validate.hpp>

#include "ptx/ir.hpp"

namespace gantry::ptx {

[[nodiscard]] std::vector<diagnostic> validate(const unit& source,
                                               std::optional<target> instead = {});

struct requirements {
  target least_target;    ///< sm_75 or later.
  isa_version least_isa;  ///< Enough to name `least_target` too.
};

/// What the unit's features need, whatever its header says.
[[nodiscard]] requirements least_requirements(const unit& source);

}  // namespace gantry::ptx
