#pragma once

// PTX as plain data. It keeps all that ptxas reads, in order, and drops comments and spacing.
// Directives, types and modifiers are named without their dot.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <gantry/ptx/target.hpp>

#include "ptx/types.hpp"

namespace gantry::ptx {

/// Both count from 1; columns count bytes. Zero for code that came from no text.
struct location {
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

enum class operand_kind : std::uint8_t {
  symbol,   ///< `name`, plus the offset `value`: a register, variable, function, label or `_`.
  integer,  ///< `value`, in two's complement.
  f32,      ///< `value` holds the bits.
  f64,      ///< `value` holds the bits.
  address,  ///< `[elements]`, then `name` (.unified). Only textures and tensors have several.
  vector,   ///< `{elements}`
  list,     ///< `(elements)`, in a call. With a name, the array element `name[elements[0]]`.
  pair,     ///< `elements[0]|elements[1]`
  generic,  ///< `generic(name)+value`, in an initialiser.
  masked,   ///< `value(elements[0])`: one byte of an address, in an initialiser.
};

struct operand {
  operand_kind kind = operand_kind::symbol;
  bool negated = false;     ///< `!name`
  bool has_offset = false;  ///< Set even for `name+0`, which ptxas keeps in a debug build.
  std::string name;
  std::uint64_t value = 0;
  std::vector<operand> elements;
};

struct instruction {
  std::string guard;  ///< A predicate register, or empty.
  bool guard_negated = false;
  std::string opcode;                  ///< "ld"
  std::vector<std::string> modifiers;  ///< "global", "v2", "f32"
  std::vector<operand> operands;
  location where;

  /// "ld.global.v2.f32"
  [[nodiscard]] std::string mnemonic() const;
};

[[nodiscard]] bool has_modifier(const instruction& source, std::string_view modifier);

enum class linkage : std::uint8_t { internal, visible, external, weak, common };

/// What `.ptr` says about the memory that a kernel parameter points to.
struct pointee {
  std::optional<state_space> space;
  std::optional<std::uint32_t> alignment;
};

/// One register, range of registers, parameter or variable in memory.
struct variable {
  std::string name;
  state_space space = state_space::reg;
  scalar_type type = scalar_type::b32;
  ptx::linkage linkage = linkage::internal;
  std::uint32_t vector_width = 1;
  std::optional<std::uint32_t> declared_alignment;
  std::optional<std::uint32_t> range;     ///< `%r<4>` declares %r0 to %r3.
  std::vector<std::uint64_t> dimensions;  ///< Zero stands for `[]`.
  std::optional<operand> initialiser;
  std::optional<pointee> points_to;
  std::string attribute;  ///< The text inside `.attribute( )`.
  location where;

  /// In bytes. An open dimension takes its length from the initialiser, or else is zero.
  [[nodiscard]] std::uint64_t size() const noexcept;
  [[nodiscard]] std::uint32_t alignment() const noexcept;
};

struct label {
  std::string name;
  location where;
};

/// A directive with no structure of its own here: .loc, .file, .pragma, .alias, debug data, and
/// those of a function's header, such as .maxntid.
struct directive {
  std::string name;
  std::vector<std::string> arguments;  ///< The text between the commas.
  location where;
};

/// `name: .callprototype (results) _ (parameters);`
struct prototype {
  std::string name;
  std::vector<variable> results;
  std::vector<variable> parameters;
  std::vector<directive> directives;
  location where;
};

/// `name: .branchtargets a, b;` or `name: .calltargets f, g;`
struct target_list {
  std::string name;
  bool for_calls = false;
  std::vector<std::string> targets;
  location where;
};

// Braces are statements, so that a body is a flat list which no pass needs recursion to walk.
struct scope_begin {};
struct scope_end {};

using statement = std::variant<instruction, label, variable, directive, prototype, target_list,
                               scope_begin, scope_end>;

/// A kernel (`.entry`) or a device function (`.func`).
struct function {
  std::string name;
  bool is_kernel = false;
  ptx::linkage linkage = linkage::internal;
  std::string attribute;
  std::vector<variable> results;
  std::vector<variable> parameters;
  std::vector<directive> directives;
  std::optional<std::vector<statement>> body;  ///< Absent in a declaration.
  location where;

  /// The numbers of a directive such as "maxntid". Empty if the function does not have it.
  [[nodiscard]] std::vector<std::uint64_t> directive_values(std::string_view wanted) const;
};

/// Debug data.
struct section {
  std::string name;
  std::vector<std::variant<label, directive>> lines;
};

using item = std::variant<function, variable, directive, section>;

/// One PTX file.
struct unit {
  isa_version version;
  std::string target;                       ///< "sm_75"; see `find_target`.
  std::vector<std::string> target_options;  ///< Such as "debug".
  std::uint32_t address_size = 64;
  std::vector<item> items;
  location version_at, target_at;

  /// The kernels that have a body, in order.
  [[nodiscard]] std::vector<const function*> kernels() const;
  [[nodiscard]] const function* find_kernel(std::string_view name) const noexcept;
};

}  // namespace gantry::ptx
