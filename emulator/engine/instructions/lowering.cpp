#include "emulator/engine/instructions/lowering.hpp"

#include <algorithm>
#include <cfenv>

#include "emulator/engine/execute/compute.hpp"
#include "emulator/engine/instructions/halves.hpp"

namespace gantry::emulator {
namespace {

/// Such as pred, b32, bf16x2 and e4m3, but not prmt's modes f4e and b4e.
bool names_a_type(std::string_view modifier) {
  const std::size_t digit = modifier.find_first_not_of("befstu");
  if (digit == 0 || digit > 2) return modifier == "pred";
  return modifier[digit] >= '1' && modifier[digit] <= '9' && !modifier.ends_with('e');
}

}  // namespace

instruction_reader::instruction_reader(const ptx::instruction& source) : source_{source} {
  modifiers_.reserve(source.modifiers.size());
  for (const bool types : {false, true}) {
    for (const std::string& modifier : source.modifiers) {
      if (names_a_type(modifier) == types) modifiers_.emplace_back(modifier);
    }
  }
}

std::string_view instruction_reader::take_first() {
  const std::string_view first = modifiers_.empty() ? "" : modifiers_.front();
  take(first);
  return first;
}

std::string_view instruction_reader::take_last() {
  const std::string_view taken = last();
  if (!modifiers_.empty()) modifiers_.pop_back();
  return taken;
}

bool instruction_reader::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::string_view instruction_reader::take_any(std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) {
    if (take(choice)) return choice;
  }
  return {};
}

ptx::scalar_type instruction_reader::take_type() {
  const auto type = modifiers_.empty() ? std::nullopt : ptx::find_type(modifiers_.back());
  if (!type || ptx::size_of(*type) > 8 || ptx::class_of(*type) == ptx::type_class::opaque)
    unsupported();
  modifiers_.pop_back();
  return *type;
}

int instruction_reader::take_rounding() {
  const std::string_view mode = take_any({"rn", "rz", "rm", "rp"});
  if (mode == "rz") return FE_TOWARDZERO;
  if (mode == "rm") return FE_DOWNWARD;
  return mode == "rp" ? FE_UPWARD : FE_TONEAREST;
}

const lane_function& instruction_reader::take_form(std::string_view stem, std::string_view type) {
  if (!type.empty()) modifiers_.push_back(type);
  std::string form{stem};
  for (const std::string_view modifier : modifiers_) form.append(".").append(modifier);
  modifiers_.clear();
  const lane_function* found = instructions().find_function(form);
  if (found == nullptr) unsupported();
  return *found;
}

void instruction_reader::require_all_taken() const {
  if (!modifiers_.empty()) unsupported();
}

std::span<const ptx::operand> instruction_reader::operands(std::size_t least,
                                                           std::size_t most) const {
  const std::size_t count = source_.operands.size();
  if (count < least || count > most) {
    throw load_error{source_.where.line, "the emulator does not support " + source_.mnemonic() +
                                             " with " + std::to_string(count) + " operands"};
  }
  return source_.operands;
}

void instruction_reader::unsupported() const {
  throw load_error{source_.where.line, "the emulator does not support " + source_.mnemonic()};
}

void lower(builder& out, const ptx::instruction& source) {
  instruction_reader in{source};
  std::optional<slot> guard;
  if (!source.guard.empty()) {
    const symbol* named = out.find(source.guard);
    if (named == nullptr || named->kind != symbol_kind::reg ||
        named->declaration->type != ptx::scalar_type::pred) {
      out.fail("undefined predicate register " + source.guard);
    }
    guard = static_cast<slot>(named->value);
  }
  if (source.opcode == "bra") {
    in.take("uni");
    const symbol& target = out.find(in.operands(1)[0], symbol_kind::label, "label");
    emit_branch(out, static_cast<label_id>(target.value), guard, !source.guard_negated);
  } else {
    const std::optional<label_id> skip = guard ? std::optional{out.make_label()} : std::nullopt;
    if (skip) emit_branch(out, *skip, guard, source.guard_negated);
    const lowering special = instructions().find_lowering(source.opcode);
    (special != nullptr ? special : lower_form)(out, in);
    if (skip) out.place(*skip);
  }
  in.require_all_taken();
}

void lower_form(builder& out, instruction_reader& in) {
  if (const std::optional<small_type> small = find_small_type(in.last())) {
    in.take_last();
    return lower_half(out, in, *small);
  }
  bool ftz = false;
  bool saturate = false;
  int rounding = FE_TONEAREST;
  if (in.last() == "f32" || in.last() == "f64") {
    ftz = in.last() == "f32" && in.take("ftz");
    saturate = in.last() == "f32" && in.take("sat");
    rounding = in.take_rounding();
    in.take_any({"approx", "full"});  // The exact result is within every approximation's bounds.
  }
  const lane_function& function = in.take_form(in.opcode());
  const auto operands = in.operands(function.arity + 1);
  const slot result = out.destination(operands[0], function.result.size);
  emit_form(out, result, function, operands.subspan(1), ftz, rounding);
  if (ftz && function.result.is_f32) out.apply(result, "#flush", {result});
  if (saturate) out.apply(result, "#saturate.f32", {result});
}

void emit_form(builder& out, slot result, const lane_function& function,
               std::span<const ptx::operand> operands, bool ftz, int rounding) {
  std::array<slot, 4> sources{};
  for (std::size_t i = 0; i < function.arity; ++i) {
    sources[i] = out.source(operands[i], function.sources[i].size);
    if (ftz && function.sources[i].is_f32) sources[i] = out.apply("#flush", {sources[i]});
  }
  set_rounding(out.apply(result, function, sources), rounding);
}

void set_rounding(operation& op, int rounding) {
  if (rounding == FE_TONEAREST) return;
  op.execute = compute_rounded;
  op.immediate = static_cast<u64>(rounding);
}

std::span<const ptx::operand> parts_of(const ptx::operand& operand, ptx::operand_kind group) {
  if (operand.kind == group) return operand.elements;
  return {&operand, 1};
}

}  // namespace gantry::emulator
