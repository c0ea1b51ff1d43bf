#pragma once

#include <array>
#include <bit>

#include "emulator/engine/lane_function.hpp"

namespace gantry::emulator {

inline constexpr u32 warp_size = 32;
inline constexpr u32 max_warps = 32;
inline constexpr u32 max_lanes = warp_size * max_warps;
inline constexpr u32 whole_warp = ~u32{0};

template <class Visit>
void for_each_bit(u32 bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<u32>(std::countr_zero(bits)));
}

/// A set of a block's threads. A thread's lane is its index in the block.
struct lane_mask {
  std::array<u32, max_warps> warps{};

  static lane_mask first(u32 count) {
    lane_mask mask;
    for (u32 w = 0; w < count / warp_size; ++w) mask.warps[w] = whole_warp;
    if (count % warp_size != 0) mask.warps[count / warp_size] = (1U << count % warp_size) - 1;
    return mask;
  }

  [[nodiscard]] bool empty() const {
    u32 any = 0;
    for (const u32 bits : warps) any |= bits;
    return any == 0;
  }

  /// The mask must not be empty.
  [[nodiscard]] u32 lowest() const {
    u32 w = 0;
    while (warps[w] == 0) ++w;
    return w * warp_size + std::countr_zero(warps[w]);
  }

  void insert(u32 lane) { warps[lane / warp_size] |= 1U << lane % warp_size; }

  template <class Visit>
  void for_each(Visit visit) const {
    for (u32 w = 0; w < max_warps; ++w) {
      for_each_bit(warps[w], [&](u32 bit) { visit(w * warp_size + bit); });
    }
  }

  lane_mask& operator|=(const lane_mask& other) {
    for (u32 w = 0; w < max_warps; ++w) warps[w] |= other.warps[w];
    return *this;
  }

  lane_mask& operator-=(const lane_mask& other) {
    for (u32 w = 0; w < max_warps; ++w) warps[w] &= ~other.warps[w];
    return *this;
  }

  friend lane_mask operator-(lane_mask left, const lane_mask& right) { return left -= right; }
  friend lane_mask operator&(const lane_mask& left, const lane_mask& right) {
    return left - (left - right);
  }
};

/// A mask, with the facts that let an operation choose its loop.
struct selection {
  lane_mask mask;
  u32 count = 0;
  u32 begin = 0;       ///< The first lane.
  u32 end = 0;         ///< One past the last lane.
  u32 warp_count = 0;  ///< Of warps that have a lane.

  [[nodiscard]] bool contiguous() const { return count == end - begin; }
  [[nodiscard]] u32 first_warp() const { return begin / warp_size; }
  [[nodiscard]] u32 end_warp() const { return (end + warp_size - 1) / warp_size; }

  /// `lanes` has none in the warps from `warp_limit` on.
  void assign(const lane_mask& lanes, u32 warp_limit) {
    mask = lanes;
    count = begin = end = warp_count = 0;
    for (u32 w = 0; w < warp_limit; ++w) {
      const u32 bits = mask.warps[w];
      if (bits == 0) continue;
      if (warp_count++ == 0) begin = w * warp_size + std::countr_zero(bits);
      end = (w + 1) * warp_size - std::countl_zero(bits);
      count += bits == whole_warp ? warp_size : std::popcount(bits);
    }
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (u32 w = first_warp(), stop = end_warp(); w < stop; ++w) {
      for_each_bit(mask.warps[w], [&](u32 bit) { visit(w * warp_size + bit); });
    }
  }

  /// Calls `visit(begin, end)` with the lanes of each run of warps that are not empty.
  template <class Visit>
  void for_each_span(Visit visit) const {
    const u32 stop = end_warp();
    if (warp_count == stop - first_warp()) return visit(first_warp() * warp_size, stop * warp_size);
    for (u32 w = first_warp(); w < stop; ++w) {
      const u32 start = w;
      while (w < stop && mask.warps[w] != 0) ++w;
      if (w > start) visit(start * warp_size, w * warp_size);
    }
  }
};

}  // namespace gantry::emulator
