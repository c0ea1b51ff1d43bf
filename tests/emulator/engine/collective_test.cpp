// Asynchronous copies, mbarriers, and the instructions that a whole warp runs together.

#include <numeric>
#include <random>

#include "emulator/engine/instructions/small_floats.hpp"
#include "tests/emulator/engine/snippet.hpp"

namespace gantry::emulator {
namespace {

constexpr std::string_view copy_variables =
    ".global .align 16 .u32 g[5] = {1, 2, 3, 4, 5}; .shared .align 16 .u32 s[8];";

TEST(async_copy, happens_at_the_wait_that_covers_it_and_no_sooner) {
  const std::string two_groups =
      "st.shared.u64 [s], 0; cp.async.ca.shared.global [s], [g], 4; cp.async.commit_group;"
      "cp.async.ca.shared.global [s+4], [g+4], 4;";
  const std::initializer_list<example> endings{
      {"bar.sync 0;", 0},
      {"cp.async.wait_group 1;", 0},
      {"cp.async.wait_group 0;", 1},
      {"cp.async.commit_group; cp.async.wait_group 1;", 1},
      {"cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1;", 0x2'0000'0001},
      {"cp.async.wait_all;", 0x2'0000'0001},
  };
  for (const auto& [ending, expected] : endings) {
    EXPECT_EQ(
        evaluate(two_groups + std::string{ending} + "ld.shared.u64 %d0, [s];", copy_variables),
        expected)
        << ending;
  }
}

TEST(async_copy, fills_with_zeros_what_it_does_not_read) {
  const std::initializer_list<example> copies{
      {"cp.async.cg.shared.global [s], [g+16], 16, 4;", 5},
      {"cp.async.cg.shared.global.L2::128B [s], [0], 16, 0;", 0},
      {"setp.eq.u32 %p0, 0, 0; cp.async.ca.shared.global [s], [g], 8, %p0;", 0},
      {"setp.eq.u32 %p0, 0, 1; cp.async.ca.shared.global [s], [g], 8, %p0;", 0x2'0000'0001},
  };
  for (const auto& [copy, expected] : copies) {
    EXPECT_EQ(
        evaluate(std::string{copy} + "cp.async.wait_all; ld.shared.u64 %d0, [s];", copy_variables),
        expected)
        << copy;
  }
}

TEST(async_copy, checks_both_addresses_and_the_size) {
  using enum fault_kind;
  const std::initializer_list<std::pair<std::string_view, fault_kind>> cases{
      {"cp.async.ca.shared.global [s+4], [g], 8;", misaligned_address},
      {"cp.async.ca.shared.global [s], [g+4], 8;", misaligned_address},
      {"cp.async.ca.shared.global [s+32], [g], 4;", illegal_address},
      {"cp.async.cg.shared.global [s], [g+16], 16, 5;", illegal_address},
      {"cp.async.ca.shared.global [s], [g], 4, 8;", illegal_instruction},
      {"ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [s];", illegal_instruction},
  };
  for (const auto& [body, kind] : cases) {
    test_device gpu{kernel_around(body, copy_variables)};
    EXPECT_EQ(gpu.attempt("k", {}, u64{0}).value().kind, kind) << body;
  }
  EXPECT_THROW(evaluate("cp.async.cg.shared.global [s], [g], 8;", copy_variables), load_error);
}

TEST(mbarrier, a_phase_ends_with_its_last_arrival_and_byte) {
  const std::string start =
      ".shared .b64 m; mbarrier.init.shared.b64 [m], 2; mbarrier.arrive.shared.b64 %d1, [m];";
  const std::string test = "mbarrier.test_wait.shared.b64 %p0, [m], %d1;";
  const std::initializer_list<example> steps{
      {"", 0},
      {"mbarrier.arrive.shared.b64 _, [m];", 1},
      {"mbarrier.arrive.expect_tx.shared.b64 _, [m], 16;", 0},
      {"mbarrier.arrive.expect_tx.shared.b64 _, [m], 16; mbarrier.complete_tx.shared.b64 [m], 16;",
       1},
      {".shared .b32 x; mbarrier.arrive.expect_tx.shared.b64 _, [m], 8;"
       "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [x], 1, [m];"
       "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [x], 1, "
       "[m];",
       1},
      // The next phase needs one arrival, so it ends too, and the parity is back where it began.
      {"mbarrier.arrive_drop.shared.b64 _, [m]; mbarrier.arrive.shared.b64 _, [m];", 0},
      {"cp.async.mbarrier.arrive.shared.b64 [m];", 0},
      {"cp.async.mbarrier.arrive.noinc.shared.b64 [m];", 1},
  };
  for (const auto& [step, expected] : steps)
    EXPECT_EQ(evaluate((start + step.data()).append(test).append("selp.u32 %r0, 1, 0, %p0;")),
              expected)
        << step;
  EXPECT_EQ(evaluate(start + "mbarrier.pending_count.b64 %r0, %d1;"), 2U);
  for (const char* misuse :
       {"mbarrier.arrive.shared.b64 _, [m], 2;", "mbarrier.inval.shared.b64 [m];"})
    EXPECT_THROW(evaluate((start + misuse).append(test)), std::runtime_error) << misuse;
}

TEST(mbarrier, copies_arrive_when_it_is_tested) {
  const std::string start =
      ".shared .b64 m; mbarrier.init.shared.b64 [m], 1; st.shared.u32 [s+4], 9;";
  const std::string test = "mbarrier.try_wait.parity.shared.b64 %p0, [m], 0; @%p0 ";
  for (const char* copy :
       {"cp.async.ca.shared.global [s], [g], 8; cp.async.mbarrier.arrive.noinc.shared.b64 [m];",
        "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [s], [g], 16, [m];"
        "mbarrier.arrive.expect_tx.shared.b64 _, [m], 16;"}) {
    EXPECT_EQ(evaluate(start + copy + "ld.shared.u32 %r0, [s+4];", copy_variables), 9U);
    EXPECT_EQ(
        evaluate((start + copy).append(test).append("ld.shared.u32 %r0, [s+4];"), copy_variables),
        2U);
  }
  const std::string store =
      start +
      "cp.async.bulk.global.shared::cta.bulk_group [g], [s], 16; cp.async.bulk.commit_group;";
  EXPECT_EQ(evaluate(store + "cp.async.wait_all; ld.u32 %r0, [g+4];", copy_variables), 2U);
  EXPECT_EQ(evaluate(store + "cp.async.bulk.wait_group 0; ld.u32 %r0, [g+4];", copy_variables), 9U);
}

/// Runs `body` on two warps. Each thread has 32 registers %x of `bits`, which start and end in
/// `cells`.
void run_on_registers(std::vector<u64>& cells, u32 bits, const std::string& body) {
  const std::string type = bits == 64 ? ".b64" : ".b32";
  std::string loads = ".reg " + type +
                      " %x<32>; ld.param.u64 %d1, [out]; mov.u32 %r1, %tid.x;"
                      "mad.wide.u32 %d1, %r1, 256, %d1;";
  std::string stores;
  for (u32 i = 0; i < 32; ++i) {
    const std::string address = "[%d1+" + std::to_string(8 * i) + "]";
    loads.append("ld").append(type).append(" %x" + std::to_string(i)).append("," + address + ";");
    stores.append("st").append(type).append(address).append(", %x" + std::to_string(i) + ";");
  }
  test_device gpu{kernel_around(loads + body + stores + "ret;")};
  const auto memory = gpu.array(cells);
  gpu.run("k", {{}, {64}}, memory);
  cells = memory.values();
}

TEST(warps, match_reduce_and_elect_among_their_members) {
  std::vector<u64> cells(std::size_t{64} * 32);
  run_on_registers(cells, 32, R"(rem.u32 %r2, %laneid, 3; match.any.sync.b32 %x0, %r2, -1;
      setp.lt.u32 %p0, %laneid, 8; selp.b32 %r3, 0xFF, 0xFFFFFF00, %p0; selp.b64 %d2, 1, 0x100000001, %p0;
      match.all.sync.b64 %x1|%p1, %d2, %r3; match.all.sync.b64 %x2, %d2, -1;
      redux.sync.add.u32 %x3, %r1, %r3; sub.s32 %r2, %laneid, 4; redux.sync.min.s32 %x4, %r2, %r3;
      elect.sync %x5|%p2, %r3; selp.u32 %x6, 1, 0, %p2; selp.u32 %x7, 1, 0, %p1;)");
  for (u32 t = 0; t < 64; ++t) {
    const bool low = t % 32 < 8;
    const u32 leader = low ? 0 : 8;
    const std::vector<u64> expected{0x4924'9249U << t % 32 % 3,
                                    low ? 0xFFU : 0xFFFF'FF00,
                                    0,
                                    low ? 28 + t / 32 * 256 : 468 + t / 32 * 768,
                                    leader - 4,
                                    leader,
                                    t % 32 == leader,
                                    1};
    const u64* got = &cells[std::size_t{t} * 32];
    EXPECT_EQ(std::vector(got, got + 8), expected) << t;
  }
}

TEST(warps, a_loop_of_plain_loads_lets_the_writer_run) {
  std::vector<u64> cells(std::size_t{64} * 32);
  run_on_registers(cells, 32, R"(.shared .b32 flag; st.shared.b32 [flag], 0; bar.sync 0;
      setp.eq.u32 %p0, %r1, 63; @%p0 bra write;
      spin: membar.cta; ld.shared.b32 %x0, [flag]; setp.eq.u32 %p1, %x0, 0; @%p1 bra spin; bra done;
      write: st.shared.b32 [flag], 7; done:)");
  EXPECT_EQ(cells[0], 7U);
}

TEST(matrices, load_store_and_transpose_eight_by_eight) {
  // Thread t stores the halves 8t to 8t + 7 as a row, and names the row of thread t ^ 1.
  std::vector<u64> cells(std::size_t{64} * 32);
  for (u32 t = 0; t < 64; ++t) {
    for (u32 i = 0; i < 4; ++i) cells[t * 32 + i] = (8 * t + 2 * i) * 0x10001 + 0x10000;
  }
  run_on_registers(cells, 32, R"(.shared .align 16 .b8 s[1024];
      mad.lo.u32 %r2, %r1, 16, s; st.shared.v4.b32 [%r2], {%x0, %x1, %x2, %x3}; bar.sync 0;
      xor.b32 %r3, %r2, 16;
      ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%x4, %x5, %x6, %x7}, [%r3];
      ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%x8, %x9}, [%r3];
      movmatrix.sync.aligned.m8n8.trans.b16 %x10, %x5;
      stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%r2], {%x9}; bar.sync 0;
      ld.shared.b32 %x11, [%r2];)");
  for (u32 t = 0; t < 64; ++t) {
    const auto element = [&](u32 matrix, u32 row, u32 column) {
      return 8 * ((t / 32 * 32 + matrix * 8 + row) ^ 1) + column;
    };
    const u32 group = t % 32 / 4;
    const u32 pair = t % 4 * 2;
    const u64* got = &cells[std::size_t{t} * 32];
    for (u32 m = 0; m < 4; ++m)
      EXPECT_EQ(got[4 + m], element(m, group, pair) | element(m, group, pair + 1) << 16);
    for (u32 m = 0; m < 2; ++m)
      EXPECT_EQ(got[8 + m], element(m, pair, group) | element(m, pair + 1, group) << 16);
    EXPECT_EQ(got[10], got[9]);
    if (t % 32 < 8) {
      EXPECT_EQ(got[11], element(1, t % 8, 0) | element(1, t % 8, 1) << 16);
    }
  }
}

struct product_case {
  std::string shape;
  u32 m, k;
  std::string input;
  u32 input_bits;
  std::string sum;
  u32 sum_bits;
  /// The row and column of element i of A, and the row of element i of B, for thread t of a group.
  u32 (*a_row)(u32 i);
  u32 (*a_column)(u32 t, u32 i);
  u32 (*b_row)(u32 t, u32 i);
};

u64 bits_of_number(const std::string& type, u32 bits, int value) {
  if (const auto small = find_small_type(type)) return encode_small(value, small->format);
  if (type == "f32") return to_cell(static_cast<float>(value));
  if (type == "f64") return to_cell(static_cast<double>(value));
  return static_cast<u64>(value) & ~u64{0} >> (64 - bits);
}

void check_product(const product_case& c) {
  SCOPED_TRACE(c.shape + " " + c.input + " " + c.sum);
  std::mt19937 random{1};
  std::array<std::array<std::array<int, 32>, 32>, 4> matrices{};  // A, B, C, D; 16 rows a warp.
  auto& [a, b, addend, d] = matrices;
  for (auto& matrix : matrices) {
    for (auto& row : matrix) {
      for (int& value : row) value = static_cast<int>(random() % 7) - (c.input[0] == 'u' ? 0 : 3);
    }
  }
  for (u32 i = 0; i < 32; ++i) {
    for (u32 j = 0; j < 8; ++j) {
      d[i][j] = addend[i][j];
      for (u32 k = 0; k < c.k; ++k) d[i][j] += a[i][k] * b[k][j];
    }
  }
  std::vector<u64> cells(std::size_t{64} * 32);
  // Fills registers from `first`, and returns their list.
  const auto spread = [&](std::vector<u64>& into, u32 first, u32 count, bool input, auto value_of) {
    const u32 bits = input ? c.input_bits : c.sum_bits;
    const u32 packed = std::max(1U, 32 / bits);
    for (u32 lane = 0; lane < 64; ++lane) {
      for (u32 i = 0; i < count; ++i) {
        const int value = value_of(lane / 32 * 16, lane % 32 / 4, lane % 4, i);
        into[lane * 32 + first + i / packed] |= bits_of_number(input ? c.input : c.sum, bits, value)
                                                << i % packed * bits;
      }
    }
    std::string list;
    for (u32 i = 0; i < count / packed; ++i)
      list.append(i == 0 ? "{%x" : ",%x").append(std::to_string(first + i));
    return list + "}";
  };
  const auto sums = [](const auto& matrix) {
    return [&](u32 top, u32 g, u32 t, u32 i) { return matrix[top + g + i / 2 * 8][t * 2 + i % 2]; };
  };
  std::string sources = spread(cells, 0, c.m * c.k / 32, true, [&](u32 top, u32 g, u32 t, u32 i) {
    return a[top + g + c.a_row(i)][c.a_column(t, i)];
  });
  sources += "," + spread(cells, 8, c.k / 4, true,
                          [&](u32, u32 g, u32 t, u32 i) { return b[c.b_row(t, i)][g]; });
  sources += "," + spread(cells, 16, c.m / 4, false, sums(addend));
  std::vector<u64> expected = cells;
  const std::string results = spread(expected, 24, c.m / 4, false, sums(d));
  run_on_registers(cells, std::max(32U, c.sum_bits),
                   "mma.sync.aligned." + c.shape + ".row.col." + c.sum + "." + c.input + "." +
                       c.input + "." + c.sum + " " + results + "," + sources + ";");
  EXPECT_EQ(cells, expected);
}

TEST(matrices, products_follow_the_layouts_of_the_isa) {
  const auto half_row = [](u32 i) { return i % 4 < 2 ? 0U : 8U; };
  const auto half_column = [](u32 t, u32 i) { return t * 2 + i % 2 + (i < 4 ? 0 : 8); };
  const auto half_b = [](u32 t, u32 i) { return t * 2 + i % 2 + (i < 2 ? 0 : 8); };
  const auto word_row = [](u32 i) { return i % 2 * 8; };
  const auto word_column = [](u32 t, u32 i) { return t + i / 2 * 4; };
  const auto word_b = [](u32 t, u32 i) { return t + i * 4; };
  const auto byte_row = [](u32 i) { return i % 8 < 4 ? 0U : 8U; };
  const auto byte_column = [](u32 t, u32 i) { return t * 4 + i % 4 + (i < 8 ? 0 : 16); };
  const auto byte_b = [](u32 t, u32 i) { return t * 4 + i % 4 + (i < 4 ? 0 : 16); };
  const auto nibble_row = [](u32 i) { return i < 8 ? 0U : 8U; };
  const auto nibble = [](u32 t, u32 i) { return t * 8 + i % 8; };
  const std::initializer_list<product_case> cases{
      {"m16n8k8", 16, 8, "f16", 16, "f16", 16, half_row, half_column, half_b},
      {"m16n8k16", 16, 16, "f16", 16, "f32", 32, half_row, half_column, half_b},
      {"m16n8k16", 16, 16, "bf16", 16, "f32", 32, half_row, half_column, half_b},
      {"m16n8k4", 16, 4, "tf32", 32, "f32", 32, word_row, word_column, word_b},
      {"m16n8k8", 16, 8, "tf32", 32, "f32", 32, word_row, word_column, word_b},
      {"m8n8k4", 8, 4, "f64", 64, "f64", 64, word_row, word_column, word_b},
      {"m16n8k16", 16, 16, "f64", 64, "f64", 64, word_row, word_column, word_b},
      {"m8n8k16", 8, 16, "u8", 8, "s32", 32, byte_row, byte_column, byte_b},
      {"m16n8k32", 16, 32, "s8", 8, "s32", 32, byte_row, byte_column, byte_b},
      {"m16n8k32", 16, 32, "e4m3", 8, "f32", 32, byte_row, byte_column, byte_b},
      {"m16n8k32", 16, 32, "s4", 4, "s32", 32, nibble_row, nibble, nibble},
  };
  for (const product_case& next : cases) check_product(next);
}

TEST(matrices, m8n8k4_on_halves_is_four_products) {
  const auto a = [](u32 quarter, u32 row, u32 k) { return quarter + row * (k + 1); };
  const auto b = [](u32 quarter, u32 k, u32 column) { return (quarter + k * column) % 5; };
  const auto c = [](u32 row, u32 column) { return 8 * row + column; };
  for (const bool usual : {true, false}) {
    std::vector<u64> cells(std::size_t{64} * 32);
    for (u32 t = 0; t < 64; ++t) {
      const auto put = [&](u32 i, u32 value) {
        cells[t * 32 + i / 2] |= encode_small(value, small_float::f16) << i % 2 * 16;
      };
      const u32 high = t % 32 < 16 ? 0 : 4;
      const u32 q = t / 4 % 4;
      for (u32 i = 0; i < 4; ++i) {
        put(i, usual ? a(q, t % 4 + high, i) : a(q, i + high, t % 4));
        put(4 + i, usual ? b(q, i, t % 4 + high) : b(q, t % 4, i + high));
      }
      for (u32 i = 0; i < 8; ++i) put(8 + i, c(t % 4 + high, i));
    }
    run_on_registers(cells, 32,
                     std::string{"mma.sync.aligned.m8n8k4."} + (usual ? "row.col" : "col.row") +
                         ".f32.f16.f16.f16 {%x8, %x9, %x10, %x11, %x12, %x13, %x14, %x15},"
                         "{%x0, %x1}, {%x2, %x3}, {%x4, %x5, %x6, %x7};");
    for (u32 t = 0; t < 64; ++t) {
      for (u32 i = 0; i < 8; ++i) {
        const u32 row = (t & 1) + (i & 2) + (t % 32 < 16 ? 0 : 4);
        const u32 column = (i & 4) + (t & 2) + (i & 1);
        u32 sum = c(row, column);
        for (u32 k = 0; k < 4; ++k) sum += a(t / 4 % 4, row, k) * b(t / 4 % 4, k, column);
        ASSERT_EQ(cells[t * 32 + 8 + i], to_cell(static_cast<float>(sum))) << t << " " << i;
      }
    }
  }
}

TEST(matrices, a_warpgroup_product_reads_swizzled_tiles) {
  // Shared memory holds the halves 0, 1, 2 and so on. A is the identity, so D shows B as it was
  // read.
  const auto place = [](const std::string& descriptor, bool transposed, u32 k, u32 n) {
    std::vector<u64> cells(std::size_t{64} * 32);
    for (std::size_t t = 0; t < 64; ++t) {
      if (t % 32 / 8 == t % 4) cells[t * 32] = cells[t * 32 + 3] = 0x3C00U << t / 4 % 2 * 16;
    }
    run_on_registers(cells, 32,
                     R"(.shared .align 1024 .b16 s[2048];
        fill: cvt.rn.f16.u32 %h0, %r1; mad.lo.u32 %r2, %r1, 2, s; st.shared.b16 [%r2], %h0;
        add.u32 %r1, %r1, 64; setp.lt.u32 %p0, %r1, 2048; @%p0 bra fill; bar.sync 0; mov.b32 %x8, 5.0;
        wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16
        {%x8, %x9, %x10, %x11, %x12, %x13, %x14, %x15}, {%x0, %x1, %x2, %x3}, )" +
                         descriptor + (transposed ? ", 0, 1, -1, 1;" : ", 0, 1, -1, 0;") +
                         "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
    const u64 cell = cells[(k % 8 * 4 + n % 8 / 2) * 32 + 8 + n / 8 * 4 + k / 8 * 2 + n % 2];
    return -2 * from_cell<float>(static_cast<u32>(cell));
  };
  // In bytes. The leading offset is 256, and the stride is 1024.
  EXPECT_EQ(place("0x0000004000100000", false, 0, 0), 0);
  EXPECT_EQ(place("0x0000004000100000", false, 9, 11), 1024 + 3 * 16 + 256 + 2);
  EXPECT_EQ(place("0x0000004000100000", true, 1, 11), 1024 + 6 + 16);
  EXPECT_EQ(place("0x4000004000100002", false, 9, 13), 1024 + 5 * 128 + (3 ^ 5) * 16 + 2);
  EXPECT_EQ(place("0x8000004000100000", true, 14, 9), 1024 + 6 * 64 + (1 ^ 3) * 16 + 2);
}

TEST(barriers, an_mbarrier_that_lacks_an_arrival_is_reported) {
  // The second warp works for many turns before it arrives.
  const auto outcome = [](const std::string& arrivals) {
    test_device gpu{
        kernel_around(".shared .b64 m; mbarrier.init.shared.b64 [m], " + arrivals + R"(; bar.sync 0;
        mov.u32 %r0, %tid.x; shr.u32 %r0, %r0, 5; mul.lo.u32 %r0, %r0, 100000;
        work: sub.u32 %r0, %r0, 1; setp.gt.s32 %p0, %r0, 0; @%p0 bra work;
        mbarrier.arrive.shared.b64 %d1, [m];
        again: mbarrier.test_wait.shared.b64 %p0, [m], %d1;
        @!%p0 bra again;)")};
    return gpu.attempt("k", {{}, {64}}, gpu.zeros<std::uint64_t>(1));
  };
  EXPECT_FALSE(outcome("64"));
  const fault stuck = outcome("65").value_or(fault{fault_kind::aborted});
  EXPECT_EQ(stuck.kind, fault_kind::barrier_deadlock);
  EXPECT_NE(stuck.message.find("PTX line 10,"), std::string::npos) << stuck.message;
}

TEST(barriers, an_mbarrier_is_reported_only_once_its_whole_cluster_waits) {
  // Block 1 works for many turns, arrives at block 0's mbarrier, and goes on to `ending`.
  const auto outcome = [](const std::string& arrivals, const std::string& ending) {
    test_device gpu{kernel_around(".shared .b64 m; mbarrier.init.shared.b64 [m], " + arrivals + R"(;
        barrier.cluster.arrive; barrier.cluster.wait;
        mov.u32 %r0, %cluster_ctarank; setp.eq.u32 %p1, %r0, 0; @%p1 bra again;
        work: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 100000; @%p0 bra work;
        mapa.shared::cluster.u32 %r1, m, 0; mbarrier.arrive.shared::cluster.b64 _, [%r1];)" +
                                  ending + R"(
        again: mbarrier.test_wait.parity.shared.b64 %p0, [m], 0;
        @!%p0 bra again;)")};
    return gpu.attempt("k", {.grid = {2}, .cluster = extent{2}}, gpu.zeros<std::uint64_t>(1));
  };
  const std::string at_the_barrier = "barrier.cluster.arrive; barrier.cluster.wait; exit;";
  EXPECT_FALSE(outcome("1", "exit;"));
  EXPECT_FALSE(outcome("1", at_the_barrier));
  for (const auto& [arrivals, ending, stuck_block] : {std::array<std::string, 3>{"2", "exit;", "0"},
                                                      {"2", at_the_barrier, "0"},
                                                      {"2", "", "0"},
                                                      {"1", "", "1"}}) {
    const fault stuck = outcome(arrivals, ending).value_or(fault{fault_kind::aborted});
    EXPECT_EQ(stuck.kind, fault_kind::barrier_deadlock);
    EXPECT_NE(stuck.message.find("PTX line 11, block (" + stuck_block), std::string::npos)
        << stuck.message;
  }
}

TEST(barriers, a_wait_that_also_polls_memory_is_no_deadlock) {
  for (const std::string poll :
       {"ld.volatile.global.b64 %d2, [g];", "ld.relaxed.gpu.global.b128 q, [g];"}) {
    EXPECT_EQ(
        evaluate(R"(.reg .b128 q; .shared .b64 m; mbarrier.init.shared.b64 [m], 1; mov.u32 %r0, 0;
        again: mbarrier.test_wait.parity.shared.b64 %p0, [m], 0;)" +
                     poll + "add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 50; @%p0 bra again;",
                 ".global .align 16 .b8 g[16];"),
        50U);
  }
}

TEST(barriers, a_thread_count_is_in_whole_warps) {
  test_device gpu{kernel_around("mov.u32 %r0, 33; bar.sync 1, %r0;")};
  const auto failure = gpu.attempt("k", {{}, {64}}, gpu.zeros<std::uint64_t>(1));
  EXPECT_EQ(failure.value_or(fault{fault_kind::aborted}).kind, fault_kind::illegal_instruction);
}

}  // namespace
}  // namespace gantry::emulator
