#include <algorithm>
#include <set>
#include <unordered_set>

#include "ptx/analysis/copies.hpp"
#include "ptx/analysis/effects.hpp"

namespace gantry::ptx::analysis {
namespace {

std::string line_of(const step& at) {
  return "line " + std::to_string(at.source->where.line);
}

/// The distinct registers that an access loads or stores, one for each element, or else none.
std::vector<register_id> value_registers(const flow& code, const step& at,
                                         const memory_access& access) {
  std::vector<register_id> value;
  for (const mention& each : code.mentions_of(at)) {
    if (each.operand != 1 - access.address_operand()) continue;
    if (!each.whole || value.size() == access.elements ||
        std::ranges::find(value, each.id) != value.end()) {
      return {};
    }
    value.push_back(each.id);
  }
  if (value.size() != access.elements) value.clear();
  return value;
}

/// Lets a walk skip the steps that do not concern it.
struct step_index {
  std::vector<std::vector<std::uint32_t>> mentioning;  ///< For each register that is stored.
  std::vector<std::vector<std::uint32_t>> writing;
  std::vector<std::uint32_t> conflicts;
  std::vector<std::uint32_t> shared_store;  ///< For each register, one step that stores it.

  explicit step_index(const flow& code)
      : mentioning(code.registers.size()),
        writing(code.registers.size()),
        shared_store(code.registers.size(), nothing) {
    for (std::uint32_t i = 0; i < code.steps.size(); ++i) {
      const step& at = code.steps[i];
      if (effect_of(*at.source) == effect::conflict) conflicts.push_back(i);
      const std::optional<memory_access> access = access_of(*at.source);
      if (!access || !access->is_store || access->space != state_space::shared) continue;
      for (const register_id id : value_registers(code, at, *access)) shared_store[id] = i;
    }
    for (std::uint32_t i = 0; i < code.steps.size(); ++i) {
      for (const mention& each : code.mentions_of(code.steps[i])) {
        if (shared_store[each.id] != nothing) mentioning[each.id].push_back(i);
        if (each.written) writing[each.id].push_back(i);
      }
    }
  }

  static std::uint32_t first_from(const std::vector<std::uint32_t>& steps, std::uint32_t start) {
    const auto found = std::ranges::lower_bound(steps, start);
    return found == steps.end() ? nothing : *found;
  }
};

/// Follows a loaded value along every path, until it is dead.
class value_walk {
 public:
  value_walk(const flow& code, const liveness& live, const step_index& index, copy& found,
             std::uint64_t& budget)
      : code_{code}, live_{live}, index_{index}, found_{found}, budget_{budget} {}

  /// Whether its one use is a store of the same bytes. Sets the copy's store, and any obstacle
  /// that lies between the two.
  bool run() {
    const step& load = code_.steps[found_.load];
    const unsigned alive = all_elements() & ~elements_in(load).dead;
    if (alive != all_elements()) return false;
    paths_.push_back({found_.load + 1, alive, nullptr, load.block});
    while (!paths_.empty()) {
      const path next = paths_.back();
      paths_.pop_back();
      if (!follow(next)) return false;
    }
    if (found_.store != nothing || found_.obstacle.empty()) return found_.store != nothing;
    // The walk was cut short, so the plan names a store that it might have reached.
    return take_store({index_.shared_store[found_.value[0]], alive, nullptr, 0});
  }

 private:
  struct path {
    std::uint32_t next;
    unsigned elements;     ///< One bit for each that still holds what was loaded.
    const step* conflict;  ///< The first step that might have changed the source.
    std::uint32_t block;
  };

  struct touched {
    unsigned read = 0, written = 0, dead = 0;
    unsigned read_as_address = 0;
  };

  [[nodiscard]] unsigned all_elements() const { return (1U << found_.value.size()) - 1; }

  [[nodiscard]] touched elements_in(const step& at) const {
    touched result;
    for (std::uint32_t i = at.first_mention; i < at.end_mention; ++i) {
      const mention& each = code_.mentions[i];
      const auto position = std::ranges::find(found_.value, each.id);
      if (position == found_.value.end()) continue;
      const unsigned bit = 1U << (position - found_.value.begin());
      (each.written ? result.written : result.read) |= bit;
      // Writing a part keeps the rest, which is a use.
      if (!each.whole) result.read |= bit;
      if (!each.written && each.operand != 1) result.read_as_address |= bit;
      if (!live_.live_after[i]) result.dead |= bit;
    }
    return result;
  }

  [[nodiscard]] std::uint32_t next_of_interest(const path& now) const {
    std::uint32_t next =
        now.conflict == nullptr ? step_index::first_from(index_.conflicts, now.next) : nothing;
    for (const register_id id : found_.value) {
      next = std::min(next, step_index::first_from(index_.mentioning[id], now.next));
    }
    return next;
  }

  bool follow(path now) {
    const basic_block& block = code_.blocks[now.block];
    for (; now.next < block.end && now.elements != 0; ++now.next) {
      now.next = next_of_interest(now);
      if (now.next >= block.end) break;
      const step& at = code_.steps[now.next];
      if (!spend(1 + at.end_mention - at.first_mention)) return true;
      const touched here = elements_in(at);
      if ((here.read & now.elements) != 0 && (here.read_as_address != 0 || !take_store(now))) {
        return false;
      }
      if (now.conflict == nullptr && effect_of(*at.source) == effect::conflict) now.conflict = &at;
      now.elements &= ~here.dead;
      if ((here.written & now.elements) == 0) continue;
      if (at.condition != 0) branch({now.next + 1, now.elements, now.conflict, now.block});
      now.elements &= ~here.written;
    }
    if (now.elements == 0 || !spend(block.successors.size())) return true;
    for (const std::uint32_t next : block.successors) {
      const auto may_be_held = [&](register_id id) { return live_.spans[id].contains(next); };
      if (std::ranges::none_of(found_.value, may_be_held)) continue;
      branch({code_.blocks[next].first, now.elements, now.conflict, next});
    }
    return true;
  }

  void branch(const path& next) {
    // The sum is unique, since blocks and their steps rise together. Lists have no steps.
    const basic_block& block = code_.blocks[next.block];
    const std::uint64_t position =
        std::uint64_t{next.block} + (block.first == block.end ? code_.steps.size() + 1 : next.next);
    const std::uint64_t key = position << 9 | next.elements << 1 | (next.conflict != nullptr);
    if (seen_.insert(key).second) paths_.push_back(next);
  }

  bool spend(std::uint64_t work) {
    if (budget_ >= work) {
      budget_ -= work;
      return true;
    }
    found_.obstacle = "the value lives too long to be followed";
    paths_.clear();
    return false;
  }

  bool take_store(const path& now) {
    if (now.elements != all_elements()) return false;
    if (found_.store != now.next) {
      const step& at = code_.steps[now.next];
      const std::optional<memory_access> access = access_of(*at.source);
      if (found_.store != nothing || !access || !access->is_store ||
          access->space != state_space::shared || access->bytes() != found_.bytes ||
          value_registers(code_, at, *access) != found_.value) {
        return false;
      }
      found_.store = now.next;
    }
    if (now.conflict != nullptr && found_.obstacle.empty()) {
      found_.obstacle = "the source may change before the store, at the " +
                        now.conflict->source->opcode + " on " + line_of(*now.conflict);
    }
    return true;
  }

  const flow& code_;
  const liveness& live_;
  const step_index& index_;
  copy& found_;
  std::uint64_t& budget_;
  std::vector<path> paths_;
  std::unordered_set<std::uint64_t> seen_;
};

/// Recognises the usual case, which needs no new register.
void look_between(const flow& code, const step_index& index, copy& found) {
  const step& load = code.steps[found.load];
  const step& store = code.steps[found.store];
  if (load.block != store.block || found.store < found.load) return;
  const register_id address = code.register_in(load, 1);
  const auto is_kept = [&](register_id id) {
    return id == nothing ||
           step_index::first_from(index.writing[id], found.load + 1) >= found.store;
  };
  found.sole_source = (load.condition == 0 || load.condition == store.condition) &&
                      std::ranges::all_of(found.value, is_kept);
  found.address_lasts = found.sole_source && load.naming == store.naming && is_kept(address);
}

/// What is wrong with one end of a copy, if anything. `address` is what is known of it.
std::string judge_end(const flow& code, const step& at, const variable* base,
                      const linear& address) {
  const memory_access access = *access_of(*at.source);
  const std::string end = access.is_store ? "the store" : "the load";
  const std::uint32_t bytes = access.bytes();
  if (!access.ordering.empty()) return end + " is ." + std::string{access.ordering};
  if (!access.is_store && bytes != 16 && has_modifier(*at.source, "cg")) {
    return "the load is .cg, which cp.async allows only for 16 bytes";
  }
  const register_id id = code.register_in(at, access.address_operand());
  const bool usable = id == nothing
                          ? base != nullptr && base->space == access.space
                          : size_of(code.registers[id].type) == 8 ||
                                (access.is_store && size_of(code.registers[id].type) == 4);
  if (!usable) return end + " has a form of address that cp.async does not take";
  if (base == nullptr) return {};
  if (base->alignment() < bytes) {
    return base->name + " is aligned to " + std::to_string(base->alignment()) +
           " bytes, and cp.async needs " + std::to_string(bytes);
  }
  const bool offset_decides = std::ranges::all_of(address.terms, [&](const linear::term& each) {
    return each.value.what == unknown::kind::address || each.factor % bytes == 0;
  });
  if (offset_decides && address.constant % bytes != 0) {
    return end + " is not aligned to " + std::to_string(bytes) + " bytes";
  }
  return {};
}

std::string judge_ends(const flow& code, const copy& found, const place& to) {
  const step& load = code.steps[found.load];
  const linear offset{static_cast<std::uint32_t>(load.source->operands[1].elements[0].value)};
  const std::string obstacle = judge_end(code, load, load.symbol, offset);
  return obstacle.empty() ? judge_end(code, code.steps[found.store], to.base, to.address)
                          : obstacle;
}

/// What rules out every copy of a function, if anything.
std::string judge_function(const flow& code, const copy_plan& plan) {
  if (!plan.has_cp_async) return "cp.async requires sm_80+, target is " + plan.target;
  for (const step& at : code.steps) {
    if (at.source->opcode == "cp" && !has_modifier(*at.source, "bulk")) {
      return "a wait for it would drain the function's own cp.async pipeline, on " + line_of(at);
    }
  }
  return {};
}

/// Each write to a register must update the flag of every vector that it is part of. A bound on
/// those keeps the rewrite linear in size.
void limit_sharing(const flow& code, std::vector<copy>& copies) {
  constexpr unsigned most_vectors = 8;
  std::set<std::vector<register_id>> admitted;
  std::vector<unsigned> vectors(code.registers.size());
  for (copy& each : copies) {
    if (!each.obstacle.empty() || each.sole_source || admitted.contains(each.value)) continue;
    if (std::ranges::any_of(each.value, [&](auto id) { return vectors[id] == most_vectors; })) {
      each.obstacle = "its registers serve too many other copies";
      continue;
    }
    admitted.insert(each.value);
    for (const register_id id : each.value) ++vectors[id];
  }
}

}  // namespace

copy_findings find_copies(const flow& code, const liveness& live, const copy_plan& plan) {
  const step_index index{code};

  // Every load adds to the budget, so a few long walks are afforded and the total stays linear.
  constexpr std::uint64_t budget_of_load = 512;
  std::uint64_t budget = 16 * (code.steps.size() + code.mentions.size());
  copy_findings found;
  for (std::uint32_t i = 0; i < code.steps.size(); ++i) {
    const std::optional<memory_access> access = access_of(*code.steps[i].source);
    if (!access || access->is_store || access->space != state_space::global) continue;
    copy next{i, nothing, access->bytes(), value_registers(code, code.steps[i], *access)};
    const bool fits = next.bytes == 4 || next.bytes == 8 || next.bytes == 16;
    const auto is_stored = [&](register_id id) { return index.shared_store[id] != nothing; };
    if (!fits || next.value.empty() || !std::ranges::all_of(next.value, is_stored)) continue;
    budget += budget_of_load;
    if (value_walk{code, live, index, next, budget}.run()) found.copies.push_back(std::move(next));
  }
  if (found.copies.empty()) return found;

  found.places = find_places(code);
  const std::string for_all = judge_function(code, plan);
  for (copy& each : found.copies) {
    if (!for_all.empty()) each.obstacle = for_all;
    if (each.obstacle.empty()) each.obstacle = judge_ends(code, each, found.places.at(each.store));
    if (each.obstacle.empty()) look_between(code, index, each);
  }
  limit_sharing(code, found.copies);
  return found;
}

}  // namespace gantry::ptx::analysis
