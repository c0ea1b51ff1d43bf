// CUB, cooperative groups, wmma, printf and malloc, as nvcc compiles them.

#include <algorithm>
#include <numeric>
#include <random>

#include "emulator/engine/instructions/small_floats.hpp"
#include "tests/emulator/engine/test_device.hpp"
#include "tests/support/paths.hpp"

namespace gantry::emulator {
namespace {

struct library_kernels : ::testing::Test {
  test_device gpu{testing::read_file(testing::kernel_path("engine_library.ptx"))};
  std::mt19937 random{7};

  std::vector<int> numbers(std::size_t count, int reach) {
    std::vector<int> values(count);
    for (int& value : values) value = std::uniform_int_distribution{-reach, reach}(random);
    return values;
  }
};

TEST_F(library_kernels, cub_sorts_and_scans_a_block) {
  std::vector<int> expected = numbers(128, 1'000'000);
  const auto values = gpu.array(expected);
  gpu.run("sort_and_scan", {{}, {64}}, values);
  std::ranges::sort(expected);
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  EXPECT_EQ(values.values(), expected);
}

TEST_F(library_kernels, cooperative_groups_copy_and_reduce) {
  const auto in = gpu.array(numbers(64, 1000));
  const auto out = gpu.zeros<int>(192);
  gpu.run("group_sums", {{}, {64}}, in, out);
  std::vector<int> expected(192);
  for (u32 t = 0; t < 64; ++t) {
    for (u32 other = 0; other < 64; ++other) {
      expected[128 + t] += in[other];
      if (other / 8 == t / 8) expected[t] += in[63 - other];
      if (other / 32 == t / 32 && t % 3 == 0 && other % 3 == 0) expected[64 + t] += in[63 - other];
    }
  }
  EXPECT_EQ(out.values(), expected);
}

TEST_F(library_kernels, wmma_multiplies_in_either_layout) {
  const std::vector<int> a = numbers(512, 9);
  const std::vector<int> b = numbers(128, 9);
  const auto halves = [&](const std::vector<int>& values) {
    const auto made = gpu.zeros<u16>(values.size());
    for (std::size_t i = 0; i < values.size(); ++i)
      made[i] = static_cast<u16>(encode_small(values[i], small_float::f16));
    return made;
  };
  std::vector<float> expected(256);
  std::iota(expected.begin(), expected.end(), 0.0F);
  const auto sum = gpu.array(expected);
  gpu.run("warp_product", {{}, {32}}, halves(a), halves(b), sum);
  for (u32 i = 0; i < 256; ++i) {
    for (u32 k = 0; k < 16; ++k)
      expected[i] += static_cast<float>(a[i % 32 * 16 + k] * b[i / 32 * 16 + k]);
  }
  EXPECT_EQ(sum.values(), expected);
}

TEST_F(library_kernels, printf_writes_to_standard_output) {
  const auto counts = gpu.zeros<int>(2);
  ::testing::internal::CaptureStdout();
  const std::optional<fault> failure = gpu.attempt("greet", {{}, {2}}, counts);
  EXPECT_EQ(::testing::internal::GetCapturedStdout(),
            "thread 0: a 0.0 -1099511627776\nthread 1: b 0.5 -1099511627776\n");
  EXPECT_FALSE(failure);
  EXPECT_EQ(counts.values(), (std::vector{5, 5}));
}

TEST_F(library_kernels, the_heap_lasts_between_launches_and_refuses_a_second_free) {
  const auto cells = gpu.zeros<u64>(3);
  const auto out = gpu.zeros<int>(3);
  gpu.run("make_cells", {{}, {3}}, cells);
  gpu.run("take_cells", {{}, {3}}, cells, out);
  EXPECT_EQ(out.values(), (std::vector{0, 1, 2}));
  EXPECT_EQ(gpu.attempt("take_cells", {{}, {3}}, cells, out).value().kind,
            fault_kind::illegal_address);
}

TEST_F(library_kernels, the_heap_refuses_overruns_and_freed_memory) {
  const auto cells = gpu.zeros<u64>(3);
  const auto out = gpu.zeros<int>(3);
  const auto refuses = [&](int index) {
    const auto failure = gpu.attempt("read_cell", {}, cells, index, out);
    return failure && failure->message.find("in no live malloc") != std::string::npos;
  };
  gpu.run("make_cells", {{}, {3}}, cells);
  gpu.run("read_cell", {}, cells, 0, out);
  EXPECT_TRUE(refuses(1));
  EXPECT_TRUE(refuses(4));
  gpu.run("take_cells", {{}, {3}}, cells, out);
  EXPECT_TRUE(refuses(0));
}

}  // namespace
}  // namespace gantry::emulator
