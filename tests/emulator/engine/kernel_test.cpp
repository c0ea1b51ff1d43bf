// Kernels that nvcc compiled, optimised and with -G, beside the same computation on the host.

#include <chrono>
#include <numeric>
#include <random>
#include <thread>

#include "tests/emulator/engine/kernels/portable.hpp"
#include "tests/emulator/engine/test_device.hpp"
#include "tests/support/paths.hpp"

namespace gantry::emulator {
namespace {

using portable::u32;
using portable::u64;

template <class Make>
auto tabulate(u32 count, Make make) {
  std::vector<decltype(make(0U))> values(count);
  for (u32 i = 0; i < count; ++i) values[i] = make(i);
  return values;
}

std::vector<float> small_numbers(u32 count, u32 seed) {
  std::mt19937 random{seed};
  return tabulate(count, [&](u32) { return static_cast<float>(random() % 2001) / 250 - 4; });
}

void expect_fault(const std::optional<fault>& found, fault_kind kind,
                  std::initializer_list<const char*> phrases) {
  ASSERT_TRUE(found.has_value());
  EXPECT_EQ(found->kind, kind) << found->message;
  for (const char* phrase : phrases)
    EXPECT_NE(found->message.find(phrase), std::string::npos) << found->message;
}

struct compiled_kernels : ::testing::TestWithParam<std::string_view> {
  test_device gpu{testing::read_file(
      testing::kernel_path(std::string{"engine_"}.append(GetParam()).append(".ptx")))};
};

INSTANTIATE_TEST_SUITE_P(engine, compiled_kernels, ::testing::Values("optimised", "debug"),
                         [](const auto& build) { return std::string{build.param}; });

TEST_P(compiled_kernels, describe_themselves) {
  const kernel_info& wander = gpu.program().find_kernel("wander")->info;
  ASSERT_EQ(wander.parameters.size(), 3U);
  EXPECT_EQ(wander.parameters[1].offset, 8U);
  EXPECT_EQ(wander.parameters[1].size, sizeof(portable::record));
  EXPECT_EQ(wander.parameter_bytes, 40U);
  EXPECT_EQ(wander.static_shared_bytes, 0U);
  EXPECT_GE(wander.local_bytes, 32U);
  EXPECT_FALSE(wander.max_threads);
  const kernel_info& matmul = gpu.program().find_kernel("matmul")->info;
  EXPECT_EQ(matmul.static_shared_bytes, 2048U);
  EXPECT_EQ(matmul.max_threads, 256U);
  EXPECT_EQ(gpu.program().find_kernel("absent"), nullptr);
}

TEST_P(compiled_kernels, saxpy_is_right_for_any_block_size) {
  constexpr u32 n = 3001;
  const auto x = gpu.array(small_numbers(n, 1));
  const std::vector<float> before = small_numbers(n, 2);
  const auto expected = tabulate(n, [&](u32 i) { return std::fma(1.7F, x[i], before[i]); });
  for (const u32 threads : {1U, 7U, 32U, 100U, 256U, 1024U}) {
    const auto y = gpu.array(before);
    gpu.run("saxpy", {{n / threads + 2}, {threads}}, 1.7F, x, y, n);
    EXPECT_EQ(y.values(), expected) << threads;
  }
}

TEST_P(compiled_kernels, tiled_matmul_equals_the_triple_loop) {
  constexpr u32 n = 37;
  const auto a = gpu.array(small_numbers(n * n, 1));
  const auto b = gpu.array(small_numbers(n * n, 2));
  const auto c = gpu.zeros<float>(a.size());
  gpu.run("matmul", {{3, 3}, {16, 16}}, a, b, c, n);
  EXPECT_EQ(c.values(), tabulate(n * n, [&](u32 i) {
              float sum = 0;
              for (u32 k = 0; k < n; ++k) sum = std::fma(a[i / n * n + k], b[k * n + i % n], sum);
              return sum;
            }));
}

TEST_P(compiled_kernels, arithmetic_matches_the_host_bit_for_bit) {
  constexpr u32 n = 200;
  constexpr std::size_t each = portable::results_per_thread;
  const std::vector<u64> edges{0, 1, ~u64{0}, 0x80, 0x7FFF, 0x8000'0000, 0xFFFF'FFFF, u64{1} << 63};
  std::mt19937_64 random{3};
  const auto x =
      gpu.array(tabulate(n, [&](u32 i) { return i < 64 ? edges[i / 8] : random() >> i % 50; }));
  const auto y =
      gpu.array(tabulate(n, [&](u32 i) { return i < 64 ? edges[i % 8] : random() >> i % 61; }));
  std::vector<u64> expected(n * each);
  for (u32 i = 0; i < n; ++i) portable::arithmetic(x[i], y[i], &expected[i * each]);
  // One thread takes the scalar path, and many the vector path.
  for (const u32 threads : {1U, 100U}) {
    const auto out = gpu.zeros<u64>(expected.size());
    gpu.run("arithmetic", {{n / threads}, {threads}}, x, y, out);
    for (std::size_t i = 0; i < out.size(); ++i) {
      ASSERT_EQ(out[i], expected[i]) << "result " << i % each << " of thread " << i / each;
    }
  }
}

TEST_P(compiled_kernels, divergent_loops_and_calls_match_the_host) {
  const portable::record start{'g', 2.5, {1, -2, 3}};
  for (const u32 threads : {1U, 45U, 96U}) {
    const auto out = gpu.zeros<u32>(std::size_t{3} * threads);
    gpu.run("wander", {{3}, {threads}}, char{5}, start, out);
    EXPECT_EQ(out.values(),
              tabulate(3 * threads, [&](u32 i) { return portable::wander(i + 5, start); }));
  }
}

TEST_P(compiled_kernels, linear_values_wrap_as_they_should) {
  const auto out = gpu.zeros<u64>(96);
  for (const u32 base : {0U, 30U, 0x7FFF'FFF0U, 0x8000'0010U, 0xFFFF'FFF0U}) {
    for (const u32 step : {0U, 1U, 0x0400'0000U, 0x8000'0000U, 0xFFFF'FFFFU}) {
      gpu.run("wrap_around", {{}, {96}}, base, step, out);
      EXPECT_EQ(out.values(),
                tabulate(96, [&](u32 i) { return portable::wrap_around(i, base, step); }))
          << base << " + i * " << step;
    }
  }
}

TEST_P(compiled_kernels, the_maths_library_is_accurate) {
  const auto x = gpu.array(small_numbers(128, 4));
  const auto out = gpu.zeros<std::array<float, 4>>(128);
  const auto precise = gpu.zeros<double>(128);
  gpu.run("library_functions", {{2}, {64}}, x, out, precise);
  for (u32 i = 0; i < 128; ++i) {
    EXPECT_FLOAT_EQ(out[i][0], std::exp(x[i]));
    EXPECT_FLOAT_EQ(out[i][1], std::sin(x[i] * 1e5F));
    EXPECT_FLOAT_EQ(out[i][2], std::log(std::abs(x[i]) + 1));
    EXPECT_FLOAT_EQ(out[i][3], std::tanh(x[i]));
    EXPECT_NEAR(precise[i], std::pow(std::abs(double{x[i]}), 1.5) + std::cos(x[i] * 1e10), 1e-14);
  }
}

TEST_P(compiled_kernels, every_thread_of_a_3d_launch_runs_once) {
  constexpr u32 n = 24 * 105;
  const auto out = gpu.zeros<u32>(n);
  gpu.run("coordinates", {{2, 3, 4}, {5, 7, 3}}, out);
  EXPECT_EQ(out.values(), tabulate(n, [](u32 i) { return i + 1; }));
}

TEST_P(compiled_kernels, gathers_follow_every_pattern) {
  using pair = std::array<short, 2>;
  const auto pairs = gpu.array(tabulate(256, [](u32 i) { return pair{short(i), short(3 - i)}; }));
  const auto out = gpu.zeros<int>(64);
  for (const auto pattern : {+[](u32 i) { return i * 37 % 256; }, +[](u32 i) { return i / 8; },
                             +[](u32 i) { return i % 16 * 3; }, +[](u32 i) { return 255 - i; },
                             +[](u32 i) { return i == 63 ? 0 : i; }}) {
    gpu.run("gather", {{}, {64}}, gpu.array(tabulate(64, pattern)), pairs, out);
    EXPECT_EQ(out.values(),
              tabulate(64, [&](u32 i) { return pairs[pattern(i)][0] * pairs[pattern(i)][1]; }));
  }
}

TEST_P(compiled_kernels, exited_threads_hold_up_no_barrier_and_spoil_no_later_block) {
  const auto x = gpu.array(small_numbers(512, 5));
  const auto out = gpu.zeros<float>(512);
  gpu.run("early_exits", {{4}, {128}}, x, out);
  EXPECT_EQ(out.values(),
            tabulate(512, [&](u32 i) { return i % 128 < 96 - i / 128 * 32 ? 0 : x[i] * 3 + 1; }));
}

TEST_P(compiled_kernels, a_reduction_uses_dynamic_shared_memory) {
  const auto values =
      gpu.array(tabulate(1000, [](u32 i) { return static_cast<int>(i * i % 97) - 40; }));
  const auto total = gpu.zeros<int>(1);
  gpu.run("reduce", {{4}, {256}, 1024}, values, 1000U, total);
  EXPECT_EQ(total[0], std::accumulate(values.begin(), values.end(), 0));
  expect_fault(gpu.attempt("reduce", {{4}, {256}, 1020}, values, 1000U, total),
               fault_kind::illegal_address, {"shared", "thread (255, 0, 0)"});
}

TEST_P(compiled_kernels, shuffles_and_votes_follow_the_isa) {
  using row = std::array<u32, 10>;
  const auto out = gpu.zeros<row>(64);
  gpu.run("collectives", {{}, {64}}, out);
  EXPECT_EQ(out.values(), tabulate(64, [](u32 i) {
              const bool even = i % 2 == 0;
              return row{i / 8 * 8 + 3,
                         i % 16 < 2 ? i : i - 2,
                         i ^ 5,
                         i < 32 ? 0x4924'9249U : 0x9249'2492U,
                         i < 32 ? 1U : 2U,
                         16,
                         2,
                         even ? i + 201 : i + 99,
                         even ? 0x5555'5555U : 0,
                         ~0U};
            }));
}

TEST_P(compiled_kernels, a_named_barrier_joins_two_warps_of_three) {
  const auto out = gpu.zeros<u32>(32);
  gpu.run("hand_over", {{2}, {96}}, out);
  EXPECT_EQ(out.values(), tabulate(32, [](u32 i) { return i + 32; }));
}

TEST_P(compiled_kernels, atomics_lose_nothing_across_concurrent_launches) {
  constexpr u32 n = 3 * 40 * 100;
  const auto words = gpu.zeros<u32>(9);
  const auto wide = gpu.zeros<u64>(1);
  const auto real = gpu.zeros<float>(1);
  const auto precise = gpu.zeros<double>(1);
  const auto stream = [&] { gpu.run("atomics", {{40}, {100}}, words, wide, real, precise); };
  {
    const std::array streams{std::jthread{stream}, std::jthread{stream}, std::jthread{stream}};
  }
  u32 squares = 0;
  for (u32 i = 0; i < 4000; ++i) squares ^= i * i;
  EXPECT_EQ(words.values(),
            (std::vector<u32>{n, 3999, -3999U, 0xF'FFFF, squares, n % 7, 7 - n % 7, 1, n - 1}));
  EXPECT_EQ(wide[0], u64{n} << 33);
  EXPECT_EQ(real[0], n * 0.5F);
  EXPECT_EQ(precise[0], n * 0.25);
}

TEST_P(compiled_kernels, a_spin_lock_works_between_lanes_and_launches) {
  const auto lock = gpu.zeros<u32>(1);
  const auto counter = gpu.zeros<u32>(1);
  const auto stream = [&] { gpu.run("locked_increment", {{2}, {34}}, lock, counter); };
  {
    const std::array streams{std::jthread{stream}, std::jthread{stream}};
  }
  EXPECT_EQ(counter[0], 136U);
}

void await_flag(u32& flag) {
  while (std::atomic_ref{flag}.load() == 0) std::this_thread::yield();
}

TEST_P(compiled_kernels, a_gate_sees_what_the_host_wrote_before_opening_it) {
  const auto flags = gpu.zeros<u32>(2);
  const auto data = gpu.zeros<u32>(2);
  std::jthread stream{[&] { gpu.run("gate", {{}, {2}}, flags, data); }};
  await_flag(flags[0]);
  data[1] = 41;
  std::atomic_ref{flags[1]}.store(1);
  stream.join();
  EXPECT_EQ(data.values(), (std::vector<u32>{1, 42}));
}

TEST_P(compiled_kernels, abort_ends_a_kernel_that_never_would) {
  const auto flags = gpu.zeros<u32>(2);
  std::atomic<bool> abort{false};
  const std::jthread host{[&] {
    await_flag(flags[0]);
    abort = true;
  }};
  expect_fault(gpu.attempt("gate", {{}, {64}, 0, &abort}, flags, u64{0}), fault_kind::aborted,
               {"gate"});
  expect_fault(gpu.attempt("check", {{1U << 30}, {}, 0, &abort}, 1U), fault_kind::aborted,
               {"block (0, 0, 0)"});
}

TEST_P(compiled_kernels, the_clocks_follow_real_time) {
  const auto cycles = gpu.zeros<long long>(1);
  const auto start = std::chrono::steady_clock::now();
  gpu.run("wait_for_clock", {}, u64{200'000}, cycles);
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::microseconds{200});
  EXPECT_GE(cycles[0], 200'000);
}

TEST_P(compiled_kernels, module_variables_start_initialised_and_persist) {
  const auto out = gpu.zeros<float>(6);
  for (int i = 0; i < 2; ++i) gpu.run("variables", {{}, {6}}, out);
  EXPECT_EQ(out.values(), (std::vector<float>{6, -3, 10.5, -11, 3, 3}));
  const region launches = gpu.program().find_variable("launches").value();
  EXPECT_EQ(launches.size, 4U);
  EXPECT_EQ(*reinterpret_cast<const u32*>(launches.host), 2U);
  EXPECT_FALSE(gpu.program().find_variable("absent"));
}

TEST_P(compiled_kernels, bad_accesses_name_the_thread) {
  using enum fault_kind;
  const auto x = gpu.zeros<float>(300);
  expect_fault(
      gpu.attempt("saxpy", {{2}, {256}}, 1.0F, x, x, 301U), illegal_address,
      {"kernel saxpy", "PTX line", "block (1, 0, 0)", "thread (44, 0, 0)", "read of 4 bytes"});
  const auto bytes = gpu.zeros<char>(10);
  expect_fault(gpu.attempt("poke", {}, bytes, 2), misaligned_address, {"write of 4 bytes"});
  expect_fault(gpu.attempt("poke", {}, bytes, 8), illegal_address, {"outside the 10 bytes"});
  expect_fault(gpu.attempt("poke", {}, bytes, -4), illegal_address, {"no allocation"});
  expect_fault(gpu.attempt("poke", {}, u64{0}, 0), illegal_address, {"address 0x0"});
  EXPECT_EQ(bytes.values(), std::vector<char>(10));
  expect_fault(gpu.attempt("overrun_shared", {{}, {8}}, x, 1), illegal_address,
               {"shared address 0x20", "thread (7, 0, 0)"});
  expect_fault(gpu.attempt("overrun_shared", {{}, {8}}, x, -1), illegal_address,
               {"thread (0, 0, 0)"});
}

TEST_P(compiled_kernels, other_faults_say_why_and_leave_the_engine_usable) {
  using enum fault_kind;
  expect_fault(gpu.attempt("check", {{}, {64}}, 50U), assert_failed,
               {"threadIdx.x < limit", "kernels.cu:", "thread (50, 0, 0)"});
  expect_fault(gpu.attempt("give_up", {{4}, {3, 3}}), trap,
               {"block (2, 0, 0)", "thread (0, 1, 0)"});
  expect_fault(gpu.attempt("deadlock", {{}, {64}}), barrier_deadlock, {"never complete"});
  const auto out = gpu.zeros<u32>(32);
  expect_fault(gpu.attempt("recurse", {}, 100'000U, out), stack_overflow, {"fibonacci"});
  gpu.run("recurse", {}, 15U, out);
  EXPECT_EQ(out[0], 610U);
  gpu.run("hand_over", {{}, {96}}, out);
  EXPECT_EQ(out[31], 63U);
}

}  // namespace
}  // namespace gantry::emulator
