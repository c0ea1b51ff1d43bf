#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <vector>

namespace gantry::ptx::analysis {

/// A value that is not looked into.
struct unknown {
  enum class kind : std::uint8_t {
    // These three never change while a function runs.
    block_size,  ///< %ntid, in the dimension `id`.
    address,     ///< That of a variable.
    settled,     ///< %tid, or a result that is computed once.
    on_entry,    ///< What the register `id` held when this pass through the block began.
    result,      ///< What an instruction gave in this pass.
  };

  kind what;
  std::uint64_t id;

  friend auto operator<=>(const unknown&, const unknown&) = default;
};

/// A constant plus multiples of unknowns, modulo 2^32. That is enough to tell shared addresses
/// apart, and 32-bit and 64-bit arithmetic agree on it.
struct linear {
  struct term {
    unknown value;
    std::uint32_t factor;
  };

  std::uint32_t constant = 0;
  std::vector<term> terms;  ///< Each unknown at most once, and no factor is zero.

  [[nodiscard]] static linear of(unknown value) { return {0, {{value, 1}}}; }

  /// This plus `factor` times `other`.
  [[nodiscard]] linear plus(const linear& other, std::uint32_t factor = 1) const {
    linear sum{constant + other.constant * factor, terms};
    for (const term& each : other.terms) {
      const auto same = std::ranges::find(sum.terms, each.value, &term::value);
      if (same == sum.terms.end()) {
        sum.terms.push_back({each.value, each.factor * factor});
      } else {
        same->factor += each.factor * factor;
      }
    }
    std::erase_if(sum.terms, [](const term& each) { return each.factor == 0; });
    return sum;
  }

  [[nodiscard]] linear minus(const linear& other) const { return plus(other, ~std::uint32_t{0}); }

  /// Whether it has no unknown of a kind after `last`.
  [[nodiscard]] bool only_up_to(unknown::kind last) const {
    return std::ranges::all_of(terms, [&](const term& each) { return each.value.what <= last; });
  }

  [[nodiscard]] bool is_fixed() const { return only_up_to(unknown::kind::settled); }
};

}  // namespace gantry::ptx::analysis
