#pragma once

#include <cstdint>

#include "ptx/ir.hpp"

namespace gantry::ptx::analysis {

/// What an instruction could do to a copy from global to shared memory that is under way.
enum class effect : std::uint8_t {
  none,
  shared_access,  ///< A plain load or store of the block's shared memory.
  generic_read,   ///< It might read the destination.
  /// It might change the source, or let another thread touch either end. So might any instruction
  /// that is not known here.
  conflict,
};

[[nodiscard]] effect effect_of(const instruction& source);

/// The form of an `ld` or an `st`.
struct memory_access {
  bool is_store = false;
  std::optional<state_space> space;  ///< Absent if generic, or in another block.
  std::uint32_t elements = 1;
  std::uint32_t element_bytes = 0;
  std::string_view ordering;  ///< The first modifier that is more than a cache hint.

  [[nodiscard]] std::uint32_t bytes() const { return elements * element_bytes; }
  [[nodiscard]] std::uint32_t address_operand() const { return is_store ? 0 : 1; }
};

/// Absent for any other instruction.
[[nodiscard]] std::optional<memory_access> access_of(const instruction& source);

/// What stands between the brackets.
[[nodiscard]] inline const operand& address_in(const instruction& source,
                                               const memory_access& access) {
  return source.operands[access.address_operand()].elements[0];
}

}  // namespace gantry::ptx::analysis
