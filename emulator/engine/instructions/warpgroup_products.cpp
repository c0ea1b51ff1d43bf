// wgmma. Each of a group's four warps computes its own 16 rows, at once and not at the wait.

#include <charconv>
#include <cstring>

#include "emulator/engine/instructions/fragments.hpp"

namespace gantry::emulator {
namespace {

/// An instruction's modifiers and literals, packed to fit an operation's `immediate`.
struct warpgroup_form {
  u16 n = 0;
  u8 a = 0;  ///< This and the next two index `matrix_elements`.
  u8 b = 0;
  u8 d = 0;
  bool a_in_registers = false;
  u8 a_transposed : 1 = 0;
  u8 b_transposed : 7 = 0;
  u8 negated : 1 = 0;
  u8 finite : 7 = 0;

  [[nodiscard]] u32 k() const { return 256 / matrix_elements[a].bits; }
  [[nodiscard]] fragment left() const { return {matrix_elements[a], 16, k(), k() / 8, 4}; }
  [[nodiscard]] fragment sums() const {
    return {matrix_elements[d], 16, n, 2, n * matrix_elements[d].bits / 64};
  }
};

/// A matrix in shared memory, with K across, as a descriptor gives it.
struct described_matrix {
  u64 descriptor;
  const matrix_element& element;
  bool transposed;

  [[nodiscard]] u64 address_of(u64 row, u64 column) const {
    const auto field = [&](u32 at) { return (descriptor >> at & 0x3FFF) << 4; };
    const u64 bytes = element.bits / 8;
    const u64 line = std::array<u64, 4>{16, 128, 64, 32}[descriptor >> 62];  // Of an 8-line tile.
    const u64 along = (transposed ? row : column) * bytes;
    const u64 across = transposed ? column : row;
    const bool swapped = transposed && line == 16;
    const u64 plain = field(0) + along % line + across % 8 * line +
                      along / line * field(swapped ? 32 : 16) +
                      across / 8 * field(swapped ? 16 : 32);
    const u64 pattern_line = (plain >> 7) - (descriptor >> 49 & 7);
    return plain ^ (pattern_line << 4 & (line - 16));
  }

  void read(block& state, u32 lane, u32 first_row, u32 rows, u32 columns, double* values) const {
    const memory_access access{memory_space::shared, access_kind::read, element.bits / 8};
    for (u32 row = first_row; row < first_row + rows; ++row) {
      for (u32 column = 0; column < columns; ++column) {
        u64 raw = 0;
        std::memcpy(&raw, state.memory.locate(access, address_of(row, column), lane), access.bytes);
        *values++ = element.decode(raw);
      }
    }
  }
};

/// The sources are the two descriptors, and whether to add to D. A's registers follow D's.
void multiply_in_warpgroup(block& state, const operation& op) {
  const auto form = std::bit_cast<warpgroup_form>(op.immediate);
  const fragment a = form.left();
  const fragment d = form.sums();
  const matrix_sizes sizes{16, form.n, form.k()};
  std::vector<double> left(std::size_t{sizes.m} * sizes.k);
  std::vector<double> right(std::size_t{sizes.n} * sizes.k);
  std::vector<double> sums(std::size_t{sizes.m} * sizes.n);
  for_each_staged_warp(state, d.registers, [&](const staged_warp& warp) {
    const u32 lane = warp.first_lane;
    const auto source = [&](u32 i) { return state[op.sources[i]].at(lane); };
    if (form.a_in_registers) {
      a.read(warp, d.registers, left.data());
    } else {
      described_matrix{source(0), a.element, form.a_transposed != 0}.read(
          state, lane, lane / warp_size % 4 * 16, 16, sizes.k, left.data());
    }
    described_matrix{source(1), matrix_elements[form.b], form.b_transposed != 0}.read(
        state, lane, 0, sizes.n, sizes.k, right.data());
    if (form.negated != 0) std::ranges::transform(left, left.begin(), std::negate{});
    d.read(warp, 0, sums.data());
    if (source(2) == 0) std::ranges::fill(sums, 0);
    accumulate_products(sizes, product_kind::plain, left.data(), right.data(), sums.data());
    d.write(warp, sums.data(), form.finite != 0);
  });
}

/// Returns N of `m64nNkK`.
u16 take_warpgroup_shape(instruction_reader& in, u32 k) {
  const std::string_view shape = in.take_first();
  u16 n = 0;
  if (shape.starts_with("m64n")) std::from_chars(shape.data() + 4, shape.data() + shape.size(), n);
  if (n == 0 || n % 8 != 0 || n > 256 ||
      shape != std::string{"m64n"}.append(std::to_string(n)).append("k").append(std::to_string(k)))
    in.unsupported();
  return n;
}

void lower_warpgroup_product(builder& out, instruction_reader& in) {
  warpgroup_form form;
  form.finite = in.take("satfinite");
  form.b = take_matrix_element(in);
  form.a = take_matrix_element(in);
  form.d = take_matrix_element(in);
  const matrix_element& a = matrix_elements[form.a];
  const matrix_element& b = matrix_elements[form.b];
  const matrix_element& d = matrix_elements[form.d];
  if (!a.multiplies() || !b.multiplies() || a.bits < 8 || a.bits != b.bits || a.bits > 32 ||
      !d.accumulates() || d.bits > 32 || a.is_integer() != d.is_integer() ||
      b.is_integer() != d.is_integer() || (form.finite != 0 && !d.is_integer()))
    in.unsupported();
  form.n = take_warpgroup_shape(in, form.k());
  form.a_in_registers = out.elements_of(in.operands(4, 8)[1]).size() > 1;
  const std::size_t transposes = a.bits != 16 ? 0 : form.a_in_registers ? 1 : 2;
  const auto operands = in.operands((a.is_integer() ? 4 : 6) + transposes);
  form.negated = !a.is_integer() && out.literal(operands[4]) != out.literal(operands[5]);
  form.a_transposed = transposes == 2 && out.literal(operands[6]) != 0;
  form.b_transposed = transposes != 0 && out.literal(operands.back()) != 0;
  stager rows{out};
  rows.stage(operands[0], form.sums().registers, width::narrow);
  if (form.a_in_registers) rows.stage(operands[1], form.left().registers, width::narrow);
  out.emit(multiply_in_warpgroup, {},
           {form.a_in_registers ? slot::zero : out.source(operands[1], width::wide),
            out.source(operands[2], width::wide), out.source(operands[3], width::narrow)})
      .immediate = std::bit_cast<u64>(form);
  rows.unstage(operands[0], form.sums().registers, width::narrow);
}

void lower_warpgroup(builder& out, instruction_reader& in) {
  if (!in.take("sync") || !in.take("aligned")) in.unsupported();
  if (in.take("mma_async")) return lower_warpgroup_product(out, in);
  const std::string_view step = in.take_any({"fence", "commit_group", "wait_group"});
  if (step.empty()) in.unsupported();
  static_cast<void>(in.operands(step == "wait_group" ? 1 : 0));
  emit_warp_meeting(out);
}

}  // namespace

void add_warpgroup_product_instructions(instruction_table& t) {
  t.add("wgmma", lower_warpgroup);
}

}  // namespace gantry::emulator
