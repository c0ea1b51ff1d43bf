// A oneTBB flow graph: prepare on the CPU, compute on the device, check on the CPU.

#include <gantry/gantry.hpp>
#include <gantry/tbb.hpp>

#include "examples/common.hpp"

namespace flow = oneapi::tbb::flow;

int main() try {
  const gantry::device device;
  gantry::executor gpu{device};
  const saxpy_kernel saxpy{gantry::program::from_file(device, kernel_file("saxpy.ptx")), "saxpy"};

  flow::graph graph;
  flow::function_node<std::size_t, request> prepare{graph, flow::unlimited,
                                                    [](std::size_t id) { return request{id}; }};
  gantry::job_node<request, std::vector<float>> compute{
      graph, gpu, 8, [&](gantry::job& job, const request& input) {
        const std::size_t n = input.xs.size();
        const auto x = job.allocate<float>(n), y = job.allocate<float>(n);
        job.upload(input.xs, x);
        job.upload(input.ys, y);
        job.launch(saxpy, gantry::cover(n), 2.0f, x, y, n);
        return job.download(y);
      }};
  std::size_t right = 0;
  flow::function_node<std::vector<float>> check{
      graph, flow::serial, [&](const std::vector<float>& answer) {
        const auto id = static_cast<std::size_t>(answer.front()) / 3;  // 2 * id + id
        right += answer == request{id}.expected();
      }};
  flow::make_edge(prepare, compute);
  flow::make_edge(compute, check);

  constexpr std::size_t requests = 128;
  for (std::size_t id = 0; id < requests; ++id) prepare.try_put(id);
  graph.wait_for_all();
  return report(device, right, requests, "messages through the pipeline");
} catch (const std::exception& failure) {
  return report(failure);
}
