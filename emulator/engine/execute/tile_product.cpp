#include "emulator/engine/execute/tile_product.hpp"

#include <algorithm>
#include <cmath>

#include "emulator/engine/execute/quick_transfer.hpp"
#include "emulator/engine/execute/transfer.hpp"

namespace gantry::emulator {
namespace {

constexpr u32 tile_run = 16;

/// Whether a load's addresses fall into runs with that stride.
bool has_tile_runs(block& state, const operation& load, u32 stride) {
  const selection& active = state.lanes.active;
  lane_register& source = state[load.sources[0]];
  if (source.linear || source.wide) return false;
  update_runs(source, active);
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
  if (!quick::may_read_in_place(state) || !state.may_overwrite(out)) return false;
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

}  // namespace

handler tile_product_handler() {
  return vectorised<&load_or_multiply_tiles>();
}

}  // namespace gantry::emulator
