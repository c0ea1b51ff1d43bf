#include <taskflow/taskflow.hpp>

#include "bench/peers/peer.hpp"

namespace gantry::bench {
namespace {

class taskflow_peer final : public peer {
 public:
  explicit taskflow_peer(std::size_t workers) : executor_{workers} {}

  // With dependencies, this is quicker than to build a tf::Taskflow and run it once.
  void run(task_list tasks, const task_body& body) override {
    const bool has_dependencies = !tasks.back().empty();
    std::vector<tf::AsyncTask> made(has_dependencies ? tasks.size() : 0);
    std::vector<tf::AsyncTask> before;
    body_ = &body;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      const auto task = [this, i] { (*body_)(i, executor_.this_worker_id()); };
      if (!has_dependencies) {
        executor_.silent_async(task);
        continue;
      }
      before.clear();
      for (const std::size_t earlier : tasks[i]) before.push_back(made[earlier]);
      made[i] = executor_.silent_dependent_async(task, before.begin(), before.end());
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
