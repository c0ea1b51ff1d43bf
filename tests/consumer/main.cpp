#include <gantry/asio.hpp>
#include <gantry/gantry.hpp>
#include <gantry/ptx/builder.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>

#include <iostream>

namespace asio = boost::asio;
using twice_signature = void(int*);

asio::awaitable<std::vector<int>> serve(gantry::executor& gpu,
                                        gantry::kernel<twice_signature> twice,
                                        std::vector<int> numbers) {
  gantry::job job = gpu.make_job();
  const gantry::buffer<int> data = job.allocate<int>(numbers.size());
  job.upload(std::move(numbers), data);
  job.launch(twice, {.block = data.size()}, data);
  co_return co_await job.download(data);
}

int main() {
  gantry::ptx::builder code;
  code.kernel<twice_signature>("twice", {"data"},
                               [](auto data) { data[gantry::ptx::thread_index()] *= 2; });
  const gantry::device device;
  gantry::executor gpu{device};
  const gantry::kernel<twice_signature> twice{gantry::program::from_ptx(device, code.text()),
                                              "twice"};

  asio::io_context io;
  auto answer = asio::co_spawn(io, serve(gpu, twice, {1, 2, 3}), asio::use_future);
  io.run();
  std::cout << device.properties().driver << "\n";
  return answer.get() == std::vector{2, 4, 6} ? 0 : 1;
}
