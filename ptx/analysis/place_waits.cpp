// A wait goes just before the first instruction, on each path, that could tell a copy under way
// from a finished one.

#include <algorithm>
#include <set>

#include "ptx/analysis/blocks.hpp"
#include "ptx/analysis/copies.hpp"
#include "ptx/analysis/effects.hpp"

namespace gantry::ptx::analysis {
namespace {

/// Waits and the sets of pending copies only ever grow, so the search ends, and errs towards a
/// needless wait.
class wait_placer {
 public:
  wait_placer(const flow& code, const copy_findings& found)
      : code_{code},
        places_{found.places},
        waits_{std::vector<bool>(code.steps.size()), std::vector<bool>(code.steps.size())},
        is_copy_(code.steps.size()),
        arriving_(code.blocks.size()),
        circling_(code.blocks.size()) {
    for (const copy& each : found.copies) {
      if (!each.obstacle.empty()) continue;
      is_copy_[each.store] = true;
      work_.insert(code.steps[each.store].block);
    }
  }

  wait_points place() && {
    while (!work_.empty()) visit(work_.extract(work_.begin()).value());
    return std::move(waits_);
  }

 private:
  /// Each access is compared with every pending copy, so their number has a bound.
  static constexpr std::size_t most_pending = 64;

  struct pending {
    std::uint32_t store;
    age when;
  };

  [[nodiscard]] bool must_wait(std::uint32_t index, const std::vector<pending>& under_way) const {
    if (under_way.empty()) return false;
    const effect kind = effect_of(*code_.steps[index].source);
    if (kind != effect::shared_access) return kind != effect::none;
    return std::ranges::any_of(under_way, [&](const pending& each) {
      return may_overlap(places_.at(each.store), each.when, places_.at(index));
    });
  }

  [[nodiscard]] bool is_loop(std::uint32_t block) const {
    const std::vector<std::uint32_t>& next = code_.blocks[block].successors;
    return std::ranges::find(next, block) != next.end();
  }

  void visit(std::uint32_t index) {
    const basic_block& block = code_.blocks[index];
    std::vector<pending> under_way;
    for (const std::uint32_t store : arriving_[index]) under_way.push_back({store, age::any});
    for (const std::uint32_t store : circling_[index]) {
      under_way.push_back({store, age::earlier_pass});
    }
    for (std::uint32_t i = block.first; i < block.end; ++i) {
      if (waits_.before[i] || under_way.size() > most_pending || must_wait(i, under_way)) {
        waits_.before[i] = true;
        under_way.clear();
      }
      if (is_copy_[i]) under_way.push_back({i, age::this_pass});
    }
    for (const std::uint32_t& next : block.successors) {
      if (block.first != block.end && next != index && would_wait_in_loop(next, under_way)) {
        const std::uint32_t last = block.end - 1;
        const bool jumps = &next == block.successors.data() && is_branch(*code_.steps[last].source);
        (jumps ? waits_.before : waits_.after)[last] = true;
        if (jumps) return;
        continue;
      }
      for (const pending& each : under_way) {
        if (next == index && each.when == age::any) continue;
        std::set<std::uint32_t>& known = (next == index ? circling_ : arriving_)[next];
        // One past the bound is enough to make the block start with a wait.
        const bool full = known.size() > most_pending;
        if (!full && known.insert(each.store).second) work_.insert(next);
      }
    }
  }

  /// A wait inside a loop would also stop the loop's own copies from overlapping, so it is better
  /// made on the way in.
  [[nodiscard]] bool would_wait_in_loop(std::uint32_t index, std::vector<pending> under_way) const {
    if (under_way.empty() || !is_loop(index)) return false;
    for (pending& each : under_way) each.when = age::any;
    const basic_block& loop = code_.blocks[index];
    constexpr std::uint32_t look_ahead = 512;
    for (std::uint32_t i = loop.first; i < std::min(loop.end, loop.first + look_ahead); ++i) {
      if (must_wait(i, under_way)) return true;
    }
    return false;
  }

  const flow& code_;
  const place_table& places_;
  wait_points waits_;
  std::vector<bool> is_copy_;
  std::vector<std::set<std::uint32_t>> arriving_;  ///< For each block, from other blocks.
  std::vector<std::set<std::uint32_t>> circling_;  ///< Its own copies, from its earlier passes.
  std::set<std::uint32_t> work_;
};

}  // namespace

wait_points place_waits(const flow& code, const copy_findings& found) {
  return wait_placer{code, found}.place();
}

}  // namespace gantry::ptx::analysis
