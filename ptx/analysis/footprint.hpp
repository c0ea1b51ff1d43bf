#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include <gantry/ptx/occupancy.hpp>

#include "ptx/analysis/flow.hpp"

namespace gantry::ptx::analysis {

/// Adds up what kernels take from a multiprocessor, through the functions that they call.
class footprints {
 public:
  void add(const flow& code, std::uint32_t registers);

  /// Call it once every function is added. It leaves `threads` at zero. Throws `parse_error`
  /// once the kernels together have followed millions of calls.
  [[nodiscard]] block_needs needs_of(const function& kernel);

 private:
  struct own_use {
    std::uint32_t registers = 0;
    std::uint32_t barriers = 0;
    std::vector<const variable*> shared;
    std::vector<std::string_view> callees;  ///< With the functions whose address it takes.
    std::uint32_t last_search = 0;
  };

  std::unordered_map<std::string_view, own_use> functions_;
  std::uint32_t searches_ = 0;
  std::uint64_t work_ = 0;
};

/// The offset of a variable that is put after `end`, which then moves past it.
std::uint64_t lay_out(std::uint64_t& end, const variable& declared);

}  // namespace gantry::ptx::analysis
