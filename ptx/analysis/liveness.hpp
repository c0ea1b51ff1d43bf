#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ptx/analysis/flow.hpp"

namespace gantry::ptx::analysis {

/// Predicates, and registers of at most 16, 32, 64 and 128 bits.
using class_counts = std::array<std::uint32_t, 5>;

/// An index into `class_counts`.
[[nodiscard]] std::size_t class_index(scalar_type type) noexcept;

/// The first and the last block that start with a register held.
struct block_span {
  std::uint32_t first = nothing;
  std::uint32_t last = 0;

  [[nodiscard]] bool contains(std::uint32_t block) const { return first <= block && block <= last; }
};

/// A register is *live* where some path reads it before overwriting it, and *held* where it is
/// live and some path has written it. No set is kept for any block, so the size is linear.
struct liveness {
  std::vector<bool> live_after;            ///< For each mention: after its step.
  std::vector<bool> held_on_entry;         ///< For each mention: when its block starts.
  std::vector<class_counts> entry_counts;  ///< For each block: what is held when it starts.
  std::vector<block_span> spans;           ///< For each register.
};

/// Throws `parse_error` for a function that would take more than a few seconds, which needs tens
/// of thousands of registers live across as many blocks.
[[nodiscard]] liveness find_liveness(const flow& code);

}  // namespace gantry::ptx::analysis
