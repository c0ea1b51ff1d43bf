#include "emulator/engine/execute/shortcuts.hpp"

#include <algorithm>
#include <functional>
#include <span>

#include "emulator/engine/execute/compute.hpp"
#include "emulator/engine/execute/quick_transfer.hpp"
#include "emulator/engine/execute/tile_product.hpp"
#include "emulator/engine/execute/transfer.hpp"
#include "emulator/engine/instructions/table.hpp"

namespace gantry::emulator {
namespace {

// A coalesced load lends memory to its register as the row, with no copy. Until the one operation
// that uses it has run, `base` keeps the register's own row; it is zero if nothing was lent.

void load_by_lending(block& state, const operation& op) {
  const selection& active = state.lanes.active;
  const lane_register& source = state[op.sources[0]];
  lane_register& out = state[op.results[0]];
  if (source.linear && source.stride == sizeof(u32) && quick::may_read_in_place(state)) {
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

  const handler tiles = tile_product_handler();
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
