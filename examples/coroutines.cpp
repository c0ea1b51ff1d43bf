// Serves many saxpy requests at once from Asio coroutines, on one thread.

#include <gantry/asio.hpp>
#include <gantry/gantry.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "examples/common.hpp"

namespace asio = boost::asio;

asio::awaitable<std::vector<float>> serve(gantry::executor& gpu, saxpy_kernel saxpy,
                                          std::vector<float> xs, std::vector<float> ys) {
  const auto n = static_cast<unsigned>(xs.size());
  gantry::job job = gpu.make_job();
  gantry::buffer<float> x = job.allocate<float>(n), y = job.allocate<float>(n);
  job.upload(std::move(xs), x);
  job.upload(std::move(ys), y);
  job.launch(saxpy, gantry::cover(n), 2.0f, x, y, n);
  co_return co_await job.download(y);  // throws gantry::error if any step above failed
}

int main() try {
  gantry::device device;  // the first GPU, else the emulator
  gantry::executor gpu{device, {.streams = 8}};
  auto program = gantry::program::from_file(device, kernel_file("saxpy.ptx"));
  saxpy_kernel saxpy{program, "saxpy"};  // checked against the kernel's parameter list

  constexpr std::size_t requests = 512;
  std::size_t right = 0;
  asio::io_context io;
  for (std::size_t id = 0; id < requests; ++id) {
    const request input{id};
    asio::co_spawn(io, serve(gpu, saxpy, input.xs, input.ys),
                   [&right, expected = input.expected()](const std::exception_ptr& failure,
                                                         const std::vector<float>& answer) {
                     if (failure) std::rethrow_exception(failure);
                     right += answer == expected;
                   });
  }
  io.run();
  return report(device, right, requests, "concurrent saxpy requests");
} catch (const std::exception& failure) {
  return report(failure);
}
