#include "ptx/analysis/footprint.hpp"

#include <algorithm>
#include <tuple>

#include "ptx/align.hpp"
#include "ptx/parser.hpp"

namespace gantry::ptx::analysis {
namespace {

/// One more than the number of the block's barrier that it uses, or zero.
std::uint32_t barriers_needed(const instruction& source) {
  constexpr std::uint32_t all = 16;
  if (source.opcode != "bar" && source.opcode != "barrier") return 0;
  const std::size_t position = has_modifier(source, "red") ? 1 : 0;
  if (has_modifier(source, "warp") || position >= source.operands.size()) return 0;
  const operand& number = source.operands[position];
  if (number.kind != operand_kind::integer || number.value >= all) return all;
  return static_cast<std::uint32_t>(number.value) + 1;
}

template <class T>
void drop_repeats(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace

std::uint64_t lay_out(std::uint64_t& end, const variable& declared) {
  // Sizes that validation refuses still must not wrap around.
  constexpr std::uint64_t largest = std::uint64_t{1} << 52;
  const std::uint64_t offset = align_up(end, std::max(declared.alignment(), 1U));
  end = std::min(offset + std::min(declared.size(), largest), largest);
  return offset;
}

void footprints::add(const flow& code, std::uint32_t registers) {
  own_use& use = functions_[code.source->name];
  use.registers = registers;
  for (const step& at : code.steps) {
    const instruction& source = *at.source;
    use.barriers = std::max(use.barriers, barriers_needed(source));
    if (at.symbol != nullptr && at.symbol->space == state_space::shared &&
        at.symbol->linkage != linkage::external) {
      use.shared.push_back(at.symbol);
    }
    if (source.opcode != "call" && source.opcode != "mov") continue;
    for (const operand& each : source.operands) {
      if (!each.name.empty() && each.name[0] != '%') use.callees.emplace_back(each.name);
    }
  }
  drop_repeats(use.shared);
  drop_repeats(use.callees);
}

block_needs footprints::needs_of(const function& kernel) {
  constexpr std::uint64_t most_work = std::uint64_t{1} << 24;
  block_needs needs{.barriers = 0};
  std::vector<const variable*> shared;
  ++searches_;
  for (std::vector<std::string_view> work{kernel.name}; !work.empty();) {
    const auto found = functions_.find(work.back());
    work.pop_back();
    if (found == functions_.end() || found->second.last_search == searches_) continue;
    own_use& use = found->second;
    use.last_search = searches_;
    work_ += use.callees.size() + use.shared.size();
    if (work_ > most_work) {
      throw parse_error{kernel.where, "the kernels reach too many functions to be analysed"};
    }
    needs.registers = std::max(needs.registers, use.registers);
    needs.barriers = std::max(needs.barriers, use.barriers);
    shared.insert(shared.end(), use.shared.begin(), use.shared.end());
    work.insert(work.end(), use.callees.begin(), use.callees.end());
  }
  drop_repeats(shared);
  std::ranges::sort(shared, {}, [](const variable* each) {
    return std::tuple{each->where.line, each->where.column};
  });
  for (const variable* each : shared) lay_out(needs.shared_bytes, *each);
  return needs;
}

}  // namespace gantry::ptx::analysis
