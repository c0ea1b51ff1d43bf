#pragma once

// A function as a control-flow graph, with its names resolved. It points into the function. Invalid
// code gives a graph too, in which whatever is undeclared is left out.

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/ir.hpp"

namespace gantry::ptx::analysis {

/// One scalar register, or one element of a vector register.
using register_id = std::uint32_t;
/// An index that refers to nothing.
inline constexpr std::uint32_t nothing = ~std::uint32_t{0};

/// One appearance of a register in an instruction.
struct mention {
  register_id id;
  std::uint32_t operand;  ///< `nothing` for a guard, and for what is implied.
  bool written;
  bool whole;  ///< Not so in `%r.b0`, or in `%r+1` outside an address.
};

struct step {
  const instruction* source;
  std::uint32_t statement;  ///< Its index in the body.
  std::uint32_t block = 0;
  std::uint32_t first_mention = 0;  ///< Reads come before writes.
  std::uint32_t end_mention = 0;
  /// Zero without a guard. Steps of one block with the same condition all run, or none does.
  std::uint64_t condition = 0;
  /// Between steps with the same number, no name changes its meaning.
  std::uint32_t naming = 0;
  const variable* symbol = nullptr;  ///< The last variable in memory that it names.
};

struct basic_block {
  std::uint32_t first = 0;  ///< Its steps. The block of a `.branchtargets` list has none.
  std::uint32_t end = 0;
  std::vector<std::uint32_t> successors;  ///< A jump comes before a fall-through.
  std::vector<std::uint32_t> predecessors;
  bool may_repeat = false;
};

struct register_facts {
  scalar_type type;
  std::uint32_t writes = 0;
};

struct flow {
  const function* source;
  std::vector<register_facts> registers;
  std::vector<mention> mentions;
  /// The first writes the register parameters, and the last is the `ret` that the closing brace
  /// implies. Neither is in the text.
  std::vector<step> steps;
  std::vector<basic_block> blocks;  ///< The first is the entry, and has no predecessor.

  [[nodiscard]] std::span<const mention> mentions_of(const step& at) const {
    return std::span{mentions}.subspan(at.first_mention, at.end_mention - at.first_mention);
  }

  /// The register of an operand such as `%r` or `[%r+4]`, or `nothing`.
  [[nodiscard]] register_id register_in(const step& at, std::uint32_t operand) const;
};

/// The variables that are declared outside every function.
using module_variables = std::unordered_map<std::string_view, const variable*>;
[[nodiscard]] module_variables variables_of(const unit& source);

/// The function must have a body.
[[nodiscard]] flow make_flow(const function& source, const module_variables& outside);

}  // namespace gantry::ptx::analysis
