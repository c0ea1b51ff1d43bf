#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ptx/validate/need.hpp"

// The rows of the instruction table, as data. Every view is of text that lives for ever.
namespace gantry::ptx {

struct modifier_choice {
  std::string_view name;
  need wants;

  [[nodiscard]] bool fits(std::string_view modifier) const noexcept {
    return name.ends_with('*') ? modifier.starts_with(name.substr(0, name.size() - 1))
                               : modifier == name;
  }
};

/// A place for at most one modifier.
struct modifier_slot {
  std::vector<modifier_choice> choices;
  bool optional = false;
  bool names_feature = false;
};

enum class operand_role : std::uint8_t { value, address, constant, label, labels, pack };

struct operand_rule {
  static constexpr unsigned by_modifier = 1000;
  static constexpr unsigned any_length = 1001;

  operand_role role = operand_role::value;
  /// A value's type, an address's state space, or the constants that are allowed.
  std::string_view detail;
  unsigned length = 0;  ///< Of a vector. Zero for a scalar.
  bool written = false;
  bool may_discard = false;
  bool may_be_address = false;
  bool may_be_special = false;
  bool may_be_wider = false;
  bool may_be_paired = false;
  need wants;
};

struct form {
  std::vector<modifier_slot> slots;
  std::vector<operand_rule> operands;
  std::size_t least_operands = 0;
  bool open_ended = false;
  need wants;

  [[nodiscard]] bool takes(std::size_t count) const noexcept {
    return count >= least_operands && (count <= operands.size() || open_ended);
  }
};

/// In the table's order. Empty for an unknown opcode.
[[nodiscard]] std::span<const form* const> forms_of(std::string_view opcode);

[[nodiscard]] std::vector<std::string_view> known_opcodes();

}  // namespace gantry::ptx
