#include "ptx/analysis/origins.hpp"

namespace gantry::ptx::analysis {
namespace {

/// A register only ever moves down this list, so each is revisited at most twice.
struct origin {
  enum { unset, known, mixed } state = unset;
  const variable* base = nullptr;  ///< When known, null stands for a plain number.

  [[nodiscard]] bool is_number() const { return state == known && base == nullptr; }
  friend bool operator==(const origin&, const origin&) = default;
};

origin either(const origin& a, const origin& b) {
  if (a.state == origin::unset || a == b) return b;
  return b.state == origin::unset ? a : origin{origin::mixed};
}

/// Whether an address in this operand comes through to the result, perhaps with an offset.
bool carries_address(const instruction& source, std::uint32_t position) {
  if (source.operands[0].kind != operand_kind::symbol ||
      source.operands[position].kind != operand_kind::symbol) {
    return false;
  }
  const std::string_view opcode = source.opcode;
  if (opcode == "mov" || opcode == "cvt" || opcode == "sub") return position == 1;
  return opcode == "add" || (opcode == "mad" && position == 3);
}

origin origin_of_result(const flow& code, const step& at, const std::vector<origin>& origins) {
  const instruction& source = *at.source;
  origin result{origin::known};
  // What comes from memory owes nothing to its address, nor a comparison to its operands.
  if (source.opcode == "ld" || source.opcode == "atom" || source.opcode == "setp") return result;
  if (at.symbol != nullptr && at.symbol->space == state_space::shared) {
    result = source.opcode == "mov" ? origin{origin::known, at.symbol} : origin{origin::mixed};
  }
  for (const mention& each : code.mentions_of(at)) {
    if (each.written || each.operand == nothing) continue;
    const origin& input = origins[each.id];
    if (input.state == origin::unset) return input;
    if (input.is_number()) continue;
    const bool passes = result.is_number() && carries_address(source, each.operand);
    result = passes ? input : origin{origin::mixed};
  }
  return result;
}

}  // namespace

std::vector<const variable*> find_origins(const flow& code) {
  std::vector<std::vector<const step*>> readers(code.registers.size());
  std::vector<const step*> work;
  for (auto at = code.steps.rbegin(); at != code.steps.rend(); ++at) {
    work.push_back(&*at);
    for (const mention& each : code.mentions_of(*at)) {
      if (!each.written) readers[each.id].push_back(&*at);
    }
  }
  std::vector<origin> origins(code.registers.size());
  std::vector<bool> queued(code.steps.size(), true);
  while (!work.empty()) {
    const step& at = *work.back();
    work.pop_back();
    queued[&at - code.steps.data()] = false;
    const origin result = origin_of_result(code, at, origins);
    for (const mention& each : code.mentions_of(at)) {
      if (!each.written || either(origins[each.id], result) == origins[each.id]) continue;
      origins[each.id] = either(origins[each.id], result);
      for (const step* reader : readers[each.id]) {
        if (!queued[reader - code.steps.data()]) work.push_back(reader);
        queued[reader - code.steps.data()] = true;
      }
    }
  }
  std::vector<const variable*> bases;
  bases.reserve(origins.size());
  for (const origin& each : origins) bases.push_back(each.base);
  return bases;
}

}  // namespace gantry::ptx::analysis
