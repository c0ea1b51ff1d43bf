#pragma once

#include <algorithm>
#include <cstddef>

#include "runtime/graph/sightings.hpp"

namespace gantry::detail {

/// Whether a sequence that is not cached is worth building. Each build spends a credit, which comes
/// back when the graph is used again. With none left, a sequence must first prove that it recurs.
class build_policy {
 public:
  static constexpr unsigned proof = 16;

  explicit build_policy(std::size_t cache_entries) noexcept
      : most_{2 * cache_entries + 8}, credits_{most_} {}

  bool should_build(std::uint64_t hash) noexcept {
    if (credits_ == 0) return refused_.seen(hash, proof);
    --credits_;
    return true;
  }

  void paid_off() noexcept { credits_ = std::min(credits_ + 1, most_); }

 private:
  std::size_t most_;
  std::size_t credits_;
  sightings refused_;
};

}  // namespace gantry::detail
