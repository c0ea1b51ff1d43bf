#pragma once

#include <atomic>
#include <string_view>

namespace gantry::detail {

/// In spdlog's order.
enum class log_level : unsigned char { trace, debug, info, warning, error, critical, off };

/// Only right once start_log has been called.
extern std::atomic<log_level> least_logged;

/// Reads GANTRY_LOG, the first time.
void start_log() noexcept;

inline bool is_logged(log_level level) noexcept {
  return level >= least_logged.load(std::memory_order_relaxed);
}

/// Safe on any thread, and at process exit. It runs no code of the user's.
void log(log_level level, std::string_view message) noexcept;

inline void log_warning(std::string_view message) noexcept {
  log(log_level::warning, message);
}

}  // namespace gantry::detail
