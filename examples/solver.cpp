// An iterative solver, written once and run four ways: as plain launches, as a recorded graph, with
// repeat, and with the workers merging its launches by themselves.

#include <gantry/gantry.hpp>

#include <cmath>

#include "examples/common.hpp"

struct solver {
  static constexpr unsigned n = 4096;

  /// Twenty sweeps, which end with the estimate back in `u`.
  void step(gantry::job& job) const {
    for (int i = 0; i < 10; ++i) {
      job.launch(sweep, gantry::cover(n), u, f, spare, 0.9f, n);
      job.launch(sweep, gantry::cover(n), spare, f, u, 0.9f, n);
    }
  }

  gantry::kernel<void(const float*, const float*, float*, float, unsigned)> sweep;
  gantry::buffer<float> f, u, spare;
};

int main() try {
  const gantry::device device;
  const solver jacobi{{gantry::program::from_file(device, kernel_file("jacobi.ptx")), "sweep"},
                      device.allocate<float>(solver::n),
                      device.allocate<float>(solver::n),
                      device.allocate<float>(solver::n)};
  const auto step = [&](gantry::job& job) { jacobi.step(job); };

  std::vector<std::vector<float>> answers;
  const auto solve = [&](const char* way, gantry::executor& gpu, const auto& run_step) {
    gantry::job job = gpu.make_job();
    job.fill(jacobi.f, 1);
    job.fill(jacobi.u, 0);
    const std::uint64_t before = gpu.stats().graph_replays;
    for (int i = 0; i < 25; ++i) run_step(job);
    answers.push_back(job.download(jacobi.u).get());
    std::cout << way << ": " << gpu.stats().graph_replays - before << " graph launches\n";
  };

  gantry::executor gpu{device}, merging{device, {.merge_repeats = true}};
  const gantry::graph recorded = gpu.record(step);
  solve("plain", gpu, step);
  solve("replay", gpu, [&](gantry::job& job) { job.replay(recorded); });
  solve("repeat", gpu, [&](gantry::job& job) { job.repeat(step); });
  solve("merged", merging, step);

  // Far from the ends the solution is 1, and at an end it is 1 / the golden ratio.
  std::size_t right = 0;
  for (const std::vector<float>& u : answers) {
    right += u == answers.front() && std::abs(u[solver::n / 2] - 1) < 1e-5f &&
             std::abs(u[0] - 0.618034f) < 1e-5f;
  }
  return report(device, right, answers.size(), "ways, which agree bit for bit,");
} catch (const std::exception& failure) {
  return report(failure);
}
