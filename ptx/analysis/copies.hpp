#pragma once

// A `cp.async` takes the place of the store, so the load moves later and nothing moves earlier.

#include <string>
#include <vector>

#include <gantry/ptx/async_copies.hpp>

#include "ptx/analysis/liveness.hpp"
#include "ptx/analysis/places.hpp"

namespace gantry::ptx::analysis {

struct copy {
  std::uint32_t load;  ///< Steps.
  std::uint32_t store;
  std::uint32_t bytes;
  std::vector<register_id> value;
  bool sole_source = false;    ///< The store never stores anything else.
  bool address_lasts = false;  ///< The load's address operand means the same at the store.
  std::string obstacle;
};

struct copy_findings {
  std::vector<copy> copies;
  place_table places;  ///< Empty if there are no copies.
};

/// A plan with no candidates yet.
[[nodiscard]] copy_plan start_plan(const unit& source, const std::optional<target>& instead);

[[nodiscard]] copy_findings find_copies(const flow& code, const liveness& live,
                                        const copy_plan& plan);

void add_to_plan(copy_plan& plan, const flow& code, const copy_findings& found);

/// Where to wait for the safe copies, by step.
struct wait_points {
  std::vector<bool> before;
  std::vector<bool> after;
};

[[nodiscard]] wait_points place_waits(const flow& code, const copy_findings& found);

/// The function's body with its safe copies rewritten. New registers start with `prefix`.
[[nodiscard]] std::vector<statement> rewrite_body(const flow& code, const copy_findings& found,
                                                  const std::string& prefix);

}  // namespace gantry::ptx::analysis
