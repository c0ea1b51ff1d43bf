#include <taskflow/taskflow.hpp>

#include "bench/peers/peer.hpp"

namespace gantry::bench {
namespace {

class taskflow_peer final : public peer {
 public:
  explicit taskflow_peer(std::size_t workers) : executor_{workers} {}

  // Of Taskflow's two interfaces, each pattern gets the one that is quicker for it.
  void run(task_list tasks, const task_body& body) override {
    body_ = &body;
    const auto task = [this](std::size_t i) {
      return [this, i] { (*body_)(i, executor_.this_worker_id()); };
    };
    if (tasks.back().empty()) {
      tf::Taskflow graph;
      for (std::size_t i = 0; i < tasks.size(); ++i) graph.emplace(task(i));
      return executor_.run(graph).get();
    }
    std::vector<tf::AsyncTask> made(tasks.size());
    std::vector<tf::AsyncTask> before;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      before.clear();
      for (const std::size_t earlier : tasks[i]) before.push_back(made[earlier]);
      made[i] = executor_.silent_dependent_async(task(i), before.begin(), before.end());
    }
    executor_.wait_for_all();
  }

 private:
  tf::Executor executor_;
  /// Here, so that a task's closure is small enough to need no allocation.
  const task_body* body_ = nullptr;
};

}  // namespace

extern "C" peer* make_peer(std::size_t workers) {
  return new taskflow_peer{workers};
}

}  // namespace gantry::bench
