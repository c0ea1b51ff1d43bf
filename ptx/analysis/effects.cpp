#include "ptx/analysis/effects.hpp"

#include <algorithm>
#include <array>

namespace gantry::ptx::analysis {
namespace {

// They touch no memory and meet no other thread.
constexpr auto harmless_opcodes = std::to_array<std::string_view>(
    {"abs", "add",  "addc",  "and",      "bfe",  "bfi",   "bfind", "bmsk",  "bra",      "brev",
     "brx", "clz",  "cnot",  "copysign", "cos",  "cvt",   "cvta",  "div",   "dp2a",     "dp4a",
     "ex2", "fma",  "fns",   "isspacep", "lg2",  "lop3",  "mad",   "mad24", "madc",     "max",
     "min", "mov",  "mul",   "mul24",    "neg",  "not",   "or",    "popc",  "prefetch", "prmt",
     "rcp", "rem",  "rsqrt", "sad",      "selp", "set",   "setp",  "shf",   "shl",      "shr",
     "sin", "slct", "sqrt",  "sub",      "subc", "szext", "tanh",  "testp", "xor"});
static_assert(std::ranges::is_sorted(harmless_opcodes));

bool is_cache_hint(std::string_view modifier) {
  constexpr auto hints =
      std::to_array<std::string_view>({"weak", "nc", "ca", "cg", "cs", "lu", "wb"});
  return modifier.starts_with("L1::") || modifier.starts_with("L2::") ||
         std::ranges::find(hints, modifier) != hints.end();
}

}  // namespace

std::optional<memory_access> access_of(const instruction& source) {
  memory_access access{.is_store = source.opcode == "st"};
  if ((!access.is_store && source.opcode != "ld") || source.operands.size() < 2) return {};
  const operand& address = source.operands[access.address_operand()];
  if (address.kind != operand_kind::address || address.elements.size() != 1) return {};
  for (const std::string_view modifier : source.modifiers) {
    if (const auto type = find_type(modifier)) {
      access.element_bytes = size_of(*type);
    } else if (modifier == "v2" || modifier == "v4" || modifier == "v8") {
      access.elements = modifier[1] - '0';
    } else if (modifier == "shared::cta") {
      access.space = state_space::shared;
    } else if (modifier.starts_with("param")) {
      access.space = state_space::param;
    } else if (const auto space = find_space(modifier)) {
      access.space = space;
    } else if (access.ordering.empty() && !is_cache_hint(modifier)) {
      access.ordering = modifier;
    }
  }
  return access;
}

effect effect_of(const instruction& source) {
  const std::optional<memory_access> access = access_of(source);
  if (!access) {
    const bool harmless =
        std::ranges::binary_search(harmless_opcodes, std::string_view{source.opcode});
    return harmless ? effect::none : effect::conflict;
  }
  if (!access->ordering.empty()) return effect::conflict;
  if (!access->space) return access->is_store ? effect::conflict : effect::generic_read;
  if (access->space == state_space::shared) return effect::shared_access;
  return access->is_store && access->space == state_space::global ? effect::conflict : effect::none;
}

}  // namespace gantry::ptx::analysis
