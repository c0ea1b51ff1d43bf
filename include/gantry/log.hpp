#pragma once

#include <chrono>
#include <memory>

namespace spdlog {
class logger;
}

namespace gantry {

/// Sends the whole process's log to `logger`, or to standard error again if it is null. The level
/// is GANTRY_LOG's, or else the one that the logger has now. It is called on a thread of its own,
/// so it may block or throw. Thread-safe.
void set_logger(std::shared_ptr<spdlog::logger> logger);

/// Blocks until the logger has had every line so far, and is flushed. False at the timeout.
/// set_logger, an executor's destructor and the process's exit each do this too. Thread-safe.
bool flush_log(std::chrono::milliseconds timeout = std::chrono::seconds{1});

}  // namespace gantry
