#pragma once

// Plain loads and stores of one word, in the patterns that most kernels spend their time on. Each
// gives false where it does not apply or an address is not allowed, and the general handler then
// does the whole operation again.

#include <cstring>

#include "emulator/engine/execute/block.hpp"

namespace gantry::emulator::quick {

/// Vector loops touch whole warps, so they may read memory in place only for whole warps.
inline bool may_read_in_place(const block& state) {
  const selection& active = state.lanes.active;
  return active.contiguous() && (active.begin | active.end) % warp_size == 0 &&
         !state.memory.is_observed();
}

/// The host bytes behind `count` adjacent elements, or null.
template <class T>
std::byte* find_span(block& state, const operation& op, access_kind kind, u64 address, u32 count) {
  const window found = state.memory.find({op.space, kind, sizeof(T)}, address);
  const bool allowed = found.holds(address, count * sizeof(T)) && address % sizeof(T) == 0;
  return allowed && found.lane_stride == 0 ? found.at(address, 0) : nullptr;
}

inline u64 first_address(const block& state, const operation& op, const lane_register& addresses) {
  return (addresses.at(state.lanes.active.begin) + op.immediate) & addresses.value_mask();
}

/// Loads runs of `Length` lanes, whose addresses step by `Stride` within a run.
template <class T, u32 Length, u32 Stride, class Cell>
bool load_runs(T* out, const Cell* addresses, u32 count, const window& from, u64 offset) {
  constexpr u64 span = u64{Stride} * (Length - 1) + sizeof(T);
  if (from.size < span) return false;
  const u64 last_start = from.size - span;
  const std::byte* const host = from.host;
  const auto shift = static_cast<Cell>(offset - from.base);
#pragma GCC unroll 4
  for (std::size_t lane = 0; lane < count; lane += Length) {
    const Cell start = addresses[lane] + shift;
    if (start > last_start || start % sizeof(T) != 0) [[unlikely]]
      return false;
    if constexpr (Stride == 0) {
      T value;
      std::memcpy(&value, host + start, sizeof value);
      for (std::size_t i = 0; i < Length; ++i) out[lane + i] = value;
    } else {
      using run [[gnu::vector_size(8 * sizeof(T)), gnu::aligned(1), gnu::may_alias]] = T;
      for (std::size_t i = 0; i < Length / 8; ++i)
        reinterpret_cast<run*>(out + lane)[i] = reinterpret_cast<const run*>(host + start)[i];
    }
  }
  return true;
}

template <class T, class Cell>
bool load_row(T* out, const lane_register& source, const selection& active, const window& from,
              u64 offset) {
  const Cell* addresses = static_cast<const Cell*>(source.row) + active.begin;
  const run_shape runs = source.runs;
  if (runs.length == 16 && runs.stride == 0)
    return load_runs<T, 16, 0>(out, addresses, active.count, from, offset);
  if (runs.length == 16 && runs.stride == sizeof(T))
    return load_runs<T, 16, sizeof(T)>(out, addresses, active.count, from, offset);
  return runs.length == 1 && load_runs<T, 1, 0>(out, addresses, active.count, from, offset);
}

template <class T>
bool load(block& state, const operation& op) {
  const selection& active = state.lanes.active;
  lane_register& source = state[op.sources[0]];
  lane_register& out = state[op.results[0]];
  const u64 first = first_address(state, op, source);
  if (source.uniform() || active.count == 1) {
    const std::byte* host = find_span<T>(state, op, access_kind::read, first, 1);
    if (host == nullptr) return false;
    T value;
    std::memcpy(&value, host, sizeof value);
    state.assign(out, value);
    return true;
  }
  if (!active.contiguous() || op.in_place) return false;
  T* const row = static_cast<T*>(out.row) + active.begin;
  if (source.linear) {
    if (source.stride != sizeof(T)) return false;
    const std::byte* host = find_span<T>(state, op, access_kind::read, first, active.count);
    if (host == nullptr) return false;
    state.open(out);
    std::memcpy(row, host, active.count * sizeof(T));
    return true;
  }
  const window from = state.memory.find({op.space, access_kind::read, sizeof(T)}, first);
  if (from.lane_stride != 0 || from.base % sizeof(T) != 0) return false;
  update_runs(source, active);
  state.open(out);
  if (source.wide) return load_row<T, u64>(row, source, active, from, op.immediate);
  return from.base == 0 && load_row<T, u32>(row, source, active, from, op.immediate);
}

/// Whether a row of addresses names adjacent elements, as a tile's do in a block of two dimensions.
template <class T>
bool is_one_run(const lane_register& addresses, const selection& active) {
  if (addresses.wide) return false;
  const u32* row = static_cast<const u32*>(addresses.row) + active.begin;
  u32 differences = 0;
  u32 expected = row[0];
  for (std::size_t i = 0; i < active.count; ++i, expected += sizeof(T))
    differences |= row[i] ^ expected;
  return differences == 0;
}

template <class T>
bool store(block& state, const operation& op) {
  const selection& active = state.lanes.active;
  const lane_register& target = state[op.sources[0]];
  if (!active.contiguous()) return false;
  if (target.linear ? target.stride != sizeof(T) : !is_one_run<T>(target, active)) return false;
  std::byte* host =
      find_span<T>(state, op, access_kind::write, first_address(state, op, target), active.count);
  if (host == nullptr) return false;
  const T* row = static_cast<const T*>(state.row_of(state[op.sources[1]]));
  std::memcpy(host, row + active.begin, active.count * sizeof(T));
  return true;
}

}  // namespace gantry::emulator::quick
