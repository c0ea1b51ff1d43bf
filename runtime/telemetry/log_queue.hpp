#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include <gantry/log.hpp>

#include "runtime/telemetry/log.hpp"

namespace gantry::detail {

/// Carries lines to users' loggers on a thread that ends with the process, so the object must be
/// immortal. Nothing that a logger does holds up the thread that logs. Thread-safe.
class log_queue {
 public:
  /// Past this, lines are dropped, and the logger is told how many.
  static constexpr std::size_t most_bytes = std::size_t{16} << 20;

  log_queue();

  void post(std::shared_ptr<spdlog::logger> to, log_level level, std::string text);
  /// Has it flushed, and lets go of it, on the queue's thread.
  void post_flush(std::shared_ptr<spdlog::logger> to);

  /// Waits for what has been posted so far. False if that took too long.
  bool drain(std::chrono::milliseconds timeout);
  /// Starts no more lines, since what a logger needs is about to be destroyed.
  void stop_for_exit();

 private:
  struct line {
    std::shared_ptr<spdlog::logger> to;
    std::chrono::system_clock::time_point time;
    /// `off` asks for a flush.
    log_level level;
    std::string text;

    [[nodiscard]] std::size_t bytes() const noexcept { return sizeof(line) + text.size(); }
  };

  void push(line next);
  void report_dropped(const std::shared_ptr<spdlog::logger>& to);
  void run();

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable taken_;
  std::deque<line> lines_;
  std::size_t bytes_ = 0;
  std::uint64_t posted_count_ = 0;
  std::uint64_t taken_count_ = 0;
  std::uint64_t dropped_ = 0;
  bool stopped_ = false;
  std::thread::id id_;
};

}  // namespace gantry::detail
