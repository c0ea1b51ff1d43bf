#pragma once

#include <atomic>
#include <string>

#include <gantry/options.hpp>

#include "runtime/telemetry/kernel_table.hpp"
#include "runtime/telemetry/log.hpp"

namespace gantry::detail {

class trace;

/// All that watches one executor's batches. Thread-safe.
class instruments {
 public:
  /// Reads the environment.
  instruments(const executor_options& options, int device);

  /// Once the executor has been made, and when it is destroyed.
  void open(const std::string& device_name);
  void close() noexcept;

  [[nodiscard]] bool any_on() const noexcept { return always_on_ || is_logged(log_level::debug); }

  /// Logs it, and saves the trace. Only the first call counts, and the others wait for that one.
  void note_fault(const std::string& message) noexcept;

  /// Counts the process's executors from 1.
  const unsigned number;
  const statistics level;
  const bool marks_ranges;
  /// Null without GANTRY_TRACE.
  trace* const tracer;
  kernel_table kernels;

 private:
  const bool always_on_;
  const int device_;
  const std::size_t streams_;
  std::mutex fault_mutex_;
  bool faulted_ = false;
};

}  // namespace gantry::detail
