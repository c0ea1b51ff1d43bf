// GANTRY_EMULATOR_CHECK=races: it finds planted races, and is silent on each kind of order.

#include <gmock/gmock.h>

#include <functional>
#include <sstream>

#include "tests/driver/graph_bench.hpp"
#include "tests/emulator/fixture.hpp"

namespace gantry::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string in_hex(auto value) {
  std::ostringstream text;
  text << std::showbase << std::hex << value;
  return text.str();
}

class emulator_races : public loaded_emulator {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "the sanitizer would report the planted races first";
#endif
    setenv("GANTRY_EMULATOR_CHECK", "races", 1);
    ok(cuInit(0));
  }

  /// Runs `body` in a context of its own, and gives what the emulator printed.
  std::string report_on(const std::function<void()>& body) {
    ok(cuCtxCreate(&primary, nullptr, 0, 0));
    ok(cuModuleLoad(&kernels, kernel_path("race_kernels.ptx").c_str()));
    a = make_stream();
    b = make_stream();
    x = allocate(size);
    y = allocate(size);
    flag = pinned_word();
    ok(cuMemsetD8(x, 0, size));
    ok(cuCtxSynchronize());
    ::testing::internal::CaptureStderr();
    body();
    const CUresult outcome = cuCtxSynchronize();
    std::string printed = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(outcome, printed.empty() ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED) << printed;
    cuCtxDestroy(primary);
    return printed;
  }

  /// `between` comes between two writes of one word.
  std::string report_on_writes(const std::function<void()>& between) {
    return report_on([&] {
      write(a, x);
      between();
      write(b, x);
    });
  }

  /// Lets all work end without telling the check: a free may wait, but does not promise to.
  static void let_finish() { cuMemFree(allocate(1)); }

  void write(CUstream in, CUdeviceptr to, unsigned threads = 1, unsigned stride = 1) const {
    std::array<void*, 2> arguments{&to, &stride};
    ok(cuLaunchKernel(kernel("write_bytes"), 1, 1, 1, threads, 1, 1, 0, in, arguments.data(),
                      nullptr));
  }

  static constexpr std::size_t size = 8192;
  CUstream a = nullptr;
  CUstream b = nullptr;
  CUdeviceptr x = 0;
  CUdeviceptr y = 0;
  unsigned* flag = nullptr;
};

const auto is_race = HasSubstr("with no order between them");

TEST_F(emulator_races, streams_may_reuse_each_others_heap_memory) {
  const std::string report = report_on([&] {
    ok(launch("borrow_from_heap", a, x));
    let_finish();
    ok(launch("borrow_from_heap", b, y));
  });
  EXPECT_THAT(report, IsEmpty());
}

TEST_F(emulator_races, a_report_names_both_operations_their_streams_and_the_address) {
  const std::string report = report_on([&] {
    write(a, x + 3000, 64, 2);
    let_finish();
    ok(cuMemcpyDtoDAsync(y, x + 3011, 100, b));
  });
  EXPECT_THAT(
      report,
      HasSubstr("a race at " + in_hex(x + 3012) +
                ", byte 3012 of an allocation of 8192: kernel write_bytes in stream " + in_hex(a) +
                " writes it and a copy of 100 bytes in stream " + in_hex(b) + " reads it"));
}

TEST_F(emulator_races, every_pair_of_accesses_follows_the_rule) {
  enum kind { reads, writes, atomic, flagged };
  const std::vector<std::pair<kind, std::function<CUresult(CUstream)>>> accesses{
      {reads, [&](CUstream in) { return launch("read_word", in, x); }},
      {reads, [&](CUstream in) { return cuMemcpyDtoDAsync(y + (in == a ? 0 : 4), x, 4, in); }},
      {writes, [&](CUstream in) { return launch("write_bytes", in, x + 3, 1U); }},
      {writes, [&](CUstream in) { return cuMemcpyHtoDAsync(x, flag, 4, in); }},
      {writes, [&](CUstream in) { return cuMemsetD32Async(x, 0, 600, in); }},
      {atomic, [&](CUstream in) { return launch("add_atomically", in, x); }},
      {flagged, [&](CUstream in) { return launch("write_volatile", in, x); }}};
  for (const auto& first : accesses) {
    for (const auto& second : accesses) {
      const std::string report = report_on([&] {
        ok(first.second(a));
        ok(second.second(b));
      });
      const bool races = first.first != flagged && second.first != flagged &&
                         (first.first != second.first || first.first == writes);
      EXPECT_EQ(!report.empty(), races)
          << &first - accesses.data() << " and " << &second - accesses.data() << ": " << report;
    }
  }
}

TEST_F(emulator_races, only_the_bytes_that_are_touched_count) {
  EXPECT_THAT(report_on([&] {
                write(a, x, 1024, 2);
                write(b, x + 1, 1024, 2);
                ok(cuMemsetD2D8Async(y, 100, 0, 50, 80, a));
                ok(cuMemsetD2D8Async(y + 50, 100, 0, 50, 80, b));
                write(a, x + 4000, 100);
                write(b, x + 4100, 100);
              }),
              IsEmpty());
  EXPECT_THAT(report_on([&] {
                write(a, x + 4000, 101);
                write(b, x + 4100, 100);
              }),
              HasSubstr("byte 4100 "));
}

TEST_F(emulator_races, each_kind_of_order_silences_it) {
  const auto recorded = [&] {
    CUevent event = make_event();
    ok(cuEventRecord(event, a));
    return event;
  };
  const std::vector<std::function<void()>> orders{
      [&] { follow(b, a, make_event()); },
      [&] {
        CUstream middle = make_stream();
        follow(middle, a, make_event());
        follow(b, middle, make_event());
      },
      [&] { ok(cuStreamSynchronize(a)); },
      [&] { ok(cuEventSynchronize(recorded())); },
      [&] { ok(cuCtxSynchronize()); },
      [&] {
        ok(cuStreamDestroy(a));
        let_finish();
        ok(cuCtxSynchronize());
      },
      [&] {
        while (cuStreamQuery(a) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
      },
      [&] {
        for (CUevent event = recorded(); cuEventQuery(event) == CUDA_ERROR_NOT_READY;)
          std::this_thread::yield();
      },
      [&] {
        unsigned pageable = 0;
        ok(cuMemcpyDtoHAsync(&pageable, y, 4, a));
      },
      [&] {
        ok(cuLaunchHostFunc(
            a, [](void* word) { std::atomic_ref{*static_cast<unsigned*>(word)}.store(1); }, flag));
        while (std::atomic_ref{*flag}.load() == 0) std::this_thread::yield();
      },
      [&] {
        ok(launch("write_volatile", a, flag));
        while (std::atomic_ref{*flag}.load() == 0) std::this_thread::yield();
      }};
  for (const auto& order : orders)
    EXPECT_THAT(report_on_writes(order), IsEmpty()) << &order - orders.data();
}

TEST_F(emulator_races, what_only_looks_like_order_does_not) {
  const std::vector<std::function<void()>> gaps{[] {},
                                                [] { let_finish(); },
                                                [&] { follow(a, b, make_event()); },
                                                [&] { ok(cuStreamSynchronize(b)); },
                                                [&] { ok(cuStreamSynchronize(nullptr)); },
                                                [&] { ok(cuStreamWaitEvent(b, make_event(), 0)); }};
  for (const auto& gap : gaps) EXPECT_THAT(report_on_writes(gap), is_race) << &gap - gaps.data();
  EXPECT_THAT(report_on([&] {
                follow(b, a, make_event());
                write(a, x);
                write(b, x);
              }),
              is_race);
}

TEST_F(emulator_races, a_held_stream_follows_what_the_host_saw_before_releasing_it) {
  for (const bool by_kernel : {true, false}) {
    EXPECT_THAT(
        report_on([&] {
          const auto wait = [](void* word) {
            while (std::atomic_ref{*static_cast<unsigned*>(word)}.load() == 0)
              std::this_thread::yield();
          };
          ok(by_kernel ? launch("wait_for_flag", b, flag) : cuLaunchHostFunc(b, wait, flag));
          write(b, x);
          write(a, x);
          ok(cuStreamSynchronize(a));
          std::atomic_ref{*flag}.store(1);
        }),
        IsEmpty());
  }
}

TEST_F(emulator_races, the_legacy_stream_orders_only_blocking_streams) {
  const auto through_legacy = [&](unsigned flags, bool destroy) {
    return report_on([&] {
      a = make_stream(flags);
      write(a, x);
      if (destroy) ok(cuStreamDestroy(a));
      let_finish();
      write(nullptr, y);
      write(make_stream(CU_STREAM_DEFAULT), x);
    });
  };
  EXPECT_THAT(through_legacy(CU_STREAM_DEFAULT, false), IsEmpty());
  EXPECT_THAT(through_legacy(CU_STREAM_DEFAULT, true), IsEmpty());
  EXPECT_THAT(through_legacy(CU_STREAM_NON_BLOCKING, false), is_race);
  EXPECT_THAT(report_on([&] {
                ok(cuMemsetD8(x, 0, 1));
                write(a, x);
              }),
              HasSubstr("a fill of 1 bytes in the legacy stream"));
}

TEST_F(emulator_races, a_graphs_branches_need_an_edge) {
  const auto diamond = [&](bool left_before_right) {
    return report_on([&] {
      CUgraph graph = make_graph();
      CUgraphNode top = add(graph, word_fill(x, 1, 2));
      CUgraphNode left = add(graph, word_fill(x, 2), {top});
      CUgraphNode other = add(graph, word_fill(x + 4, 2), {top});
      CUgraph child = make_graph();
      add(child, kernel_call{kernel("read_word"), x});
      CUgraphNode right = add(graph, child, {left_before_right ? left : other});
      add(graph, word_fill(x, 3, 2), {left, other, right});
      CUgraphExec exec = instantiate(graph);
      write(a, x);
      ok(cuGraphLaunch(exec, a));
      cuGraphLaunch(exec, b);  // An exec never overlaps itself.
      cuMemsetD8Async(x, 0, 8, b);
    });
  };
  EXPECT_THAT(diamond(true), IsEmpty());
  EXPECT_THAT(diamond(false), AllOf(is_race, HasSubstr("kernel read_word in a graph in stream")));
}

TEST_F(emulator_races, pool_memory_is_used_between_its_allocation_and_its_free) {
  const auto life = [&](bool after_allocation, bool before_free, bool in_stream) {
    return report_on([&] {
      const CUdeviceptr block = allocate_on(a, 64);
      if (after_allocation) follow(b, a, make_event());
      let_finish();
      write(b, block);
      if (!after_allocation) return;
      let_finish();
      if (before_free) ok(cuStreamSynchronize(b));
      in_stream ? cuMemFreeAsync(block, a) : cuMemFree(block);
      if (before_free) write(a, allocate_on(a, 64));
    });
  };
  EXPECT_THAT(life(true, true, true), IsEmpty());
  EXPECT_THAT(life(true, true, false), IsEmpty());
  EXPECT_THAT(life(false, true, true), AllOf(is_race, HasSubstr("allocates it")));
  EXPECT_THAT(life(true, false, true), AllOf(is_race, HasSubstr("cuMemFreeAsync in stream")));
  EXPECT_THAT(life(true, false, false), AllOf(is_race, HasSubstr("cuMemFree on the host")));
}

TEST_F(emulator_races, kernels_that_share_a_flag_or_a_lock_order_themselves) {
  for (const auto& names :
       {std::array{"consume", "publish"}, {"add_under_lock", "add_under_lock"}}) {
    EXPECT_THAT(report_on([&] {
                  ok(launch(names[0], a, x));
                  ok(launch(names[1], b, x));
                }),
                IsEmpty());
  }
}

TEST_F(emulator_races, a_long_ordered_history_pushes_out_no_race) {
  EXPECT_THAT(report_on([&] {
                ok(launch("read_word", b, x));
                for (int i = 0; i < 100; ++i) ok(launch("read_word", a, x));
                let_finish();
                write(a, x);
              }),
              is_race);
}

using emulator_checks = loaded_emulator;

TEST_F(emulator_checks, an_unknown_name_fails_init) {
  for (const char* variable : {"GANTRY_EMULATOR_CHECK", "GANTRY_EMULATOR_SIMD"}) {
    setenv(variable, "race", 1);
    ::testing::internal::CaptureStderr();
    EXPECT_EQ(cuInit(0), CUDA_ERROR_INVALID_VALUE);
    EXPECT_THAT(::testing::internal::GetCapturedStderr(),
                HasSubstr(std::string{variable} + " is \"race\""));
    unsetenv(variable);
  }
}

TEST_F(emulator_checks, all_fresh_memory_is_poisoned) {
  start();
  const CUdeviceptr used = allocate_on(nullptr, 4);
  ok(cuMemsetD32Async(used, 0, 1, nullptr));
  ok(cuMemFreeAsync(used, nullptr));
  EXPECT_EQ(read(allocate_on(nullptr, 4)), 0xffba'dbad);
  EXPECT_EQ(read(allocate(4)), 0xffba'dbad);

  ok(cuModuleLoad(&kernels, kernel_path("race_kernels.ptx").c_str()));
  using sights = std::array<unsigned, 6>;
  CUdeviceptr to = allocate(sizeof(sights));
  unsigned index = 2;
  std::array<void*, 2> arguments{&to, &index};
  ok(cuLaunchKernel(kernel("report_fresh"), 3, 1, 1, 1, 1, 1, 0, nullptr, arguments.data(),
                    nullptr));
  EXPECT_THAT(read<sights>(to), ::testing::Each(0xcdcd'cdcd));
}

}  // namespace
}  // namespace gantry::testing
