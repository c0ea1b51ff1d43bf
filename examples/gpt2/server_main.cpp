// Serves GPT-2 in OpenAI's completions format.

#include "examples/common.hpp"
#include "examples/gpt2/command_line.hpp"
#include "examples/gpt2/server.hpp"

int main(int argc, char** argv) try {
  using std::chrono::milliseconds;
  std::string folder = gpt2::default_model();
  gpt2::server_options serving;
  gantry::executor_options bounds{
      .max_jobs = 16, .max_waiting_jobs = 256, .statistics = gantry::statistics::launches};
  milliseconds::rep deadline = serving.deadline.count(), timeout = serving.client_timeout.count();
  bool device_time = false;
  constexpr milliseconds::rep day = 86'400'000;

  gpt2::command_line options{"usage: gpt2-server [OPTION]..."};
  options.text("model", folder, "The model's folder");
  options.text("address", serving.address, "The IP address to listen on");
  options.number("port", serving.port, 0, 65'535, "0 takes a free one");
  options.number("streams", bounds.streams, 1, 256, "CUDA streams");
  options.number("running", bounds.max_jobs, 1, 4096, "Completions that run at once");
  options.number("waiting", bounds.max_waiting_jobs, 1, 65'536,
                 "Those that wait; the next gets 429");
  options.number("deadline-ms", deadline, 1, day, "For a completion; then 504");
  options.number("timeout-ms", timeout, 1, day, "For an idle or slow client");
  options.number("max-body", serving.max_body_bytes, 1, 1 << 20, "Bytes in a request; then 413");
  options.number("connections", serving.max_connections, 1, 1 << 20, "Those open at once");
  options.flag("device-time", device_time, "Adds device times to /metrics");
  options.parse(argc, argv, 0);
  if (device_time) bounds.statistics = gantry::statistics::device_time;
  serving.deadline = milliseconds{deadline};
  serving.client_timeout = milliseconds{timeout};

  const gantry::device device;
  gantry::executor gpu{device, bounds};
  const gpt2::model model{device, gpu, folder};
  gpt2::server server{model, gpu, serving};
  const bool is_v6 = serving.address.find(':') != std::string::npos;
  std::cout << "Serving " << model.name << " from " << device.properties().name << " at http://"
            << (is_v6 ? "[" + serving.address + "]" : serving.address) << ":" << server.port()
            << "\n"
            << std::flush;
  server.run();
  if (const gantry::health_report health = gpu.health(); !health)
    throw std::runtime_error{health.reason};
  return gpu.shutdown() ? 0 : 1;
} catch (const std::exception& failure) {
  return report(failure);
}
