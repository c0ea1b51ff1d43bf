// mma and wmma. PTX fixes the layout of mma's fragments, and wmma's use the same rule here.

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "emulator/engine/instructions/fragments.hpp"
#include "emulator/engine/instructions/small_floats.hpp"

namespace gantry::emulator {
namespace {

enum class number_kind : u8 { small, f32, f64, signed_integer, unsigned_integer };

struct matrix_element {
  std::string_view name;
  u32 bits;
  number_kind kind;
  small_float format{};

  [[nodiscard]] bool accumulates() const {
    return name == "f16" || name == "f32" || name == "f64" || name == "s32";
  }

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

constexpr auto matrix_elements = std::to_array<matrix_element>({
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

struct matrix_shape {
  std::string_view name;
  u32 m, n, k;
};

constexpr auto matrix_shapes = std::to_array<matrix_shape>({
    {"m8n8k4", 8, 8, 4},
    {"m8n8k16", 8, 8, 16},
    {"m8n8k32", 8, 8, 32},
    {"m8n8k128", 8, 8, 128},
    {"m16n8k4", 16, 8, 4},
    {"m16n8k8", 16, 8, 8},
    {"m16n8k16", 16, 8, 16},
    {"m16n8k32", 16, 8, 32},
    {"m16n8k64", 16, 8, 64},
    {"m16n8k128", 16, 8, 128},
    {"m16n8k256", 16, 8, 256},
    {"m16n16k8", 16, 16, 8},
    {"m16n16k16", 16, 16, 16},
    {"m32n8k16", 32, 8, 16},
    {"m8n32k16", 8, 32, 16},
});

enum matrix_role : u8 { role_a, role_b, role_c, role_d };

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
};

/// All that an instruction's modifiers say, packed to fit an operation's `immediate`.
struct matrix_form {
  u8 shape = 0;
  std::array<u8, 4> elements{};  ///< By role.
  matrix_role moved = role_a;    ///< The one that a wmma load or store moves.
  u8 rounding = 0;               ///< An index into `matrix_roundings`.
  u8 wmma : 1 = 0;
  u8 finite : 1 = 0;
  u8 exclusive_or : 1 = 0;
  u8 by_columns : 5 = 0;

  [[nodiscard]] fragment operator[](matrix_role role) const {
    const auto [name, m, n, k] = matrix_shapes[shape];
    fragment made{matrix_elements[elements[role]], role == role_b ? n : m, role < role_c ? k : n,
                  2};
    if (role < role_c) made.run = made.per_register();
    const bool repeats = wmma != 0 && role < role_c && made.element.name == "f16";
    made.registers = repeats ? 8 : made.distinct_registers();
    return made;
  }
};

constexpr std::array matrix_roundings{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};

// Never inlined, so that its arithmetic stays between the changes of rounding mode.
[[gnu::noinline]] void accumulate(matrix_form form, const double* a, const double* b,
                                  double* sums) {
  const auto [name, m, n, k] = matrix_shapes[form.shape];
  const bool fused = form[role_a].element.kind == number_kind::f64;
  for (std::size_t i = 0; i < m; ++i) {
    for (std::size_t step = 0; step < k; ++step) {
      const double x = a[i * k + step];
      for (std::size_t j = 0; j < n; ++j) {
        const double y = b[j * k + step];
        double& sum = sums[i * n + j];
        if (fused) {
          sum = std::fma(x, y, sum);
        } else {
          sum += form.exclusive_or != 0 ? std::abs(x - y) : x * y;
        }
      }
    }
  }
}

void multiply_matrices(block& state, const operation& op) {
  const auto form = std::bit_cast<matrix_form>(op.immediate);
  const fragment a = form[role_a];
  const fragment b = form[role_b];
  const fragment d = form[role_d];
  std::vector<double> storage(std::size_t{a.rows + b.rows} * a.columns +
                              std::size_t{d.rows} * d.columns);
  double* left = storage.data();
  double* right = left + std::size_t{a.rows} * a.columns;
  double* sums = right + std::size_t{b.rows} * b.columns;
  for_each_staged_warp(state, d.registers, [&](const staged_warp& warp) {
    a.read(warp, 0, left);
    b.read(warp, a.registers, right);
    form[role_c].read(warp, a.registers + b.registers, sums);
    if (form.rounding != 0) std::fesetround(matrix_roundings[form.rounding]);
    accumulate(form, left, right, sums);
    if (form.rounding != 0) std::fesetround(FE_TONEAREST);
    d.for_each(d.registers, [&](u32 lane, u32 index, u32 shift, u32 row, u32 column) {
      u64& cell = warp.at(index, lane);
      cell = (shift == 0 ? 0 : cell) |
             d.element.encode(sums[row * d.columns + column], form.finite != 0) << shift;
    });
  });
}

/// wmma.load and wmma.store. The sources are the address, and the stride in elements.
void move_fragment(block& state, const operation& op) {
  const auto form = std::bit_cast<matrix_form>(op.immediate);
  const fragment moved = form[form.moved];
  const bool stores = form.moved == role_d;
  const u32 bits = moved.element.bits;
  const memory_access access{op.space, stores ? access_kind::write : access_kind::read,
                             std::max(1U, bits / 8)};
  for_each_staged_warp(state, moved.registers, [&](const staged_warp& warp) {
    moved.for_each(moved.registers, [&](u32 lane, u32 index, u32 shift, u32 row, u32 column) {
      const u32 thread = warp.first_lane + lane;
      if (form.by_columns != 0) std::swap(row, column);
      const u64 bit = (row * state[op.sources[1]].at(thread) + column) * bits;
      std::byte* host =
          state.memory.locate(access, state[op.sources[0]].at(thread) + bit / 8, thread);
      u64& cell = warp.at(index, lane);
      u64 value = stores ? cell >> shift : 0;
      auto* bytes = reinterpret_cast<std::byte*>(&value);
      std::copy_n(stores ? bytes : host, access.bytes, stores ? host : bytes);
      if (!stores) cell = (shift == 0 ? 0 : cell) | (value >> bit % 8 & moved.mask()) << shift;
    });
  });
}

template <class Table>
u8 take_row_of(instruction_reader& in, const Table& table) {
  for (std::size_t i = 0; i < table.size(); ++i) {
    if (in.take(table[i].name)) return static_cast<u8>(i);
  }
  in.unsupported();
}

u8 take_matrix_element(instruction_reader& in) {
  const auto* found = std::ranges::find(matrix_elements, in.take_last(), &matrix_element::name);
  if (found == matrix_elements.end()) in.unsupported();
  return static_cast<u8>(found - matrix_elements.begin());
}

matrix_form take_matrix_form(instruction_reader& in) {
  in.take("aligned");
  if (!in.take("sync")) in.unsupported();
  return {.shape = take_row_of(in, matrix_shapes), .wmma = in.opcode() == "wmma"};
}

/// Refuses a type that does not fill whole tiles of the shape.
fragment checked_fragment(instruction_reader& in, matrix_form form, matrix_role role) {
  const fragment found = form[role];
  if (found.columns % (4 * found.run) != 0 || (role >= role_c && !found.element.accumulates()))
    in.unsupported();
  return found;
}

void lower_matrix_product(builder& out, instruction_reader& in) {
  matrix_form form = take_matrix_form(in);
  if (form.wmma != 0) {
    // The loads have dealt with the layouts.
    if (in.take_any({"row", "col"}).empty() || in.take_any({"row", "col"}).empty())
      in.unsupported();
  } else if (in.take_first() != "row" || in.take_first() != "col") {
    in.unsupported();
  }
  form.finite = in.take("satfinite");
  form.exclusive_or = in.take("popc") && in.take_any({"and", "xor"}) == "xor";
  form.rounding = static_cast<u8>(std::ranges::find(matrix_roundings, in.take_rounding()) -
                                  matrix_roundings.begin());
  form.elements[role_c] = take_matrix_element(in);
  // wmma leaves out the types of A and B if they are f16, which is the first in the table.
  if (form.wmma == 0 || in.modifiers_left() != 1) {
    form.elements[role_b] = take_matrix_element(in);
    form.elements[role_a] = take_matrix_element(in);
  }
  form.elements[role_d] = take_matrix_element(in);
  const fragment d = checked_fragment(in, form, role_d);
  for (const matrix_role role : {role_a, role_b, role_c}) {
    const bool integral = form[role].element.kind >= number_kind::signed_integer;
    if (integral != (d.element.name == "s32") || (form.finite != 0 && !integral)) in.unsupported();
  }
  const auto operands = in.operands(4);
  stager rows{out};
  for (const matrix_role role : {role_a, role_b, role_c}) {
    const fragment source = checked_fragment(in, form, role);
    rows.stage(operands[role + 1], source.registers, source.size());
  }
  out.emit(multiply_matrices, {}, {}).immediate = std::bit_cast<u64>(form);
  rows.unstage(operands[0], d.registers, d.size());
}

void lower_wmma(builder& out, instruction_reader& in) {
  if (in.take("mma")) return lower_matrix_product(out, in);
  const bool stores = in.take("store");
  const std::string_view role = stores ? in.take_any({"d"}) : in.take_any({"a", "b", "c"});
  const std::string_view layout = in.take_any({"row", "col"});
  if (role.empty() || layout.empty() || stores == in.take("load")) in.unsupported();
  matrix_form form = take_matrix_form(in);
  form.moved = static_cast<matrix_role>(role[0] - 'a');
  form.elements[form.moved] = take_matrix_element(in);
  form.by_columns = (layout == "col") != (form.moved == role_b);
  const fragment moved = checked_fragment(in, form, form.moved);
  const auto operands = in.operands(2, 3);
  stager rows{out};
  if (stores) rows.stage(operands[1], moved.registers, moved.size());
  const address_operand address = out.address(operands[stores ? 0 : 1], take_space(in));
  const slot stride =
      operands.size() == 3
          ? out.source(operands[2], width::narrow)
          : out.constant(form.by_columns != 0 ? moved.rows : moved.columns, width::narrow);
  operation& op = out.emit(move_fragment, {}, {out.value_of(address), stride});
  op.immediate = std::bit_cast<u64>(form);
  op.space = address.space;
  if (!stores) rows.unstage(operands[0], moved.registers, moved.size());
}

}  // namespace

void add_matrix_product_instructions(instruction_table& t) {
  t.add("mma", lower_matrix_product);
  t.add("wmma", lower_wmma);
}

}  // namespace gantry::emulator
