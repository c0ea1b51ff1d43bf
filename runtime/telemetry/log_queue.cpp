#include "runtime/telemetry/log_queue.hpp"

#include <spdlog/logger.h>

#include <utility>

namespace gantry::detail {

void log_queue::push(std::shared_ptr<spdlog::logger> to, log_level level, std::string text) {
  constexpr std::size_t task_bytes = 128;  // About what a line takes beside its text.
  bytes_ += task_bytes + text.size();
  flush_due_ = nullptr;
  thread_.post([this, to = std::move(to), time = std::chrono::system_clock::now(), level,
                text = std::move(text)] {
    {
      const std::scoped_lock lock{mutex_};
      bytes_ -= task_bytes + text.size();
    }
    to->log(time, {}, static_cast<spdlog::level::level_enum>(level), text);
  });
}

void log_queue::report_dropped(const std::shared_ptr<spdlog::logger>& to) {
  if (dropped_ == 0) return;
  push(to, log_level::warning,
       std::to_string(std::exchange(dropped_, 0)) + " lines were dropped: the logger is too slow");
}

void log_queue::post(std::shared_ptr<spdlog::logger> to, log_level level, std::string text) {
  const std::scoped_lock lock{mutex_};
  // Once it drops, it waits for real room, or every other line would be a report.
  if (bytes_ >= (dropped_ > 0 ? most_bytes / 2 : most_bytes)) {
    ++dropped_;
    return;
  }
  report_dropped(to);
  push(std::move(to), level, std::move(text));
}

void log_queue::post_flush(std::shared_ptr<spdlog::logger> to) {
  const std::scoped_lock lock{mutex_};
  report_dropped(to);
  if (std::exchange(flush_due_, to.get()) == to.get()) return;
  thread_.post([this, to = std::move(to)] {
    {
      const std::scoped_lock relock{mutex_};
      flush_due_ = nullptr;
    }
    to->flush();
  });
}

}  // namespace gantry::detail
