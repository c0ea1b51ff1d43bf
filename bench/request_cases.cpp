// Requests served from Asio coroutines, beside the same written by hand.

#include <gantry/asio.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <memory>
#include <thread>

#include "bench/cases.hpp"
#include "bench/measure.hpp"
#include "bench/rig.hpp"

namespace gantry::bench {
namespace {

namespace asio = boost::asio;
using task = asio::awaitable<void>;

/// Runs `count` coroutines, made by `make(index)`, on one thread.
void run_all(std::size_t count, const std::function<task(std::size_t)>& make) {
  asio::io_context io;
  for (std::size_t i = 0; i < count; ++i) {
    asio::co_spawn(io, make(i), [](const std::exception_ptr& failure) {
      if (failure) std::rethrow_exception(failure);
    });
  }
  io.run();
}

/// The usual way to await a stream by hand: a host function that posts the handler.
task stream_done(const rig& on, CUstream stream) {
  const auto start = [&on, stream]<class Handler>(Handler handler) {
    const CUhostFn post = [](void* data) {
      const std::unique_ptr<Handler> woken{static_cast<Handler*>(data)};
      const auto executor = woken->get_executor();
      asio::post(executor, std::move(*woken));
    };
    check(on.bare.launch_host_function(stream, post, new Handler{std::move(handler)}));
  };
  return asio::async_initiate<const asio::use_awaitable_t<>, void()>(start, asio::use_awaitable);
}

task trips(const rig& on, job& work, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) co_await on.launch(work);
}

task trips_with_new_jobs(const rig& on, executor& gpu, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    job work = gpu.make_job();
    co_await on.launch(work);
  }
}

task trips_by_hand(const rig& on, CUstream stream, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    on.launch_bare(stream);
    co_await stream_done(on, stream);
  }
}

constexpr int launches_per_request = 4;

task requests(const rig& on, executor& gpu, std::size_t count) {
  std::vector<float> data(rig::elements);
  for (std::size_t i = 0; i < count; ++i) {
    job work = gpu.make_job();
    const buffer<float> y = work.allocate<float>(data.size());
    work.upload(data, y);
    for (int step = 0; step < launches_per_request; ++step) {
      work.launch(on.saxpy, cover(rig::elements), 2.0F, on.x, y, rig::elements);
    }
    data = co_await work.download(y);
  }
}

/// What the hand-written server sets up ahead for each of its coroutines.
struct prepared {
  CUstream stream;
  buffer<float> on_device;
  pinned<float> on_host;
};

task requests_by_hand(const rig& on, const prepared& own, std::size_t count) {
  std::vector<float> data(rig::elements);
  const std::size_t bytes = data.size() * sizeof(float);
  float* const host = own.on_host.data();
  float* const y = own.on_device.data();
  for (std::size_t i = 0; i < count; ++i) {
    std::ranges::copy(data, host);
    check(on.bare.upload(reinterpret_cast<CUdeviceptr>(y), host, bytes, own.stream));
    for (int step = 0; step < launches_per_request; ++step) on.launch_bare(own.stream, y);
    check(on.bare.download(host, reinterpret_cast<CUdeviceptr>(y), bytes, own.stream));
    co_await stream_done(on, own.stream);
    std::copy_n(host, data.size(), data.begin());
  }
}

/// Keeps 16 kernels of 50 us queued, until told to stop.
task background_load(const rig& on, executor& gpu, const bool& stop) {
  while (!stop) {
    job work = gpu.make_job({.priority = priority::low});
    for (int i = 0; i < 16; ++i) work.launch(on.busy, {.grid = 1, .block = 1}, 50'000);
    co_await work.finished();
  }
}

struct latencies {
  std::vector<double> high;
  std::vector<double> first_come;
};

/// Sends one request at a time, by turns at high priority and at the load's own.
task probe(const rig& on, executor& gpu, latencies& seen, bool& stop) {
  for (std::size_t i = 0; i < 2 * on.scaled(300); ++i) {
    const bool high = i % 2 == 0;
    const auto start = std::chrono::steady_clock::now();
    job work = gpu.make_job({.priority = high ? priority::high : priority::low});
    co_await on.launch(work);
    (high ? seen.high : seen.first_come).push_back(seconds_since(start) * 1e6);
  }
  stop = true;
}

}  // namespace

figures round_trip(rig& on) {
  const std::size_t count = on.scaled(5000);
  executor gpu{on.device};
  job work = gpu.make_job();
  CUstream stream = on.make_bare_stream();
  const auto bare = [&] {
    for (std::size_t i = 0; i < count; ++i) {
      on.launch_bare(stream);
      check(on.bare.synchronize(stream));
    }
  };
  const auto awaited = [&] { run_all(1, [&](auto) { return trips(on, work, count); }); };
  const auto by_hand = [&] { run_all(1, [&](auto) { return trips_by_hand(on, stream, count); }); };
  const auto blocking = [&] {
    for (std::size_t i = 0; i < count; ++i) on.launch(work).get();
  };
  const auto new_jobs = [&] {
    run_all(1, [&](auto) { return trips_with_new_jobs(on, gpu, count); });
  };
  const comparison times{21, {bare, awaited, by_hand, blocking, new_jobs}};
  return {{"ratio", times.ratio(1, 0)},
          {"hand_written_ratio", times.ratio(2, 0)},
          {"get_ratio", times.ratio(3, 0)},
          {"new_job_ratio", times.ratio(4, 0)},
          {"microseconds", times.microseconds(1, count)},
          {"bare_microseconds", times.microseconds(0, count)},
          {"hand_written_microseconds", times.microseconds(2, count)}};
}

figures idle(rig& on) {
  const std::chrono::nanoseconds span = std::chrono::milliseconds{on.scaled(1000)};
  executor gpu{on.device};
  job work = gpu.make_job();
  on.launch(work).get();
  const auto long_kernel = [&] { return work.launch(on.busy, {}, span.count()); };
  return {{"cpu_share", cpu_share([&] { std::this_thread::sleep_for(span); })},
          {"cpu_share_waiting", cpu_share([&] { long_kernel().get(); })},
          {"cpu_share_awaiting", cpu_share([&] {
             run_all(1, [&](auto) { return long_kernel()(asio::use_awaitable); });
           })}};
}

figures fan_out_requests(rig& on) {
  constexpr std::size_t coroutines = 256;
  constexpr std::size_t streams = 8;
  const std::size_t each = on.scaled(20);
  executor gpu{on.device, {.streams = streams}};
  executor one_worker{on.device, {.streams = streams, .workers = 1}};
  std::vector<prepared> ready;
  ready.reserve(coroutines);
  for (std::size_t i = 0; i < coroutines; ++i) {
    ready.push_back({i < streams ? on.make_bare_stream() : ready[i % streams].stream,
                     on.device.allocate<float>(rig::elements),
                     on.device.allocate_pinned<float>(rig::elements)});
  }
  const auto by_hand = [&] {
    run_all(coroutines, [&](std::size_t i) { return requests_by_hand(on, ready[i], each); });
  };
  const auto through = [&](executor& chosen) {
    return [&] { run_all(coroutines, [&](auto) { return requests(on, chosen, each); }); };
  };
  const comparison times{15, {by_hand, through(gpu), through(one_worker)}};
  return {{"ratio", times.ratio(0, 1)},
          {"one_worker_ratio", times.ratio(0, 2)},
          {"requests_per_second", 1e6 / times.microseconds(1, coroutines * each)},
          {"hand_written_requests_per_second", 1e6 / times.microseconds(0, coroutines * each)}};
}

figures priority_latency(rig& on) {
  constexpr std::size_t loaders = 256;
  executor gpu{on.device};
  latencies seen;
  bool stop = false;
  run_all(loaders + 1, [&](std::size_t i) {
    return i < loaders ? background_load(on, gpu, stop) : probe(on, gpu, seen, stop);
  });
  const double high = percentile(seen.high, 0.99);
  const double first_come = percentile(seen.first_come, 0.99);
  return {{"ratio", high / first_come},
          {"high_p50_microseconds", percentile(seen.high, 0.5)},
          {"high_p99_microseconds", high},
          {"first_come_p99_microseconds", first_come}};
}

}  // namespace gantry::bench
