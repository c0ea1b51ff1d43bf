#include <starpu.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "bench/peers/peer.hpp"

namespace gantry::bench {
namespace {

void require_success(int status) {
  if (status != 0) throw std::runtime_error{"StarPU gave error " + std::to_string(status)};
}

class starpu_peer final : public peer {
 public:
  explicit starpu_peer(std::size_t workers) {
    setenv("STARPU_SILENT", "1", /*replace=*/0);
    // It saves what it measures of the machine, by default in the user's home.
    setenv("STARPU_HOME", std::filesystem::temp_directory_path().c_str(), /*replace=*/0);
    starpu_conf settings{};
    require_success(starpu_conf_init(&settings));
    settings.ncpus = static_cast<int>(workers);
    settings.ncuda = settings.nopencl = 0;
    settings.catch_signals = 0;
    settings.sched_policy_name = "eager";  // Quicker on this work than `lws`, its default, or `ws`.
    require_success(starpu_init(&settings));
    starpu_pause();  // Idle workers would spin through the others' rounds.

    starpu_codelet_init(&codelet_);
    codelet_.cpu_funcs[0] = [](void**, void* argument) {
      const call& mine = *static_cast<call*>(argument);
      (*mine.body)(mine.task, starpu_worker_get_id());
    };
  }
  starpu_peer(const starpu_peer&) = delete;
  starpu_peer& operator=(const starpu_peer&) = delete;
  ~starpu_peer() override {
    starpu_resume();
    starpu_shutdown();
  }

  void run(task_list tasks, const task_body& body) override {
    starpu_resume();
    std::vector<call> calls(tasks.size());
    std::vector<starpu_task*> made(tasks.size());
    std::vector<starpu_task*> before;
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      calls[i] = {&body, i};
      made[i] = starpu_task_create();
      made[i]->cl = &codelet_;
      made[i]->cl_arg = &calls[i];
      made[i]->destroy = 0;  // A later task may yet name it.
      before.clear();
      for (const std::size_t earlier : tasks[i]) before.push_back(made[earlier]);
      starpu_task_declare_deps_array(made[i], static_cast<unsigned>(before.size()), before.data());
      require_success(starpu_task_submit(made[i]));
    }
    require_success(starpu_task_wait_for_all());
    for (starpu_task* each : made) starpu_task_destroy(each);
    starpu_pause();
  }

 private:
  struct call {
    const task_body* body;
    std::size_t task;
  };

  starpu_codelet codelet_{};
};

}  // namespace

extern "C" peer* make_peer(std::size_t workers) {
  return new starpu_peer{workers};
}

}  // namespace gantry::bench
