#include "emulator/engine/execute/lane_register.hpp"

#include <algorithm>

namespace gantry::emulator {
namespace {

// A table, because the baseline instruction set has no shift by a different count in each lane.
constexpr auto lane_bits = [] {
  std::array<u32, warp_size> bits{};
  for (u32 i = 0; i < warp_size; ++i) bits[i] = 1U << i;
  return bits;
}();

template <class Cell>
void fill(void* row, u64 base, u64 stride, std::size_t first_warp, std::size_t end_warp) {
  if (stride == 0) {
    for (std::size_t w = first_warp; w < end_warp; ++w)
      std::fill_n(static_cast<Cell*>(row) + w * warp_size, warp_size, static_cast<Cell>(base));
    return;
  }
  auto value = static_cast<Cell>(base + stride * first_warp * warp_size);
  for (std::size_t i = first_warp * warp_size; i < end_warp * warp_size; ++i) {
    static_cast<Cell*>(row)[i] = value;
    value += static_cast<Cell>(stride);
  }
}

template <class Cell>
void blend(void* target, const void* source, const selection& lanes) {
  for (std::size_t w = lanes.first_warp(), end = lanes.end_warp(); w < end; ++w) {
    const u32 bits = lanes.mask.warps[w];
    if (bits == 0) continue;
    Cell* out = static_cast<Cell*>(target) + w * warp_size;
    const Cell* in = static_cast<const Cell*>(source) + w * warp_size;
    GANTRY_INDEPENDENT_LANES
    for (std::size_t i = 0; i < warp_size; ++i) {
      const Cell chosen = -static_cast<Cell>((bits & lane_bits[i]) != 0);
      out[i] ^= (out[i] ^ in[i]) & chosen;
    }
  }
}

lane_mask pack(const u32* row, const selection& lanes) {
  lane_mask result;
  for (std::size_t w = lanes.first_warp(), end = lanes.end_warp(); w < end; ++w) {
    if (lanes.mask.warps[w] == 0) continue;
    u32 bits = 0;
    for (std::size_t i = 0; i < warp_size; ++i) {
      bits |= lane_bits[i] & -static_cast<u32>(row[w * warp_size + i] != 0);
    }
    result.warps[w] = bits & lanes.mask.warps[w];
  }
  return result;
}

template <std::size_t Length, class Cell>
bool has_runs(const Cell* row, std::size_t count, Cell stride) {
  if (count % Length != 0) return false;
  std::array<Cell, Length> steps{};
  for (std::size_t i = 0; i < Length; ++i) steps[i] = static_cast<Cell>(i) * stride;
  if (row[Length - 1] != row[0] + steps[Length - 1]) return false;
  using part [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = Cell;
  constexpr std::size_t width = sizeof(part) / sizeof(Cell);
  part differences{};
  for (std::size_t start = 0; start < count; start += Length) {
    for (std::size_t i = 0; i < Length; i += width) {
      differences |= *reinterpret_cast<const part*>(row + start + i) ^
                     (*reinterpret_cast<const part*>(&steps[i]) + row[start]);
    }
  }
  Cell any = 0;
  for (std::size_t i = 0; i < width; ++i) any |= differences[i];
  return any == 0;
}

template <class Cell>
run_shape measure_runs(const void* cells, u32 begin, u32 end) {
  constexpr Cell largest_stride = 1 << 20;
  const Cell* row = static_cast<const Cell*>(cells) + begin;
  run_shape shape{0, 1, static_cast<u16>(begin), static_cast<u16>(end)};
  if (end - begin < 8 || row[1] - row[0] > largest_stride) return shape;
  shape.stride = static_cast<u32>(row[1] - row[0]);
  if (has_runs<16, Cell>(row, end - begin, shape.stride)) {
    shape.length = 16;
  } else if (has_runs<8, Cell>(row, end - begin, shape.stride)) {
    shape.length = 8;
  }
  return shape;
}

}  // namespace

void fill_row(lane_register& target, const selection& lanes) {
  const auto loop = target.wide ? vectorised<&fill<u64>>() : vectorised<&fill<u32>>();
  loop(target.row, target.base, target.stride, lanes.first_warp(), lanes.end_warp());
  target.filled = true;
}

void blend_row(const lane_register& target, const void* source, const selection& lanes) {
  const auto loop = target.wide ? vectorised<&blend<u64>>() : vectorised<&blend<u32>>();
  loop(target.row, source, lanes);
}

lane_mask true_lanes(const lane_register& predicate, const selection& lanes) {
  return vectorised<&pack>()(static_cast<const u32*>(predicate.row), lanes);
}

run_shape find_runs(const lane_register& addresses, u32 begin, u32 end) {
  const auto loop =
      addresses.wide ? vectorised<&measure_runs<u64>>() : vectorised<&measure_runs<u32>>();
  return loop(addresses.row, begin, end);
}

}  // namespace gantry::emulator
