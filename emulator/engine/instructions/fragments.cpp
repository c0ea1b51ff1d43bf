#include "emulator/engine/instructions/fragments.hpp"

#include <cmath>

namespace gantry::emulator {
namespace {

void require_whole_warps(block& state, const operation& /*op*/) {
  const selection& active = state.lanes.active;
  for (u32 w = active.first_warp(); w < active.end_warp(); ++w) {
    const u32 present = active.mask.warps[w];
    if (present == 0 || present == whole_warp) continue;
    throw lane_fault{fault_kind::illegal_instruction, w * warp_size + std::countr_zero(present),
                     "a matrix instruction needs all 32 threads of its warp, and has " +
                         std::to_string(std::popcount(present))};
  }
}

void stage_row(block& state, const operation& op) {
  const lane_register source = state[op.sources[0]];
  const auto row = static_cast<u32>(op.immediate);
  for_each_staged_warp(state, row + 1, [&](const staged_warp& warp) {
    for (u32 i = 0; i < warp_size; ++i) warp.at(row, i) = source.at(warp.first_lane + i);
  });
}

void unstage_row(block& state, const operation& op) {
  state.open(state[op.results[0]]);
  const lane_register target = state[op.results[0]];
  const auto row = static_cast<u32>(op.immediate);
  for_each_staged_warp(state, row + 1, [&](const staged_warp& warp) {
    for (u32 i = 0; i < warp_size; ++i) target.set(warp.first_lane + i, warp.at(row, i));
  });
}

}  // namespace

u8 take_matrix_element(instruction_reader& in) {
  const auto* found = std::ranges::find(matrix_elements, in.take_last(), &matrix_element::name);
  if (found == matrix_elements.end()) in.unsupported();
  return static_cast<u8>(found - matrix_elements.begin());
}

// Never inlined, so that its arithmetic stays between a caller's changes of rounding mode.
[[gnu::noinline]] void accumulate_products(matrix_sizes sizes, product_kind kind, const double* a,
                                           const double* b, double* sums) {
  const auto [m, n, k] = sizes;
  for (std::size_t i = 0; i < m; ++i) {
    for (std::size_t step = 0; step < k; ++step) {
      const double x = a[i * k + step];
      for (std::size_t j = 0; j < n; ++j) {
        const double y = b[j * k + step];
        double& sum = sums[i * n + j];
        if (kind == product_kind::fused) {
          sum = std::fma(x, y, sum);
        } else {
          sum += kind == product_kind::exclusive_or ? std::abs(x - y) : x * y;
        }
      }
    }
  }
}

stager::stager(builder& out) : out_{out} {
  emit_warp_meeting(out);
  out.emit(require_whole_warps, {}, {});
}

void stager::stage(slot value) {
  out_.emit(stage_row, {}, {value}).immediate = rows_++;
}

void stager::stage(const ptx::operand& registers, u32 count, width size) {
  for (const ptx::operand& part : out_.elements_of(registers, count))
    stage(out_.source(part, size));
}

void stager::unstage(const ptx::operand& registers, u32 count, width size) {
  u32 row = 0;
  for (const ptx::operand& part : out_.elements_of(registers, count))
    out_.emit(unstage_row, {out_.destination(part, size)}, {}).immediate = row++;
}

}  // namespace gantry::emulator
