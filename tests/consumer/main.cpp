// Prints the driver that it ran on and the nodes of a nested launch. Fails on a wrong saxpy.

#include <gantry/asio.hpp>
#include <gantry/gantry.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <iostream>

#include "_2_way_tree.cu.hpp"
#include "saxpy.cu.hpp"

namespace asio = boost::asio;
using saxpy_kernel = gantry::kernel<void(float, const float*, float*, unsigned)>;

asio::awaitable<std::vector<float>> serve(gantry::executor& gpu, saxpy_kernel saxpy,
                                          std::vector<float> xs, std::vector<float> ys) {
  const auto n = static_cast<unsigned>(xs.size());
  gantry::job job = gpu.make_job();
  gantry::buffer<float> x = job.allocate<float>(n), y = job.allocate<float>(n);
  job.upload(std::move(xs), x);
  job.upload(std::move(ys), y);
  job.launch(saxpy, gantry::cover(n), 2.0f, x, y, n);
  co_return co_await job.download(y);
}

unsigned count_nodes(const gantry::device& device, gantry::executor& gpu) {
  const auto program = gantry::program::from_image(device, kernels::_2_way_tree_fatbin());
  const gantry::kernel<void(gantry::nest, unsigned*)> count{program, "count_nodes"};
  gantry::job job = gpu.make_job();
  const gantry::buffer<unsigned> nodes = job.allocate<unsigned>(1);
  job.fill(nodes, 0U);
  job.launch(count, gantry::nested{{.block = 1}, {.max_depth = 4}}, nodes);
  return job.download(nodes).get().front();
}

int main() try {
  const gantry::device device;
  gantry::executor gpu{device, {.streams = 8}};
  const saxpy_kernel saxpy{gantry::program::from_ptx(device, kernels::saxpy_ptx()), "saxpy"};

  std::vector<float> answer;
  asio::io_context io;
  asio::co_spawn(io, serve(gpu, saxpy, {1, 2}, {10, 20}),
                 [&](const std::exception_ptr& failure, std::vector<float> result) {
                   if (failure) std::rethrow_exception(failure);
                   answer = std::move(result);
                 });
  io.run();
  std::cout << "driver: " << device.properties().driver << "\n"
            << "nodes: " << count_nodes(device, gpu) << "\n";
  return answer == std::vector<float>{12, 24} ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << "\n";
  return 1;
}
