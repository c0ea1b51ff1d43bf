#pragma once

#include <optional>
#include <unordered_map>

#include "ptx/analysis/flow.hpp"
#include "ptx/analysis/linear.hpp"

namespace gantry::ptx::analysis {

/// The bytes that a shared load or store touches.
struct place {
  const variable* base = nullptr;  ///< Null if unknown.
  linear address;
  std::uint32_t bytes = 0;
  /// How far the address moves in each pass of a block that jumps to itself. Absent for a guarded
  /// access, whose address may wrap around while it is skipped.
  std::optional<linear> stride;
};

/// By step, for every shared `ld` and `st`.
using place_table = std::unordered_map<std::uint32_t, place>;
[[nodiscard]] place_table find_places(const flow& code);

/// When one access ran, as seen from a later one.
enum class age : std::uint8_t {
  this_pass,     ///< Through the same block.
  earlier_pass,  ///< Through the same block, which has jumped only to itself since.
  any,
};

/// False only if one thread's two accesses cannot share a byte.
[[nodiscard]] bool may_overlap(const place& earlier, age when, const place& later);

}  // namespace gantry::ptx::analysis
