// mma and wmma. PTX fixes the layout of mma's fragments, and wmma's use the same rule here.

#include <algorithm>
#include <cfenv>

#include "emulator/engine/instructions/fragments.hpp"

namespace gantry::emulator {
namespace {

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

/// All that an instruction's modifiers say, packed to fit an operation's `immediate`.
struct matrix_form {
  u8 shape = 0;
  std::array<u8, 4> elements{};  ///< By role.
  matrix_role moved = role_a;    ///< The one that a wmma load or store moves.
  u8 rounding = 0;               ///< An index into `matrix_roundings`.
  u8 wmma : 1 = 0;
  u8 finite : 1 = 0;
  u8 exclusive_or : 1 = 0;
  u8 by_columns : 1 = 0;  ///< Of the moved matrix, or of A in a product.
  u8 b_by_rows : 4 = 0;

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

void multiply_matrices(block& state, const operation& op) {
  const auto form = std::bit_cast<matrix_form>(op.immediate);
  const fragment a = form[role_a];
  const fragment b = form[role_b];
  const fragment d = form[role_d];
  product_kind kind = form.exclusive_or != 0 ? product_kind::exclusive_or : product_kind::plain;
  if (a.element.kind == number_kind::f64) kind = product_kind::fused;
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
    accumulate_products({d.rows, d.columns, a.columns}, kind, left, right, sums);
    if (form.rounding != 0) std::fesetround(FE_TONEAREST);
    d.write(warp, sums, form.finite != 0);
  });
}

/// mma.m8n8k4 on f16 is four products, each of the lanes 4q to 4q + 3 and those 16 above them.
void multiply_quarters(block& state, const operation& op) {
  const auto form = std::bit_cast<matrix_form>(op.immediate);
  const matrix_element& half = matrix_elements[form.elements[role_a]];
  const matrix_element& c = matrix_elements[form.elements[role_c]];
  const matrix_element& d = matrix_elements[form.elements[role_d]];
  const auto own_row = [](u32 lane) { return lane % 4 + lane / 16 * 4; };
  const auto sum_index = [&](const matrix_element& element, u32 lane, u32 i) {
    if (element.bits == 16) return own_row(lane) * 8 + i;
    return ((lane & 1) + (i & 2) + lane / 16 * 4) * 8 + (i & 5) + (lane & 2);
  };
  for_each_staged_warp(state, 8, [&](const staged_warp& warp) {
    const auto read = [&](const matrix_element& element, u32 first_row, u32 lane, u32 i) {
      const u32 bit = i * element.bits;
      return element.decode(warp.at(first_row + bit / 32, lane) >> bit % 32 &
                            ~u32{0} >> (32 - element.bits));
    };
    std::array<std::array<std::array<double, 64>, 3>, 4> quarters{};  // Each has A, B and the sums.
    for (u32 lane = 0; lane < warp_size; ++lane) {
      auto& own = quarters[lane / 4 % 4];
      for (u32 i = 0; i < 8; ++i) {
        const u32 role = i / 4;
        const bool across = (role == role_a ? form.by_columns : form.b_by_rows) != 0;
        own[role][across ? (i % 4 + lane / 16 * 4) * 4 + lane % 4 : own_row(lane) * 4 + i % 4] =
            read(half, 0, lane, i);
        own[role_c][sum_index(c, lane, i)] = read(c, 4, lane, i);
      }
    }
    for (auto& [a, b, sums] : quarters)
      accumulate_products({8, 8, 4}, product_kind::plain, a.data(), b.data(), sums.data());
    for (u32 lane = 0; lane < warp_size; ++lane) {
      for (u32 i = 0, bit = 0; i < 8; ++i, bit += d.bits) {
        u64& cell = warp.at(bit / 32, lane);
        const double sum = quarters[lane / 4 % 4][role_c][sum_index(d, lane, i)];
        cell = (bit % 32 == 0 ? 0 : cell) | d.encode(sum, false) << bit % 32;
      }
    }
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

matrix_form take_matrix_form(instruction_reader& in) {
  in.take("aligned");
  if (!in.take("sync")) in.unsupported();
  return {.shape = take_row_of(in, matrix_shapes), .wmma = in.opcode() == "wmma"};
}

/// Refuses a type that does not fill whole tiles of the shape.
fragment checked_fragment(instruction_reader& in, matrix_form form, matrix_role role) {
  const fragment found = form[role];
  const bool fits = role < role_c ? found.element.multiplies() : found.element.accumulates();
  if (!fits || found.columns % (4 * found.run) != 0) in.unsupported();
  return found;
}

void lower_quarter_products(builder& out, instruction_reader& in, matrix_form form) {
  const auto sum_registers = [&](matrix_role role) {
    const matrix_element& element = matrix_elements[form.elements[role]];
    if (element.name != "f16" && element.name != "f32") in.unsupported();
    return element.bits / 4;
  };
  if (form.elements[role_a] != form.elements[role_b]) in.unsupported();
  const auto operands = in.operands(4);
  stager rows{out};
  rows.stage(operands[1], 2, width::narrow);
  rows.stage(operands[2], 2, width::narrow);
  rows.stage(operands[3], sum_registers(role_c), width::narrow);
  out.emit(multiply_quarters, {}, {}).immediate = std::bit_cast<u64>(form);
  rows.unstage(operands[0], sum_registers(role_d), width::narrow);
}

void lower_matrix_product(builder& out, instruction_reader& in) {
  matrix_form form = take_matrix_form(in);
  form.finite = in.take("satfinite");
  form.exclusive_or = in.take("popc") && in.take_any({"and", "xor"}) == "xor";
  form.rounding = static_cast<u8>(std::ranges::find(matrix_roundings, in.take_rounding()) -
                                  matrix_roundings.begin());
  const auto take_layout = [&] {
    const std::string_view layout = in.take_first();
    if (layout != "row" && layout != "col") in.unsupported();
    return layout;
  };
  const bool a_across = take_layout() == "col";
  const bool b_across = take_layout() == "row";
  // wmma's loads have dealt with the layouts.
  if (form.wmma == 0) {
    form.by_columns = a_across;
    form.b_by_rows = b_across;
  }
  form.elements[role_c] = take_matrix_element(in);
  // wmma leaves out the types of A and B if they are f16, which is the first in the table.
  if (form.wmma == 0 || in.modifiers_left() != 1) {
    form.elements[role_b] = take_matrix_element(in);
    form.elements[role_a] = take_matrix_element(in);
  }
  form.elements[role_d] = take_matrix_element(in);
  if (form.wmma == 0 && matrix_shapes[form.shape].name == "m8n8k4" &&
      form[role_a].element.name == "f16")
    return lower_quarter_products(out, in, form);
  if (form.by_columns != 0 || form.b_by_rows != 0) in.unsupported();
  const fragment d = checked_fragment(in, form, role_d);
  for (const matrix_role role : {role_a, role_b, role_c}) {
    const bool integral = form[role].element.is_integer();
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
