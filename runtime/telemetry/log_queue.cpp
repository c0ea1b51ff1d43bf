#include "runtime/telemetry/log_queue.hpp"

#include <pthread.h>
#include <spdlog/logger.h>

#include <algorithm>
#include <utility>

namespace gantry::detail {

log_queue::log_queue() {
  std::thread thread{[this] { run(); }};
  id_ = thread.get_id();
  pthread_setname_np(thread.native_handle(), "gantry-log");
  thread.detach();
}

void log_queue::push(line next) {
  bytes_ += next.bytes();
  lines_.push_back(std::move(next));
  ++posted_count_;
  posted_.notify_one();
}

void log_queue::report_dropped(const std::shared_ptr<spdlog::logger>& to) {
  if (dropped_ == 0) return;
  push(
      {to, std::chrono::system_clock::now(), log_level::warning,
       std::to_string(std::exchange(dropped_, 0)) + " lines were dropped: the logger is too slow"});
}

void log_queue::post(std::shared_ptr<spdlog::logger> to, log_level level, std::string text) {
  const std::scoped_lock lock{mutex_};
  // Once it drops, it waits for real room, or every other line would be a report.
  if (bytes_ >= (dropped_ > 0 ? most_bytes / 2 : most_bytes)) {
    ++dropped_;
    return;
  }
  report_dropped(to);
  push({std::move(to), std::chrono::system_clock::now(), level, std::move(text)});
}

void log_queue::post_flush(std::shared_ptr<spdlog::logger> to) {
  const std::scoped_lock lock{mutex_};
  report_dropped(to);
  const bool is_due =
      !lines_.empty() && lines_.back().level == log_level::off && lines_.back().to == to;
  if (!is_due) push({std::move(to), {}, log_level::off, {}});
}

bool log_queue::drain(std::chrono::milliseconds timeout) {
  if (std::this_thread::get_id() == id_) return false;
  constexpr std::chrono::milliseconds longest = std::chrono::years{1};  // Clear of any overflow.
  std::unique_lock lock{mutex_};
  const std::uint64_t goal = posted_count_;
  taken_.wait_for(lock, std::clamp(timeout, {}, longest),
                  [&] { return stopped_ || taken_count_ >= goal; });
  return taken_count_ >= goal;
}

void log_queue::stop_for_exit() {
  std::unique_lock lock{mutex_};
  stopped_ = true;
  taken_.wait_for(lock, std::chrono::milliseconds{100},
                  [&] { return taken_count_ + lines_.size() == posted_count_; });
}

void log_queue::run() {
  std::unique_lock lock{mutex_};
  while (true) {
    posted_.wait(lock, [&] { return !lines_.empty() && !stopped_; });
    line next = std::move(lines_.front());
    lines_.pop_front();
    bytes_ -= next.bytes();
    lock.unlock();
    try {
      if (next.level == log_level::off) {
        next.to->flush();
      } else {
        next.to->log(next.time, {}, static_cast<spdlog::level::level_enum>(next.level), next.text);
      }
    } catch (...) {  // NOLINT: spdlog has told the logger's error handler, and nobody else is left.
    }
    next = {};
    lock.lock();
    ++taken_count_;
    taken_.notify_all();
  }
}

}  // namespace gantry::detail
