// What the emulator adds to the rules for parallel blocks, clusters and launches from the device.

#include <gmock/gmock.h>

#include <set>

#include "tests/driver/graph_bench.hpp"
#include "tests/driver/launch_bench.hpp"
#include "tests/emulator/fixture.hpp"

namespace gantry::testing {
namespace {

using ::testing::AllOf;
using ::testing::ExitedWithCode;
using ::testing::HasSubstr;

class emulator_blocks : public loaded_emulator {
 protected:
  static constexpr unsigned no_trap = ~0U;

  void start_with(const char* threads, const char* file = "grid_kernels.ptx") {
    setenv("GANTRY_EMULATOR_THREADS", threads, 1);
    start();
    kernels = load_ptx(file);
    out = pinned_words(4096);
  }

  unsigned* out = nullptr;
};

class emulator_nested : public loaded_emulator {
 protected:
  void SetUp() override {
    start();
    kernels = link_nested_kernels();
    out = pinned_words(64);
    seed(0);
  }

  void seed(std::uint64_t value) const {
    ok(control<PFN_cuEmulatorSetSeed>("cuEmulatorSetSeed")(value));
  }

  /// Starts a new peak.
  [[nodiscard]] CUemulatorDeviceLaunches take_counts() const {
    CUemulatorDeviceLaunches counts{};
    ok(control<PFN_cuEmulatorGetDeviceLaunches>("cuEmulatorGetDeviceLaunches")(&counts));
    ok(control<PFN_cuEmulatorResetPendingPeak>("cuEmulatorResetPendingPeak")());
    return counts;
  }

  std::vector<unsigned> log_of(launch_plan plan, const char* name, unsigned stream) {
    out[0] = 0;
    ok(plan.run(kernel(name), out, stream));
    return words_at(out + 1, out[0]);
  }

  unsigned* out = nullptr;
};

void wait_for_word(unsigned& word, unsigned value) {
  while (std::atomic_ref{word}.load() != value) std::this_thread::yield();
}

TEST_F(emulator_blocks, as_many_run_at_once_as_there_are_threads) {
  start_with("3");
  ok(launch_plan{{3, 1, 1}}.run(kernel("meet"), out, 3U, no_trap));
  EXPECT_EQ(*out, 3U);
}

TEST_F(emulator_blocks, take_turns_over_the_multiprocessors_that_the_device_reports) {
  start_with("1");
  ok(cuModuleLoadData(&kernels, R"(.version 7.0
      .target sm_75
      .address_size 64
      .entry place(.param .u64 out) { .reg .b32 %r<3>; .reg .b64 %d;
        ld.param.u64 %d, [out]; mov.u32 %r0, %ctaid.x; mad.wide.u32 %d, %r0, 4, %d;
        mov.u32 %r1, %nsmid; mov.u32 %r2, %smid; mad.lo.u32 %r1, %r1, 10, %r2; st.u32 [%d], %r1; })"));
  ok(launch_plan{{5, 1, 1}}.run(kernel("place"), out));
  EXPECT_EQ(words_at(out, 5), (std::vector<unsigned>{40, 41, 42, 43, 40}));
}

TEST_F(emulator_blocks, atomics_and_locks_hold_across_threads) {
  start_with("4");
  ok(launch_plan{{300, 1, 1}, 64}.run(kernel("contend"), out, 20U));
  EXPECT_EQ(words_at(out, 3), (std::vector<unsigned>{300 * 64 * 20, 300, 0}));
}

TEST_F(emulator_blocks, a_grid_that_holds_every_helper_starves_no_other_stream) {
  start_with("2");
  launch_plan spinning{.grid = {50, 1, 1}, .stream = make_stream()};
  ok(spinning.submit(kernel("meet"), out, 1000U, no_trap));
  wait_for_word(*out, 2);
  ok(launch_plan{{40, 1, 1}, 1, cooperatively(), make_stream()}.run(kernel("meet"), out + 1, 40U,
                                                                    no_trap));
  EXPECT_EQ(std::atomic_ref{*out}.exchange(1000), 2U);
  ok(cuStreamSynchronize(spinning.stream));
  EXPECT_EQ(*out, 1048U);
}

TEST_F(emulator_blocks, one_thread_is_enough_for_a_cooperative_grid) {
  start_with("1");
  ok(launch_plan{{128, 1, 1}, 1, cooperatively()}.run(kernel("meet"), out, 128U, no_trap));
  EXPECT_EQ(*out, 128U);
}

TEST_F(emulator_blocks, a_fault_on_a_helper_stops_the_blocks_that_spin_and_starts_no_more) {
  start_with("2");
  ::testing::internal::CaptureStderr();
  EXPECT_EQ((launch_plan{{0x7fff'ffff, 65'535, 1}}.run(kernel("meet"), out, 2U, 1U)),
            CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("block (1, 0, 0)"), HasSubstr("trap")));
  EXPECT_LE(*out, 1U);
}

TEST_F(emulator_blocks, each_misuse_of_a_cluster_faults_and_is_named) {
  const auto misuse = [&](unsigned which) {
    start_with("1", "cluster_kernels.ptx");
    _exit(launch_plan{{2, 1, 1}}.run(kernel("misuse"), out, which) == CUDA_SUCCESS ? 0 : 1);
  };
  unsigned which = 0;
  for (const char* cause :
       {"block \\(0, 0, 0\\).*has not started", "block \\(1, 0, 0\\).*has exited",
        "no block of rank 2", "can never complete", "twice"}) {
    EXPECT_EXIT(misuse(which), ExitedWithCode(1), cause);
    ++which;
  }
}

TEST_F(emulator_blocks, a_node_that_needs_a_cluster_gets_it_before_instantiation) {
  start_with("1", "cluster_kernels.ptx");
  CUgraph graph = make_graph();
  CUgraphNode node = add(graph, kernel_call{kernel("any_cluster"), out});
  CUgraphExec exec = nullptr;
  EXPECT_EQ(cuGraphInstantiateWithFlags(&exec, graph, 0), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  CUlaunchAttribute size = cluster_of({2, 1, 1});
  EXPECT_EQ(cuGraphKernelNodeSetAttribute(node, size.id, &size.value),
            CUDA_ERROR_INVALID_CLUSTER_SIZE);
  size = cluster_of({1, 1, 1});
  ok(cuGraphKernelNodeSetAttribute(node, size.id, &size.value));
  ok(run(instantiate(graph), make_stream()));
  EXPECT_EQ(*out, 1U);
}

TEST_F(emulator_nested, with_no_seed_children_wait_for_their_parent_and_keep_their_order) {
  EXPECT_EQ(log_of({{2, 1, 1}, 2}, "each_notes", fire_and_forget),
            (std::vector<unsigned>{1000, 1000, 0, 1, 2, 3}));
  const CUemulatorDeviceLaunches counts = take_counts();
  EXPECT_EQ(counts.launched, 4U);
  EXPECT_EQ(counts.peak_pending, 4U);
  EXPECT_EQ(take_counts().peak_pending, 0U);
}

TEST_F(emulator_nested, a_seed_fixes_one_legal_order_and_seeds_reach_them_all) {
  std::set<std::vector<unsigned>> unordered;
  std::set<std::vector<unsigned>> tails;
  for (std::uint64_t value = 1; value <= 100; ++value) {
    seed(value);
    const auto log = log_of({.threads = 2}, "each_notes", fire_and_forget);
    EXPECT_EQ(log_of({.threads = 2}, "each_notes", fire_and_forget), log);
    unordered.insert(log);
    tails.insert(log_of({.threads = 2}, "each_notes", tail));
    for (const unsigned stream : {of_block, of_thread, named})
      EXPECT_EQ(log_of({}, "in_order", stream), (std::vector<unsigned>{0, 1, 2, 3, 4, 5, 6, 7}));
  }
  EXPECT_EQ(unordered.size(), 6U);
  EXPECT_EQ(tails, (std::set<std::vector<unsigned>>{{1000, 0, 1}, {1000, 1, 0}}));
}

TEST_F(emulator_nested, waiting_ancestors_count_and_tail_launches_keep_the_peak_low) {
  ok(launch_plan{.threads = 4}.run(kernel("tree"), out, 4U, fire_and_forget));
  EXPECT_EQ(take_counts().peak_pending, 4 + 16 + 64 + 256U);
  ok(launch_plan{.threads = 4}.run(kernel("tree"), out, 4U, tail));
  EXPECT_EQ(take_counts().peak_pending, 4 * 4U);
}

TEST_F(emulator_nested, a_chain_may_be_as_deep_as_the_pool) {
  constexpr unsigned depth = 20'000;
  ok(cuCtxSetLimit(pending_launches, depth));
  ok(launch_plan{}.run(kernel("tree"), out, depth + 5, fire_and_forget));
  EXPECT_EQ(words_at(out, 2), (std::vector<unsigned>{depth + 1, 69}));
}

TEST_F(emulator_nested, streams_share_the_pool_and_a_full_one_gives_69_under_any_seed) {
  ok(cuCtxSetLimit(pending_launches, 10));
  launch_plan holder{.stream = make_stream()};
  ok(holder.submit(kernel("flood"), out, 7U, tail, true));
  wait_for_word(out[1], 7);
  launch_plan other{.stream = make_stream()};
  for (std::uint64_t value = 0; value < 8; ++value) {
    seed(value);
    out[8] = 0;
    ok(other.run(kernel("flood"), out + 8, 5U, tail, false));
    EXPECT_EQ(words_at(out + 8, 5), (std::vector<unsigned>{3, 3, 69, 69, 0}));
  }
  EXPECT_EQ(take_counts().refused, 16U);
  auto resized = begin_call("cuCtxSetLimit", std::bind_front(cuCtxSetLimit, pending_launches, 20));
  std::atomic_ref{out[5]}.store(1);
  ok(resized.get());
  EXPECT_EQ(out[0], 7U);
}

TEST_F(emulator_nested, children_start_while_their_parent_spins) {
  launch_plan holder{.stream = make_stream()};
  ok(holder.submit(kernel("flood"), out, 3U, fire_and_forget, true));
  wait_for_word(out[0], 3);
  EXPECT_EQ(cuStreamQuery(holder.stream), CUDA_ERROR_NOT_READY);
  std::atomic_ref{out[5]}.store(1);
  ok(cuStreamSynchronize(holder.stream));
}

TEST_F(emulator_nested, mistakes_give_the_runtimes_codes_and_a_childs_fault_is_the_contexts) {
  ok(launch_plan{}.run(kernel("shaped"), out, 1U, 1U, 48U * 1024 + 1));
  EXPECT_EQ(out[1], 9U);
  ok(launch_plan{}.run(kernel("tree"), out, 1U, 77U));
  EXPECT_EQ(out[1], 400U);
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(launch_plan{}.run(kernel("relay"), CUdeviceptr{8}, 1U), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("kernel note"));
}

TEST_F(emulator_nested, only_a_whole_device_runtime_is_taken_as_a_library) {
  const linker link;
  EXPECT_EQ(live_handles().links, 1U);
  const std::string archive = read_file(kernel_path("libcudadevrt.a"));
  EXPECT_EQ(link.add(archive.substr(0, archive.size() / 2), CU_JIT_INPUT_LIBRARY),
            CUDA_ERROR_INVALID_IMAGE);
  EXPECT_EQ(link.add("!<arch>\n", CU_JIT_INPUT_LIBRARY), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_THAT(link.log(),
              AllOf(HasSubstr("part: the archive is cut short"), HasSubstr("libcudadevrt.a")));
  ok(link.add_file("driver_kernels.ptx", CU_JIT_INPUT_PTX));
  void* image = nullptr;
  std::size_t size = 0;
  ok(cuLinkComplete(link.state, &image, &size));
  const std::string whole{static_cast<const char*>(image), size};
  EXPECT_EQ(cuModuleLoadData(&kernels, whole.c_str()), CUDA_SUCCESS);
  EXPECT_EQ(cuModuleLoadData(&kernels, whole.substr(0, size - 9).c_str()),
            CUDA_ERROR_INVALID_IMAGE);
}

}  // namespace
}  // namespace gantry::testing
