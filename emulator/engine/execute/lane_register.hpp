#pragma once

#include "emulator/engine/execute/lane_mask.hpp"

namespace gantry::emulator {

/// Lanes [begin, end) fall into runs of `length`, and within a run values step by `stride`.
struct run_shape {
  u32 stride = 0;
  u16 length = 0;
  u16 begin = 0;
  u16 end = 0;  ///< Zero if nothing is known.
};

/// One register in every lane of a block. Indices, addresses and loop counters are mostly
/// `base + stride * lane`; they stay in that form, and cost one lane's work, until a row is needed.
struct lane_register {
  void* row = nullptr;
  u64 base = 0;
  u64 stride = 0;
  run_shape runs;  ///< Remembered from its last use as an address.
  bool wide = false;
  bool temporary = false;
  bool linear = true;   ///< `base` and `stride` hold the value.
  bool filled = false;  ///< `row` holds the value.

  [[nodiscard]] u64 value_mask() const { return wide ? ~u64{0} : u64{~u32{0}}; }
  [[nodiscard]] bool uniform() const { return linear && stride == 0; }

  [[nodiscard]] u64 at(u32 lane) const {
    if (linear) return (base + stride * lane) & value_mask();
    return wide ? static_cast<const u64*>(row)[lane] : static_cast<const u32*>(row)[lane];
  }

  /// Only after `become_row`.
  void set(u32 lane, u64 value) const {
    if (wide) {
      static_cast<u64*>(row)[lane] = value;
    } else {
      static_cast<u32*>(row)[lane] = static_cast<u32>(value);
    }
  }

  void become_linear(u64 new_base, u64 new_stride) {
    base = new_base & value_mask();
    stride = new_stride & value_mask();
    linear = true;
    filled = false;
  }

  void become_row() {
    linear = false;
    filled = true;
    runs.end = 0;
  }
};

/// Writes the linear form into the row, for the warps that `lanes` spans.
void fill_row(lane_register& target, const selection& lanes);

/// Copies the selected lanes of the row `source`, and keeps the others.
void blend_row(const lane_register& target, const void* source, const selection& lanes);

/// The selected lanes in which a predicate, held as a row, is true.
[[nodiscard]] lane_mask true_lanes(const lane_register& predicate, const selection& lanes);

/// Looks for runs of 16 or 8 lanes in a row. The length is 1 if there are none.
[[nodiscard]] run_shape find_runs(const lane_register& addresses, u32 begin, u32 end);

/// Makes `addresses.runs` describe these lanes, which are contiguous.
inline void update_runs(lane_register& addresses, const selection& lanes) {
  if (addresses.runs.begin != lanes.begin || addresses.runs.end != lanes.end)
    addresses.runs = find_runs(addresses, lanes.begin, lanes.end);
}
}  // namespace gantry::emulator
