#include "emulator/engine/execute/shortcuts.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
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

// The steps of a tiled product: each is two loads from shared memory, and a fused multiply-add of
// them to the last step's sum. In each run of lanes, one factor is the same and the other is a row
// of adjacent values. The multiply-add's `immediate` counts the steps from there on.

constexpr u32 tile_run = 16;
constexpr u32 most_tile_steps = 32;

/// Whether a load's addresses fall into runs with that stride.
bool has_tile_runs(block& state, const operation& load, u32 stride) {
  const selection& active = state.lanes.active;
  lane_register& source = state[load.sources[0]];
  if (source.linear || source.wide) return false;
  if (source.runs.begin != active.begin || source.runs.end != active.end)
    source.runs = find_runs(source, active.begin, active.end);
  return source.runs.length == tile_run && source.runs.stride == stride;
}

/// The words that one of the two loads reads, over all steps.
struct tile_factor {
  const u32* addresses;
  u32 least_offset;
  u32 reach = 0;                           ///< The greatest of `words`.
  std::array<u32, most_tile_steps> words;  ///< Past the least offset.

  tile_factor(const block& state, const operation* loads, std::size_t steps)
      : addresses{static_cast<const u32*>(state[loads->sources[0]].row)} {
    auto least = static_cast<s32>(loads->immediate);
    for (std::size_t i = 0; i < steps; ++i)
      least = std::min(least, static_cast<s32>(loads[3 * i].immediate));
    least_offset = static_cast<u32>(least);
    for (std::size_t i = 0; i < steps; ++i) {
      words[i] = std::rotr(static_cast<u32>(loads[3 * i].immediate) - least_offset, 2);
      reach = std::max(reach, words[i]);
    }
  }

  /// Here and above, the rotation puts what is misaligned out of bounds.
  [[nodiscard]] std::size_t first_word(std::size_t lane) const {
    return std::rotr(addresses[lane] + least_offset, 2);
  }
};

/// False if it does not apply, or if an address is illegal, which the loads then report.
bool multiply_tiles(block& state, const operation* ops, std::size_t steps) {
  using value [[gnu::may_alias]] = float;
  lane_register& out = state[ops[3 * steps - 1].results[0]];
  if (!may_read_in_place(state) || !state.may_overwrite(out)) return false;
  const std::size_t row_load = has_tile_runs(state, ops[0], 4) ? 0 : 1;
  if (!has_tile_runs(state, ops[row_load], 4) || !has_tile_runs(state, ops[1 - row_load], 0))
    return false;
  const tile_factor same{state, ops + 1 - row_load, steps};
  const tile_factor adjacent{state, ops + row_load, steps};
  const window shared = state.memory.find({memory_space::shared, access_kind::read, 4}, 0);
  const auto* addends = static_cast<const value*>(state.row_of(state[ops[2].sources[2]]));
  auto* sums = static_cast<value*>(out.row);
  const auto* words = reinterpret_cast<const value*>(shared.host);
  const std::size_t count = shared.size / 4;
  const std::size_t end = state.lanes.active.end;
  for (std::size_t lane = state.lanes.active.begin; lane < end; lane += tile_run) {
    const std::size_t one = same.first_word(lane);
    const std::size_t row = adjacent.first_word(lane);
    if (one + same.reach >= count || row + adjacent.reach + tile_run > count) [[unlikely]]
      return false;
    using half [[gnu::vector_size(2 * tile_run), gnu::aligned(4), gnu::may_alias]] = float;
    half low = reinterpret_cast<const half*>(addends + lane)[0];
    half high = reinterpret_cast<const half*>(addends + lane)[1];
    for (std::size_t step = 0; step < steps; ++step) {
      const float factor = words[one + same.words[step]];
      const value* others = words + row + adjacent.words[step];
      half next_low;
      half next_high;
      for (std::size_t i = 0; i < tile_run / 2; ++i) {
        next_low[i] = std::fma(factor, others[i], low[i]);
        next_high[i] = std::fma(factor, others[tile_run / 2 + i], high[i]);
      }
      low = next_low;
      high = next_high;
    }
    reinterpret_cast<half*>(sums + lane)[0] = low;
    reinterpret_cast<half*>(sums + lane)[1] = high;
  }
  out.become_row();
  return true;
}

void load_or_multiply_tiles(block& state, const operation& op) {
  const auto steps = static_cast<u32>((&op)[2].immediate);
  if (!multiply_tiles(state, &op, steps)) return plain_word_load()(state, op);
  state.lanes.pc += 3 * steps - 1;
}

/// Of a kernel's parameter, by name. A register that still holds it keeps its row, too.
template <class T>
void load_parameter(block& state, const operation& op) {
  const window all = state.memory.find({memory_space::param, access_kind::read, sizeof(T)}, 0);
  if (!all.holds(op.immediate, sizeof(T)))
    return load_handler(sizeof(T), 1, ordering::weak)(state, op);
  T value;
  std::memcpy(&value, all.host + op.immediate, sizeof value);
  lane_register& out = state[op.results[0]];
  if (out.temporary || !out.uniform() || out.base != value) state.assign(out, value);
}

handler parameter_handler(const operation& op) {
  static const handler wide_load = load_handler(8, 1, ordering::weak);
  if (op.space != memory_space::param || op.sources[0] != slot::zero) return nullptr;
  if (op.execute == plain_word_load() && op.immediate % 4 == 0) return load_parameter<u32>;
  return op.execute == wide_load && op.immediate % 8 == 0 ? load_parameter<u64> : nullptr;
}

/// Also a move, whose second source is the zero register.
template <class Combine>
void add_linear(block& state, const operation& op) {
  const lane_register& a = state[op.sources[0]];
  const lane_register& b = state[op.sources[1]];
  lane_register& out = state[op.results[0]];
  if (!a.linear || !b.linear || !state.may_overwrite(out)) return compute(state, op);
  const u64 base = Combine{}(a.base, b.base);
  // Apart, or the two fields are read as one vector, which stalls behind their two stores.
  if ((a.stride | b.stride) == 0) return out.become_linear(base, 0);
  out.become_linear(base, Combine{}(a.stride, b.stride));
}

handler linear_handler(const lane_function& function) {
  static const auto known = [] {
    const auto one = [](const char* form) { return instructions().function(form).one; };
    return std::array{std::pair{one("mov.b32"), &add_linear<std::plus<>>},
                      std::pair{one("mov.b64"), &add_linear<std::plus<>>},
                      std::pair{one("add.u32"), &add_linear<std::plus<>>},
                      std::pair{one("add.u64"), &add_linear<std::plus<>>},
                      std::pair{one("sub.u64"), &add_linear<std::minus<>>}};
  }();
  for (const auto& [one, faster] : known) {
    if (one == function.one && function.result.size == function.sources[0].size) return faster;
  }
  return compute;
}

/// Finds the one use of what an operation gives.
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

  /// Of a temporary result. Else 0.
  [[nodiscard]] u32 only_use(u32 pc) const { return only_use_[pc]; }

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

  const handler tiles = vectorised<&load_or_multiply_tiles>();
  for (auto pc = static_cast<u32>(ops.size()); pc-- > 0;) {
    if (users[pc] != pc + 2 || users[pc + 1] != pc + 2 ||
        !is_tile_step(std::span{ops}.subspan(pc).first<3>()))
      continue;
    const bool continues = ops[pc + 3].execute == tiles && uses.only_use(pc + 2) == pc + 5 &&
                           ops[pc + 5].sources[2] == ops[pc + 2].results[0] &&
                           ops[pc + 3].sources[0] == ops[pc].sources[0] &&
                           ops[pc + 4].sources[0] == ops[pc + 1].sources[0];
    ops[pc + 2].immediate = continues ? ops[pc + 5].immediate % most_tile_steps + 1 : 1;
    ops[pc].execute = tiles;
    users[pc] = users[pc + 1] = 0;
  }

  for (u32 pc = 0; pc < ops.size(); ++pc) {
    if (ops[pc].execute == compute) ops[pc].execute = linear_handler(*ops[pc].function);
    if (const handler faster = parameter_handler(ops[pc])) {
      ops[pc].execute = faster;
      continue;
    }
    // A tile's multiply-add is mostly skipped, so it could not give a row back.
    if (users[pc] == 0 || (users[pc] >= 2 && ops[users[pc] - 2].execute == tiles)) continue;
    operation& user = ops[users[pc]];
    if (user.execute == compute) user.immediate = 0;
    user.execute = compute_and_give_back;
    user.immediate |=
        1U << (std::ranges::find(user.sources, ops[pc].results[0]) - user.sources.begin());
    ops[pc].execute = load_by_lending;
  }
}

}  // namespace gantry::emulator
