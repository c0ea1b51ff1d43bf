#pragma once

// A matrix instruction has more registers than an operation holds. So its warp meets, copies them
// into the block's `staged` rows, works there, and copies the results back. No other lanes run
// in between.

#include <algorithm>

#include "emulator/engine/execute/block.hpp"
#include "emulator/engine/instructions/lowering.hpp"
#include "emulator/engine/instructions/small_floats.hpp"

namespace gantry::emulator {

/// The staged registers of one warp.
struct staged_warp {
  u64* cells;
  u32 row_length;
  u32 first_lane;

  [[nodiscard]] u64& at(u32 row, u32 lane) const { return cells[row * row_length + lane]; }
};

/// Makes room for `rows`, and calls `visit(staged_warp)` for each active warp.
template <class Visit>
void for_each_staged_warp(block& state, u32 rows, Visit visit) {
  if (state.staged.size() < std::size_t{rows} * state.threads)
    state.staged.resize(std::size_t{rows} * state.threads);
  const selection& active = state.lanes.active;
  for (u32 w = active.first_warp(); w < active.end_warp(); ++w) {
    const u32 lane = w * warp_size;
    if (active.mask.warps[w] != 0) visit(staged_warp{&state.staged[lane], state.threads, lane});
  }
}

enum class number_kind : u8 { small, f32, f64, signed_integer, unsigned_integer };

struct matrix_element {
  std::string_view name;
  u32 bits;
  number_kind kind;
  small_float format{};

  [[nodiscard]] bool accumulates() const {
    return name == "f16" || name == "f32" || name == "f64" || name == "s32";
  }

  [[nodiscard]] bool multiplies() const { return name != "f32" && name != "s32"; }
  [[nodiscard]] bool is_integer() const { return kind >= number_kind::signed_integer; }

  /// `raw` has no bits above the element's.
  [[nodiscard]] double decode(u64 raw) const {
    switch (kind) {
      case number_kind::small: return decode_small(static_cast<u32>(raw), format);
      case number_kind::f32: return from_cell<float>(static_cast<u32>(raw));
      case number_kind::f64: return from_cell<double>(raw);
      case number_kind::signed_integer: return static_cast<s32>(raw << (32 - bits)) >> (32 - bits);
      default: return static_cast<double>(raw);
    }
  }

  [[nodiscard]] u64 encode(double value, bool finite) const {
    switch (kind) {
      case number_kind::small: return encode_small(value, format);
      case number_kind::f32: return to_cell(static_cast<float>(value));
      case number_kind::f64: return to_cell(value);
      default:
        if (finite) value = std::clamp(value, -0x1p31, 0x1p31 - 1);
        return static_cast<u32>(static_cast<s64>(value));
    }
  }
};

inline constexpr auto matrix_elements = std::to_array<matrix_element>({
    {"f16", 16, number_kind::small, small_float::f16},
    {"bf16", 16, number_kind::small, small_float::bf16},
    {"tf32", 32, number_kind::small, small_float::tf32},
    {"e4m3", 8, number_kind::small, small_float::e4m3},
    {"e5m2", 8, number_kind::small, small_float::e5m2},
    {"f32", 32, number_kind::f32},
    {"f64", 64, number_kind::f64},
    {"s32", 32, number_kind::signed_integer},
    {"s8", 8, number_kind::signed_integer},
    {"u8", 8, number_kind::unsigned_integer},
    {"s4", 4, number_kind::signed_integer},
    {"u4", 4, number_kind::unsigned_integer},
    {"b1", 1, number_kind::unsigned_integer},
});

/// Takes the last modifier, and returns its index in `matrix_elements`.
u8 take_matrix_element(instruction_reader& in);

/// A matrix spread over a warp; B is held transposed. It is cut into tiles of 8 rows, which are
/// taken down and then across. In each, lane 4r + c has the cth `run` of elements of row r.
struct fragment {
  const matrix_element& element;
  u32 rows;
  u32 columns;
  u32 run;
  u32 registers;

  [[nodiscard]] u32 per_register() const { return std::max(1U, 32 / element.bits); }
  [[nodiscard]] width size() const { return width_of(element.bits / 8); }
  [[nodiscard]] u64 mask() const { return ~u64{0} >> (64 - element.bits); }

  /// Calls `visit(lane, register, shift, row, column)` for the elements of the first `count`
  /// registers. Those beyond the last tile repeat the first.
  template <class Visit>
  void for_each(u32 count, Visit visit) const {
    const u32 down = rows / 8;
    const u32 packed = per_register();
    for (u32 i = 0; i < count * packed; ++i) {
      const u32 tile = i / run % (down * columns / (4 * run));
      const u32 top = tile % down * 8;
      const u32 left = tile / down * 4 * run + i % run;
      const u32 index = i / packed;
      const u32 shift = i % packed * element.bits;
      for (u32 lane = 0; lane < warp_size; ++lane)
        visit(lane, index, shift, top + lane / 4, left + lane % 4 * run);
    }
  }

  [[nodiscard]] u32 distinct_registers() const {
    return rows * columns / warp_size / per_register();
  }

  void read(const staged_warp& warp, u32 first_row, double* values) const {
    for_each(distinct_registers(), [&](u32 lane, u32 index, u32 shift, u32 row, u32 column) {
      values[row * columns + column] =
          element.decode(warp.at(first_row + index, lane) >> shift & mask());
    });
  }

  /// Into the first rows.
  void write(const staged_warp& warp, const double* values, bool finite) const {
    for_each(registers, [&](u32 lane, u32 index, u32 shift, u32 row, u32 column) {
      u64& cell = warp.at(index, lane);
      cell = (shift == 0 ? 0 : cell) | element.encode(values[row * columns + column], finite)
                                           << shift;
    });
  }
};

struct matrix_sizes {
  u32 m, n, k;
};

enum class product_kind : u8 { plain, fused, exclusive_or };

/// Adds to the m by n `sums` the product of `a`, which is m by k, and `b`, which is given as n by
/// k.
void accumulate_products(matrix_sizes sizes, product_kind kind, const double* a, const double* b,
                         double* sums);

/// Emits the copying for one instruction.
class stager {
 public:
  /// Waits for the whole warp, and faults if part of it is missing.
  explicit stager(builder& out);

  /// Each fills the next rows.
  void stage(slot value);
  void stage(const ptx::operand& registers, u32 count, width size);

  /// Takes the first rows.
  void unstage(const ptx::operand& registers, u32 count, width size);

 private:
  builder& out_;
  u32 rows_ = 0;
};

}  // namespace gantry::emulator
