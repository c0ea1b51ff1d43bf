// Boost.Fiber and oneTBB.

#include <gantry/fiber.hpp>
#include <gantry/tbb.hpp>

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <boost/fiber/algo/work_stealing.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/future.hpp>

#include <thread>

#include "tests/support/rig.hpp"

namespace gantry::testing {
namespace {

namespace fibers = boost::fibers;
namespace flow = oneapi::tbb::flow;

struct Tasks : rig {
  /// Waits between launches, so a fiber or task that moves to another thread launches from there.
  template <class Get>
  bool counts_to_twenty(Get get) {
    job work = gpu.make_job();
    const buffer<unsigned> cell = work.allocate<unsigned>(1);
    work.fill(cell, 0);
    for (int i = 0; i < 20; ++i) get(work.launch(count, one_thread, cell));
    return get(work.download(cell)) == std::vector{20U};
  }

  executor gpu{device};
};

constexpr auto fiber_get = [](const auto& awaited) { return this_fiber::get(awaited); };
constexpr auto task_get = [](const auto& awaited) { return this_task::get(awaited); };

TEST_F(Tasks, AFiberWaitsWhileOthersRunOnItsThread) {
  const gate slow = make_gate();
  job work = gpu.make_job();
  std::string order;
  fibers::fiber waiter{[&] {
    this_fiber::get(slow.block(work));
    order += "woken";
  }};
  fibers::fiber opener{[&] {
    order += counts_to_twenty(fiber_get) ? "other, " : "wrong, ";
    slow.open();
  }};
  waiter.join();
  opener.join();
  EXPECT_EQ(order, "other, woken");
}

TEST_F(Tasks, FibersMoveBetweenThreadsUnderWorkStealing) {
  static constexpr unsigned threads = 3;
  fibers::promise<void> stop;
  const fibers::shared_future<void> stopped = stop.get_future().share();
  std::vector<std::jthread> thieves(threads - 1);
  for (auto& each : thieves) {
    each = std::jthread{[stopped] {
      fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(threads);
      stopped.wait();
    }};
  }
  fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(threads);
  std::atomic<int> right{0};
  std::vector<fibers::fiber> all(50);
  for (auto& each : all) each = fibers::fiber{[&] { right += counts_to_twenty(fiber_get); }};
  for (auto& each : all) each.join();
  stop.set_value();
  EXPECT_EQ(right, 50);
}

TEST_F(Tasks, ATaskFreesItsThreadWhileItWaits) {
  const gate slow = make_gate();
  job work = gpu.make_job();
  const future<> ended = slow.block(work);
  std::atomic<int> waiting{0}, woken{0};
  oneapi::tbb::task_arena{1}.execute([&] {
    oneapi::tbb::task_group group;
    for (int i = 0; i < 10; ++i) {
      group.run([&] {
        if (++waiting == 10) slow.open();  // Only if the nine before gave up the one thread.
        this_task::get(ended);
        ++woken;
      });
    }
    group.wait();
  });
  EXPECT_EQ(woken, 10);
}

TEST_F(Tasks, ManyTasksGetRightResults) {
  std::atomic<int> right{0};
  oneapi::tbb::task_group group;
  for (int i = 0; i < 50; ++i) group.run([&] { right += counts_to_twenty(task_get); });
  group.wait();
  EXPECT_EQ(right, 50);
}

TEST_F(Tasks, AFlowGraphNodeRunsAJobForEachMessage) {
  const pinned<unsigned> total = make_cell();
  flow::graph graph;
  job_node<unsigned, std::vector<unsigned>> make{graph, gpu, 4, [&](job& work, unsigned value) {
                                                   const buffer<unsigned> cell =
                                                       work.allocate<unsigned>(1);
                                                   work.fill(cell, value);
                                                   return work.download(cell);
                                                 }};
  job_node<std::vector<unsigned>> tally{graph, gpu, flow::unlimited,
                                        [&](job& work, const std::vector<unsigned>& value) {
                                          return work.launch(count, {.grid = value.front()}, total);
                                        }};
  flow::make_edge(make, tally);
  for (unsigned value = 1; value <= 40; ++value) make.try_put(value);
  graph.wait_for_all();
  EXPECT_EQ(total[0], 820U);
}

TEST_F(Tasks, AFaultReachesFibersTasksAndGraphs) {
  const gate trigger = make_gate();
  job work = gpu.make_job();
  trigger.block(work);
  const future<> faulted = fault(work);
  std::jthread in_fiber{[&] {
    fibers::fiber{[&] {
      EXPECT_TRUE(throws(errc::device_lost, [&] { this_fiber::get(faulted); }));
    }}.join();
  }};
  flow::graph graph;
  job_node<int> node{graph, gpu, 1, [&](job& own, int) {
                       trigger.open();
                       return own.after(faulted);
                     }};
  node.try_put(0);
  EXPECT_TRUE(throws(errc::device_lost, [&] { graph.wait_for_all(); }));
}

}  // namespace
}  // namespace gantry::testing
