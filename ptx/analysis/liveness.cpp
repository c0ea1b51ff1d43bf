#include "ptx/analysis/liveness.hpp"

#include <algorithm>
#include <bit>
#include <queue>
#include <utility>

#include "ptx/parser.hpp"

namespace gantry::ptx::analysis {
namespace {

/// What one block does with one register.
struct presence {
  std::uint32_t block;
  register_id id;
  bool exposed = false;  ///< It reads what came in.
  bool killed = false;
  bool written = false;
  bool live_out = false;
  bool held_in = false;
};

/// Under which condition a register will be read: never, always, or under one guard. The last lets
/// `@p ld` end the life of what only `@p st` reads, though a guarded write kills nothing else.
using demand = std::uint64_t;
constexpr demand never = ~demand{0};
constexpr demand always = 0;

class liveness_solver {
 public:
  explicit liveness_solver(const flow& code)
      : code_{code},
        result_{std::vector<bool>(code.mentions.size()), std::vector<bool>(code.mentions.size()),
                std::vector<class_counts>(code.blocks.size()),
                std::vector<block_span>(code.registers.size())},
        masks_(code.blocks.size()) {}

  liveness solve() && {
    gather();
    scan_blocks();
    solve_across_blocks();
    scan_blocks();
    for (std::size_t i = 0; i < presence_of_.size(); ++i) {
      result_.held_on_entry[i] = presences_[presence_of_[i]].held_in;
    }
    return std::move(result_);
  }

 private:
  static constexpr std::uint32_t batch_size = 64;
  static constexpr std::uint64_t most_edge_visits = std::uint64_t{1} << 27;

  /// One bit for each register of a batch.
  struct block_masks {
    std::uint64_t killed = 0, written = 0, live_in = 0, live_out = 0, held_in = 0;
    bool touched = false;
    bool queued = false;
  };

  void gather() {
    std::vector<std::uint32_t> latest(code_.registers.size(), nothing);
    presence_of_.reserve(code_.mentions.size());
    for (const step& at : code_.steps) {
      for (const mention& each : code_.mentions_of(at)) {
        std::uint32_t& index = latest[each.id];
        if (index == nothing || presences_[index].block != at.block) {
          index = static_cast<std::uint32_t>(presences_.size());
          presences_.push_back({at.block, each.id});
        }
        presence_of_.push_back(index);
        presences_[index].written |= each.written;
        presences_[index].killed |= each.written && each.whole && at.condition == 0;
      }
    }
  }

  /// Walks every block backwards from what is known to be live at its end.
  void scan_blocks() {
    std::vector<demand> demands;
    demands.reserve(presences_.size());
    for (const presence& each : presences_) demands.push_back(each.live_out ? always : never);
    for (auto at = code_.steps.rbegin(); at != code_.steps.rend(); ++at) {
      for (std::uint32_t i = at->first_mention; i < at->end_mention; ++i) {
        result_.live_after[i] = demands[presence_of_[i]] != never;
      }
      for (std::uint32_t i = at->end_mention; i-- > at->first_mention;) {
        const mention& each = code_.mentions[i];
        demand& wanted = demands[presence_of_[i]];
        if (each.written) {
          if (each.whole && (at->condition == always || at->condition == wanted)) wanted = never;
        } else {
          const demand reading = each.operand == nothing ? always : at->condition;
          wanted = wanted == never || wanted == reading ? reading : always;
        }
      }
    }
    for (std::size_t i = 0; i < demands.size(); ++i) presences_[i].exposed = demands[i] != never;
  }

  /// Takes the registers that cross a block's edge 64 at a time, and visits only the blocks where
  /// one of them is live. Neighbours in the text share a batch, so that is few blocks.
  void solve_across_blocks() {
    number_.assign(code_.registers.size(), nothing);
    std::uint32_t count = 0;
    for (const presence& each : presences_) {
      if (each.exposed && number_[each.id] == nothing) number_[each.id] = count++;
    }
    std::vector<std::vector<presence*>> batches((count + batch_size - 1) / batch_size);
    for (presence& each : presences_) {
      if (number_[each.id] != nothing) batches[number_[each.id] / batch_size].push_back(&each);
    }
    for (const auto& batch : batches) solve_batch(batch);
  }

  void solve_batch(const std::vector<presence*>& batch) {
    const auto bit_of = [&](const presence* each) {
      return std::uint64_t{1} << number_[each->id] % batch_size;
    };
    std::array<std::uint64_t, class_counts{}.size()> classes{};
    for (const presence* each : batch) {
      block_masks& masks = touch(each->block);
      if (each->killed) masks.killed |= bit_of(each);
      if (each->written) masks.written |= bit_of(each);
      if (each->exposed) masks.live_in |= bit_of(each);
      classes[class_index(code_.registers[each->id].type)] |= bit_of(each);
    }
    spread<std::less<>>(batch, &basic_block::predecessors, [](auto& from, block_masks& to) {
      to.live_out |= from.live_in;
      return grow(to.live_in, from.live_in & ~to.killed);
    });
    spread<std::greater<>>(batch, &basic_block::successors, [](auto& from, block_masks& to) {
      return grow(to.held_in, (from.held_in | from.written) & to.live_in);
    });
    std::ranges::sort(touched_);
    const auto firsts = first_holders(touched_.begin(), touched_.end());
    const auto lasts = first_holders(touched_.rbegin(), touched_.rend());
    for (presence* each : batch) {
      const std::uint32_t bit = number_[each->id] % batch_size;
      result_.spans[each->id] = {firsts[bit], lasts[bit]};
      each->live_out = (masks_[each->block].live_out & bit_of(each)) != 0;
      each->held_in = (masks_[each->block].held_in & bit_of(each)) != 0;
    }
    for (const std::uint32_t block : touched_) {
      for (std::size_t i = 0; i < classes.size(); ++i) {
        result_.entry_counts[block][i] += std::popcount(masks_[block].held_in & classes[i]);
      }
      masks_[block] = {};
    }
    touched_.clear();
  }

  /// For each register of the batch, the first of these blocks that starts with it held.
  template <class Iterator>
  [[nodiscard]] std::array<std::uint32_t, batch_size> first_holders(Iterator block,
                                                                    const Iterator& end) const {
    std::array<std::uint32_t, batch_size> found{};
    found.fill(nothing);
    for (std::uint64_t seen = 0; block != end; seen |= masks_[*block++].held_in) {
      for (std::uint64_t fresh = masks_[*block].held_in & ~seen; fresh != 0; fresh &= fresh - 1) {
        found[std::countr_zero(fresh)] = *block;
      }
    }
    return found;
  }

  static bool grow(std::uint64_t& mask, std::uint64_t more) {
    const bool grows = (more & ~mask) != 0;
    mask |= more;
    return grows;
  }

  /// Applies `pass` along edges until it reports no change. `Order` makes that one sweep where
  /// there is no loop.
  template <class Order, class Pass>
  void spread(const std::vector<presence*>& batch, std::vector<std::uint32_t> basic_block::* edges,
              Pass pass) {
    std::priority_queue<std::uint32_t, std::vector<std::uint32_t>, Order> queue;
    const auto enqueue = [&](std::uint32_t block) {
      if (!std::exchange(masks_[block].queued, true)) queue.push(block);
    };
    for (const presence* each : batch) enqueue(each->block);
    while (!queue.empty()) {
      const std::uint32_t from = queue.top();
      queue.pop();
      masks_[from].queued = false;
      const std::vector<std::uint32_t>& neighbours = code_.blocks[from].*edges;
      edge_visits_ += neighbours.size();
      if (edge_visits_ > most_edge_visits) {
        throw parse_error{code_.source->where,
                          "this function has too many registers live across too many branches to "
                          "be analysed"};
      }
      for (const std::uint32_t to : neighbours) {
        if (pass(masks_[from], touch(to))) enqueue(to);
      }
    }
  }

  block_masks& touch(std::uint32_t block) {
    if (!std::exchange(masks_[block].touched, true)) touched_.push_back(block);
    return masks_[block];
  }

  const flow& code_;
  liveness result_;
  std::vector<presence> presences_;
  std::vector<std::uint32_t> presence_of_;  ///< For each mention.
  std::vector<std::uint32_t> number_;       ///< For each register that crosses an edge.
  std::vector<block_masks> masks_;
  std::vector<std::uint32_t> touched_;
  std::uint64_t edge_visits_ = 0;
};

}  // namespace

std::size_t class_index(scalar_type type) noexcept {
  if (type == scalar_type::pred) return 0;
  return std::max<std::size_t>(1, std::countr_zero(size_of(type)));
}

liveness find_liveness(const flow& code) {
  return liveness_solver{code}.solve();
}

}  // namespace gantry::ptx::analysis
