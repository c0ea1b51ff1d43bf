#include "runtime/resources/service_thread.hpp"

#include <pthread.h>

#include <chrono>
#include <string>
#include <utility>

#include "runtime/telemetry/log.hpp"

namespace gantry::detail {

service_thread::service_thread(const char* name) {
  std::thread thread{[this] { run(); }};
  id_ = thread.get_id();
  pthread_setname_np(thread.native_handle(), name);
  thread.detach();
}

void service_thread::post(task work) {
  {
    const std::scoped_lock lock{mutex_};
    tasks_.push_back(std::move(work));
    ++posted_count_;
  }
  posted_.notify_one();
}

void service_thread::flush() {
  if (std::this_thread::get_id() == id_) return;
  std::unique_lock lock{mutex_};
  finished_.wait(lock, [&, goal = posted_count_] { return paused_ || finished_count_ >= goal; });
}

void service_thread::pause_for_exit() {
  std::unique_lock lock{mutex_};
  paused_ = true;
  finished_.notify_all();
  finished_.wait_for(lock, std::chrono::seconds{1}, [&] { return !running_; });
}

void service_thread::run() {
  std::unique_lock lock{mutex_};
  while (true) {
    posted_.wait(lock, [&] { return !tasks_.empty() && !paused_; });
    task work = std::exchange(tasks_.front(), nullptr);
    tasks_.pop_front();
    running_ = true;
    lock.unlock();
    try {
      work();
    } catch (const std::exception& escaped) {
      log_warning(std::string{"an exception escaped from a continuation: "} + escaped.what());
    } catch (...) {
      log_warning("an exception escaped from a continuation");
    }
    work = nullptr;
    lock.lock();
    running_ = false;
    ++finished_count_;
    finished_.notify_all();
  }
}

}  // namespace gantry::detail
