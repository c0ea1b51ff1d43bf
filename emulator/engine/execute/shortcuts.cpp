#include "emulator/engine/execute/shortcuts.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "emulator/engine/execute/compute.hpp"
#include "emulator/engine/execute/quick_transfer.hpp"
#include "emulator/engine/execute/transfer.hpp"
#include "emulator/engine/instructions/table.hpp"

namespace gantry::emulator {
namespace {

handler plain_word_load() {
  static const handler load = load_handler(4, 1, ordering::weak);
  return load;
}

/// Vector loops touch whole warps, so they may read memory in place only for whole warps.
bool may_read_in_place(const block& state) {
  const selection& active = state.lanes.active;
  return active.contiguous() && (active.begin | active.end) % warp_size == 0 &&
         !state.memory.is_observed();
}

// A coalesced load lends memory to its register as the row, with no copy. Until the one operation
// that uses it has run, `base` keeps the register's own row; it is zero if nothing was lent.

void load_by_lending(block& state, const operation& op) {
  const selection& active = state.lanes.active;
  const lane_register& source = state[op.sources[0]];
  lane_register& out = state[op.results[0]];
  if (source.linear && source.stride == sizeof(u32) && may_read_in_place(state)) {
    const u64 address = quick::first_address(state, op, source);
    if (std::byte* host =
            quick::find_span<u32>(state, op, access_kind::read, address, active.count)) {
      out.become_row();
      out.base = reinterpret_cast<std::uintptr_t>(out.row);
      out.row = host - active.begin * sizeof(u32);
      return;
    }
  }
  plain_word_load()(state, op);
  if (!out.linear) out.base = 0;
}

/// `immediate` has a bit for each source that `load_by_lending` wrote.
void compute_and_give_back(block& state, const operation& op) {
  compute(state, op);
  for_each_bit(static_cast<u32>(op.immediate), [&](u32 index) {
    lane_register& source = state[op.sources[index]];
    if (!source.linear && source.base != 0) source.row = reinterpret_cast<void*>(source.base);
  });
}

// The step of a tiled product: two loads from shared memory, and a fused multiply-add of them. In
// each run of lanes, one factor is the same and the other is a row of adjacent values.

constexpr u32 tile_run = 16;

struct tile_factor {
  const u32* addresses;
  u32 offset;
  u32 stride;
};

std::optional<tile_factor> tile_factor_of(block& state, const operation& load) {
  const selection& active = state.lanes.active;
  lane_register& source = state[load.sources[0]];
  if (source.linear || source.wide) return std::nullopt;
  if (source.runs.begin != active.begin || source.runs.end != active.end)
    source.runs = find_runs(source, active.begin, active.end);
  if (source.runs.length != tile_run) return std::nullopt;
  return tile_factor{static_cast<const u32*>(source.row), static_cast<u32>(load.immediate),
                     source.runs.stride};
}

/// False if it does not apply, or if an address is illegal, which the loads then report.
bool multiply_tiles(block& state, const operation* steps) {
  using value [[gnu::may_alias]] = float;
  lane_register& out = state[steps[2].results[0]];
  if (!may_read_in_place(state) || !state.may_overwrite(out)) return false;
  const auto first = tile_factor_of(state, steps[0]);
  const auto second = tile_factor_of(state, steps[1]);
  if (!first || !second) return false;
  const tile_factor same = first->stride == 0 ? *first : *second;
  const tile_factor adjacent = first->stride == 0 ? *second : *first;
  const window shared = state.memory.find({memory_space::shared, access_kind::read, 4}, 0);
  if (same.stride != 0 || adjacent.stride != 4 || shared.size < u64{4} * tile_run) return false;

  const auto* addends = static_cast<const value*>(state.row_of(state[steps[2].sources[2]]));
  auto* sums = static_cast<value*>(out.row);
  const auto* words = reinterpret_cast<const value*>(shared.host);
  const std::size_t count = shared.size / 4;
  const std::size_t end = state.lanes.active.end;
  for (std::size_t lane = state.lanes.active.begin; lane < end; lane += tile_run) {
    // The rotation puts a misaligned address out of bounds.
    const std::size_t one = std::rotr(same.addresses[lane] + same.offset, 2);
    const std::size_t row = std::rotr(adjacent.addresses[lane] + adjacent.offset, 2);
    if (one >= count || row > count - tile_run) [[unlikely]]
      return false;
    const float factor = words[one];
    // Through a copy, so that the compiler knows of no overlap.
    std::array<float, tile_run> run;
    for (std::size_t i = 0; i < tile_run; ++i)
      run[i] = std::fma(factor, words[row + i], addends[lane + i]);
    for (std::size_t i = 0; i < tile_run; ++i) sums[lane + i] = run[i];
  }
  out.become_row();
  return true;
}

void load_or_multiply_tiles(block& state, const operation& op) {
  if (!multiply_tiles(state, &op)) return plain_word_load()(state, op);
  state.lanes.pc += 2;
}

/// Finds the one use of what an operation loads.
class load_uses {
 public:
  explicit load_uses(const function_code& code) : code_{code}, only_use_(code.operations.size()) {
    constexpr u32 many = ~u32{0};
    // A temporary is written before it is read, in a straight run, so one pass backwards finds all.
    std::vector<u32> use(code.slots.size());
    for (auto pc = static_cast<u32>(code.operations.size()); pc-- > 0;) {
      const operation& op = code.operations[pc];
      for (const slot name : std::span{op.results}.first(op.result_count)) {
        const u32 found = std::exchange(use[static_cast<u32>(name)], 0);
        if (found != many && code.slots[static_cast<u32>(name)].temporary) only_use_[pc] = found;
      }
      for (const slot name : std::span{op.sources}.first(op.source_count)) {
        u32& known = use[static_cast<u32>(name)];
        known = known == 0 ? pc : many;
      }
    }
  }

  /// The arithmetic that alone uses a plain load, with no write to memory before it. Else 0.
  [[nodiscard]] u32 user_of(u32 pc) const {
    constexpr u32 furthest = 16;
    const std::vector<operation>& ops = code_.operations;
    const u32 user = only_use_[pc];
    if (ops[pc].execute != plain_word_load() || ops[pc].in_place || user == 0 ||
        user - pc > furthest || ops[user].execute != compute ||
        ops[user].results[0] == ops[pc].results[0])
      return 0;
    const bool harmless = std::all_of(&ops[pc], &ops[user], [](const operation& op) {
      return op.execute == compute || op.execute == plain_word_load();
    });
    return harmless ? user : 0;
  }

 private:
  const function_code& code_;
  std::vector<u32> only_use_;
};

bool is_tile_step(std::span<const operation, 3> steps) {
  const slot a = steps[2].sources[0];
  const slot b = steps[2].sources[1];
  const slot sum = steps[2].results[0];
  const slot first = steps[0].results[0];
  const slot second = steps[1].results[0];
  return steps[0].space == memory_space::shared && steps[1].space == memory_space::shared &&
         steps[2].function == &instructions().function("fma.f32") &&
         ((a == first && b == second) || (a == second && b == first)) &&
         sum != steps[0].sources[0] && sum != steps[1].sources[0];
}

}  // namespace

void add_shortcuts(function_code& code) {
  std::vector<operation>& ops = code.operations;
  std::vector<u32> users(ops.size());
  const load_uses uses{code};
  for (u32 pc = 0; pc < ops.size(); ++pc) users[pc] = uses.user_of(pc);

  for (u32 pc = 0; pc < ops.size(); ++pc) {
    if (users[pc] == 0) continue;
    if (users[pc] == pc + 2 && users[pc + 1] == pc + 2 &&
        is_tile_step(std::span{ops}.subspan(pc).first<3>())) {
      ops[pc++].execute = vectorised<&load_or_multiply_tiles>();
      continue;
    }
    operation& user = ops[users[pc]];
    if (user.execute == compute) user.immediate = 0;
    user.execute = compute_and_give_back;
    user.immediate |=
        1U << (std::ranges::find(user.sources, ops[pc].results[0]) - user.sources.begin());
    ops[pc].execute = load_by_lending;
  }
}

}  // namespace gantry::emulator
