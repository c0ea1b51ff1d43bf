#pragma once

// What the lowerings share.

#include <span>

#include "emulator/engine/decode/builder.hpp"
#include "emulator/engine/instructions/table.hpp"

namespace gantry::emulator {

/// Hands out an instruction's parts. A modifier that nothing takes makes it unsupported.
class instruction_reader {
 public:
  /// Types come last, wherever the text has them.
  explicit instruction_reader(const ptx::instruction& source);

  [[nodiscard]] const std::string& opcode() const { return source_.opcode; }

  bool take(std::string_view modifier);
  /// The first of `choices` that is present, or nothing.
  std::string_view take_any(std::initializer_list<std::string_view> choices);
  /// Empty if none is left.
  std::string_view take_first();
  std::string_view take_last();
  /// The last modifier, which must be a type of at most 64 bits.
  ptx::scalar_type take_type();
  /// The <cfenv> mode that .rn, .rz, .rm or .rp names.
  int take_rounding();
  /// The entry in the table for `stem`, then all the remaining modifiers, then `type` if given.
  const lane_function& take_form(std::string_view stem, std::string_view type = {});
  void require_all_taken() const;

  [[nodiscard]] std::size_t modifiers_left() const { return modifiers_.size(); }
  /// A modifier by its distance from the end. Empty if there is none.
  [[nodiscard]] std::string_view last(std::size_t back = 0) const {
    return back < modifiers_.size() ? modifiers_.rbegin()[static_cast<std::ptrdiff_t>(back)] : "";
  }

  [[nodiscard]] std::span<const ptx::operand> operands(std::size_t least, std::size_t most) const;
  [[nodiscard]] std::span<const ptx::operand> operands(std::size_t count) const {
    return operands(count, count);
  }

  void require_no_operands() const { static_cast<void>(operands(0)); }

  [[noreturn]] void unsupported() const;

 private:
  const ptx::instruction& source_;
  std::vector<std::string_view> modifiers_;
};

/// Emits one instruction, with its guard.
void lower(builder& out, const ptx::instruction& source);

/// The lowering of a form: a destination, then sources, with .ftz, .sat and rounding as steps.
void lower_form(builder& out, instruction_reader& in);

/// Emits `function`. Its sources are resolved from `operands`, and flushed to zero if `ftz`.
void emit_form(builder& out, slot result, const lane_function& function,
               std::span<const ptx::operand> operands, bool ftz, int rounding);

/// Makes a computing operation use a <cfenv> rounding mode.
void set_rounding(operation& op, int rounding);

/// The parts of `{a, b}` or `a|b`, or else the operand itself.
[[nodiscard]] std::span<const ptx::operand> parts_of(const ptx::operand& operand,
                                                     ptx::operand_kind group);

/// One, unless the instruction has .v2, .v4 or .v8.
u32 take_vector_size(instruction_reader& in);
/// Generic if the instruction names none.
memory_space take_space(instruction_reader& in);
/// Returns how many more operands the instruction has: one if it takes a cache policy.
std::size_t take_cache_hints(instruction_reader& in);

/// Waits for all the threads of the warp that have not exited.
void emit_warp_meeting(builder& out);

void emit_branch(builder& out, label_id target, std::optional<slot> predicate = {},
                 bool when = true);
void emit_exit(builder& out);
/// Exits from a kernel, or returns from a device function.
void emit_function_end(builder& out);

// Registers pass to and from functions through local memory. `value` is the first slot of one.
stack_range reserve_register_home(builder& out, const symbol& named);
void store_to_stack(builder& out, slot value, stack_range home);
void load_from_stack(builder& out, slot value, stack_range home);

}  // namespace gantry::emulator
