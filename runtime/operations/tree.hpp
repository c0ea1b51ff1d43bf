#pragma once

#include <gantry/nested.hpp>

#include "runtime/driver/failure.hpp"
#include "runtime/operations/operation.hpp"
#include "runtime/resources/launch_pool.hpp"

namespace gantry::detail {

/// What one nested launch has beside its kernel and arguments.
class tree_state final : public counted {
 public:
  tree_state(launch_pool& pool, const nested_limits& chosen, std::size_t least_pool)
      : limits{chosen}, share{pool, chosen.max_pending, least_pool} {}

  const nested_limits limits;
  launch_pool::claim share;
  /// Where the status word arrives, once it is issued.
  const std::byte* status = nullptr;
};

/// For limits that are in range.
std::size_t ledger_bytes(const nested_limits& limits) noexcept;

/// Once the tree has ended: null, or why it failed. `whose` is its job.
failure_ptr verdict_on(const operation& tree, const std::string& whose);

}  // namespace gantry::detail
