#include "ptx/analysis/places.hpp"

#include <array>

#include "ptx/analysis/effects.hpp"
#include "ptx/analysis/origins.hpp"

namespace gantry::ptx::analysis {
namespace {

/// Whether the low 32 bits of its result follow from those of its operands.
bool is_word_arithmetic(const instruction& source) {
  constexpr auto allowed =
      std::to_array<std::string_view>({"lo", "wide", "b32", "u32", "s32", "b64", "u64", "s64"});
  return std::ranges::all_of(source.modifiers, [&](const std::string& modifier) {
    return std::ranges::find(allowed, modifier) != allowed.end();
  });
}

/// Runs each block on symbols.
class place_finder {
 public:
  explicit place_finder(const flow& code) : code_{code}, origins_{find_origins(code)} {}

  place_table find() && {
    for (const basic_block& block : code_.blocks) {
      current_ = decltype(current_){};  // Clearing would cost as much as the longest block.
      writes_here_ = decltype(writes_here_){};
      for (std::uint32_t i = block.first; i < block.end; ++i) {
        note_access(i);
        note_results(code_.steps[i], block);
      }
      for (std::uint32_t i = block.first; i < block.end; ++i) {
        const auto found = places_.find(i);
        if (found != places_.end() && code_.steps[i].condition == 0) {
          found->second.stride = stride_of(found->second.address);
        }
      }
    }
    return std::move(places_);
  }

 private:
  using kind = unknown::kind;
  static constexpr std::size_t most_terms = 8;

  [[nodiscard]] linear value_of(register_id id) const {
    if (const auto found = current_.find(id); found != current_.end()) return found->second;
    if (const auto found = fixed_.find(id); found != fixed_.end()) return found->second;
    return linear::of({kind::on_entry, id});
  }

  [[nodiscard]] std::optional<linear> value_of(const step& at, const operand& source,
                                               std::uint32_t position) const {
    linear offset{static_cast<std::uint32_t>(source.value)};
    if (source.kind == operand_kind::integer) return offset;
    if (source.kind != operand_kind::symbol) return {};
    if (const register_id id = code_.register_in(at, position); id != nothing) {
      if (size_of(code_.registers[id].type) < 4) return {};
      return offset.plus(value_of(id));
    }
    if (at.symbol != nullptr && at.symbol->name == source.name) {
      return offset.plus(linear::of({kind::address, reinterpret_cast<std::uintptr_t>(at.symbol)}));
    }
    constexpr auto special = std::to_array<std::string_view>(
        {"%ntid.x", "%ntid.y", "%ntid.z", "%tid.x", "%tid.y", "%tid.z"});
    const std::uint64_t index = std::ranges::find(special, source.name) - special.begin();
    if (index == special.size()) return {};
    return offset.plus(linear::of({index < 3 ? kind::block_size : kind::settled, ~index}));
  }

  [[nodiscard]] std::optional<linear> result_of(const step& at) const {
    const instruction& source = *at.source;
    const std::size_t count = source.operands.size();
    if (at.condition != 0 || count < 2 || count > 4 || !is_word_arithmetic(source) ||
        source.operands[0].kind != operand_kind::symbol || code_.register_in(at, 0) == nothing) {
      return {};
    }
    std::array<linear, 3> inputs;
    for (std::uint32_t i = 1; i < count; ++i) {
      std::optional<linear> input = value_of(at, source.operands[i], i);
      if (!input) return {};
      inputs[i - 1] = std::move(*input);
    }
    const auto& [a, b, c] = inputs;
    const std::string_view opcode = source.opcode;
    if (opcode == "mov" || opcode == "cvt") return a;
    if (opcode == "add") return a.plus(b);
    if (opcode == "sub") return a.minus(b);
    if (opcode == "shl" && b.terms.empty() && b.constant < 32) return c.plus(a, 1U << b.constant);
    if (opcode == "mul" || opcode == "mad") {
      if (b.terms.empty()) return c.plus(a, b.constant);
      if (a.terms.empty()) return c.plus(b, a.constant);
    }
    return {};
  }

  void note_results(const step& at, const basic_block& block) {
    const std::optional<linear> result = result_of(at);
    for (std::uint32_t i = at.first_mention; i < at.end_mention; ++i) {
      const mention& each = code_.mentions[i];
      if (!each.written) continue;
      linear value = result && result->terms.size() <= most_terms
                         ? *result
                         : linear::of({block.may_repeat ? kind::result : kind::settled, i});
      // Its last write, with all others before it in a block that runs once.
      const std::uint32_t seen = block.may_repeat ? 1 : ++writes_here_[each.id];
      const bool lasts = code_.registers[each.id].writes == seen && value.is_fixed();
      current_.erase(each.id);
      (lasts ? fixed_ : current_)[each.id] = std::move(value);
    }
  }

  void note_access(std::uint32_t index) {
    const step& at = code_.steps[index];
    const std::optional<memory_access> access = access_of(*at.source);
    if (!access || access->space != state_space::shared) return;
    const operand& address = address_in(*at.source, *access);
    const register_id id = code_.register_in(at, access->address_operand());
    const bool named = at.symbol != nullptr && at.symbol->name == address.name;
    places_[index] = {
        .base = id != nothing ? origins_[id] : (named ? at.symbol : nullptr),
        .address = value_of(at, address, access->address_operand())
                       .value_or(linear::of({kind::result, code_.mentions.size() + index})),
        .bytes = access->bytes()};
  }

  /// Called at the block's end.
  [[nodiscard]] std::optional<linear> stride_of(const linear& address) const {
    linear stride;
    for (const linear::term& each : address.terms) {
      if (each.value.what == kind::result) return {};
      if (each.value.what != kind::on_entry) continue;
      const linear change =
          value_of(static_cast<register_id>(each.value.id)).minus(linear::of(each.value));
      if (!change.only_up_to(kind::block_size)) return {};
      stride = stride.plus(change, each.factor);
    }
    return stride;
  }

  const flow& code_;
  std::vector<const variable*> origins_;
  std::unordered_map<register_id, linear> fixed_;    ///< Registers that have their last value.
  std::unordered_map<register_id, linear> current_;  ///< Others that this block has written.
  std::unordered_map<register_id, std::uint32_t> writes_here_;
  place_table places_;
};

/// Whether `value` is at least `least` for every block size, and far from wrapping around.
bool is_at_least(const linear& value, std::uint32_t least) {
  constexpr std::int64_t largest_block = 1024;
  if (!value.only_up_to(unknown::kind::block_size)) return false;
  std::int64_t low = static_cast<std::int32_t>(value.constant);
  std::int64_t high = low;
  for (const linear::term& each : value.terms) {
    const std::int64_t factor = static_cast<std::int32_t>(each.factor);
    low += std::min(factor, factor * largest_block);
    high += std::max(factor, factor * largest_block);
  }
  return low >= least && high < std::int64_t{1} << 30;
}

}  // namespace

place_table find_places(const flow& code) {
  return place_finder{code}.find();
}

bool may_overlap(const place& earlier, age when, const place& later) {
  if (earlier.base != nullptr && later.base != nullptr && earlier.base != later.base) {
    // All dynamic shared arrays start at one address.
    return earlier.base->linkage == linkage::external && later.base->linkage == linkage::external;
  }
  linear stride;
  if (when != age::this_pass && !(earlier.address.is_fixed() && later.address.is_fixed())) {
    if (when == age::any || !earlier.stride) return true;
    stride = *earlier.stride;
  }
  // The gap after one pass. If it is wide enough, later passes only widen it.
  const linear gap = later.address.minus(earlier.address).plus(stride);
  const bool above = is_at_least(gap, earlier.bytes) && is_at_least(stride, 0);
  const bool below =
      is_at_least(linear{}.minus(gap), later.bytes) && is_at_least(linear{}.minus(stride), 0);
  return !above && !below;
}

}  // namespace gantry::ptx::analysis
