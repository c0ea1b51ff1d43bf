#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <gantry/detail/signature.hpp>
#include <gantry/shape.hpp>

namespace gantry::ptx {
struct unit;
}

namespace gantry::detail {

/// What PTX says about a kernel, and the driver does not.
struct ptx_facts {
  std::vector<parameter_kind> parameter_kinds;
  /// Empty if they are only numbered, as nvcc's are.
  std::vector<std::string> parameter_names;
  std::optional<extent> required_block;
  bool launches_children = false;
};

using facts_by_kernel = std::map<std::string, ptx_facts, std::less<>>;

facts_by_kernel facts_of(const ptx::unit& unit);

}  // namespace gantry::detail
