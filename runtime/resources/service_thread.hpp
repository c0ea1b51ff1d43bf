#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace gantry::detail {

/// Runs tasks in order on a thread that ends with the process, so the object must be immortal.
class service_thread {
 public:
  using task = std::function<void()>;

  explicit service_thread(const char* name);

  /// The task is destroyed on the thread too. An exception from it is logged.
  void post(task work);

  /// Blocks until the tasks posted so far have run. Returns at once on the thread itself.
  void flush();

  /// Starts no more tasks, and gives the one that is running a moment to end.
  void pause_for_exit();

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  std::deque<task> tasks_;
  std::uint64_t posted_count_ = 0;
  std::uint64_t finished_count_ = 0;
  bool running_ = false;
  bool paused_ = false;
  std::thread::id id_;
};

}  // namespace gantry::detail
