// The cost of a task and of a dependency, beside other runtimes. Every task is one launch.

#include <dlfcn.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <atomic>
#include <iostream>
#include <map>
#include <memory>

#include "bench/cases.hpp"
#include "bench/measure.hpp"
#include "bench/peers/peer.hpp"
#include "bench/rig.hpp"

namespace gantry::bench {
namespace {

constexpr std::size_t peer_streams = 8;

/// Rows of `width` tasks. Each follows `fan_in` neighbours in the row before, its own column first.
struct task_pattern {
  task_pattern(std::string called, std::size_t count, std::size_t columns, std::size_t fan_in)
      : name{std::move(called)}, width{columns}, follows(count) {
    for (std::size_t task = width; task < count; ++task) {
      const std::size_t row_before = task / width * width - width;
      for (std::size_t i = 0; i < fan_in; ++i)
        follows[task].push_back(row_before + (task + i) % width);
    }
  }

  std::string name;
  std::size_t width;
  std::vector<std::vector<std::size_t>> follows;
};

/// As the manual advises: a job for each column, and `after` between the columns.
void run_in_columns(const rig& on, executor& gpu, const task_pattern& work) {
  std::vector<job> columns(work.width);
  std::ranges::generate(columns, [&] { return gpu.make_job(); });
  std::vector<future<>> row(work.width);
  std::vector<future<>> row_before(work.width);
  const bool crosses = work.follows.back().size() > 1;
  for (std::size_t task = 0; task < work.follows.size(); ++task) {
    const std::size_t column = task % work.width;
    if (column == 0) row.swap(row_before);
    for (const std::size_t earlier : work.follows[task]) {
      if (earlier % work.width != column) columns[column].after(row_before[earlier % work.width]);
    }
    future<> launched = on.launch(columns[column]);
    if (crosses) row[column] = std::move(launched);
  }
  for (const job& each : columns) each.finished().get();
}

/// As the peers do it: each task is a thing of its own, which can fail or be awaited alone.
void run_as_jobs(const rig& on, executor& gpu, const task_pattern& work) {
  std::vector<future<>> launched;
  launched.reserve(work.follows.size());
  for (const std::vector<std::size_t>& before : work.follows) {
    job task = gpu.make_job();
    for (const std::size_t earlier : before) task.after(launched[earlier]);
    launched.push_back(on.launch(task));
  }
  for (const future<>& each : launched) each.get();
}

/// A host function posts each task's end to the event loop, which starts the tasks that are ready.
class hand_written_run {
 public:
  hand_written_run(const rig& on, std::span<const CUstream> streams, task_list tasks)
      : on_{on}, streams_{streams}, tasks_(tasks.size()), unfinished_{tasks.size()} {
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      tasks_[i] = {this, tasks[i].size()};
      for (const std::size_t earlier : tasks[i]) tasks_[earlier].followers.push_back(&tasks_[i]);
    }
    for (task& each : tasks_) {
      if (each.awaited == 0) start(each);
    }
    io_.run();
    for (CUstream each : streams_) check(on_.bare.synchronize(each));
    while (posting_ > 0) {  // The last host function may still be inside the io_context.
    }
  }

 private:
  struct task {
    hand_written_run* run = nullptr;
    std::size_t awaited = 0;
    std::vector<task*> followers;
  };

  void start(task& ready) {
    CUstream stream = streams_[(&ready - tasks_.data()) % streams_.size()];
    const CUhostFn post_end = [](void* data) {
      auto& ended = *static_cast<task*>(data);
      hand_written_run& run = *ended.run;
      ++run.posting_;
      boost::asio::post(run.io_, [&] { run.finish(ended); });
      --run.posting_;
    };
    on_.launch_bare(stream);
    check(on_.bare.launch_host_function(stream, post_end, &ready));
  }

  void finish(const task& ended) {
    for (task* next : ended.followers) {
      if (--next->awaited == 0) start(*next);
    }
    if (--unfinished_ == 0) busy_.reset();
  }

  const rig& on_;
  std::span<const CUstream> streams_;
  std::vector<task> tasks_;
  std::size_t unfinished_;
  std::atomic<int> posting_{0};
  boost::asio::io_context io_;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> busy_{
      io_.get_executor()};
};

/// A peer knows a task only as a function, so one that others follow must wait for its kernel.
void run_on_peer(const rig& on, std::span<const CUstream> streams, peer& other, task_list tasks) {
  const bool is_followed = !tasks.back().empty();
  std::vector<char> ended(tasks.size());
  std::atomic<bool> out_of_order{false};
  other.run(tasks, [&](std::size_t task, std::size_t worker) {
    on.use_on_this_thread();
    for (const std::size_t earlier : tasks[task]) {
      if (!ended[earlier]) out_of_order = true;
    }
    on.launch_bare(streams[worker]);
    if (!is_followed) return;
    check(on.bare.synchronize(streams[worker]));
    ended[task] = 1;
  });
  for (CUstream each : streams) check(on.bare.synchronize(each));
  if (out_of_order) throw std::runtime_error{"a peer ran a task before one that it follows"};
}

/// Null if its module was not built.
std::unique_ptr<peer> open_peer(const std::string& name, std::size_t workers) {
  void* library = dlopen(beside_bin("peers/lib" + name + "-peer.so").c_str(), RTLD_NOW);
  if (!library) return nullptr;
  return std::unique_ptr<peer>{
      reinterpret_cast<decltype(&make_peer)>(dlsym(library, "make_peer"))(workers)};
}

}  // namespace

figures peers(rig& on) {
  const std::size_t count = std::max(on.scaled(4000), 4 * peer_streams);
  const std::array patterns{task_pattern{"independent", count, peer_streams, 0},
                            task_pattern{"chain", count, 1, 1},
                            task_pattern{"stencil", count, peer_streams, 2}};
  std::vector<CUstream> streams(peer_streams);
  std::ranges::generate(streams, [&] { return on.make_bare_stream(); });

  // Each runtime gets the number of workers that suits it best.
  std::map<std::string, double> best;
  for (const std::size_t workers : {1, 2}) {
    executor gpu{on.device, {.streams = peer_streams, .workers = workers}};
    std::vector<std::pair<std::string, std::function<void(const task_pattern&)>>> ways{
        {"gantry", [&](const task_pattern& work) { run_in_columns(on, gpu, work); }},
        {"gantry_jobs", [&](const task_pattern& work) { run_as_jobs(on, gpu, work); }},
        {"asio", [&](const task_pattern& work) { hand_written_run{on, streams, work.follows}; }}};
    for (const std::string name : {"starpu", "taskflow"}) {
      if (const std::shared_ptr other = open_peer(name, workers)) {
        ways.emplace_back(name, [&, other](const task_pattern& work) {
          run_on_peer(on, streams, *other, work.follows);
        });
      } else if (workers == 1) {
        std::cerr << "gantry-bench: " << name << " is not built in, so its figures are left out\n";
      }
    }

    for (const bool charged : {true, false}) {
      if (!charged && !on.is_paced()) continue;
      on.charge(charged);
      for (const task_pattern& work : patterns) {
        std::vector<std::function<void()>> runs;
        for (const auto& way : ways) runs.emplace_back([&] { way.second(work); });
        const comparison times{on.scaled(11), runs};
        for (std::size_t i = 0; i < ways.size(); ++i) {
          const std::string key = (charged ? "" : "zero_cost_") + work.name + "_" + ways[i].first;
          const double microseconds = times.microseconds(i, count);
          double& kept = best.try_emplace(key, microseconds).first->second;
          kept = std::min(kept, microseconds);
        }
      }
    }
  }
  return {best.begin(), best.end()};
}

}  // namespace gantry::bench
