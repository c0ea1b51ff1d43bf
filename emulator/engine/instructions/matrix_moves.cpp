// ldmatrix, stmatrix and movmatrix, on 8x8 matrices of 16-bit values. Lane 4r + c holds columns 2c
// and 2c + 1 of row r.

#include <cstring>

#include "emulator/engine/instructions/fragments.hpp"

namespace gantry::emulator {
namespace {

using half_tile = std::array<std::array<u16, 8>, 8>;

half_tile read_tile(const staged_warp& warp, u32 row, bool transposed) {
  half_tile tile{};
  for (u32 i = 0; i < 64; ++i) {
    (transposed ? tile[i % 8][i / 8] : tile[i / 8][i % 8]) =
        static_cast<u16>(warp.at(row, i / 2) >> i % 2 * 16);
  }
  return tile;
}

void write_tile(const staged_warp& warp, u32 row, const half_tile& tile, bool transposed) {
  const auto at = [&](u32 i) -> u32 {
    return transposed ? tile[i % 8][i / 8] : tile[i / 8][i % 8];
  };
  for (u32 lane = 0; lane < warp_size; ++lane)
    warp.at(row, lane) = at(2 * lane) | at(2 * lane + 1) << 16;
}

/// Moves `immediate` matrices. Lane 8m + r gives the address of row r of matrix m.
template <access_kind Kind, bool Transposed>
void move_tiles(block& state, const operation& op) {
  const auto count = static_cast<u32>(op.immediate);
  for_each_staged_warp(state, count, [&](const staged_warp& warp) {
    for (u32 m = 0; m < count; ++m) {
      half_tile tile = Kind == access_kind::write ? read_tile(warp, m, Transposed) : half_tile{};
      for (u32 r = 0; r < 8; ++r) {
        const u32 lane = warp.first_lane + 8 * m + r;
        std::byte* host =
            state.memory.locate({op.space, Kind, 16}, state[op.sources[0]].at(lane), lane);
        if constexpr (Kind == access_kind::write) {
          std::memcpy(host, tile[r].data(), 16);
        } else {
          std::memcpy(tile[r].data(), host, 16);
        }
      }
      if (Kind == access_kind::read) write_tile(warp, m, tile, Transposed);
    }
  });
}

void transpose_tile(block& state, const operation& /*op*/) {
  for_each_staged_warp(state, 1, [](const staged_warp& warp) {
    write_tile(warp, 0, read_tile(warp, 0, false), true);
  });
}

void take_tile_shape(instruction_reader& in) {
  in.take("aligned");
  if (!in.take("sync") || !in.take("m8n8") || !in.take("b16")) in.unsupported();
}

template <access_kind Kind>
void lower_move_tiles(builder& out, instruction_reader& in) {
  constexpr bool stores = Kind == access_kind::write;
  take_tile_shape(in);
  const std::string_view number = in.take_any({"x1", "x2", "x4"});
  if (number.empty()) in.unsupported();
  const auto count = static_cast<u32>(number[1] - '0');
  const handler execute = in.take("trans") ? move_tiles<Kind, true> : move_tiles<Kind, false>;
  const auto operands = in.operands(2);
  stager rows{out};
  if (stores) rows.stage(operands[1], count, width::narrow);
  const address_operand address = out.address(operands[stores ? 0 : 1], take_space(in));
  operation& op = out.emit(execute, {}, {out.value_of(address)});
  op.immediate = count;
  op.space = address.space;
  if (!stores) rows.unstage(operands[0], count, width::narrow);
}

void lower_transpose_tile(builder& out, instruction_reader& in) {
  take_tile_shape(in);
  if (!in.take("trans")) in.unsupported();
  const auto operands = in.operands(2);
  stager rows{out};
  rows.stage(operands[1], 1, width::narrow);
  out.emit(transpose_tile, {}, {});
  rows.unstage(operands[0], 1, width::narrow);
}

}  // namespace

void add_matrix_move_instructions(instruction_table& t) {
  t.add("ldmatrix", lower_move_tiles<access_kind::read>);
  t.add("stmatrix", lower_move_tiles<access_kind::write>);
  t.add("movmatrix", lower_transpose_tile);
}

}  // namespace gantry::emulator
