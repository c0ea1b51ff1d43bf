#pragma once

#include <chrono>

#include <gantry/detail/milestone.hpp>

namespace gantry::detail {

/// Sleeps until `goal` has ended or `timeout` has passed, on any thread. Returns whether it ended.
bool sleep_for(const milestone& goal, std::chrono::nanoseconds timeout);

/// Blocks until the continuations handed to the completion thread so far have run.
void flush_completions();

}  // namespace gantry::detail
